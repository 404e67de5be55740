#include "collector/protocols/framing.h"

enum {
    MAX_FRAMERS = 16,
    /* It gives up if no framer is sure after this many changes of direction. Calls are not counted,
     * since one body may take any number of them. */
    MAX_UNRECOGNISED_TURNS = 4096,
};

struct Framing {
    Connection connection;
    /* The parsers on trial, by their framers' places in FRAMERS; NULL where one has failed. */
    Parser *parsers[MAX_FRAMERS];
    Parser *chosen; /* once one is confirmed, it is here and the others are gone */
    size_t chosen_index;
    bool is_refuted[MAX_FRAMERS];
    /* From the start, the first bytes make the parsers one by one, until one is confirmed. */
    bool awaits_first_bytes;
    bool may_retry; /* a parser that fails begins again at the next call */
    uint32_t turns; /* since the trial began */
    Direction last_direction;
    bool given_up;
};

static void free_parsers(Framing *framing)
{
    g_clear_pointer(&framing->chosen, parser_free);
    for (size_t i = 0; FRAMERS[i]; i++)
        g_clear_pointer(&framing->parsers[i], parser_free);
}

/* NULL if that framer is not to be tried again. */
static Parser *new_parser(Framing *framing, size_t index, bool at_start)
{
    g_assert(index < MAX_FRAMERS);
    return framing->is_refuted[index] ? NULL
                                      : parser_new(FRAMERS[index], &framing->connection, at_start);
}

static void begin_trial(Framing *framing, bool at_start)
{
    free_parsers(framing);
    for (size_t i = 0; !at_start && FRAMERS[i]; i++)
        framing->parsers[i] = new_parser(framing, i, false);
    framing->awaits_first_bytes = at_start;
    framing->may_retry = !at_start;
    framing->turns = 0;
}

void framing_give_up(Framing *framing)
{
    free_parsers(framing);
    framing->awaits_first_bytes = false;
    framing->given_up = true;
}

Framing *framing_new(const MessageSink *sink, Side side, bool at_start)
{
    Framing *framing = g_new0(Framing, 1);
    framing->connection =
        (Connection){.sink = *sink, .side = side, .handed_over_call = NO_EXCHANGE};
    begin_trial(framing, at_start);
    return framing;
}

void framing_free(Framing *framing)
{
    free_parsers(framing);
    for (Direction direction = 0; direction < DIRECTIONS; direction++)
        stream_clear(&framing->connection.streams[direction]);
    g_free(framing);
}

void framing_begin_call(Framing *framing, Direction direction, CallId call)
{
    stream_begin_call(&framing->connection.streams[direction], call);
    if (framing->chosen) {
        parser_begin_call(framing->chosen, direction);
        return;
    }
    framing->turns += direction != framing->last_direction;
    framing->last_direction = direction;
    if (!framing->given_up && framing->turns > MAX_UNRECOGNISED_TURNS)
        framing_give_up(framing);
    for (size_t i = 0; FRAMERS[i]; i++)
        if (framing->parsers[i])
            parser_begin_call(framing->parsers[i], direction);
}

/* The offset of the first byte that any parser needs. */
static uint64_t first_needed(const Framing *framing, Direction direction)
{
    if (framing->chosen)
        return parser_offset(framing->chosen, direction);
    if (framing->awaits_first_bytes)
        return 0;
    uint64_t offset = UINT64_MAX;
    for (size_t i = 0; FRAMERS[i]; i++)
        if (framing->parsers[i])
            offset = MIN(offset, parser_offset(framing->parsers[i], direction));
    return offset;
}

static void choose(Framing *framing, size_t index)
{
    Parser *chosen = g_steal_pointer(&framing->parsers[index]);
    free_parsers(framing);
    framing->chosen = chosen;
    framing->chosen_index = index;
}

/* Returns as parser_run() does for the parser that is confirmed, if one is. */
static int run_trial(Framing *framing, Direction direction)
{
    const bool are_first_bytes = framing->awaits_first_bytes;
    framing->awaits_first_bytes = false;
    bool any_left = false;
    for (size_t i = 0; FRAMERS[i]; i++) {
        Parser **parser = &framing->parsers[i];
        if (are_first_bytes)
            *parser = new_parser(framing, i, true);
        if (!*parser)
            continue;
        const int result = parser_run(*parser, direction);
        if (parser_is_confirmed(*parser)) {
            choose(framing, i);
            return result;
        }
        if (result != STEP_NEEDS_MORE) {
            parser_free(*parser);
            framing->is_refuted[i] = result == STEP_REFUTES;
            *parser = framing->may_retry ? new_parser(framing, i, false) : NULL;
        }
        any_left |= *parser != NULL;
    }
    if (!any_left)
        framing_give_up(framing);
    return STEP_NEEDS_MORE;
}

static void run(Framing *framing, Direction direction)
{
    Stream *stream = &framing->connection.streams[direction];
    for (uint64_t switched_at = UINT64_MAX;;) {
        const int result = framing->chosen ? parser_run(framing->chosen, direction)
                                           : run_trial(framing, direction);
        if (result == STEP_NEEDS_MORE)
            break;
        framing->is_refuted[framing->chosen_index] = result == STEP_REFUTES;
        const uint64_t offset = parser_offset(framing->chosen, direction);
        const bool switches = result == STEP_SWITCHES && offset != switched_at;
        const Direction opposite = direction_opposite(direction);
        const uint64_t opposite_offset = parser_offset(framing->chosen, opposite);
        g_clear_pointer(&framing->chosen, parser_free);
        stream_keep(&framing->connection.streams[opposite], opposite_offset);
        if (switches)
            stream_keep(stream, switched_at = offset);
        begin_trial(framing, switches);
    }
    stream_keep(stream, first_needed(framing, direction));
}

void framing_add(Framing *framing, Direction direction, const uint8_t *bytes, size_t size)
{
    stream_add(&framing->connection.streams[direction], bytes, size);
    run(framing, direction);
}

void framing_skip(Framing *framing, Direction direction, uint64_t size)
{
    if (size == 0)
        return;
    if (framing->awaits_first_bytes)
        framing_give_up(framing);
    stream_skip(&framing->connection.streams[direction], size);
    run(framing, direction);
}

void framing_finish(Framing *framing, Direction direction)
{
    for (size_t i = 0; FRAMERS[i]; i++) {
        if (!framing->parsers[i])
            continue;
        parser_finish(framing->parsers[i], direction);
        if (parser_is_confirmed(framing->parsers[i])) {
            choose(framing, i);
            return;
        }
    }
    if (framing->chosen)
        parser_finish(framing->chosen, direction);
}

void framing_lose_calls(Framing *framing)
{
    if (!framing->given_up)
        begin_trial(framing, false);
}

uint64_t framing_unneeded(const Framing *framing, Direction direction)
{
    const uint64_t offset = first_needed(framing, direction);
    const uint64_t end = framing->connection.streams[direction].end;
    return offset == UINT64_MAX ? UINT64_MAX : offset - MIN(offset, end);
}

BodyPart framing_next_part(const Framing *framing, Direction direction)
{
    const uint64_t end = framing->connection.streams[direction].end;
    return framing->chosen && parser_offset(framing->chosen, direction) >= end
               ? parser_next_part(framing->chosen, direction)
               : PART_UNKNOWN;
}

bool framing_has_given_up(const Framing *framing)
{
    return framing->given_up;
}
