/* usage: plan_probes [--place OBJECT BIAS ADDRESS ROUTINE] FILE [SYMBOL...]
 *
 * Plans probes for the functions, or else for all that unwind data shows. Prints a line "refused
 * ADDRESS REASON" for each that needs a breakpoint, and then the totals, with the processor time.
 * With --place it writes the object, and first prints "function ADDRESS" for each probe's number in
 * turn, "patch ADDRESS BYTES" for each patch, and "moved ADDRESS TO BACK" for each moved
 * instruction. Numbers are in hex. */
#include "collector/probes/probe_plan.h"
#include "collector/symbols/elf_file.h"
#include "preload/probe_kinds.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <time.h>

static void choose(GArray *choices, uint64_t start)
{
    const ProbeChoice choice = {start, choices->len << PROBE_NUMBER_SHIFT};
    g_array_append_val(choices, choice);
}

static GArray *choose_functions(const Module *module, char **symbols)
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

static void print_patches(const ProbeObject *object, bool goes_first)
{
    FOR_EACH(const ProbePatch, patch, probe_object_patches(object)) {
        if (patch->goes_first != goes_first)
            continue;
        g_autofree char *bytes = elf_file_hex(patch->patched, patch->size);
        printf("patch %" PRIx64 " %s\n", patch->address, bytes);
        for (uint64_t pc = patch->address; pc < patch->address + patch->size; pc++) {
            const uint64_t moved = probe_object_moved_pc(object, pc);
            if (moved != pc)
                printf("moved %" PRIx64 " %" PRIx64 "\n", pc, moved);
        }
    }
}

static bool write_object(const ProbeObject *object, const GArray *choices, const char *path,
                         GError **error)
{
    FOR_EACH(const ProbeChoice, choice, choices)
        printf("function %" PRIx64 "\n", choice->start);
    print_patches(object, true);
    print_patches(object, false);
    gsize size = 0;
    const char *bytes = g_bytes_get_data(probe_object_file(object), &size);
    return g_file_set_contents_full(path, bytes, (gssize)size, G_FILE_SET_CONTENTS_NONE, 0700,
                                    error);
}

int main(int argc, char **argv)
{
    ProbePlacement placement = {.address = 1 << 30};
    const char *output = NULL;
    if (argc > 6 && strcmp(argv[1], "--place") == 0) {
        output = argv[2];
        placement = (ProbePlacement){.bias = strtoull(argv[3], NULL, 16),
                                     .address = strtoull(argv[4], NULL, 16),
                                     .routine = strtoull(argv[5], NULL, 16)};
        argv += 5;
    }
    g_autoptr(GError) error = NULL;
    g_autoptr(Module) module =
        argc > 1 ? module_open(open(argv[1], O_RDONLY | O_CLOEXEC), argv[1], &error) : NULL;
    if (!module) {
        fprintf(stderr, "%s\n", error ? error->message : "plan_probes needs a file");
        return 2;
    }
    g_autoptr(GArray) choices = choose_functions(module, argv + 2);
    const clock_t began = clock();
    Binary *binary = binary_new(module, NULL, NULL);
    g_autoptr(ProbePlan) plan = probe_plan_new(binary, choices);
    binary_free(binary);
    g_autoptr(ProbeObject) object = probe_object_new(plan, placement, &error);
    const gint64 took_us = (clock() - began) * G_USEC_PER_SEC / CLOCKS_PER_SEC;
    if (!object || (output && !write_object(object, choices, output, &error))) {
        fprintf(stderr, "%s\n", error->message);
        return 2;
    }
    FOR_EACH(const ProbeRefusal, refusal, probe_plan_refusals(plan))
        printf("refused %" PRIx64 " %s\n", refusal->start, refusal->reason);
    printf("functions %u refusals %u patches %u bytes %" PRIu64 " microseconds %" PRId64 "\n",
           choices->len, probe_plan_refusals(plan)->len, probe_object_patches(object)->len,
           probe_plan_object_size(plan), took_us);
    return 0;
}
