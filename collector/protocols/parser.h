/* Runs one framer over a connection, and holds its messages until they can be handed on. */
#pragma once

#include "collector/protocols/stream.h"

typedef struct {
    bool keeps_paths;
    /* Gets each message once its last byte has passed. `content` is 0; `digest` is the framer's. */
    void (*take)(void *data, const TraceMessage *message, uint64_t digest);
    void *data;
} MessageSink;

/* What the parsers of one connection share. */
typedef struct {
    MessageSink sink;
    Side side;
    uint64_t handed_over_call;
    Stream streams[DIRECTIONS];
} Connection;

/* With `at_start` it takes the bytes that are kept, as the first of its protocol. Otherwise each
 * direction begins with its next call. The connection outlives the parser. */
Parser *parser_new(const Framer *framer, Connection *connection, bool at_start);
/* If it is confirmed, hands on its unfinished messages as cut. */
void parser_free(Parser *parser);

/* To be called before the stream is given that call's bytes. */
void parser_begin_call(Parser *parser, Direction direction);

/* Steps through the stream's bytes. Returns STEP_NEEDS_MORE, or how the framer failed. */
int parser_run(Parser *parser, Direction direction);
void parser_finish(Parser *parser, Direction direction);

/* What begins at parser_offset(). */
BodyPart parser_next_part(const Parser *parser, Direction direction);

/* The offset of the next byte that it needs, or UINT64_MAX if it awaits the next call. */
uint64_t parser_offset(const Parser *parser, Direction direction);
