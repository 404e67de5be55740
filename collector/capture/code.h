/* The code that stacks pass through: sites in modules, and the stacks that sites make. Site numbers
 * outlast a trace. A trace is given a site when one of its stacks first has it. */
#pragma once

#include "collector/capture/jit_table.h"
#include "collector/capture/module_table.h"
#include "collector/capture/probe_table.h"
#include "collector/capture/recording.h"

#include <sys/stat.h>

typedef struct Code Code;

typedef struct {
    uint64_t start, end;
} Extent;

/* `extents` may be NULL. */
bool extents_contain(const GArray *extents, uint64_t address);

/* The shim is told each site's number, and defines a stack as a list of them. */
typedef struct {
    uint32_t number;
    Rule rule;
} UnwindEntry;

Code *code_new(Recording *recording);
void code_free(Code *code);

Recording *code_recording(const Code *code);
ModuleTable *code_modules(const Code *code);
ProbeTable *code_probes(const Code *code);
JitTable *code_jit(const Code *code);

/* The writer has begun another trace. Gives it the boundaries. */
void code_restart(Code *code);

/* Whether every site that a trace was given has its name. */
bool code_is_named(const Code *code);

/* Closes the modules that no process holds, and frees their site numbers. Call it only while no
 * naming of sites or objects is under way. */
void code_forget_unheld(Code *code);

/* `pc` is the module's own address. `module` is NULL if its file could not be read. */
UnwindEntry code_unwind_entry(Code *code, KnownModule *module, uint64_t pc, bool interrupted);

/* The same for generated code. `image` is NULL if its runtime is unknown. An interrupted frame may
 * not have set its frame pointer yet, so its rule is a cut. */
UnwindEntry code_generated_entry(Code *code, JitImage *image, uint64_t pc, bool interrupted);

/* Whether the trace's stack for these numbers holds only until jit_table_reviews() changes. */
bool code_stack_can_expire(const Code *code, const uint32_t *numbers, size_t count);

/* The number of a place in a Python function. It takes over `frame`, which may be NULL. */
uint32_t code_runtime_site(Code *code, RuntimeFrame *frame);

/* The trace's site for one site number, or NO_ID if that is none or is the shim's own. */
SiteId code_site(Code *code, uint32_t number);

/* The trace's stack for these site numbers, innermost first, or NO_ID if one is not a site. If it
 * has Python frames, the interpreter's are left out. */
StackId code_stack(Code *code, const uint32_t *numbers, size_t count, bool cut);

/* The same for a sample, whose numbers it may change. Where calls have Python frames and the sample
 * has none, its interpreter's frames would seem to end those. It is then cut at ::[python]. */
StackId code_sampled_stack(Code *code, uint32_t *numbers, size_t count, bool cut);

/* Whether a whole stack that ends at this site is a thread's own, and no coroutine's. */
bool code_starts_thread(const Code *code, uint32_t number);

/* ::[unsampled] alone. */
StackId code_unsampled_stack(Code *code);

/* Waits until every site has its name. Call it without the lock. */
void code_finish_naming(Code *code);
