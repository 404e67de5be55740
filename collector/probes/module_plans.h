/* The plan of each module's probes, which serves every process that has the same functions chosen.
 * Use it without the recording's lock. */
#pragma once

#include "collector/probes/choice.h"
#include "collector/probes/probe_plan.h"

typedef struct ModulePlans ModulePlans;

ModulePlans *module_plans_new(Code *code, Choice *choice);
void module_plans_free(ModulePlans *plans);

/* A digest of all that decides where the instructions of a module's stubs lie, for g_free(). */
char *module_plans_layout(const ListedModule *listed, const GArray *functions);

/* `functions` is ChosenFunction. Borrowed until the next call. NULL if the collector has no numbers
 * left for probes. */
const ProbePlan *module_plans_get(ModulePlans *plans, KnownModule *module, const GArray *functions);

/* Drops the plans of the modules that nothing holds. Call it with the lock. */
void module_plans_forget_unheld(ModulePlans *plans);
