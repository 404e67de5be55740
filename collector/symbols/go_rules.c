#include "collector/symbols/go_rules.h"

#include "call_frame.h"

/* What the runtime's assembly does that a frame size cannot say. The table has flags for some of
 * it, but only since Go 1.17. */
static const struct {
    const char *name;
    RuleKind as_caller, if_interrupted;
} SPECIAL_FUNCTIONS[] = {
    {"runtime.goexit", RULE_OUTERMOST, RULE_OUTERMOST},
    {"runtime.mstart", RULE_OUTERMOST, RULE_OUTERMOST},
    {"runtime.rt0_go", RULE_OUTERMOST, RULE_OUTERMOST},
    /* It leaves the goroutine, and starts afresh on the thread's own stack. */
    {"runtime.mcall", RULE_OUTERMOST, RULE_CUT},
    /* These change stacks and come back. */
    {"runtime.morestack", RULE_CUT, RULE_CUT},
    {"runtime.systemstack", RULE_CUT, RULE_CUT},
    {"runtime.asmcgocall", RULE_CUT, RULE_CUT},
    {"runtime.cgocallback", RULE_CUT, RULE_CUT},
    {"runtime.nanotime1", RULE_CUT, RULE_CUT},
    {"runtime.walltime1", RULE_CUT, RULE_CUT},
    {"runtime.clone", RULE_CUT, RULE_CUT},
    {"runtime.gogo", RULE_CUT, RULE_CUT},
    {"runtime.jmpdefer", RULE_CUT, RULE_CUT},
    {"runtime.sigreturn", RULE_SIGNAL, RULE_SIGNAL},
    {"runtime.sigreturn__sigaction", RULE_SIGNAL, RULE_SIGNAL},
};

Rule go_rule(const GoTable *table, const GoFunction *function, uint64_t pc, bool interrupted)
{
    for (size_t i = 0; i < G_N_ELEMENTS(SPECIAL_FUNCTIONS); i++)
        if (g_str_equal(function->name, SPECIAL_FUNCTIONS[i].name))
            return (Rule){.kind = (uint8_t)(interrupted ? SPECIAL_FUNCTIONS[i].if_interrupted
                                                        : SPECIAL_FUNCTIONS[i].as_caller)};
    /* The size is taken at `pc` and not before it, because a preemption makes it seem that any
     * instruction is the one after a call. */
    uint32_t size = 0;
    if (function->switches_stack || !go_table_frame_size(table, function, pc, &size))
        return (Rule){.kind = RULE_CUT};
    return frame_rule_of_size(size);
}
