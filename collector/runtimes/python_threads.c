#include "collector/runtimes/python_threads.h"

#include "collector/runtimes/python_memory.h"
#include "collector/runtimes/python_names.h"

enum { MAX_THREAD_STATES = 1 << 16 };

static uint64_t find_thread_state(PythonMemory *process, uint64_t handle)
{
    CPythonMemory *memory = &process->memory;
    uint64_t state = cpython_first_thread(memory, python_memory_threads(process));
    for (int i = 0; state && i < MAX_THREAD_STATES; i++) {
        if (cpython_word(memory, state + memory->layout->thread_id) == handle)
            return state;
        state = cpython_word(memory, state + PY_THREAD_NEXT);
    }
    return 0;
}

CPythonGroups python_thread_read(const PythonThread *thread, GArray *items, PythonSiteFunc *site_of,
                                 void *context)
{
    g_autofree PythonMemory *process =
        python_memory_new(thread->interpreter, thread->bias, thread->tid);
    const uint64_t state = process ? find_thread_state(process, thread->handle) : 0;
    if (!state)
        return (CPythonGroups){0};
    CPythonMemory *memory = &process->memory;
    CPythonCursor cursor = cpython_begin(memory, state);
    uint64_t first_anchor = 0;
    for (int i = 0; i < CPYTHON_MAX_STEPS && !memory->failed; i++) {
        const CPythonStep step = cpython_step(memory, &cursor);
        CPythonPlace place;
        CPythonItem item = {0};
        if (step.anchor) {
            first_anchor = first_anchor ?: step.anchor;
            item.anchor = (uint32_t)(step.anchor - first_anchor);
        } else if (step.frame) {
            const CPythonFrame frame = cpython_frame(memory, step.frame);
            const size_t bytes = cpython_describe(memory, &frame, &place);
            if (!bytes)
                continue;
            item.site = site_of(python_name_place(&place, bytes), context);
        } else if (!memory->failed) {
            const CPythonItem *first = (const CPythonItem *)(void *)items->data;
            return (CPythonGroups){first, first + items->len, first_anchor};
        }
        g_array_append_val(items, item);
    }
    return (CPythonGroups){0};
}
