#include "collector/symbols/survey.h"

#include "collector/symbols/sorted.h"

struct Survey {
    const Module *module;
    NamesOpener *open; /* or NULL */
    void *context;
    Names *names;
    Image *image;
    Linkage *linkage;
    Functions *functions;
    Rtti *rtti;
    GArray *slot_uses;
    DebugClasses *debug_classes;
    bool debug_classes_tried;
};

Survey *survey_new(const Module *module)
{
    Survey *survey = g_new0(Survey, 1);
    survey->module = module;
    return survey;
}

Survey *survey_new_with_opener(const Module *module, NamesOpener *open, void *context)
{
    Survey *survey = survey_new(module);
    survey->open = open;
    survey->context = context;
    return survey;
}

void survey_free(Survey *survey)
{
    g_clear_pointer(&survey->debug_classes, debug_classes_free);
    g_clear_pointer(&survey->slot_uses, g_array_unref);
    g_clear_pointer(&survey->rtti, rtti_free);
    g_clear_pointer(&survey->functions, functions_free);
    g_clear_pointer(&survey->linkage, linkage_free);
    g_clear_pointer(&survey->image, image_close);
    g_clear_pointer(&survey->names, names_close);
    g_free(survey);
}

const Module *survey_module(const Survey *survey)
{
    return survey->module;
}

Names *survey_names(Survey *survey)
{
    if (!survey->names)
        survey->names = survey->open ? survey->open(survey->module, survey->context)
                                     : names_open(survey->module);
    return survey->names;
}

Image *survey_image(Survey *survey)
{
    if (!survey->image)
        survey->image = image_open(survey->module);
    return survey->image;
}

const Linkage *survey_linkage(Survey *survey)
{
    if (!survey->linkage)
        survey->linkage = linkage_read(survey_image(survey));
    return survey->linkage;
}

Functions *survey_functions(Survey *survey)
{
    if (!survey->functions)
        survey->functions = functions_read(survey->module, survey_image(survey),
                                           names_symbols(survey_names(survey)));
    return survey->functions;
}

const Rtti *survey_rtti(Survey *survey)
{
    if (!survey->rtti)
        survey->rtti =
            rtti_read(survey_image(survey), survey_linkage(survey), survey_functions(survey));
    return survey->rtti;
}

static bool has_methods(Survey *survey)
{
    const GArray *named = functions_named(survey_functions(survey));
    for (guint i = 0; i < named->len; i++)
        if (g_array_index(named, Function, i).scope)
            return true;
    return false;
}

const DebugClasses *survey_debug_classes(Survey *survey)
{
    /* Opening DWARF unpacks all of it, which a C library is spared. */
    if (!survey->debug_classes_tried && has_methods(survey))
        survey->debug_classes = debug_classes_read(survey->module);
    survey->debug_classes_tried = true;
    return survey->debug_classes;
}

static GArray *index_slots(const Rtti *rtti, const Linkage *linkage)
{
    GArray *uses = g_array_new(FALSE, FALSE, sizeof(SlotUse));
    for (guint i = 0; i < rtti->vtables->len; i++) {
        const Vtable *vtable = &g_array_index(rtti->vtables, Vtable, i);
        for (guint j = 0; j < vtable->slot_count; j++) {
            const Pointer *slot = rtti->slots->pdata[vtable->first_slot + j];
            if (slot)
                g_array_append_val(uses, ((SlotUse){linkage_own_target(linkage, slot), i, j}));
        }
    }
    sorted_make_unique(uses);
    return uses;
}

const SlotUse *survey_slot_of(Survey *survey, uint64_t address)
{
    if (!survey->slot_uses)
        survey->slot_uses = index_slots(survey_rtti(survey), survey_linkage(survey));
    return sorted_find(survey->slot_uses, address);
}
