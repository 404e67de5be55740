#include "collector/attach/resume_points.h"

#include "common/arrays.h"
#include "signal_frame.h"

#include <unistd.h>

enum { SEARCHED_STACK_BYTES = 256 << 10 };

/* Where unwind data ends, as in generated code, a signal frame may lie further out. */
static void search_stack(const Remote *remote, SeizedThread *thread, uint64_t sp, GArray *points)
{
    g_autofree uint64_t *words = g_malloc(SEARCHED_STACK_BYTES);
    const uint64_t start = sp & -sizeof *words;
    const ssize_t bytes = pread(remote->memory, words, SEARCHED_STACK_BYTES, (off_t)start);
    const size_t count = (size_t)MAX(bytes, 0) / sizeof *words;
    for (size_t i = 0, found;
         (found = machine_find_signal_frame(words + i, count - i, start + i * sizeof *words));) {
        i += found;
        g_array_append_val(points, ((ResumePoint){.pc = words[i],
                                                  .thread = thread,
                                                  .saved_at = start + i * sizeof *words}));
    }
}

static void add_thread(const Remote *remote, SeizedThread *thread, const ThreadStack *stack,
                       GArray *points)
{
    g_array_append_val(
        points, ((ResumePoint){.pc = machine_pc(&thread->registers),
                               .thread = thread,
                               .is_in_system_call = machine_syscall(&thread->registers) >= 0}));
    for (const RemoteFrame *frame = stack->frames + 1; frame < stack->frames + stack->count;
         frame++) {
        const bool is_saved = frame[-1].kind == CODE_SIGNAL;
        const uint64_t saved_at = is_saved ? signal_frame_pc_place(frame[-1].sp) : 0;
        /* Unwind data gives a stub a caller in the code that it stands for, and no call returns
         * there. */
        if (is_saved || frame[-1].kind != CODE_STUB)
            g_array_append_val(
                points, ((ResumePoint){.pc = is_saved ? remote_word(remote, saved_at) : frame->pc,
                                       .thread = thread,
                                       .saved_at = saved_at,
                                       .is_return_address = !is_saved}));
    }
    if (stack->cut)
        search_stack(remote, thread, stack->frames[stack->count - 1].sp, points);
}

GArray *resume_points_find(Seized *seized, Walker *walker)
{
    GArray *points = ARRAY_OF(ResumePoint);
    for (guint i = 0; i < seized->threads->len; i++) {
        SeizedThread *thread = seized->threads->pdata[i];
        if (!thread->gone)
            add_thread(seized->remote, thread, walker_take(walker, thread), points);
    }
    return points;
}

bool resume_points_move(const GArray *points, const Remote *remote)
{
    FOR_EACH(const ResumePoint, point, points) {
        if (!point->moved_pc)
            continue;
        if (!point->saved_at)
            machine_set_pc(&point->thread->registers, point->moved_pc);
        if (point->saved_at
                ? !remote_write(remote, point->saved_at, &point->moved_pc, sizeof point->moved_pc)
                : !machine_set(point->thread->tid, &point->thread->registers))
            return false;
    }
    return true;
}
