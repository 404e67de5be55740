#include "collector/capture/tls_table.h"

#include "collector/capture/tls_direction.h"
#include "common/hash_table.h"

/* An entry that another displaces only puts the tie off until the session's next ciphertext. */
enum { REMEMBERED_TAILS = 1 << 14 };

struct TlsSocket {
    uint64_t serial;
    TlsTable *table;
    MessageSink sink;
    Side side;
    bool was_upgraded;
    CiphertextCalls calls[DIRECTIONS];
    TlsSession *session; /* or NULL */
};

typedef struct {
    uint64_t address;
    ProcessId process;
} SessionKey;

/* One that has ended lasts as long as its socket, which may still have ciphertext to send. */
struct TlsSession {
    SessionKey key;
    uint64_t serial;
    TlsTable *table;
    TlsSocket *socket; /* or NULL */
    uint64_t handle;   /* of its latest plaintext */
    MessageSink sink;  /* for the messages whose calls have been found */
    TlsDirection *ways[DIRECTIONS];
    Framing *framing;
    uint64_t unsent_tail; /* of the last ciphertext that it wrote, if no socket had moved that */
    bool has_ciphertext, from_start, began_again, has_messages, has_ended;
};

/* Ciphertext that a socket or a session has moved, and the other has yet to. */
typedef struct {
    uint64_t key;
    uint64_t serial; /* of the one that has */
    int64_t end;     /* its offset after those bytes */
} Tail;

struct TlsTable {
    bool keeps_paths;
    uint64_t last_serial;
    GHashTable *by_key;                 /* the sessions that have not ended */
    GHashTable *sessions, *sockets;     /* by serial */
    Tail *socket_tails, *session_tails; /* NULL until there is one */
};

/* Both directions number their chunks from 0, so the framing is given the direction too. */
static CallId call_of_chunk(CallId chunk, Direction direction)
{
    return chunk * DIRECTIONS + direction;
}

static guint hash_key(const void *data)
{
    const SessionKey *key = data;
    return g_int64_hash(&key->address) ^ key->process;
}

static gboolean keys_equal(const void *left, const void *right)
{
    const SessionKey *a = left, *b = right;
    return a->address == b->address && a->process == b->process;
}

TlsTable *tls_table_new(bool keeps_paths)
{
    TlsTable *table = g_new(TlsTable, 1);
    *table = (TlsTable){keeps_paths, .by_key = g_hash_table_new(hash_key, keys_equal),
                        .sessions = g_hash_table_new(g_int64_hash, g_int64_equal),
                        .sockets = g_hash_table_new(g_int64_hash, g_int64_equal)};
    return table;
}

void tls_table_free(TlsTable *table)
{
    tls_table_end_process(table, NO_ID, true);
    g_hash_table_unref(table->by_key);
    g_hash_table_unref(table->sessions);
    g_hash_table_unref(table->sockets);
    g_free(table->socket_tails);
    g_free(table->session_tails);
    g_free(table);
}

static void take_framed(void *data, const TraceMessage *framed, uint64_t digest)
{
    TlsSession *session = data;
    TraceMessage message = *framed;
    message.first_call /= DIRECTIONS;
    message.last_call /= DIRECTIONS;
    session->has_messages = true;
    tls_direction_add_message(session->ways[framed->first_call % DIRECTIONS], &message, digest);
}

TlsSession *tls_table_find(const TlsTable *table, ProcessId process, uint64_t address)
{
    return g_hash_table_lookup(table->by_key, &(SessionKey){address, process});
}

static TlsSession *session_at(TlsTable *table, ProcessId process, uint64_t address)
{
    TlsSession *session = tls_table_find(table, process, address);
    if (session)
        return session;
    session = g_new(TlsSession, 1);
    *session = (TlsSession){{address, process}, ++table->last_serial, .table = table};
    for (Direction direction = 0; direction < DIRECTIONS; direction++)
        session->ways[direction] = tls_direction_new(direction, &session->sink);
    g_hash_table_insert(table->by_key, &session->key, session);
    g_hash_table_insert(table->sessions, &session->serial, session);
    return session;
}

static void free_session(TlsSession *session, bool is_complete)
{
    /* An unknown protocol is left to the default framer, with all its calls. */
    is_complete &= session->has_messages || !session->framing;
    if (is_complete && session->has_ended && session->framing) {
        framing_finish(session->framing, DIRECTION_SENT);
        framing_finish(session->framing, DIRECTION_RECEIVED);
    }
    g_clear_pointer(&session->framing, framing_free);
    for (Direction direction = 0; direction < DIRECTIONS; direction++) {
        tls_direction_finish(session->ways[direction], is_complete);
        tls_direction_free(session->ways[direction]);
    }
    if (session->socket)
        session->socket->session = NULL;
    if (!session->has_ended)
        g_hash_table_remove(session->table->by_key, &session->key);
    g_hash_table_remove(session->table->sessions, &session->serial);
    g_free(session);
}

static void end_session(TlsSession *session)
{
    if (!session->has_ended)
        g_hash_table_remove(session->table->by_key, &session->key);
    session->has_ended = true;
    if (!session->socket)
        free_session(session, true);
}

void tls_table_end_process(TlsTable *table, ProcessId process, bool lost_calls)
{
    g_autoptr(GPtrArray) ending = g_ptr_array_new();
    HASH_TABLE_FOR_EACH(table->by_key, key, session)
        if (process == NO_ID || ((const SessionKey *)key)->process == process)
            g_ptr_array_add(ending, session);
    for (guint i = 0; i < ending->len; i++)
        if (lost_calls)
            free_session(ending->pdata[i], false);
        else
            end_session(ending->pdata[i]);
}

TlsSocket *tls_socket_new(TlsTable *table, const MessageSink *sink, Side side)
{
    TlsSocket *socket = g_new(TlsSocket, 1);
    *socket = (TlsSocket){++table->last_serial, table, *sink, .side = side};
    g_hash_table_insert(table->sockets, &socket->serial, socket);
    return socket;
}

void tls_socket_add_opening(TlsSocket *socket, const OpeningCalls opening[DIRECTIONS])
{
    for (Direction direction = 0; direction < DIRECTIONS; direction++) {
        if (opening[direction].bytes == 0)
            continue;
        /* Only the first call and the last are ever looked up. */
        ciphertext_calls_add(&socket->calls[direction], opening[direction].first, 1);
        ciphertext_calls_add(&socket->calls[direction], opening[direction].last,
                             opening[direction].bytes - 1);
        socket->was_upgraded = true;
    }
}

void tls_socket_free(TlsSocket *socket)
{
    if (socket->session)
        free_session(socket->session, true);
    for (Direction direction = 0; direction < DIRECTIONS; direction++)
        ciphertext_calls_clear(&socket->calls[direction]);
    g_hash_table_remove(socket->table->sockets, &socket->serial);
    g_free(socket);
}

bool tls_socket_has_session(const TlsSocket *socket)
{
    return socket->session != NULL;
}

/* The session's ciphertext up to `end` is the socket's up to `socket_end`. */
static void tie(TlsSession *session, int64_t end, TlsSocket *socket, int64_t socket_end,
                Direction direction)
{
    /* Its address has been used again, though its end was not seen. */
    if (session->socket && session->socket != socket) {
        free_session(session, false);
        return;
    }
    if (socket->session && socket->session != session)
        free_session(socket->session, false);
    session->socket = socket;
    session->sink = socket->sink;
    socket->session = session;
    tls_direction_align(session->ways[direction], end, &socket->calls[direction], socket_end,
                        session->from_start);
    tls_direction_release(session->ways[direction]);
}

/* A socket call inside a session's function can match that session alone. With the kernel's TLS it
 * has plaintext, whose last bytes may be the same on every connection. */
static uint64_t tail_key(const TlsNote *note, Direction direction, uint64_t only_for_session)
{
    return note->tail ^ direction ^ only_for_session;
}

static void remember_tail(Tail **tails, Tail tail)
{
    if (!*tails)
        *tails = g_new0(Tail, REMEMBERED_TAILS);
    (*tails)[tail.key % REMEMBERED_TAILS] = tail;
}

/* Returns the socket or session that has moved that tail, or NULL. */
static void *take_tail(Tail *tails, GHashTable *by_serial, uint64_t key, int64_t *end)
{
    Tail *tail = tails ? &tails[key % REMEMBERED_TAILS] : NULL;
    if (!tail || tail->key != key)
        return NULL;
    tail->key = 0;
    *end = tail->end;
    return g_hash_table_lookup(by_serial, &tail->serial);
}

/* Returns the session's offset after it. */
static int64_t count_ciphertext(TlsSession *session, Direction direction, const TlsNote *note)
{
    session->from_start |= !session->has_ciphertext && note->record_type == TLS_HANDSHAKE;
    session->has_ciphertext = true;
    const int64_t end =
        tls_direction_add_ciphertext(session->ways[direction], note->size, note->record_type);
    /* A write that has to read is still in its handshake. */
    if ((direction == DIRECTION_SENT) != !!(note->flags & TLS_NOTE_IN_WRITE))
        tls_direction_pass_ciphertext(session->ways[DIRECTION_SENT]);
    return end;
}

static void add_ciphertext(TlsTable *table, TlsSession *session, const TlsNote *note)
{
    const Direction direction = note->flags & TLS_NOTE_SENT ? DIRECTION_SENT : DIRECTION_RECEIVED;
    /* During a handshake OpenSSL writes to a buffering BIO, which then writes the same again. */
    TlsNote counted = *note;
    if (direction == DIRECTION_SENT && note->tail && note->tail == session->unsent_tail)
        counted.size = 0;
    const int64_t end = count_ciphertext(session, direction, &counted);
    if (!note->tail)
        return;
    const uint64_t key = tail_key(note, direction, 0);
    int64_t socket_end = 0;
    TlsSocket *socket = take_tail(table->socket_tails, table->sockets,
                                  tail_key(note, direction, note->session), &socket_end);
    if (!socket)
        socket = take_tail(table->socket_tails, table->sockets, key, &socket_end);
    if (direction == DIRECTION_SENT)
        session->unsent_tail = socket ? 0 : note->tail;
    if (socket)
        tie(session, end, socket, socket_end, direction);
    else if (direction == DIRECTION_SENT && note->record_type)
        remember_tail(&table->session_tails, (Tail){key, session->serial, end});
}

/* A callback of the library may use other sockets too, as for a log. */
static void add_direct_call(TlsSocket *socket, TlsSession *session, Direction direction,
                            const TlsNote *note)
{
    if (session->socket == socket || note->record_type)
        tie(session, count_ciphertext(session, direction, note), socket,
            socket->calls[direction].end, direction);
}

static void match_socket_tail(TlsSocket *socket, Direction direction, const TlsNote *note)
{
    TlsTable *table = socket->table;
    const int64_t socket_end = socket->calls[direction].end;
    int64_t end = 0;
    TlsSession *session =
        take_tail(table->session_tails, table->sessions, tail_key(note, direction, 0), &end);
    if (session)
        tie(session, end, socket, socket_end, direction);
    else
        remember_tail(&table->socket_tails,
                      (Tail){tail_key(note, direction, note->session), socket->serial, socket_end});
}

void tls_socket_add_call(TlsSocket *socket, ProcessId process, Direction direction, CallId call,
                         uint64_t bytes, const TlsNote *note)
{
    ciphertext_calls_add(&socket->calls[direction], call, bytes);
    if (note->flags & TLS_NOTE_DIRECT)
        add_direct_call(socket, session_at(socket->table, process, note->session), direction, note);
    else if (note->tail)
        match_socket_tail(socket, direction, note);
    if (socket->session)
        tls_direction_release(socket->session->ways[direction]);
}

void tls_table_apply(TlsTable *table, ProcessId process, const TlsNote *note)
{
    TlsSession *session = tls_table_find(table, process, note->session);
    if (note->step == TLS_STEP_CIPHERTEXT) {
        add_ciphertext(table, session ?: session_at(table, process, note->session), note);
    } else if (session && note->step == TLS_STEP_FLUSHED) {
        tls_direction_flush(session->ways[DIRECTION_SENT]);
        tls_direction_release(session->ways[DIRECTION_SENT]);
    } else if (session && note->step == TLS_STEP_END) {
        end_session(session);
    }
}

/* A protocol that is upgraded to TLS may go on where it was, which is no connection's start. */
static bool may_begin_again(const TlsSession *session)
{
    return session->socket && session->socket->was_upgraded && !session->began_again;
}

CallId tls_table_add_plaintext(TlsTable *table, ProcessId process, uint64_t handle,
                               const TlsNote *note)
{
    TlsSession *session = session_at(table, process, note->session);
    const TlsSocket *socket = session->socket;
    session->handle = handle;
    if (!session->framing || (framing_has_given_up(session->framing) && may_begin_again(session))) {
        session->began_again = session->framing != NULL;
        for (Direction way = 0; session->began_again && way < DIRECTIONS; way++)
            tls_direction_expect_login(session->ways[way]);
        g_clear_pointer(&session->framing, framing_free);
        session->framing = framing_new(&(MessageSink){table->keeps_paths, take_framed, session},
                                       socket ? socket->side : SIDE_UNKNOWN,
                                       session->from_start && !session->began_again);
    }
    const Direction direction = note->flags & TLS_NOTE_SENT ? DIRECTION_SENT : DIRECTION_RECEIVED;
    const CallId chunk = tls_direction_add_chunk(session->ways[direction], note->size);
    tls_direction_release(session->ways[direction]);
    return call_of_chunk(chunk % (NO_ID / DIRECTIONS), direction);
}

Framing *tls_session_framing(const TlsSession *session)
{
    return session->framing;
}

bool tls_session_has_given_up(const TlsSession *session, uint64_t handle)
{
    return session->handle == handle && session->framing &&
           framing_has_given_up(session->framing) && !may_begin_again(session);
}

const void *tls_session_sink_data(const TlsSession *session)
{
    return session->socket ? session->sink.data : NULL;
}
