/* usage: plan_probes FILE [SYMBOL...]
 *
 * Plans probes for the functions, or else for all that unwind data shows. Prints a line "refused
 * ADDRESS REASON" for each that needs a breakpoint, and then the totals. */
#include "collector/probes/probe_plan.h"
#include "tests/tools/probe_choices.h"

#include <inttypes.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Module) module =
        argc > 1 ? module_open(open(argv[1], O_RDONLY | O_CLOEXEC), argv[1], &error) : NULL;
    if (!module) {
        fprintf(stderr, "%s\n", error ? error->message : "usage: plan_probes FILE [SYMBOL...]");
        return 2;
    }
    g_autoptr(GArray) choices = choose_functions(module, argv + 2);
    const gint64 began_us = g_get_monotonic_time();
    Binary *binary = binary_new(module, NULL, NULL);
    g_autoptr(ProbePlan) plan = probe_plan_new(binary, choices);
    g_autoptr(ProbeObject) object =
        probe_object_new(plan, (ProbePlacement){.address = 1 << 30}, &error);
    const gint64 took_us = g_get_monotonic_time() - began_us;
    FOR_EACH(const ProbeRefusal, refusal, probe_plan_refusals(plan))
        printf("refused %" PRIx64 " %s\n", refusal->start, refusal->reason);
    printf("functions %u refusals %u patches %u bytes %" PRIu64 " microseconds %" PRId64 "\n",
           choices->len, probe_plan_refusals(plan)->len,
           object ? probe_object_patches(object)->len : 0, probe_plan_object_size(plan), took_us);
    binary_free(binary);
    return 0;
}
