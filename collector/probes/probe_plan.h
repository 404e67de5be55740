/* Plans the probes of one module: which bytes become jumps, and the stubs that they lead to. It
 * reads only the module's file, so a plan holds for every process that loads the module. */
#pragma once

#include "collector/probes/probe_placement.h"
#include "collector/symbols/binary.h"
#include "preload/probe_orders.h"

typedef struct ProbePlan ProbePlan;

typedef struct {
    uint64_t start; /* the module's own address of the function */
    uint32_t probe; /* what its stubs pass to the shim */
} ProbeChoice;

typedef struct {
    uint64_t start;
    const char *reason; /* a constant clause, such as "it has no unwind data" */
} ProbeRefusal;

/* `choices` is ProbeChoice, one for each function. It never fails: what cannot be proved safe is
 * refused. Plan all of a module's functions together, since two plans may claim the same padding.
 */
ProbePlan *probe_plan_new(Binary *binary, const GArray *choices);
void probe_plan_free(ProbePlan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ProbePlan, probe_plan_free)

/* ProbeRefusal, by start: the functions that need a breakpoint. No patch touches their entry. A
 * choice that proves to be the cold part of a function gets neither probes nor a refusal. */
const GArray *probe_plan_refusals(const ProbePlan *plan);

/* The address space that the object of stubs takes, in whole pages; 0 if all were refused. */
uint64_t probe_plan_object_size(const ProbePlan *plan);

/* Addresses below are the process's. */

typedef struct ProbeObject ProbeObject;

/* Fails if the module is out of reach. The object does not need `plan` afterwards. */
ProbeObject *probe_object_new(const ProbePlan *plan, ProbePlacement placement, GError **error);
void probe_object_free(ProbeObject *object);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ProbeObject, probe_object_free)

/* An ELF shared object without imports, relocations or constructors. It is linked for its address,
 * and is one segment: the whole file, to be mapped there for reading and executing. */
GBytes *probe_object_file(const ProbeObject *object);

/* ProbePatch, by address. They do not overlap. */
const GArray *probe_object_patches(const ProbeObject *object);

/* Where a thread that stands at `pc` must go on once the patches are in: in a stub if the
 * instruction has moved, and otherwise at `pc`. */
uint64_t probe_object_moved_pc(const ProbeObject *object, uint64_t pc);
