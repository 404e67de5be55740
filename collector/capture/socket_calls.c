#include "collector/capture/socket_calls.h"

#include "collector/capture/boundaries.h"
#include "preload/decode.h"

static bool concerns_sockets(BoundaryId boundary)
{
    const Role role = boundary < BOUNDARY_COUNT ? boundaries_role(boundary) : ROLE_FUNCTION;
    return role >= ROLE_OPEN_PAIR && role <= ROLE_RECEIVE;
}

static void abandon_from(SocketCalls *calls, SocketQueue *queue, uint32_t depth)
{
    for (; calls->count > depth; calls->count--)
        if (calls->open[calls->count - 1].transfer)
            socket_queue_abandon(queue, calls->open[calls->count - 1].transfer);
}

void socket_calls_abandon(SocketCalls *calls, SocketQueue *queue)
{
    abandon_from(calls, queue, 0);
}

const SocketCall *socket_calls_innermost(const SocketCalls *calls, BoundaryId boundary)
{
    return calls->count && calls->open[calls->count - 1].boundary == boundary
               ? &calls->open[calls->count - 1]
               : NULL;
}

static SocketCall *push_call(SocketCalls *calls, SocketQueue *queue)
{
    /* Signal handlers have jumped out of those. */
    if (calls->count == MAX_OPEN_SOCKET_CALLS)
        abandon_from(calls, queue, 0);
    return &calls->open[calls->count++];
}

void socket_calls_follow_tls(SocketCalls *calls, SocketQueue *queue, const SocketChange *change)
{
    const SocketCall *open = socket_calls_innermost(calls, TLS_BOUNDARY);
    if (change->tls.step == TLS_STEP_PLAINTEXT) {
        SocketChange transfer = *change;
        transfer.kind = CHANGE_TRANSFER;
        *push_call(calls, queue) =
            (SocketCall){TLS_BOUNDARY,     NO_ID,
                         change->time_ns,  change->handle,
                         change->tls.size, socket_queue_begin(queue, &transfer, NO_ID, calls->key)};
    } else if (change->tls.step != TLS_STEP_PLAINTEXT_END) {
        socket_queue_add(queue, change);
    } else if (open) {
        socket_queue_end(queue, open->transfer, change->time_ns, open->argument);
        calls->count--;
    }
}

static void enter(SocketCalls *calls, SocketQueue *queue, ProcessId process, CallId id,
                  const TraceEvent *event)
{
    SocketCall *call = push_call(calls, queue);
    *call = (SocketCall){event->boundary, id, event->time_ns, event->object, event->value, NULL};
    if (!queue)
        return;
    const Role role = boundaries_role(event->boundary);
    const SocketChange change = {
        event->time_ns, event->object, process, role == ROLE_CLOSE ? CHANGE_CLOSE : CHANGE_TRANSFER,
        .direction = role == ROLE_SEND ? DIRECTION_SENT : DIRECTION_RECEIVED};
    if (role == ROLE_CLOSE)
        socket_queue_add(queue, &change);
    else if ((role == ROLE_SEND || role == ROLE_RECEIVE) &&
             stream_call_moves_bytes(event->value, role == ROLE_SEND))
        call->transfer = socket_queue_begin(queue, &change, id, calls->key);
}

static void add_opening(SocketQueue *queue, SocketChange change, uint64_t handle, Side side)
{
    change.kind = CHANGE_OPEN;
    change.handle = handle;
    change.side = side;
    socket_queue_add(queue, &change);
}

static void add_finish(SocketQueue *queue, SocketChange change, Direction direction)
{
    change.kind = CHANGE_FINISH;
    change.direction = direction;
    socket_queue_add(queue, &change);
}

static void leave(const SocketCall *call, SocketQueue *queue, ProcessId process,
                  const TraceEvent *event)
{
    const int64_t result = (int64_t)event->value;
    const SocketChange change = {event->time_ns, call->handle, .process = process};
    const Role role = boundaries_role(call->boundary);
    if (call->transfer) {
        socket_queue_end(queue, call->transfer, event->time_ns, (uint64_t)MAX(result, 0));
        if (role == ROLE_RECEIVE && result == 0)
            add_finish(queue, change, DIRECTION_RECEIVED);
    } else if (role == ROLE_ACCEPT && result >= 0) {
        add_opening(queue, change, event->object, SIDE_ACCEPTED);
    } else if (role == ROLE_CONNECT && (result == 0 || result == -EINPROGRESS)) {
        add_opening(queue, change, call->handle, SIDE_CONNECTED);
    } else if (role == ROLE_OPEN_PAIR && result == 0) {
        add_opening(queue, change, call->handle, SIDE_UNKNOWN);
        add_opening(queue, change, event->object, SIDE_UNKNOWN);
    } else if (role == ROLE_SHUTDOWN && result == 0 && call->argument != SHUT_RD) {
        add_finish(queue, change, DIRECTION_SENT);
    }
}

static void follow_exit(SocketCalls *calls, SocketQueue *queue, ProcessId process,
                        const TraceEvent *event)
{
    uint32_t depth = calls->count;
    while (depth > 0 && calls->open[depth - 1].boundary != event->boundary)
        depth--;
    if (depth == 0)
        return;
    abandon_from(calls, queue, depth);
    calls->count--;
    if (queue)
        leave(&calls->open[calls->count], queue, process, event);
}

void socket_calls_follow(SocketCalls *calls, SocketQueue *queue, ProcessId process,
                         CallId next_call, const TraceEvent *events, size_t count)
{
    for (const TraceEvent *event = events; event < events + count; event++) {
        if (event->phase != PHASE_WHOLE && concerns_sockets(event->boundary)) {
            if (event->phase == PHASE_ENTER && !(event->flags & EVENT_FOUND))
                enter(calls, queue, process, next_call, event);
            else if (event->phase == PHASE_EXIT)
                follow_exit(calls, queue, process, event);
        }
        next_call += event->phase <= PHASE_ENTER;
    }
}
