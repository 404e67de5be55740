/* Chooses functions for the tools that test the planning of probes. */
#pragma once

#include "collector/probes/probe_plan.h"
#include "preload/probe_kinds.h"

#include <fcntl.h>

static inline void choose(GArray *choices, uint64_t start)
{
    const ProbeChoice choice = {start, choices->len << PROBE_NUMBER_SHIFT};
    g_array_append_val(choices, choice);
}

/* ProbeChoice, numbered in order: the `symbols`, or without any, every function with unwind data.
 */
static inline GArray *choose_functions(const Module *module, char **symbols)
{
    GArray *choices = ARRAY_OF(ProbeChoice);
    Binary *binary = binary_new(module, NULL, NULL);
    const Functions *functions = binary_functions(binary);
    const GArray *entries = functions_entries(functions);
    for (guint i = 0; !*symbols && entries && i < entries->len; i++) {
        const uint64_t start = g_array_index(entries, uint64_t, i);
        if (functions_is_start(functions, start) && !functions_is_stub(functions, start) &&
            start != module_entry(module))
            choose(choices, start);
    }
    for (; *symbols; symbols++)
        FOR_EACH(const Function, function, functions_named(functions))
            if (strcmp(function->symbol, *symbols) == 0)
                choose(choices, function->start);
    binary_free(binary);
    return choices;
}
