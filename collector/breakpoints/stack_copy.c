#include "collector/breakpoints/stack_copy.h"

#include <glib.h>
#include <string.h>
#include <unistd.h>

/* A walk begins at a ucontext_t. Ours is said to lie here, where nothing is ever mapped. */
enum { OWN_CONTEXT = 8 };

/* The kernel copies page by page, and stops at one that is not there. */
static bool read_word(Walk *walk, uint64_t address, G_GNUC_UNUSED ReadKind kind, uint64_t *value)
{
    StackCopy *copy = (StackCopy *)walk;
    if (address - OWN_CONTEXT <= sizeof copy->context - sizeof *value) {
        memcpy(value, (const char *)&copy->context + (address - OWN_CONTEXT), sizeof *value);
        return true;
    }
    if (copy->size < sizeof *value || address - copy->start > copy->size - sizeof *value) {
        const ssize_t size = pread(copy->memory, copy->bytes,
                                   sizeof copy->bytes - address % PAGE_BYTES, (off_t)address);
        copy->start = address;
        copy->size = (uint64_t)MAX(size, 0);
        if (copy->size < sizeof *value)
            return false;
    }
    memcpy(value, copy->bytes + (address - copy->start), sizeof *value);
    return true;
}

Walk *stack_copy_begin(StackCopy *copy, int memory, const Registers *registers)
{
    copy->walk = (Walk){.read = read_word};
    copy->memory = memory;
    copy->context = (ucontext_t){.uc_mcontext = machine_context(registers)};
    copy->start = copy->size = 0;
    walk_enter_context(&copy->walk, OWN_CONTEXT);
    return &copy->walk;
}
