#include "collector/capture/socket_queue.h"

#include "collector/capture/piece_store.h"
#include "collector/os/clock.h"
#include "common/order.h"

#include <sys/prctl.h>

/* A send that lasts longer is blocked, and no longer holds up the calls that follow it. */
#define LONGEST_SEND_NS (500 * NS_PER_MS)
#define CLOSED_SOCKET_NS (2 * NS_PER_S)

enum {
    /* With more than this waiting, no unfinished transfer holds up others. */
    MAX_WAITING_BYTES = 32 << 20,
    FRAMED_AT_ONCE_BYTES = 4096,
    /* Transfers are used again, as malloc would cost more than framing. */
    MAX_SPARE_TRANSFERS = 16384,
    /* A round's transfers do not fit the processor's nearest caches, so they and their pieces are
       fetched this early. */
    TRANSFERS_AHEAD = 8,
    PIECE_BYTES_AHEAD = 1024,
};

typedef enum { TRANSFER_OPEN, TRANSFER_ENDED, TRANSFER_ABANDONED } TransferState;

/* The queue keeps every change in this form. Only a CHANGE_TRANSFER uses more than `change`. */
struct Transfer {
    SocketChange change;
    CallId call;
    TransferState state;
    bool is_queued;
    bool is_held; /* an earlier call on its socket is unfinished */
    /* A send's pieces may be copied before the call, and so be more than it moves. They are known
       to have gone only once it has ended, or has asked what is unneeded. */
    bool is_tentative;
    PayloadKey *key;
    StoredPieces pieces;    /* not yet framed: each a Piece and then its bytes */
    uint64_t framed, moved; /* bytes */
    uint64_t end_ns;
};

struct SocketQueue {
    TraceWriter *writer;
    SocketTable *sockets;
    GPtrArray *waiting; /* Transfer */
    GPtrArray *spare;
    bool is_sorted;
    PieceStore store;
    size_t waiting_bytes;
    GHashTable *held_sockets; /* during a pass: those with an earlier change that has to wait */
    bool holds_any, any_gave_up, has_had_bytes;
};

SocketQueue *socket_queue_new(TraceWriter *writer, bool keeps_paths)
{
    SocketQueue *queue = g_new(SocketQueue, 1);
    *queue = (SocketQueue){
        writer, socket_table_new(writer, keeps_paths),       g_ptr_array_new(), g_ptr_array_new(),
        true,   .held_sockets = g_hash_table_new(NULL, NULL)};
    return queue;
}

uint64_t socket_queue_count_requests(const SocketQueue *queue)
{
    return socket_table_count_requests(queue->sockets);
}

void socket_queue_free(SocketQueue *queue)
{
    socket_queue_settle(queue, UINT64_MAX);
    socket_table_free(queue->sockets);
    g_ptr_array_unref(queue->waiting);
    g_ptr_array_set_free_func(queue->spare, g_free);
    g_ptr_array_unref(queue->spare);
    g_hash_table_unref(queue->held_sockets);
    piece_store_clear(&queue->store);
    g_free(queue);
}

static void enqueue(SocketQueue *queue, Transfer *transfer, uint64_t time_ns)
{
    if (transfer->is_queued)
        return;
    GPtrArray *waiting = queue->waiting;
    if (waiting->len && ((Transfer *)waiting->pdata[waiting->len - 1])->change.time_ns > time_ns)
        queue->is_sorted = false;
    transfer->change.time_ns = time_ns;
    transfer->is_queued = true;
    g_ptr_array_add(waiting, transfer);
}

/* GCC drops a call of a function that only prefetches. */
G_ALWAYS_INLINE static inline void prefetch_transfer(const GPtrArray *transfers, guint index)
{
    if (index >= transfers->len)
        return;
    const char *start = transfers->pdata[index];
    __builtin_prefetch(start);
    __builtin_prefetch(start + sizeof(Transfer) / 2);
    __builtin_prefetch(start + sizeof(Transfer) - 1);
}

static Transfer *new_transfer(SocketQueue *queue, const SocketChange *change, TransferState state)
{
    GPtrArray *spare = queue->spare;
    prefetch_transfer(spare, spare->len - TRANSFERS_AHEAD);
    Transfer *transfer =
        spare->len ? g_ptr_array_steal_index_fast(spare, spare->len - 1) : g_new0(Transfer, 1);
    /* To assign it whole takes a string instruction, which is slow to start. */
    transfer->change = *change;
    transfer->state = state;
    transfer->is_queued = transfer->is_held = transfer->is_tentative = false;
    transfer->key = NULL;
    transfer->framed = transfer->moved = transfer->end_ns = 0;
    return transfer;
}

static void drop_pieces(SocketQueue *queue, Transfer *transfer)
{
    if (!transfer->key && transfer->pieces.size)
        explicit_bzero(transfer->pieces.bytes, transfer->pieces.size);
    queue->waiting_bytes -= transfer->pieces.size;
    piece_store_drop(&queue->store, &transfer->pieces);
}

static void free_transfer(SocketQueue *queue, Transfer *transfer)
{
    drop_pieces(queue, transfer);
    payload_key_release(transfer->key);
    if (queue->spare->len < MAX_SPARE_TRANSFERS)
        g_ptr_array_add(queue->spare, transfer);
    else
        g_free(transfer);
}

void socket_queue_add(SocketQueue *queue, const SocketChange *change)
{
    enqueue(queue, new_transfer(queue, change, TRANSFER_ENDED), change->time_ns);
}

Transfer *socket_queue_begin(SocketQueue *queue, const SocketChange *change, CallId call,
                             PayloadKey *key)
{
    Transfer *transfer = new_transfer(queue, change, TRANSFER_OPEN);
    transfer->call = call;
    transfer->key = key ? payload_key_hold(key) : NULL;
    transfer->is_tentative = change->direction == DIRECTION_SENT;
    if (change->direction == DIRECTION_SENT)
        enqueue(queue, transfer, change->time_ns);
    return transfer;
}

void socket_queue_add_piece(SocketQueue *queue, Transfer *transfer, uint64_t time_ns, Piece piece,
                            const void *bytes)
{
    /* Not before now: a program that heddle forks inherits this until it executes, and could not be
     * given breakpoints. */
    if (!queue->has_had_bytes)
        queue->has_had_bytes = prctl(PR_SET_DUMPABLE, 0) == 0;
    const size_t size = sizeof piece + piece.size;
    uint8_t *place = piece_store_extend(&queue->store, &transfer->pieces, size);
    memcpy(place, &piece, sizeof piece);
    memcpy(place + sizeof piece, bytes, piece.size);
    queue->waiting_bytes += size;
    enqueue(queue, transfer, time_ns);
}

void socket_queue_end(SocketQueue *queue, Transfer *transfer, uint64_t time_ns, uint64_t moved)
{
    transfer->state = TRANSFER_ENDED;
    transfer->moved = moved;
    transfer->end_ns = time_ns;
    transfer->is_tentative = false;
    if (!moved)
        drop_pieces(queue, transfer);
    if (moved || transfer->is_queued)
        enqueue(queue, transfer, time_ns);
    else
        free_transfer(queue, transfer);
}

void socket_queue_abandon(SocketQueue *queue, Transfer *transfer)
{
    transfer->state = TRANSFER_ABANDONED;
    if (!transfer->is_queued)
        free_transfer(queue, transfer);
}

/* Gives the framing this many more of the call's bytes, which are skipped if `bytes` is NULL. */
static void frame(Framing *framing, Transfer *transfer, uint8_t *bytes, uint64_t size)
{
    const Direction direction = transfer->change.direction;
    if (size == 0)
        return;
    if (transfer->framed == 0)
        framing_begin_call(framing, direction, transfer->call);
    transfer->framed += size;
    if (!bytes) {
        framing_skip(framing, direction, size);
        return;
    }
    framing_add(framing, direction, bytes, size);
    explicit_bzero(bytes, size);
}

static void frame_pieces(Framing *framing, Transfer *transfer)
{
    const CipherKey *key = transfer->key ? payload_key_cipher(transfer->key) : NULL;
    if (transfer->is_tentative || (transfer->key && !key) || framing_has_given_up(framing))
        return;
    uint8_t plain[FRAMED_AT_ONCE_BYTES + MAX_PIECE_BYTES + CIPHER_BLOCK_BYTES];
    const uint64_t end = transfer->state == TRANSFER_ENDED ? transfer->moved : UINT64_MAX;
    size_t size = 0;
    Piece piece;
    for (size_t at = 0; at < transfer->pieces.size; at += sizeof piece + piece.size) {
        memcpy(&piece, transfer->pieces.bytes + at, sizeof piece);
        __builtin_prefetch(transfer->pieces.bytes + at + PIECE_BYTES_AHEAD);
        if (piece.offset < transfer->framed + size || piece.offset >= end)
            continue;
        const size_t moved = MIN(piece.size, end - piece.offset);
        /* A short piece ends one of the program's buffers, and a body may begin with the next. */
        if (piece.offset > transfer->framed + size || size >= FRAMED_AT_ONCE_BYTES ||
            (size % MAX_PIECE_BYTES && piece.size == MAX_PIECE_BYTES)) {
            frame(framing, transfer, plain, size);
            frame(framing, transfer, NULL, piece.offset - transfer->framed);
            size = 0;
        }
        if (size == 0 && transfer->framed > 0 &&
            framing_unneeded(framing, transfer->change.direction) >= moved) {
            frame(framing, transfer, NULL, moved);
            continue;
        }
        const uint8_t *bytes = transfer->pieces.bytes + at + sizeof piece;
        if (key)
            cipher_apply(key, piece.nonce, plain + size, bytes, moved);
        else
            memcpy(plain + size, bytes, moved);
        size += moved;
    }
    frame(framing, transfer, plain, size);
}

static void frame_transfer(SocketQueue *queue, Framing *framing, Transfer *transfer)
{
    frame_pieces(framing, transfer);
    if (transfer->state == TRANSFER_ABANDONED)
        framing_lose_calls(framing);
    else if (transfer->moved > transfer->framed)
        frame(framing, transfer, NULL, transfer->moved - transfer->framed);
    queue->any_gave_up |= framing_has_given_up(framing);
}

static bool is_plaintext(const SocketChange *change)
{
    return change->kind == CHANGE_TRANSFER && change->tls.step == TLS_STEP_PLAINTEXT;
}

static TlsSession *session_of(const SocketQueue *queue, const SocketChange *change)
{
    return tls_table_find(socket_table_tls(queue->sockets), change->process, change->tls.session);
}

/* NULL if the session has ended since the transfer began. */
static Framing *plaintext_framing(const SocketQueue *queue, const Transfer *transfer)
{
    const TlsSession *session = session_of(queue, &transfer->change);
    return session ? tls_session_framing(session) : NULL;
}

static void apply_plaintext(SocketQueue *queue, Transfer *transfer)
{
    if (transfer->call == NO_ID)
        transfer->call =
            tls_table_add_plaintext(socket_table_tls(queue->sockets), transfer->change.process,
                                    transfer->change.handle, &transfer->change.tls);
    Framing *framing = plaintext_framing(queue, transfer);
    if (framing)
        frame_transfer(queue, framing, transfer);
}

static void apply_transfer(SocketQueue *queue, StreamSocket *socket, Transfer *transfer)
{
    if (transfer->pieces.size == 0 && transfer->moved == 0 && transfer->state != TRANSFER_ABANDONED)
        return;
    Framing *framing =
        stream_socket_framing(socket, transfer->change.process, transfer->change.direction);
    if (transfer->change.direction == DIRECTION_SENT && transfer->state == TRANSFER_ABANDONED)
        stream_socket_stop_counting(socket);
    else if (transfer->change.direction == DIRECTION_SENT)
        stream_socket_count_send(socket, transfer->moved, transfer->end_ns);
    if (transfer->moved)
        stream_socket_follow_tls(socket, transfer->change.process, transfer->change.direction,
                                 transfer->call, transfer->moved, &transfer->change.tls);
    frame_transfer(queue, framing, transfer);
}

static void apply_count(SocketQueue *queue, StreamSocket *socket, const SocketChange *change)
{
    const uint64_t bytes =
        stream_socket_find_unrecorded(socket, change->count.sent, change->count.since_ns);
    if (bytes == 0)
        return;
    trace_writer_add_unrecorded_send(queue->writer,
                                     &(TraceUnrecordedSend){change->count.call, bytes});
    framing_lose_calls(stream_socket_framing(socket, change->process, DIRECTION_SENT));
}

/* `socket` is that of the change's handle, if it has one. */
static void apply(SocketQueue *queue, StreamSocket *socket, Transfer *transfer)
{
    const SocketChange *change = &transfer->change;
    if (change->kind == CHANGE_DESCRIBE)
        socket_table_describe(queue->sockets, change->process, change->handle, &change->description,
                              change->time_ns);
    else if (change->kind == CHANGE_END_PROCESS)
        socket_table_end_process(queue->sockets, change->process, change->time_ns);
    else if (change->kind == CHANGE_LOSS)
        socket_table_lose_calls(queue->sockets, change->process);
    else if (change->kind == CHANGE_TLS)
        tls_table_apply(socket_table_tls(queue->sockets), change->process, &change->tls);
    else if (is_plaintext(change))
        apply_plaintext(queue, transfer);
    else if (!socket)
        return;
    else if (change->kind == CHANGE_TRANSFER)
        apply_transfer(queue, socket, transfer);
    else if (change->kind == CHANGE_COUNT)
        apply_count(queue, socket, change);
    else if (change->kind == CHANGE_OPEN)
        stream_socket_open(socket, change->side);
    else if (change->kind == CHANGE_FINISH)
        stream_socket_finish(socket, change->direction);
    else
        socket_table_close(queue->sockets, change->process, change->handle, change->time_ns);
}

static StreamSocket *socket_of(SocketQueue *queue, const Transfer *transfer)
{
    if (transfer->change.kind == CHANGE_TLS || is_plaintext(&transfer->change))
        return NULL;
    return socket_table_find(queue->sockets, transfer->change.process, transfer->change.handle);
}

/* It goes by the descriptor's number, whose next use must not displace a call that is held back. */
static bool is_held(SocketQueue *queue, const SocketChange *change)
{
    if (!queue->holds_any)
        return false;
    if (change->kind == CHANGE_TLS || is_plaintext(change)) {
        const TlsSession *session = session_of(queue, change);
        return session &&
               g_hash_table_contains(queue->held_sockets, tls_session_sink_data(session));
    }
    return change->kind == CHANGE_END_PROCESS || change->kind == CHANGE_LOSS ||
           g_hash_table_contains(
               queue->held_sockets,
               socket_table_find_number(queue->sockets, change->process, change->handle));
}

/* Returns whether it has to stay in the queue. */
static bool settle_one(SocketQueue *queue, Transfer *transfer, uint64_t time_ns)
{
    StreamSocket *socket = socket_of(queue, transfer);
    transfer->is_held = is_held(queue, &transfer->change);
    /* A loss applies now to the sockets that are not held back, and again later for the rest. */
    if (!transfer->is_held || transfer->change.kind == CHANGE_LOSS)
        apply(queue, socket, transfer);
    if (transfer->is_held)
        return true;
    if (transfer->state != TRANSFER_OPEN) {
        free_transfer(queue, transfer);
        return false;
    }
    if (!transfer->is_tentative)
        drop_pieces(queue, transfer);
    transfer->is_queued = socket && time_ns - transfer->change.time_ns < LONGEST_SEND_NS &&
                          queue->waiting_bytes < MAX_WAITING_BYTES;
    queue->holds_any |= transfer->is_queued;
    if (transfer->is_queued)
        g_hash_table_add(queue->held_sockets, socket);
    else if (socket)
        stream_socket_stop_counting(socket);
    return transfer->is_queued;
}

static int earliest_first(gconstpointer left, gconstpointer right)
{
    return COMPARE((*(Transfer *const *)left)->change.time_ns,
                   (*(Transfer *const *)right)->change.time_ns);
}

void socket_queue_settle(SocketQueue *queue, uint64_t time_ns)
{
    GPtrArray *waiting = queue->waiting;
    if (!queue->is_sorted)
        g_ptr_array_sort(waiting, earliest_first);
    queue->is_sorted = true;
    g_hash_table_remove_all(queue->held_sockets);
    queue->holds_any = false;
    guint kept = 0, next = 0;
    for (; next < waiting->len; next++) {
        Transfer *transfer = waiting->pdata[next];
        if (transfer->change.time_ns > time_ns)
            break;
        prefetch_transfer(waiting, next + TRANSFERS_AHEAD);
        if (settle_one(queue, transfer, time_ns))
            waiting->pdata[kept++] = transfer;
    }
    g_ptr_array_remove_range(waiting, kept, next - kept);
    socket_table_expire(queue->sockets, time_ns - MIN(time_ns, CLOSED_SOCKET_NS));
}

void socket_queue_flush(SocketQueue *queue, uint64_t time_ns)
{
    socket_queue_settle(queue, time_ns);
    socket_table_expire(queue->sockets, UINT64_MAX);
}

uint64_t socket_queue_unneeded(SocketQueue *queue, Transfer *transfer, uint64_t time_ns,
                               BodyPart *next_part)
{
    enqueue(queue, transfer, time_ns);
    transfer->is_held = true;
    transfer->is_tentative = false;
    socket_queue_settle(queue, transfer->change.time_ns);
    StreamSocket *socket = socket_of(queue, transfer);
    const Direction direction = transfer->change.direction;
    if (transfer->is_held)
        return 0;
    const Framing *framing =
        socket ? stream_socket_framing(socket, transfer->change.process, direction)
        : is_plaintext(&transfer->change) ? plaintext_framing(queue, transfer)
                                          : NULL;
    if (!framing)
        return 0;
    *next_part = framing_next_part(framing, direction);
    return framing_unneeded(framing, direction);
}

bool socket_queue_is_unwanted(SocketQueue *queue, const Transfer *transfer)
{
    if (!queue->any_gave_up)
        return false;
    if (is_plaintext(&transfer->change)) {
        const TlsSession *session = session_of(queue, &transfer->change);
        return session && tls_session_has_given_up(session, transfer->change.handle);
    }
    const StreamSocket *socket = socket_of(queue, transfer);
    return socket && stream_socket_has_given_up(socket);
}

void transfer_set_tls(Transfer *transfer, const TlsNote *note)
{
    transfer->change.tls = *note;
}

uint64_t transfer_handle(const Transfer *transfer)
{
    return transfer->change.handle;
}
