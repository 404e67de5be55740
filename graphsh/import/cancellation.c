#include "graphsh/import/cancellation.h"

#include "graphsh/import/backtrace.h"

/* __syscall_cancel or a futex wait, __internal_syscall_cancel and __syscall_cancel_arch. */
enum { MAX_BRIDGES = 3 };

static bool may_be_in_libc(const TextSymbol *symbol)
{
    return symbol->is_in_libc || !*symbol->module;
}

/* The innermost `count` frames of a stack are the kernel's, a signal handler's, or none. */
static bool is_system_call(const TextFrame *frames, guint count)
{
    const TextSymbol *callee = count > 0 ? frames[count - 1].symbol : NULL;
    return !callee || callee->is_in_kernel || strcmp(callee->name, "::[signal]") == 0;
}

static bool is_bridge(const TextSymbol *symbol)
{
    return symbol->cancellation == CANCELLATION_BRIDGE;
}

static bool may_be_bridge(const TextSymbol *symbol)
{
    return is_bridge(symbol) || (symbol->source == NAMED_BY_ADDRESS && may_be_in_libc(symbol));
}

static guint count_outermost(const TextFrame *frames, guint count, bool (*test)(const TextSymbol *))
{
    guint found = 0;
    while (found < MIN(count, MAX_BRIDGES) && test(frames[count - 1 - found].symbol))
        found++;
    return found;
}

/* How many of the innermost `count` frames `caller` has called to make its system call. An unwinder
 * may lose the cancellation point, and the time in them is then not its caller's own. */
static guint count_helpers(const TextFrame *frames, guint count, const TextSymbol *caller)
{
    if (caller->cancellation != CANCELLATION_POINT)
        return 0;
    /* Without names they are recognised by being next to the kernel. */
    const guint possible = count_outermost(frames, count, may_be_bridge);
    return may_be_in_libc(caller) && is_system_call(frames, count - possible)
               ? possible
               : count_outermost(frames, count, is_bridge);
}

void cancellation_drop_frames(GArray *frames)
{
    TextFrame *all = (TextFrame *)frames->data;
    guint kept = 0;
    for (guint i = 0; i < frames->len; i++) {
        kept -= count_helpers(all, kept, all[i].symbol);
        if (kept != i)
            all[kept] = all[i];
        kept++;
    }
    g_array_set_size(frames, kept);
}
