/* Follows one thread's calls on descriptors, and tells the queue what they do to sockets. */
#pragma once

#include "collector/capture/socket_queue.h"

/* More than one is open in a signal handler, and in a call that both receives and sends. */
enum { MAX_OPEN_SOCKET_CALLS = 4 };

typedef struct {
    BoundaryId boundary;
    CallId call;
    uint64_t start_ns, handle, argument;
    Transfer *transfer; /* or NULL */
} SocketCall;

/* It begins as zeros. */
typedef struct {
    SocketCall open[MAX_OPEN_SOCKET_CALLS]; /* outermost first */
    uint32_t count;
    PayloadKey *key; /* borrowed; NULL unless the shim records the thread */
} SocketCalls;

/* `queue` is NULL if protocols are not framed. `next_call` is the number of the first new call. */
void socket_calls_follow(SocketCalls *calls, SocketQueue *queue, ProcessId process,
                         CallId next_call, const TraceEvent *events, size_t count);

/* For a note of a TLS session. Its plaintext is an open call of TLS_BOUNDARY. */
void socket_calls_follow_tls(SocketCalls *calls, SocketQueue *queue, const SocketChange *change);

/* NULL unless the innermost open call is of this boundary. */
const SocketCall *socket_calls_innermost(const SocketCalls *calls, BoundaryId boundary);

/* The exits of the open calls will not be seen. */
void socket_calls_abandon(SocketCalls *calls, SocketQueue *queue);
