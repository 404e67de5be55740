/* What a protocol's framer is given, and what it may do. A framer finds where messages begin and
 * end, and reads only their headers.
 *
 * The traced program and its peers choose these bytes. A framer checks every length, and its state
 * has a fixed size or a stated bound. An operation or a status is a word of the protocol or of the
 * service's interface, and never the user's data. */
#pragma once

#include "preload/body_parts.h"
#include "trace/message.h"

#include <glib.h>
#include <string.h>

typedef enum { DIRECTION_RECEIVED, DIRECTION_SENT, DIRECTIONS } Direction;

static inline Direction direction_opposite(Direction direction)
{
    return direction == DIRECTION_SENT ? DIRECTION_RECEIVED : DIRECTION_SENT;
}

/* How the traced process came by the connection. */
typedef enum { SIDE_UNKNOWN, SIDE_ACCEPTED, SIDE_CONNECTED } Side;

/* One byte of one direction. */
typedef struct {
    uint64_t offset;  /* since framing began */
    CallId call;      /* that moved it */
    uint32_t in_call; /* its offset among that call's bytes */
} StreamPosition;

/* The bytes of one direction that a framer has not consumed. There is at least one. */
typedef struct {
    const uint8_t *bytes;
    size_t size;
    Direction direction;
    StreamPosition position; /* of the first */
} FrameInput;

/* Bytes that need not end in NUL. */
typedef struct {
    const char *at;
    size_t size;
} Word;

static inline Word word_of(const char *string)
{
    return (Word){string, strlen(string)};
}

static inline bool word_is(Word word, const char *text)
{
    return word.size == strlen(text) && memcmp(word.at, text, word.size) == 0;
}

typedef struct {
    Direction direction;
    StreamPosition start; /* as some step's input gave it */
    uint64_t end;         /* the offset after its last byte, which may be still to come */
    MessageKind kind;
    uint32_t flags;         /* MessageFlags; MESSAGE_JOINED_LATE is added for the framer */
    uint64_t exchange;      /* or NO_EXCHANGE */
    uint64_t digest;        /* from digest_bytes(), of a publication or a delivery; else 0 */
    const char *protocol;   /* a static string, or NULL for the framer's name */
    Word operation, status; /* dropped if over MAX_WORD_BYTES, or not printable UTF-8 */
} Message;

enum {
    MAX_WORD_BYTES = 256,
    /* A framer that asks for more bytes when it has this many is taken to have failed. One that
     * may meet longer headers consumes them in pieces. */
    MAX_LOOKAHEAD_BYTES = 64 << 10,
};

/* What a step returns if it consumes nothing. */
enum {
    STEP_NEEDS_MORE = 0, /* it is called again, with the same bytes and more */
    STEP_INVALID = -1,   /* this is not the protocol, or not the start of a message */
    STEP_SWITCHES = -2,  /* another protocol begins with these bytes, as after an upgrade */
    /* The ends agree on something that this protocol lacks, so theirs only resembles it. The framer
     * is not tried on the connection again. */
    STEP_REFUTES = -3,
};

/* More bytes than any connection moves. A step consumes them to skip all that follows. */
#define ALL_REMAINING_BYTES (INT64_C(1) << 62)

/* One framer's attempt at one connection. */
typedef struct Parser Parser;

typedef struct {
    const char *name;
    size_t state_bytes; /* of `state`, which begins as zeros */
    /* Returns how many bytes it consumes, or one of the values above. It may consume more than it
     * was given, and so skips a body, which is then not even copied from the program.
     *
     * In mid-connection, a direction whose first step is invalid is tried again further on, so
     * such a step leaves the state as it was. Any later invalid step starts the framer afresh.
     */
    int64_t (*step)(Parser *parser, void *state, const FrameInput *input);
    /* Optional: no more bytes will go this way, after `end` of them. It is also called when
     * framing stops early, and what it then emits is marked as cut. */
    void (*finish)(Parser *parser, void *state, Direction direction, uint64_t end);
    /* Optional: frees what the state holds. */
    void (*clear)(void *state);
    /* Optional, for mid-connection, where a call may begin inside a message. Returns how many bytes
     * precede the first at which a message may begin, or all of them. A step is tried there. */
    size_t (*find_start)(const void *state, const FrameInput *input);
    /* Optional: what the next step expects, if that is one of a body's many parts. */
    BodyPart (*next_part)(const void *state, Direction direction);
} Framer;

/* Every framer, and then NULL. */
extern const Framer *const FRAMERS[];

/* Whether the first bytes given were the first of the connection. */
bool parser_saw_start(const Parser *parser);
Side parser_side(const Parser *parser);
/* Whether an operation may have an HTTP path or a topic after its word, as in "GET /index.html". */
bool parser_keeps_paths(const Parser *parser);

/* Says that these bytes can be no other protocol's. All framers run until one says so, and only
 * that one's messages reach the trace, its earlier ones too. */
void parser_confirm(Parser *parser);
bool parser_is_confirmed(const Parser *parser);

/* Marks as unsure the messages that it has emitted without being confirmed. */
void parser_doubt_held_messages(Parser *parser);

/* Before STEP_SWITCHES: the next protocol will answer the call with this exchange number. */
void parser_hand_over_call(Parser *parser, uint64_t exchange);
/* That number, or NO_EXCHANGE. */
uint64_t parser_handed_over_call(const Parser *parser);

/* Every byte belongs to one message, if only to a control message. The words are copied. */
void parser_emit(Parser *parser, const Message *message);

/* The offset of the first `text` in the input, or of a start of it that the input's end cuts short.
 * Without either, it is the input's size. */
static inline size_t input_find(const FrameInput *input, const char *text)
{
    const size_t size = strlen(text);
    const uint8_t *end = input->bytes + input->size;
    for (const uint8_t *at = input->bytes; (at = memchr(at, text[0], (size_t)(end - at))); at++)
        if (memcmp(at, text, MIN(size, (size_t)(end - at))) == 0)
            return (size_t)(at - input->bytes);
    return input->size;
}

/* FNV-1a. Begin with 0, and pass the result on to add more bytes. */
static inline uint64_t digest_bytes(uint64_t digest, const void *bytes, size_t size)
{
    digest = digest ? digest : 0xcbf29ce484222325U;
    for (size_t i = 0; i < size; i++)
        digest = (digest ^ ((const uint8_t *)bytes)[i]) * 0x100000001b3U;
    return digest;
}
