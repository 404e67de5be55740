/* What framers share whose client sends commands, and whose server answers them in order: which end
 * is the client, the message that each end has begun, and the calls that await replies. */
#pragma once

#include "collector/protocols/framer.h"
#include "collector/protocols/pending_calls.h"

/* It is the first member of a framer's state, and begins as zeros. */
typedef struct {
    Message messages[DIRECTIONS]; /* their words are static, or in the framer's state */
    bool is_open[DIRECTIONS];
    bool knows_client;
    Direction client; /* the way that commands go */
    PendingCalls pending;
    struct {
        uint64_t start, end;
    } undecided[DIRECTIONS]; /* the last input before the client was known */
} Dialogue;

/* Whether commands can go this way, by who connected and by the bytes so far. */
static inline bool dialogue_may_be_client(const Parser *parser, const Dialogue *dialogue,
                                          Direction direction)
{
    if (dialogue->knows_client)
        return direction == dialogue->client;
    return parser_side(parser) != (direction == DIRECTION_SENT ? SIDE_ACCEPTED : SIDE_CONNECTED);
}

static inline bool dialogue_may_be_server(const Parser *parser, const Dialogue *dialogue,
                                          Direction direction)
{
    return dialogue_may_be_client(parser, dialogue, direction_opposite(direction));
}

static inline void dialogue_set_client(Dialogue *dialogue, Direction direction)
{
    dialogue->knows_client = true;
    dialogue->client = direction;
}

/* Every step begins with this, and returns the result unless it is 0. In mid-connection, the end of
 * an earlier reply may have been too short to reject, and must not be taken for the next one. */
static inline int64_t dialogue_skip_stale(const Parser *parser, Dialogue *dialogue,
                                          const FrameInput *input)
{
    const Direction direction = input->direction;
    const uint64_t offset = input->position.offset;
    if (!dialogue->knows_client) {
        dialogue->undecided[direction].start = offset;
        dialogue->undecided[direction].end = parser_saw_start(parser) ? 0 : offset + input->size;
        return 0;
    }
    if (offset >= dialogue->undecided[direction].end || direction == dialogue->client ||
        offset != dialogue->undecided[direction].start)
        return 0;
    return (int64_t)(dialogue->undecided[direction].end - offset);
}

/* Opens a message at the input's first byte, unless one is open that way. Returns the open one. */
static inline Message *dialogue_open(Dialogue *dialogue, const FrameInput *input, MessageKind kind)
{
    Message *message = &dialogue->messages[input->direction];
    if (!dialogue->is_open[input->direction])
        *message = (Message){.direction = input->direction,
                             .start = input->position,
                             .kind = kind,
                             .exchange = NO_EXCHANGE};
    dialogue->is_open[input->direction] = true;
    return message;
}

/* Emits the message that is open that way, if one is. */
void dialogue_close(Parser *parser, Dialogue *dialogue, Direction direction, uint64_t end);

/* Makes the input's first `size` bytes a message outside any exchange, and returns `size`. A
 * message that is open that way is emitted first, as continued. `operation` is static. */
int64_t dialogue_interject(Parser *parser, Dialogue *dialogue, const FrameInput *input,
                           uint64_t size, MessageKind kind, const char *operation);

/* Makes all the rest of this direction one control message, whose bytes are not looked at. */
int64_t dialogue_ignore_rest(Parser *parser, Dialogue *dialogue, const FrameInput *input);

/* For Framer.finish and Framer.clear. */
void dialogue_finish(Parser *parser, void *state, Direction direction, uint64_t end);
void dialogue_clear(void *state);
