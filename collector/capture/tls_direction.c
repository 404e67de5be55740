#include "collector/capture/tls_direction.h"

#include "common/arrays.h"
#include "common/order.h"

enum {
    /* With its header and the most that encryption may add (RFC 5246, section 6.2.3). */
    LONGEST_RECORD = 5 + (1 << 14) + 2048,
    MAX_WAITING_MESSAGES = 1 << 16,
    MOST_LOGIN_CHUNKS = 8, /* a few round trips, each read as a header and a body */
};

/* The offsets count the session's ciphertext. `end` is 0 while the library holds the chunk back. */
typedef struct {
    CallId number;
    uint32_t bytes;
    int64_t start, end;
} Chunk;

typedef struct {
    TraceMessage message;
    uint64_t digest;
} WaitingMessage;

struct TlsDirection {
    Direction direction;
    const MessageSink *sink;
    int64_t ciphertext;
    int64_t next_start; /* where the next plaintext begins, at the earliest */
    GArray *chunks;
    CallId next_chunk;
    CallId first_unframed; /* the chunk after the last that a message has reached */
    CallId login_chunks;   /* before the first message, this many may have had none */
    GQueue waiting;        /* WaitingMessage */

    CiphertextCalls *calls; /* NULL until it is aligned with a socket */
    int64_t shift;          /* from the session's offsets to the socket's */
    bool knows_earlier;     /* all plaintext before `first_unframed` was seen */
};

TlsDirection *tls_direction_new(Direction direction, const MessageSink *sink)
{
    TlsDirection *way = g_new(TlsDirection, 1);
    *way = (TlsDirection){direction, sink, .chunks = ARRAY_OF(Chunk)};
    return way;
}

static void free_waiting(void *data)
{
    WaitingMessage *waiting = data;
    g_free((char *)waiting->message.operation);
    g_free((char *)waiting->message.status);
    g_free(waiting);
}

void tls_direction_free(TlsDirection *way)
{
    g_queue_clear_full(&way->waiting, free_waiting);
    g_array_unref(way->chunks);
    g_free(way);
}

int64_t tls_direction_add_ciphertext(TlsDirection *way, uint32_t bytes, bool begins_record)
{
    /* A library reads only when it has no whole record left. */
    if (way->direction == DIRECTION_RECEIVED)
        way->next_start = begins_record ? way->ciphertext
                                        : MAX(way->next_start, way->ciphertext - LONGEST_RECORD);
    return way->ciphertext += bytes;
}

void tls_direction_pass_ciphertext(TlsDirection *way)
{
    way->next_start = way->ciphertext;
}

void tls_direction_align(TlsDirection *way, int64_t offset, CiphertextCalls *calls,
                         int64_t socket_offset, bool from_start)
{
    way->knows_earlier |= from_start && !way->calls;
    way->calls = calls;
    way->shift = socket_offset - offset;
}

void tls_direction_flush(TlsDirection *way)
{
    if (way->next_start == way->ciphertext)
        return;
    Chunk *chunks = (Chunk *)way->chunks->data;
    uint32_t first = way->chunks->len;
    while (first > 0 && chunks[first - 1].end == 0)
        first--;
    int64_t start = way->next_start;
    for (Chunk *chunk = chunks + first; chunk < chunks + way->chunks->len; chunk++) {
        chunk->start = MIN(start, way->ciphertext - 1);
        chunk->end = way->ciphertext;
        start += chunk->bytes;
    }
    way->next_start = way->ciphertext;
}

CallId tls_direction_add_chunk(TlsDirection *way, uint32_t bytes)
{
    Chunk chunk = {way->next_chunk++, bytes, 0, 0};
    if (way->direction == DIRECTION_RECEIVED) {
        chunk.start = MIN(way->next_start, way->ciphertext - bytes);
        chunk.end = way->ciphertext;
        way->next_start = chunk.start + bytes;
    }
    array_drop_middle(way->chunks);
    g_array_append_val(way->chunks, chunk);
    if (way->direction == DIRECTION_SENT)
        tls_direction_flush(way);
    return chunk.number;
}

void tls_direction_expect_login(TlsDirection *way)
{
    way->login_chunks = MOST_LOGIN_CHUNKS;
}

static uint32_t count_chunks_before(const TlsDirection *way, CallId number)
{
    return BISECT(i, 0, way->chunks->len, g_array_index(way->chunks, Chunk, i).number < number);
}

/* NULL if it is forgotten. */
static const Chunk *find_chunk(const TlsDirection *way, CallId number)
{
    const uint32_t index = count_chunks_before(way, number);
    const Chunk *chunk =
        index < way->chunks->len ? &g_array_index(way->chunks, Chunk, index) : NULL;
    return chunk && chunk->number == number ? chunk : NULL;
}

/* The calls between the last message and this offset had a handshake, a ticket or an alert. */
static void describe_control(const TlsDirection *way, int64_t end)
{
    const int64_t start = way->calls->described;
    const CiphertextCall *first = ciphertext_calls_find(way->calls, start);
    const CiphertextCall *last = ciphertext_calls_find(way->calls, end - 1);
    if (start >= end || !first || !last)
        return;
    const TraceMessage control = {first->call,
                                  last->call,
                                  .kind = MESSAGE_CONTROL,
                                  .bytes = (uint64_t)(end - start),
                                  .exchange = NO_EXCHANGE,
                                  .protocol = "tls",
                                  .operation = "",
                                  .status = ""};
    way->sink->take(way->sink->data, &control, 0);
}

static void forget_before(TlsDirection *way, const Chunk *chunk)
{
    ciphertext_calls_forget(way->calls, chunk->start + way->shift);
    const uint32_t count = count_chunks_before(way, chunk->number);
    if (2 * count >= way->chunks->len)
        g_array_remove_range(way->chunks, 0, count);
}

/* Returns false if the message has to wait. One whose calls can no longer be found is dropped. */
static bool hand_on(TlsDirection *way, const TraceMessage *framed, uint64_t digest, bool may_cut)
{
    const Chunk *first = find_chunk(way, framed->first_call);
    const Chunk *last = find_chunk(way, framed->last_call);
    if (!first || !last)
        return true;
    if (!way->calls || !first->end)
        return false;
    const bool is_whole = last->end && last->end + way->shift <= way->calls->end;
    if (!is_whole && !may_cut)
        return false;
    const int64_t start = MIN(first->start + framed->start, first->end - 1) + way->shift;
    const int64_t end = is_whole ? last->end + way->shift : way->calls->end;
    const CiphertextCall *first_call = ciphertext_calls_find(way->calls, start);
    const CiphertextCall *last_call = ciphertext_calls_find(way->calls, end - 1);
    if (!first_call || !last_call)
        return true;

    if (way->knows_earlier && first->number <= way->first_unframed + way->login_chunks)
        describe_control(way, first_call->start);
    TraceMessage message = *framed;
    message.first_call = first_call->call;
    message.last_call = last_call->call;
    message.start = (uint32_t)(start - first_call->start);
    message.flags |= MESSAGE_ENCRYPTED | (is_whole ? 0 : MESSAGE_CUT);
    way->sink->take(way->sink->data, &message, digest);

    way->knows_earlier = true;
    way->login_chunks = 0;
    way->calls->described = MAX(way->calls->described, last_call->end);
    way->first_unframed = MAX(way->first_unframed, last->number + 1);
    forget_before(way, last);
    return true;
}

void tls_direction_add_message(TlsDirection *way, const TraceMessage *message, uint64_t digest)
{
    if (!way->waiting.length && hand_on(way, message, digest, false))
        return;
    if (way->waiting.length == MAX_WAITING_MESSAGES)
        free_waiting(g_queue_pop_head(&way->waiting));
    WaitingMessage waiting = {*message, digest};
    waiting.message.operation = g_strdup(message->operation);
    waiting.message.status = g_strdup(message->status);
    g_queue_push_tail(&way->waiting, g_memdup2(&waiting, sizeof waiting));
}

static void release(TlsDirection *way, bool may_cut)
{
    for (const WaitingMessage *next; (next = g_queue_peek_head(&way->waiting)) &&
                                     hand_on(way, &next->message, next->digest, may_cut);)
        free_waiting(g_queue_pop_head(&way->waiting));
}

void tls_direction_release(TlsDirection *way)
{
    release(way, false);
}

void tls_direction_finish(TlsDirection *way, bool is_complete)
{
    release(way, true);
    if (is_complete && way->calls && way->knows_earlier &&
        way->next_chunk <= way->first_unframed + way->login_chunks) {
        describe_control(way, way->calls->end);
        way->calls->described = way->calls->end;
    }
}
