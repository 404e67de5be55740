/* The stream sockets of the traced processes, each with the framing of its bytes. A socket is known
 * by its inode, so it is the same through dup, fork, exec and descriptor passing. Changes must come
 * in the order of their times. */
#pragma once

#include "collector/capture/tls_table.h"
#include "trace/writer.h"

typedef struct SocketTable SocketTable;
typedef struct StreamSocket StreamSocket;

/* Messages go to the writer. */
SocketTable *socket_table_new(TraceWriter *writer, bool keeps_paths);
/* Writes unfinished messages as cut. */
void socket_table_free(SocketTable *table);

typedef struct {
    uint64_t inode;     /* 0 if the descriptor is no stream socket */
    uint64_t name;      /* a digest of its own port or path, or 0 */
    uint64_t peer_name; /* likewise */
    bool has_peer;
} SocketDescription;

void socket_table_describe(SocketTable *table, ProcessId process, uint64_t handle,
                           const SocketDescription *description, uint64_t time_ns);
void socket_table_close(SocketTable *table, ProcessId process, uint64_t handle, uint64_t time_ns);
void socket_table_end_process(SocketTable *table, ProcessId process, uint64_t time_ns);
/* Calls of this process were lost, or of any if it is NO_ID. */
void socket_table_lose_calls(SocketTable *table, ProcessId process);
/* A socket outlasts its last known descriptor, as a forked child may have one that it has yet to
 * use. This ends the framing of those that were closed before that time. */
void socket_table_expire(SocketTable *table, uint64_t closed_before_ns);

/* As request_tally_count(). */
uint64_t socket_table_count_requests(const SocketTable *table);

TlsTable *socket_table_tls(const SocketTable *table);

/* NULL if the handle is no stream socket's. Borrowed until the table next changes. */
StreamSocket *socket_table_find(SocketTable *table, ProcessId process, uint64_t handle);

/* The socket that has the handle's number now, whichever use of that number the handle is. */
StreamSocket *socket_table_find_number(SocketTable *table, ProcessId process, uint64_t handle);

/* No byte has passed through it yet, unless the table has seen some. */
void stream_socket_open(StreamSocket *socket, Side side);
/* For feeding it a call of this process. */
Framing *stream_socket_framing(StreamSocket *socket, ProcessId process, Direction direction);
void stream_socket_finish(StreamSocket *socket, Direction direction);

/* For each call that has moved bytes, before they are framed. */
void stream_socket_follow_tls(StreamSocket *socket, ProcessId process, Direction direction,
                              CallId call, uint64_t bytes, const TlsNote *note);

/* A send that was in progress until `end_ns` moved this many bytes. */
void stream_socket_count_send(StreamSocket *socket, uint64_t bytes, uint64_t end_ns);
/* A send is in progress whose bytes will be counted too late. */
void stream_socket_stop_counting(StreamSocket *socket);
/* Given the kernel's count of the bytes sent, taken after `since_ns`, returns how many have passed
 * without a recorded call since the last such count. */
uint64_t stream_socket_find_unrecorded(StreamSocket *socket, uint64_t sent, uint64_t since_ns);

bool stream_socket_has_given_up(const StreamSocket *socket);
