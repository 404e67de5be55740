#include "preload/state.h"

static const _Atomic uint32_t all_groups = UINT32_MAX;
const _Atomic uint32_t no_groups = 0;

HOT_DATA Shim shim = {.gate = &all_groups};
Process process;
__thread ThreadState self __attribute__((tls_model("initial-exec")));

void shim_retire(void)
{
    shim.gate = &no_groups;
    shim.ring_limit = 0;
    shim.uses_tsc = false;
    process.token = 0;
}
