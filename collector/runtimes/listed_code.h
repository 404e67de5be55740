/* One process's list of its generated code, which is read again as it changes. Times are
 * CLOCK_MONOTONIC's. Use it from one thread at a time. */
#pragma once

#include "collector/runtimes/code_history.h"
#include "collector/runtimes/runtime.h"

typedef struct ListedCode ListedCode;

/* The process must be alive. Takes over `dump`, its jitdump file or -1. Nothing is read yet. */
ListedCode *listed_code_new(pid_t pid, Runtime runtime, int dump);
void listed_code_free(ListedCode *listed);

/* Reads what is new. Names that earlier lookups returned become invalid. */
void listed_code_update(ListedCode *listed);

/* The JVM's map is a snapshot, not a log. Returns when it was taken, or 0. */
uint64_t listed_code_snapshot_ns(const ListedCode *listed);

CodeVerdict listed_code_judge(const ListedCode *listed, uint64_t address, uint64_t from_ns,
                              uint64_t until_ns);
