/* For how long the recorder held up the holders of some locks. Times are as from tree_call(). */
#pragma once

#include "graphsh/locks/hold_table.h"
#include "graphsh/model/bitset.h"

typedef struct StalledHolders StalledHolders;

/* For spans that end by `until_ns`. */
StalledHolders *stalled_holders_find(const Holds *holds, const Bitset *locks, uint64_t until_ns);
void stalled_holders_free(StalledHolders *stalled);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StalledHolders, stalled_holders_free)

/* The sum over a lock's holders within a span. Takes logarithmic time, however many they were. */
uint64_t stalled_holders_ns(const StalledHolders *stalled, ObjectId lock, uint64_t start_ns,
                            uint64_t end_ns);
