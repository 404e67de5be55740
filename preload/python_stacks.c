#include "preload/python_stacks.h"

#include "preload/digest_table.h"
#include "preload/python_frames.h"

static DigestTable stacks;
static Arena arena = {.is_optional = true};
static _Atomic bool is_full;

uint32_t python_stacks_recognise(const WrapperFrame *frame, uint32_t native)
{
    const PythonFrames frames = python_frames_now(false);
    if (!frames.digest)
        return native;
    const uint64_t digest =
        digest_add(digest_add(frames.digest, native), frames.first_anchor - (uintptr_t)frame);
    uint32_t stack = (uint32_t)digest_table_get(&stacks, digest);
    if (stack)
        return stack;
    stack = walk_python_stack(frame, frames, !is_full);
    if (stack_is_remembered(stack) && !digest_table_add(&stacks, &arena, digest, stack))
        is_full = true;
    return stack;
}

void python_stacks_reset(void)
{
    digest_table_clear(&stacks);
    arena_reset(&arena);
    is_full = false;
    python_frames_reset();
}
