#include "preload/record.h"

long record_allocate(Call *call)
{
    if (!call_begin(call))
        return call_real(call);
    uint64_t bytes = (uint64_t)call->arguments[call->detail];
    if (call->id == ID_calloc &&
        __builtin_mul_overflow(bytes, (uint64_t)call->arguments[1], &bytes))
        bytes = UINT64_MAX;
    call_enter(call, call->id == ID_realloc ? (uint64_t)call->arguments[0] : 0, bytes);
    const long returned = call_real(call);
    if (call->id == ID_posix_memalign)
        call_exit(call, (int)returned ? 0 : *(uint64_t *)call_pointer(call, 0), -(int)returned);
    else
        call_exit(call, (uint64_t)returned, returned || !bytes ? 0 : -ENOMEM);
    return returned;
}
