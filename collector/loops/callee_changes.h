/* Which registers a call may change. With -fipa-ra, which -O2 turns on, GCC keeps values across a
 * call in any register that the callee leaves alone. */
#pragma once

#include "collector/symbols/image.h"
#include "machine_code.h"

typedef struct CalleeChanges CalleeChanges;

/* `image` must outlive it. */
CalleeChanges *callee_changes_new(ElfImage *image);
void callee_changes_free(CalleeChanges *changes);

/* For a callee that is large or makes an indirect call, it is all that the convention allows. */
RegisterSet callee_changes_find(CalleeChanges *changes, uint64_t callee);
