/* The generated code that one JVM's or V8's stacks pass through.
 *
 * An address may hold one function after another. So the trace gets a site for each tenancy: a
 * time in which stacks had the address and the code there was not seen to change. A tenancy is
 * named only if one function alone can have been there throughout. */
#pragma once

#include "collector/capture/recording.h"
#include "collector/capture/runtime_sites.h"

typedef struct JitProcess JitProcess;
typedef struct JitAddress JitAddress;

/* Takes over `dump`, a descriptor of its jitdump file or -1. */
JitProcess *jit_process_new(Recording *recording, RuntimeSites *sites, pid_t pid, Runtime runtime,
                            int dump);
void jit_process_free(JitProcess *process);

/* `pc` is as in a RuleQuestion. The result lasts as long as the process. */
JitAddress *jit_process_address(JitProcess *process, uint64_t pc, bool interrupted);

/* Counts as a use of the address. The site is good until the end of the next review. */
SiteId jit_address_use(JitAddress *address);

/* Another trace has begun. */
void jit_process_restart(JitProcess *process);

/* Reads the runtime's list, and names and ends tenancies. It takes the recording's lock itself, and
 * adds 1 to `reviews` under it. Only one thread may call it. */
void jit_process_review(JitProcess *process, uint64_t *reviews);

/* Says how to get names, if the trace has its code and none of them. */
void jit_process_advise(JitProcess *process);
