#include "collector/capture/python_stack.h"

#include "collector/runtimes/python_threads.h"
#include "common/arrays.h"

static uint32_t number_frame(RuntimeFrame *frame, void *code)
{
    return code_runtime_site(code, frame);
}

void python_stack_merge(NativeStack *stack, CPythonGroups groups)
{
    uint32_t merged[MAX_FRAMES], count = 0, i = 0;
    for (const uint64_t *sp = stack->stack_pointers; i < stack->count && count < MAX_FRAMES; i++)
        if (i + 1 == stack->count ||
            !cpython_take_group(&groups, sp[i], sp[i + 1], merged, &count, MAX_FRAMES))
            merged[count++] = stack->numbers[i];
    /* Groups that a whole stack has no place for are another stack's, or were being changed. */
    if (groups.next != groups.end && !stack->cut && i == stack->count)
        return;
    memcpy(stack->numbers, merged, count * sizeof *merged);
    stack->cut |= i < stack->count;
    stack->count = count;
}

void python_stack_complete(Code *code, const AddressSpace *space, NativeStack *stack)
{
    const Location at = address_space_find_runtime(space, RUNTIME_PYTHON);
    if (!at.module || !code_recording(code)->shows_python)
        return;
    g_autoptr(GArray) items = ARRAY_OF(CPythonItem);
    const PythonThread thread = {at.module->module, at.bias, stack->tid, stack->handle};
    python_stack_merge(stack, python_thread_read(&thread, items, number_frame, code));
}
