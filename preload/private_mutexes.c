#include "preload/private_mutexes.h"

_Alignas(PAGE_BYTES) _Atomic uint64_t private_mutexes[1 << PRIVATE_MUTEX_BITS];

void private_mutex_change_entry(uintptr_t mutex)
{
    _Atomic uint64_t *entry = private_mutex_entry(mutex);
    const uint64_t own = private_mutex_note(mutex, self.tid);
    uint64_t found = 0;
    if (!atomic_compare_exchange_strong(entry, &found, own) && (found ^ own) >> NOTED_TID_BITS == 0)
        *entry = private_mutex_note(mutex, SEVERAL_THREADS);
}
