#include "collector/probes/probe_plan.h"

#include "collector/probes/object_file.h"
#include "collector/probes/sites.h"
#include "collector/probes/stubs.h"
#include "collector/symbols/sorted.h"
#include "common/fail.h"
#include "elf_abi.h"
#include "instructions.h"

struct ProbePlan {
    GArray *regions;      /* Region, by address */
    GArray *instructions; /* BodyInstruction */
    GArray *refusals;
    uint64_t object_size;
};

struct ProbeObject {
    Stubs *stubs;
    GBytes *file;
    GArray *patches;
    GArray *trampolines; /* Trampoline, ascending */
};

typedef struct {
    uint64_t address, site;
} Trampoline;

static const char *plan_function(ProbePlan *plan, CodeMap *map, const ProbeChoice *choice)
{
    if (!map)
        return "its module has no usable index of unwind data";
    g_autoptr(Body) body = sites_find(map, choice->start);
    if (!body->refusal && !body->is_part)
        regions_choose(body, choice->probe, plan->regions, plan->instructions);
    return body->refusal;
}

/* What is only jumped to comes last, since it may prove to be a part of one of the others. */
static GArray *order_choices(const CodeMap *map, const GArray *choices)
{
    GArray *ordered = ARRAY_OF(ProbeChoice);
    g_autoptr(GArray) last = ARRAY_OF(ProbeChoice);
    FOR_EACH(const ProbeChoice, choice, choices)
        g_array_append_val(map && code_map_is_entered(map, choice->start) ? ordered : last,
                           *choice);
    return g_array_append_vals(ordered, last->data, last->len);
}

static uint64_t measure_object(const ProbePlan *plan)
{
    g_autoptr(Stubs) stubs = stubs_write(plan->regions, plan->instructions, (ProbePlacement){0});
    g_autoptr(GBytes) file = object_file_write(&stubs->code, stubs->starts);
    const uint64_t size = g_bytes_get_size(file);
    return size + -size % PAGE_BYTES;
}

ProbePlan *probe_plan_new(Binary *binary, const GArray *choices)
{
    ProbePlan *plan = g_new(ProbePlan, 1);
    *plan = (ProbePlan){ARRAY_OF(Region), ARRAY_OF(BodyInstruction), ARRAY_OF(ProbeRefusal), 0};
    g_autoptr(CodeMap) map = choices->len > 0 ? code_map_new(binary) : NULL;
    g_autoptr(GArray) refusals = ARRAY_OF(ProbeRefusal);
    g_autoptr(GArray) ordered = order_choices(map, choices);
    FOR_EACH(const ProbeChoice, choice, ordered) {
        const ProbeRefusal refusal = {choice->start, plan_function(plan, map, choice)};
        if (refusal.reason)
            g_array_append_val(refusals, refusal);
    }
    /* What another function's patch covers is a part of that function. */
    FOR_EACH(const ProbeRefusal, refusal, refusals)
        if (!map || !code_map_has(map, MARK_PATCHED, refusal->start))
            g_array_append_val(plan->refusals, *refusal);
    sorted_sort(plan->refusals);
    sorted_sort(plan->regions);
    plan->object_size = plan->regions->len > 0 ? measure_object(plan) : 0;
    return plan;
}

void probe_plan_free(ProbePlan *plan)
{
    g_array_unref(plan->regions);
    g_array_unref(plan->instructions);
    g_array_unref(plan->refusals);
    g_free(plan);
}

const GArray *probe_plan_refusals(const ProbePlan *plan)
{
    return plan->refusals;
}

uint64_t probe_plan_object_size(const ProbePlan *plan)
{
    return plan->object_size;
}

/* Returns whether its jumps reach. What they leave of the region traps. */
static bool write_jumps(const ProbeObject *object, const Region *region, uint64_t bias,
                        uint8_t *bytes, bool *has_trampoline)
{
    const uint64_t start = bias + region->start;
    bool reaches = true;
    memset(bytes, TRAP_BYTE, region->end - region->start);
    if (region->kind == REGION_NEAR_JUMP)
        reaches = jump_write_near(bytes, start, stubs_of_region(object->stubs, start));
    else if (region->kind == REGION_FIRST_CALL)
        reaches = call_write(bytes, region->end - region->start, start,
                             stubs_of_region(object->stubs, start));
    else if (region->kind == REGION_SHORT_JUMP)
        jump_write_short(bytes, start, bias + region->trampoline);
    const guint end = sorted_from(object->trampolines, bias + region->end);
    for (guint i = sorted_from(object->trampolines, start); i < end; i++) {
        const Trampoline *own = &g_array_index(object->trampolines, Trampoline, i);
        reaches &= jump_write_near(bytes + (own->address - start), own->address,
                                   stubs_of_region(object->stubs, own->site));
        *has_trampoline = true;
    }
    return reaches;
}

static bool add_patches(ProbeObject *object, const ProbePlan *plan, const Region *region,
                        uint64_t bias)
{
    const size_t size = region->end - region->start;
    g_autofree uint8_t *original = g_malloc(size), *patched = g_malloc(size);
    for (guint i = region->first; i < region->first + region->count; i++) {
        const Operation *own = &g_array_index(plan->instructions, BodyInstruction, i).operation;
        if (own->address >= region->start)
            memcpy(original + (own->address - region->start), own->bytes, own->size);
    }
    ProbePatch patch = {0};
    const bool reaches = write_jumps(object, region, bias, patched, &patch.goes_first);
    for (size_t at = 0; at < size; at += patch.size) {
        patch.address = bias + region->start + at;
        const uint64_t rest_of_page = PAGE_BYTES - patch.address % PAGE_BYTES;
        patch.size = (uint8_t)MIN(MIN(size - at, MAX_PATCH_BYTES), rest_of_page);
        memcpy(patch.original, original + at, patch.size);
        memcpy(patch.patched, patched + at, patch.size);
        g_array_append_val(object->patches, patch);
    }
    return reaches;
}

ProbeObject *probe_object_new(const ProbePlan *plan, ProbePlacement placement, GError **error)
{
    g_autoptr(ProbeObject) object = g_new(ProbeObject, 1);
    Stubs *stubs = stubs_write(plan->regions, plan->instructions, placement);
    *object = (ProbeObject){stubs, object_file_write(&stubs->code, stubs->starts),
                            ARRAY_OF(ProbePatch), ARRAY_OF(Trampoline)};
    FOR_EACH(const Region, region, plan->regions)
        if (region->kind == REGION_SHORT_JUMP)
            g_array_append_val(object->trampolines,
                               ((Trampoline){placement.bias + region->trampoline,
                                             placement.bias + region->start}));
    sorted_sort(object->trampolines);
    bool reaches = !stubs->code.is_out_of_reach;
    FOR_EACH(const Region, region, plan->regions)
        if (region->kind != REGION_BYPASSED)
            reaches &= add_patches(object, plan, region, placement.bias);
    if (!reaches) {
        fail(error, "the stubs lie more than 2 GB from the module");
        return NULL;
    }
    return g_steal_pointer(&object);
}

void probe_object_free(ProbeObject *object)
{
    stubs_free(object->stubs);
    g_bytes_unref(object->file);
    g_array_unref(object->patches);
    g_array_unref(object->trampolines);
    g_free(object);
}

GBytes *probe_object_file(const ProbeObject *object)
{
    return object->file;
}

const GArray *probe_object_patches(const ProbeObject *object)
{
    return object->patches;
}

uint64_t probe_object_moved_pc(const ProbeObject *object, uint64_t pc)
{
    return stubs_moved(object->stubs, pc);
}
