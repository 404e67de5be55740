#include "collector/capture/socket_table.h"

#include "collector/capture/request_tally.h"
#include "common/hash_table.h"
#include "common/id_table.h"

enum { MAX_CLOSED_SOCKETS = 1024, MAX_REMEMBERED_CONTENTS = 1 << 16 };

/* By this many replies a known protocol has been recognised, though the search goes on far longer.
 */
enum { REPLIES_TO_RECOGNISE = 4 };

struct StreamSocket {
    uint64_t inode;
    SocketTable *table;
    Framing *framing;  /* NULL until bytes pass */
    TlsSocket *tls;    /* NULL until a TLS record does */
    ProcessId process; /* of the latest call */
    Side side;
    uint64_t name;            /* a digest of its process and its own port or path, or 0 */
    uint64_t port, peer_port; /* as a RequestTally knows them */
    Direction direction;      /* of the latest call */
    bool is_fresh;            /* it was seen before its first byte */
    bool has_shut_down, has_messages;
    uint64_t replies, tallied_replies; /* while it has had no message */
    OpeningCalls opening[DIRECTIONS];  /* until TLS begins */
    bool has_read_end; /* its latest receive returned 0, as one of no bytes does too */
    bool knows_sent, counts_sent;
    uint64_t sent, last_send_ns;
    uint32_t descriptors;
    GList closed_link;
    uint64_t closed_ns;
};

typedef struct {
    /* Two threads that first use a descriptor together may each give it a handle. */
    uint64_t handle, former_handle;
    StreamSocket *socket;
} SocketDescriptor;

enum { CACHED_DESCRIPTORS = 256 };

typedef struct {
    ProcessId process;
    SocketDescriptor *descriptor; /* or NULL */
} CachedDescriptor;

struct SocketTable {
    TraceWriter *writer;
    bool keeps_paths;
    TlsTable *tls;
    RequestTally *tally;
    GHashTable *by_inode;
    /* Turns on connections that were open before an attach. Those may be calls to a backend, so
     * they count only until a request comes in a known protocol. */
    uint64_t unsure_requests;
    bool has_framed_request;
    GHashTable *listeners; /* the names, borrowed, of the sockets that have no peer */
    GHashTable *processes; /* by ProcessId: a table of SocketDescriptor by number */
    GQueue closed;         /* the sockets without a descriptor, oldest first */
    GHashTable *contents;  /* by process and digest */
    uint32_t last_content;
    CachedDescriptor cache[CACHED_DESCRIPTORS]; /* by number */
};

static void free_socket(void *data)
{
    StreamSocket *socket = data;
    if (g_hash_table_lookup(socket->table->listeners, &socket->name) == &socket->name)
        g_hash_table_remove(socket->table->listeners, &socket->name);
    if (socket->framing && socket->has_read_end)
        framing_finish(socket->framing, DIRECTION_RECEIVED);
    g_clear_pointer(&socket->framing, framing_free);
    g_clear_pointer(&socket->tls, tls_socket_free);
    g_free(socket);
}

SocketTable *socket_table_new(TraceWriter *writer, bool keeps_paths)
{
    SocketTable *table = g_new(SocketTable, 1);
    *table = (SocketTable){
        .writer = writer,
        .keeps_paths = keeps_paths,
        .tls = tls_table_new(keeps_paths),
        .tally = request_tally_new(),
        .by_inode = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, free_socket),
        .listeners = g_hash_table_new(g_int64_hash, g_int64_equal),
        .processes = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref),
        .contents = id_table_new()};
    return table;
}

void socket_table_free(SocketTable *table)
{
    socket_table_expire(table, UINT64_MAX);
    g_hash_table_unref(table->processes);
    g_hash_table_unref(table->by_inode);
    tls_table_free(table->tls);
    g_hash_table_unref(table->listeners);
    g_hash_table_unref(table->contents);
    request_tally_free(table->tally);
    g_free(table);
}

/* A digest would let a reader test a guess at the bytes, so the trace has only a serial number. */
static uint32_t content_of(SocketTable *table, ProcessId process, uint64_t digest)
{
    const uint32_t known = id_table_get(table->contents, process, digest);
    if (known != NO_ID)
        return known;
    if (g_hash_table_size(table->contents) == MAX_REMEMBERED_CONTENTS)
        g_hash_table_remove_all(table->contents);
    id_table_set(table->contents, process, digest, ++table->last_content);
    return table->last_content;
}

/* A connection from before an attach was accepted if its process listens on the same port. */
static Side side_of(const StreamSocket *socket)
{
    const uint64_t *listener = g_hash_table_lookup(socket->table->listeners, &socket->name);
    return socket->side == SIDE_UNKNOWN && listener && listener != &socket->name ? SIDE_ACCEPTED
                                                                                 : socket->side;
}

/* Where the side is not known, `direction` says which end the request came from. */
static void tally_request(StreamSocket *socket, Direction direction)
{
    const Side side = side_of(socket);
    if (side == SIDE_ACCEPTED || (side == SIDE_UNKNOWN && direction == DIRECTION_RECEIVED))
        request_tally_add(socket->table->tally, socket->port);
    else
        request_tally_note_client(socket->table->tally, socket->peer_port);
}

uint64_t socket_table_count_requests(const SocketTable *table)
{
    return request_tally_count(table->tally) +
           (table->has_framed_request ? 0 : table->unsure_requests);
}

static void write_message(void *data, const TraceMessage *framed, uint64_t digest)
{
    StreamSocket *socket = data;
    socket->has_messages = true;
    if ((framed->kind == MESSAGE_CALL || framed->kind == MESSAGE_ONE_WAY) &&
        !(framed->flags & MESSAGE_CONTINUED)) {
        socket->table->has_framed_request |= socket->direction == DIRECTION_RECEIVED;
        tally_request(socket, socket->direction);
    }
    TraceMessage message = *framed;
    message.content = digest ? content_of(socket->table, socket->process, digest) : 0;
    trace_writer_add_message(socket->table->writer, &message);
}

/* In an unknown protocol, a send that follows a receive answers a request. */
static void tally_reply(StreamSocket *socket)
{
    socket->replies++;
    const bool has_given_up = stream_socket_has_given_up(socket);
    if (!has_given_up && socket->replies <= REPLIES_TO_RECOGNISE)
        return;
    for (; socket->tallied_replies < socket->replies; socket->tallied_replies++) {
        if (has_given_up || side_of(socket) != SIDE_UNKNOWN)
            tally_request(socket, DIRECTION_RECEIVED);
        else
            socket->table->unsure_requests++;
    }
}

Framing *stream_socket_framing(StreamSocket *socket, ProcessId process, Direction direction)
{
    socket->has_read_end &= direction != DIRECTION_RECEIVED;
    socket->process = process;
    if (direction == DIRECTION_SENT && socket->direction == DIRECTION_RECEIVED && socket->framing &&
        !socket->has_messages)
        tally_reply(socket);
    socket->direction = direction;
    if (!socket->framing)
        socket->framing =
            framing_new(&(MessageSink){socket->table->keeps_paths, write_message, socket},
                        side_of(socket), socket->is_fresh);
    return socket->framing;
}

TlsTable *socket_table_tls(const SocketTable *table)
{
    return table->tls;
}

void stream_socket_follow_tls(StreamSocket *socket, ProcessId process, Direction direction,
                              CallId call, uint64_t bytes, const TlsNote *note)
{
    if (!socket->tls && !note->record_type) {
        OpeningCalls *opening = &socket->opening[direction];
        *opening =
            (OpeningCalls){opening->bytes ? opening->first : call, call, opening->bytes + bytes};
        return;
    }
    if (!socket->tls) {
        socket->tls = tls_socket_new(socket->table->tls,
                                     &(MessageSink){false, write_message, socket}, side_of(socket));
        if (socket->is_fresh && !socket->has_messages)
            tls_socket_add_opening(socket->tls, socket->opening);
    }
    tls_socket_add_call(socket->tls, process, direction, call, bytes, note);
    if (tls_socket_has_session(socket->tls) && !framing_has_given_up(socket->framing))
        framing_give_up(socket->framing);
}

void stream_socket_open(StreamSocket *socket, Side side)
{
    socket->side = side;
    /* The kernel counts the SYN of the end that connects. */
    socket->sent += side == SIDE_CONNECTED && !socket->is_fresh;
    socket->is_fresh = socket->knows_sent = true;
}

void stream_socket_finish(StreamSocket *socket, Direction direction)
{
    if (direction == DIRECTION_RECEIVED) {
        socket->has_read_end = true;
    } else if (socket->framing && !socket->has_shut_down) {
        socket->has_shut_down = true;
        framing_finish(socket->framing, direction);
    }
}

void stream_socket_count_send(StreamSocket *socket, uint64_t bytes, uint64_t end_ns)
{
    socket->sent += bytes;
    socket->last_send_ns = MAX(socket->last_send_ns, end_ns);
}

void stream_socket_stop_counting(StreamSocket *socket)
{
    socket->counts_sent = false;
}

uint64_t stream_socket_find_unrecorded(StreamSocket *socket, uint64_t sent, uint64_t since_ns)
{
    /* A send that overlaps the kernel's count may be missing from it. */
    if (!socket->counts_sent || (!socket->knows_sent && socket->last_send_ns >= since_ns))
        return 0;
    /* One byte more is the SYN of a server that accepted by TCP Fast Open. */
    const uint64_t unrecorded =
        socket->knows_sent && sent > socket->sent + 1 ? sent - socket->sent : 0;
    socket->sent = socket->knows_sent ? socket->sent + unrecorded : sent;
    socket->knows_sent = true;
    return unrecorded;
}

bool stream_socket_has_given_up(const StreamSocket *socket)
{
    return socket->framing && framing_has_given_up(socket->framing);
}

static void end_oldest_closed(SocketTable *table)
{
    StreamSocket *socket = g_queue_pop_head_link(&table->closed)->data;
    stream_socket_finish(socket, DIRECTION_SENT);
    g_hash_table_remove(table->by_inode, &socket->inode);
}

void socket_table_expire(SocketTable *table, uint64_t closed_before_ns)
{
    while (table->closed.head &&
           ((StreamSocket *)table->closed.head->data)->closed_ns < closed_before_ns)
        end_oldest_closed(table);
}

static StreamSocket *hold_socket(SocketTable *table, uint64_t inode)
{
    StreamSocket *socket = g_hash_table_lookup(table->by_inode, &inode);
    if (!socket) {
        socket = g_new(StreamSocket, 1);
        *socket = (StreamSocket){inode, table, .counts_sent = true, .closed_link.data = socket};
        g_hash_table_insert(table->by_inode, &socket->inode, socket);
    } else if (socket->descriptors == 0) {
        g_queue_unlink(&table->closed, &socket->closed_link);
    }
    socket->descriptors++;
    return socket;
}

static void release_socket(StreamSocket *socket, uint64_t time_ns)
{
    SocketTable *table = socket->table;
    if (--socket->descriptors > 0)
        return;
    socket->closed_ns = time_ns;
    g_queue_push_tail_link(&table->closed, &socket->closed_link);
    if (table->closed.length > MAX_CLOSED_SOCKETS)
        end_oldest_closed(table);
}

static GHashTable *descriptors_of(const SocketTable *table, ProcessId process)
{
    return g_hash_table_lookup(table->processes, GUINT_TO_POINTER(process));
}

static void *number_of(uint64_t handle)
{
    return GUINT_TO_POINTER((uint32_t)handle);
}

static SocketDescriptor *find_by_number(SocketTable *table, ProcessId process, uint64_t handle)
{
    CachedDescriptor *cached = &table->cache[handle % CACHED_DESCRIPTORS];
    if (cached->descriptor && cached->process == process &&
        number_of(cached->descriptor->handle) == number_of(handle))
        return cached->descriptor;
    GHashTable *descriptors = descriptors_of(table, process);
    *cached = (CachedDescriptor){
        process, descriptors ? g_hash_table_lookup(descriptors, number_of(handle)) : NULL};
    return cached->descriptor;
}

StreamSocket *socket_table_find(SocketTable *table, ProcessId process, uint64_t handle)
{
    const SocketDescriptor *descriptor = find_by_number(table, process, handle);
    return descriptor && (descriptor->handle == handle || descriptor->former_handle == handle)
               ? descriptor->socket
               : NULL;
}

StreamSocket *socket_table_find_number(SocketTable *table, ProcessId process, uint64_t handle)
{
    const SocketDescriptor *descriptor = find_by_number(table, process, handle);
    return descriptor ? descriptor->socket : NULL;
}

void socket_table_close(SocketTable *table, ProcessId process, uint64_t handle, uint64_t time_ns)
{
    StreamSocket *socket = socket_table_find(table, process, handle);
    if (!socket)
        return;
    table->cache[handle % CACHED_DESCRIPTORS].descriptor = NULL;
    g_hash_table_remove(descriptors_of(table, process), number_of(handle));
    release_socket(socket, time_ns);
}

void socket_table_describe(SocketTable *table, ProcessId process, uint64_t handle,
                           const SocketDescription *description, uint64_t time_ns)
{
    const uint64_t inode = description->inode;
    SocketDescriptor *known = find_by_number(table, process, handle);
    if (known && known->socket->inode == inode) {
        known->socket->peer_port = description->peer_name ?: known->socket->peer_port;
        if (known->handle != handle)
            *known = (SocketDescriptor){handle, known->handle, known->socket};
        return;
    }
    if (known)
        socket_table_close(table, process, known->handle, time_ns);
    if (!inode)
        return;
    if (!descriptors_of(table, process))
        g_hash_table_insert(table->processes, GUINT_TO_POINTER(process),
                            g_hash_table_new_full(NULL, NULL, NULL, g_free));
    const SocketDescriptor added = {handle, handle, hold_socket(table, inode)};
    added.socket->port = description->name ?: added.socket->port;
    added.socket->peer_port = description->peer_name ?: added.socket->peer_port;
    if (!added.socket->name && description->name) {
        added.socket->name = digest_bytes(description->name, &process, sizeof process);
        if (!description->has_peer)
            g_hash_table_add(table->listeners, &added.socket->name);
    }
    g_hash_table_insert(descriptors_of(table, process), number_of(handle),
                        g_memdup2(&added, sizeof added));
}

void socket_table_end_process(SocketTable *table, ProcessId process, uint64_t time_ns)
{
    tls_table_end_process(table->tls, process, false);
    GHashTable *descriptors = descriptors_of(table, process);
    if (!descriptors)
        return;
    HASH_TABLE_FOR_EACH(descriptors, number, descriptor)
        release_socket(((SocketDescriptor *)descriptor)->socket, time_ns);
    memset(table->cache, 0, sizeof table->cache);
    g_hash_table_remove(table->processes, GUINT_TO_POINTER(process));
}

static void lose_calls(StreamSocket *socket)
{
    socket->is_fresh = socket->knows_sent = false;
    if (socket->framing)
        framing_lose_calls(socket->framing);
}

void socket_table_lose_calls(SocketTable *table, ProcessId process)
{
    tls_table_end_process(table->tls, process, true);
    if (process == NO_ID) {
        HASH_TABLE_FOR_EACH(table->by_inode, inode, socket)
            lose_calls(socket);
    } else if (descriptors_of(table, process)) {
        HASH_TABLE_FOR_EACH(descriptors_of(table, process), number, descriptor)
            lose_calls(((SocketDescriptor *)descriptor)->socket);
    }
}
