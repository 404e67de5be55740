#include "collector/probes/module_plans.h"

#include "collector/capture/probe_table.h"
#include "collector/probes/own_locks.h"

enum { LAYOUT_DIGITS = 16 };

typedef struct {
    char *layout;
    ProbePlan *plan;
} KeptPlan;

struct ModulePlans {
    Code *code;
    Choice *choice;
    GHashTable *latest; /* KeptPlan, by KnownModule */
};

static void free_kept(void *data)
{
    KeptPlan *kept = data;
    g_free(kept->layout);
    probe_plan_free(kept->plan);
    g_free(kept);
}

ModulePlans *module_plans_new(Code *code, Choice *choice)
{
    const ModulePlans plans = {code, choice, g_hash_table_new_full(NULL, NULL, NULL, free_kept)};
    return g_memdup2(&plans, sizeof plans);
}

void module_plans_free(ModulePlans *plans)
{
    g_hash_table_unref(plans->latest);
    g_free(plans);
}

static ProbeKind kind_of(const ChosenFunction *function)
{
    return function->request ? function->request->kind : PROBE_plain;
}

char *module_plans_layout(const ListedModule *listed, const GArray *functions)
{
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA1);
    g_checksum_update(sum, (const guchar *)module_contents(listed->module->module), -1);
    g_checksum_update(sum, (const guchar *)&listed->bias, sizeof listed->bias);
    FOR_EACH(const ChosenFunction, function, functions) {
        const uint64_t words[] = {function->address, kind_of(function), function->is_watched};
        g_checksum_update(sum, (const guchar *)words, sizeof words);
    }
    return g_strndup(g_checksum_get_string(sum), LAYOUT_DIGITS);
}

static uint32_t number_probe(ModulePlans *plans, KnownModule *module, const ChosenFunction *chosen)
{
    const bool is_silent = chosen->request && chosen->request->is_silent && !chosen->is_watched;
    const TraceFunction function = is_silent
                                       ? (TraceFunction){.name = "", .file = ""}
                                       : choice_describe(plans->choice, module, chosen->address);
    ProbedFunction probed = {.module = module->module,
                             .address = chosen->address,
                             .name = function.name,
                             .source = function.source,
                             .file = function.file,
                             .kind = kind_of(chosen)};
    if (chosen->request)
        own_locks_describe(&probed, chosen->request, choice_binary(plans->choice, module));
    RECORDING_LOCKED(code_recording(plans->code));
    return probe_table_add(code_probes(plans->code), &probed);
}

static ProbePlan *plan_anew(ModulePlans *plans, KnownModule *module, const GArray *functions)
{
    g_autoptr(GArray) choices = ARRAY_OF(ProbeChoice);
    FOR_EACH(const ChosenFunction, function, functions) {
        if (function->is_wrapped)
            continue;
        ProbeChoice choice = {.start = function->address,
                              .probe = number_probe(plans, module, function)};
        if (!choice.probe)
            return NULL;
        choice.probe |= function->is_watched ? PROBE_IS_WATCHED : 0;
        g_array_append_val(choices, choice);
    }
    return probe_plan_new(choice_binary(plans->choice, module), choices);
}

const ProbePlan *module_plans_get(ModulePlans *plans, KnownModule *module, const GArray *functions)
{
    g_autofree char *layout = module_plans_layout(&(ListedModule){.module = module}, functions);
    const KeptPlan *kept = g_hash_table_lookup(plans->latest, module);
    if (kept && g_str_equal(kept->layout, layout))
        return kept->plan;
    ProbePlan *plan = plan_anew(plans, module, functions);
    if (plan)
        g_hash_table_insert(plans->latest, module,
                            g_memdup2(&(KeptPlan){g_steal_pointer(&layout), plan}, sizeof *kept));
    return plan;
}

static gboolean is_unheld(void *module, G_GNUC_UNUSED void *kept, G_GNUC_UNUSED void *context)
{
    return ((KnownModule *)module)->holds == 0;
}

void module_plans_forget_unheld(ModulePlans *plans)
{
    g_hash_table_foreach_remove(plans->latest, is_unheld, NULL);
}
