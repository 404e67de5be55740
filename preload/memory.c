#include "preload/record.h"

long record_allocate(Call *call)
{
    if (!call_begin(call))
        return call_real(call);
    call_enter(call, call->entry.object, call->entry.argument);
    const long returned = call_real(call);
    if (call->id == ID_posix_memalign)
        call_exit(call, (int)returned ? 0 : *(uint64_t *)call_pointer(call, 0), -(int)returned);
    else
        call_exit(call, (uint64_t)returned, returned || !call->entry.argument ? 0 : -ENOMEM);
    return returned;
}
