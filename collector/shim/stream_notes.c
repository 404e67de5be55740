#include "collector/shim/stream_notes.h"

static void add_piece(Drain *drain, const RingReader *reader, Transfer *transfer,
                      const RingNote *note, uint64_t time_ns)
{
    SocketQueue *queue = drain->recording->sockets;
    const Piece piece = {note->slot.stack, (uint32_t)note->slot.value, note->slot.object};
    if (piece.offset == 0 && socket_queue_is_unwanted(queue, transfer)) {
        const uint64_t handle = transfer_handle(transfer);
        *region_unwanted(drain->memory.region, handle) = unwanted_mark(handle, reader->process);
    }
    socket_queue_add_piece(queue, transfer, time_ns, piece, note->text);
}

/* The coarse clock moves at each tick, but to a time that may be most of a tick old already. The
 * least lag that it has shown is never less than that age. */
static uint64_t coarse_clock_lag_ns(void)
{
    static uint64_t least_ns = UINT64_MAX; /* only the draining thread comes here */
    const uint64_t coarse_ns = clock_system_ns(CLOCK_MONOTONIC_COARSE);
    const uint64_t lag_ns = clock_system_ns(CLOCK_MONOTONIC) - coarse_ns;
    least_ns = MIN(least_ns, lag_ns);
    return least_ns;
}

/* The data came within two ticks, not one, since a processor that was idle or descheduled counts a
 * tick late. A round trip that ends outside them was not timed from the send that the shim saw, as
 * when the socket was corked. */
static void add_arrival(Recording *recording, CallId call, const Slot *note, uint64_t time_ns)
{
    if (note->object > INT64_MAX / 2)
        return;
    struct timespec tick = {0};
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    TraceArrival arrival = {.call = call, .earliest_ns = (int64_t)(time_ns - note->object)};
    arrival.latest_ns = arrival.earliest_ns + (int64_t)coarse_clock_lag_ns() + 2 * tick.tv_nsec;
    const int64_t exact_ns = (int64_t)(time_ns - note->stack * UINT64_C(1000));
    if (note->stack && exact_ns >= arrival.earliest_ns && exact_ns <= arrival.latest_ns)
        arrival.earliest_ns = arrival.latest_ns = exact_ns;
    trace_writer_add_arrival(recording->writer, &arrival);
}

/* `call` is the socket call that the note may be about, or NULL. */
static void add_tls_note(Drain *drain, TracedThread *thread, const SocketCall *call,
                         const RingNote *note, uint64_t time_ns)
{
    const TlsNote *tls = &note->tls;
    if (tls->step == TLS_STEP_SOCKET_CALL) {
        if (call && call->transfer && call->boundary != TLS_BOUNDARY)
            transfer_set_tls(call->transfer, tls);
    } else if (drain->recording->sockets) {
        const SocketChange change = {time_ns,
                                     note->slot.object,
                                     thread->tracee->id,
                                     CHANGE_TLS,
                                     .direction = tls->flags & TLS_NOTE_SENT ? DIRECTION_SENT
                                                                             : DIRECTION_RECEIVED,
                                     .tls = *tls};
        socket_calls_follow_tls(&thread->socket_calls, drain->recording->sockets, &change);
    }
}

bool stream_note_apply(Drain *drain, RingReader *reader, const RingNote *note, uint64_t time_ns)
{
    /* A call's entry may lie in a former trace. */
    const SocketCall *call =
        socket_calls_innermost(&reader->thread->socket_calls, note->slot.boundary);
    if (note->slot.kind == SLOT_ASK_UNNEEDED) {
        reader->question = (SkipQuestion){(uint32_t)note->slot.object, note->slot.boundary, false};
        drain->has_questions = true;
    } else if (note->slot.kind == SLOT_TLS) {
        add_tls_note(drain, reader->thread, call, note, time_ns);
    } else if (note->slot.kind == SLOT_ARRIVAL) {
        if (call)
            add_arrival(drain->recording, call->call, &note->slot, time_ns);
    } else if (note->slot.kind == SLOT_SENT_COUNT) {
        if (call)
            recording_change_sockets(
                drain->recording,
                &(SocketChange){time_ns, call->handle, reader->thread->tracee->id, CHANGE_COUNT,
                                .count = {note->slot.object, call->start_ns, call->call}});
    } else if (note->slot.value > MAX_PIECE_BYTES) {
        return false;
    } else if (call && call->transfer) {
        add_piece(drain, reader, call->transfer, note, time_ns);
    }
    return true;
}

void stream_note_answer(Drain *drain, RingReader *reader)
{
    const SkipQuestion question = reader->question;
    reader->question = (SkipQuestion){0};
    if (!reader->thread || reader->ring->asking != question.number)
        return;
    const SocketCall *call =
        socket_calls_innermost(&reader->thread->socket_calls, question.boundary);
    BodyPart next_part = PART_UNKNOWN;
    const uint64_t unneeded = call && call->transfer
                                  ? socket_queue_unneeded(drain->recording->sockets, call->transfer,
                                                          reader->last_ns, &next_part)
                                  : UINT64_MAX;
    reader->ring->answer.value = unneeded == UINT64_MAX
                                     ? UNNEEDED_REST_OF_CALL
                                     : (uint32_t)MIN(unneeded, UNNEEDED_REST_OF_CALL - 1);
    reader->ring->answer.next_part = unneeded < UNNEEDED_REST_OF_CALL ? next_part : PART_UNKNOWN;
    reader->ring->answered = question.number;
    ring_wake_thread(reader->ring);
}
