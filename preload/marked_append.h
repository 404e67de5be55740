/* Appends to the ring without a system call where glibc has no restartable sequences, as when
 * GLIBC_TUNABLES leaves them to the program's allocator. The shim cannot register its own: the
 * program's registration would then fail.
 *
 * Nothing restarts an append that a signal interrupts. It may go on much later, when its slots have
 * been used again, or never. So it marks self.view while it writes. A handler that finds the mark
 * puts private memory in that view's place (ring_map_retire_marked_view()), where the append's late
 * writes do no harm, and its commit fails. */
#pragma once

#include "preload/state.h"

#pragma GCC visibility push(hidden)

enum { VIEW_MARK = 1 };

/* As cpu_publish_many() and cpu_publish(). They use no vector register. */
bool marked_append(const Slot *slots, uint64_t count);
bool marked_append_words(uint64_t time, uint64_t header, uint64_t object, uint64_t value);

#pragma GCC visibility pop
