#include "collector/capture/stack_walk.h"

#include <glib.h>
#include <unistd.h>

/* A walk begins at a ucontext_t. Ours is said to lie here, where nothing is ever mapped. */
enum { OWN_CONTEXT = 8 };

typedef struct {
    Walk walk; /* first, so that read_word can find the rest */
    ucontext_t context;
    StackMemory memory;
    uint64_t start; /* the address of memory.copy */
    uint8_t *pages;
} OutsideWalk;

static bool read_from(const void *bytes, uint64_t size, uint64_t offset, uint64_t *value)
{
    if (size < sizeof *value || offset > size - sizeof *value)
        return false;
    memcpy(value, (const char *)bytes + offset, sizeof *value);
    return true;
}

static bool read_word(Walk *walk, uint64_t address, G_GNUC_UNUSED ReadKind kind, uint64_t *value)
{
    OutsideWalk *own = (OutsideWalk *)walk;
    StackMemory *memory = &own->memory;
    if (read_from(memory->copy, memory->size, address - own->start, value) ||
        read_from(&own->context, sizeof own->context, address - OWN_CONTEXT, value))
        return true;
    if (memory->fd < 0)
        return false;
    /* The kernel copies page by page, and stops at one that is not there. */
    const ssize_t size =
        pread(memory->fd, own->pages, 2UL * PAGE_BYTES - address % PAGE_BYTES, (off_t)address);
    *memory = (StackMemory){memory->fd, own->pages, (uint64_t)MAX(size, 0)};
    own->start = address;
    return read_from(memory->copy, memory->size, 0, value);
}

bool stack_walk(mcontext_t registers, StackMemory memory, uint32_t limit, FrameVisitor *visit,
                void *context, uint64_t *end_sp)
{
    uint8_t pages[2 * PAGE_BYTES];
    OutsideWalk own = {{.read = read_word}, {.uc_mcontext = registers}, .pages = pages};
    walk_enter_context(&own.walk, OWN_CONTEXT);
    own.memory = memory;
    own.start = own.walk.sp;
    StepResult result = STEP_DONE;
    while (result == STEP_DONE && limit-- > 0) {
        const Rule rule = visit(&own.walk, context);
        result = walk_step(&own.walk, &rule);
    }
    if (end_sp)
        *end_sp = own.walk.sp;
    return result != STEP_OUTERMOST;
}
