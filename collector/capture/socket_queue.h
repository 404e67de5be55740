/* Puts what happens to sockets in order, and then applies it to the table of sockets.
 *
 * A connection's calls may come from several threads and processes, whose rings are read one after
 * another. So they wait here until every source has reported all that happened before `time_ns`. A
 * send is placed at its entry and a receive at its exit, which puts a call before its reply. */
#pragma once

#include "collector/capture/payload_keys.h"
#include "collector/capture/socket_table.h"

typedef enum {
    CHANGE_TRANSFER,
    CHANGE_DESCRIBE,
    CHANGE_OPEN,
    CHANGE_FINISH,
    CHANGE_COUNT, /* the kernel has told how many bytes were sent */
    CHANGE_CLOSE,
    CHANGE_END_PROCESS,
    CHANGE_LOSS,
    CHANGE_TLS, /* of a session, and with no handle */
} SocketChangeKind;

typedef struct {
    uint64_t time_ns;
    uint64_t handle;
    ProcessId process;
    SocketChangeKind kind;
    union {
        SocketDescription description; /* CHANGE_DESCRIBE */
        Side side;                     /* CHANGE_OPEN */
        struct {
            Direction direction; /* CHANGE_TRANSFER and CHANGE_FINISH */
            /* CHANGE_TLS, and a transfer of ciphertext or of a session's plaintext. The handle of
               the latter is no descriptor's. */
            TlsNote tls;
        };
        struct {
            uint64_t sent, since_ns;
            CallId call; /* the receive that began then, after which it was asked */
        } count;
    };
} SocketChange;

/* Some of a call's bytes. */
typedef struct {
    uint32_t offset, size; /* at most MAX_PIECE_BYTES */
    uint64_t nonce;
} Piece;

typedef struct SocketQueue SocketQueue;
/* A send or a receive that has begun. */
typedef struct Transfer Transfer;

SocketQueue *socket_queue_new(TraceWriter *writer, bool keeps_paths);
/* Applies what is left. End each transfer first. */
void socket_queue_free(SocketQueue *queue);

/* As request_tally_count(), of what has been settled. */
uint64_t socket_queue_count_requests(const SocketQueue *queue);

void socket_queue_add(SocketQueue *queue, const SocketChange *change);

/* `key` decrypts its pieces; with NULL they are plain. */
Transfer *socket_queue_begin(SocketQueue *queue, const SocketChange *change, CallId call,
                             PayloadKey *key);
void socket_queue_add_piece(SocketQueue *queue, Transfer *transfer, uint64_t time_ns, Piece piece,
                            const void *bytes);
/* Its bytes that came in no piece are skipped. The queue frees it. */
void socket_queue_end(SocketQueue *queue, Transfer *transfer, uint64_t time_ns, uint64_t moved);
/* The same for one whose result will never be known. */
void socket_queue_abandon(SocketQueue *queue, Transfer *transfer);

/* Every source has reported all that happened before this time. */
void socket_queue_settle(SocketQueue *queue, uint64_t time_ns);
/* The same, and ends the framing of every socket that has been closed. */
void socket_queue_flush(SocketQueue *queue, uint64_t time_ns);

/* As framing_unneeded(), after the pieces so far. Every source that may use its socket has reported
 * all that happened before them. It sets `next_part` if it knows what follows. */
uint64_t socket_queue_unneeded(SocketQueue *queue, Transfer *transfer, uint64_t time_ns,
                               BodyPart *next_part);
/* Whether no more of this socket's bytes are needed, as far as is known yet. */
bool socket_queue_is_unwanted(SocketQueue *queue, const Transfer *transfer);
/* The socket call has moved TLS records. */
void transfer_set_tls(Transfer *transfer, const TlsNote *note);
uint64_t transfer_handle(const Transfer *transfer);
