/* Puts the stub of continuation.h into the vDSO of a process that has no shim. */
#pragma once

#include "collector/ptrace/target.h"

/* The bytes of a mapping, and its address in the process. */
typedef struct {
    char *bytes;
    size_t size;
    uint64_t address;
} CodeCopy;

/* `tail` is the offset in `stub` from which STUB_TAIL_RULES hold. Returns its address, or 0. */
uint64_t vdso_add_stub(const Target *target, const CodeCopy *vdso, const char *stub, size_t size,
                       size_t tail);
