#include "trace/window_calls.h"

#include "common/arrays.h"

static void replay(CallLoader *calls, ThreadId thread, ThreadDecoder *decoder,
                   const TraceEvent *event)
{
    decoder->loaded_ns = decoder->time_ns = event->time_ns;
    calls_apply_event(calls, thread, decoder,
                      &(EventSlot){event->stack, event_kind(event), event->object, event->value,
                                   .detail = NO_ID});
}

/* Loads the thread's pending calls, at their own times. */
static void enter_window(CallLoader *calls, ThreadId thread, ThreadDecoder *decoder)
{
    Window *window = calls->loader->window;
    const Trace *trace = calls->trace;
    const uint64_t end_ns = trace_thread_state(trace, thread)->end_ns;
    const uint64_t exit_ns = trace_process_end_ns(trace, trace_thread(trace, thread)->process);
    g_autoptr(GArray) pending =
        pending_calls_take(window->pending, thread, end_ns < window->from_ns ? end_ns : 0);
    decoder->side = IN_WINDOW;
    if (!pending || (exit_ns && exit_ns < window->from_ns) ||
        !calls_reserve_for_events(calls,
                                  pending->len + bytes_left(&calls->columns[COLUMN_CODES]) + 1))
        return;
    const uint64_t now_ns = decoder->time_ns;
    uint64_t latest_ns = 0;
    FOR_EACH(PendingCall, call, pending) {
        latest_ns = call->entry.time_ns = CLAMP(call->entry.time_ns, latest_ns, window->from_ns);
        call->exit.time_ns = CLAMP(call->exit.time_ns, latest_ns, window->from_ns);
        window_carry_call(window, trace, call->number);
        replay(calls, thread, decoder, &call->entry);
        if (call->exit.phase != PHASE_WHOLE)
            replay(calls, thread, decoder, &call->exit);
    }
    decoder->time_ns = now_ns;
    decoder->whole_calls = 0;
}

static bool is_omitted(const CallLoader *calls, EventSlot *slot)
{
    if (slot->detail == NO_ID && calls->loader->window->asked.omits_instant_locks &&
        phase_of(slot) == PHASE_WHOLE) {
        const TraceBoundary *boundary =
            AT(calls->trace->boundaries, TraceBoundary, boundary_of(slot));
        if ((role_takes_lock(boundary->role) || boundary->role == ROLE_UNLOCK) &&
            !(boundary->flags & BOUNDARY_OWN_LOCK))
            slot->detail = DETAIL_OMITTED;
    }
    return slot->detail == DETAIL_OMITTED;
}

bool window_calls_admit(CallLoader *calls, ThreadId thread, ThreadDecoder *decoder, EventSlot *slot)
{
    Window *window = calls->loader->window;
    if (phase_of(slot) != PHASE_FAILED) {
        if (decoder->side == BEFORE_WINDOW && decoder->time_ns >= window->from_ns)
            enter_window(calls, thread, decoder);
        if (decoder->time_ns > window->to_ns && decoder->side == IN_WINDOW)
            decoder->side = AFTER_WINDOW;
    }
    if (decoder->side == IN_WINDOW) {
        decoder->loaded_ns = decoder->time_ns;
        if (!is_omitted(calls, slot))
            return true;
    }
    if (decoder->side == BEFORE_WINDOW) {
        TraceEvent event = slot_event(slot);
        event.time_ns = decoder->time_ns;
        pending_calls_follow(window->pending, thread, &event, 1,
                             window_next_number(window, calls->trace));
    }
    if (phase_of(slot) <= PHASE_ENTER)
        window_pass_calls(window, calls->trace, 1);
    return false;
}

bool window_calls_weigh(const CallLoader *calls, size_t events, uint64_t latest_ns)
{
    Loader *loader = calls->loader;
    Window *window = loader->window;
    const SectionStart *start = &window->start;
    window->events += events;
    if (loader->milestones) {
        const TraceMilestone milestone = {
            latest_ns,
            trace_weight(start->calls + window->calls_passed, start->events + window->events,
                         start->messages + calls->trace->messages->len)};
        loader_append(loader, loader->milestones, &milestone);
    }
    const uint64_t loaded = calls->trace->summary.calls;
    return !window->asked.most_weight ||
           trace_weight(loaded, loaded + calls->entry_count, window->sifted_messages) <=
               window->asked.most_weight ||
           loader_refuse(loader, "the window has too many calls");
}

void calls_end_window(CallLoader *calls)
{
    calls->columns[COLUMN_CODES] = (Bytes){0};
    for (ThreadId id = 0; calls_add_decoders(calls) && id < calls->threads->len; id++)
        if (AT(calls->threads, ThreadDecoder, id)->side == BEFORE_WINDOW)
            enter_window(calls, id, AT(calls->threads, ThreadDecoder, id));
}
