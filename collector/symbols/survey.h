/* All that is read of one module's file to choose or name its functions, each part when it is
 * first asked for. It holds for every process that loads the module. Use it from one thread at a
 * time. */
#pragma once

#include "collector/symbols/debug_classes.h"
#include "collector/symbols/names.h"
#include "collector/symbols/rtti.h"

typedef struct Survey Survey;

/* The Survey closes what it returns. */
typedef Names *NamesOpener(const Module *module, void *context);

/* Uses only the constant fields of `module`, which must outlive it. */
Survey *survey_new(const Module *module);
Survey *survey_new_with_opener(const Module *module, NamesOpener *open, void *context);
void survey_free(Survey *survey);

/* Borrowed until survey_free(). */
const Module *survey_module(const Survey *survey);
Names *survey_names(Survey *survey);
Image *survey_image(Survey *survey);
const Linkage *survey_linkage(Survey *survey);
Functions *survey_functions(Survey *survey);
const Rtti *survey_rtti(Survey *survey);
const DebugClasses *survey_debug_classes(Survey *survey); /* or NULL */

typedef struct {
    uint64_t address;
    guint vtable, slot; /* indexes */
} SlotUse;

/* The first slot of the module's own tables that leads to this function of its own, or NULL. */
const SlotUse *survey_slot_of(Survey *survey, uint64_t address);
