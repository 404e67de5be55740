/* Frames memcached's text protocol, with its meta commands. Replies come in order, but a command
 * with "noreply" has none, and a quiet meta command has one only for some outcomes. */
#include "collector/protocols/dialogue.h"
#include "collector/protocols/keywords.h"

/* A pending call's tag is one of these. Above TAG_BITS is a quiet command's token, or 0. */
typedef enum {
    AWAITS_REPLY,
    AWAITS_CONTROL,
    AWAITS_REFUSAL, /* of an unknown command */
    AWAITS_HIT,
    AWAITS_FAILURE,
} MemcachedAwaits;
enum { TAG_BITS = 3, TAG_MASK = (1 << TAG_BITS) - 1 };

enum {
    MAX_NAME_BYTES = 16,
    LONG_LINE_BYTES = 2048, /* only a list of keys is longer, and it is consumed in pieces */
};

typedef struct {
    const char *name;
    uint8_t length_at; /* which word after the name is the length of a block of data; or 0 */
    bool has_keys, is_meta, is_control;
} MemcachedCommand;

static const MemcachedCommand COMMANDS[] = {
    {.name = "get", .has_keys = true},
    {.name = "set", .length_at = 4},
    {.name = "mg", .is_meta = true},
    {.name = "ms", .is_meta = true, .length_at = 2},
    {.name = "md", .is_meta = true},
    {.name = "ma", .is_meta = true},
    {.name = "mn", .is_control = true},
    {.name = "me"},
    {.name = "gets", .has_keys = true},
    {.name = "gat", .has_keys = true},
    {.name = "gats", .has_keys = true},
    {.name = "add", .length_at = 4},
    {.name = "replace", .length_at = 4},
    {.name = "append", .length_at = 4},
    {.name = "prepend", .length_at = 4},
    {.name = "cas", .length_at = 4},
    {.name = "delete"},
    {.name = "incr"},
    {.name = "decr"},
    {.name = "touch"},
    {.name = "stats"},
    {.name = "flush_all"},
    {.name = "verbosity"},
    {.name = "slabs"},
    {.name = "lru"},
    {.name = "lru_crawler"},
    {.name = "cache_memlimit"},
    {.name = "extstore"},
    {.name = "shutdown"},
    {.name = "watch", .is_control = true},
    {.name = "version", .is_control = true},
    {.name = "quit", .is_control = true},
};
static const MemcachedCommand UNKNOWN_COMMAND = {.name = ""};

/* The words that end a reply. */
/* clang-format off */
static const char *const STATUSES[] = {
    "BADCLASS", "BUSY", "CLIENT_ERROR", "DELETED", "EN", "END", "ERROR", "EX", "EXISTS", "HD", "ME",
    "MN", "NF", "NOSPARE", "NOTFULL", "NOT_FOUND", "NOT_STORED", "NS", "OK", "RESET", "SAME",
    "SERVER_ERROR", "STORED", "TOUCHED", "UNSAFE", "VA", "VERSION",
};
/* clang-format on */

/* Other line protocols answer commands of the same names with these, so one proves little. */
static const char *const COMMON_STATUSES[] = {"BUSY",      "DELETED", "ERROR",
                                              "NOT_FOUND", "OK",      "TOUCHED"};

typedef struct {
    Dialogue dialogue;
    bool is_in_long_line;
    bool has_replied;
    bool may_be_shifted; /* a reply may have gone to the wrong command, and so may those after it */
    bool is_watching;    /* the server sends its log from now on */
} MemcachedText;

static const MemcachedCommand *find_command(Word word)
{
    for (size_t i = 0; word.size && i < G_N_ELEMENTS(COMMANDS); i++)
        if (word.at[0] == COMMANDS[i].name[0] && word_is(word, COMMANDS[i].name))
            return &COMMANDS[i];
    return &UNKNOWN_COMMAND;
}

/* The size, with its CRLF, of the block whose length is the line's `place`th word; or -1. */
static int64_t block_size(Word line, unsigned place)
{
    Word word = {0};
    while (place--)
        word = take_word(&line);
    if (word.size == 0 || word.size > 10)
        return -1;
    int64_t length = 0;
    for (size_t i = 0; i < word.size; i++) {
        if (!g_ascii_isdigit(word.at[i]))
            return -1;
        length = 10 * length + (word.at[i] - '0');
    }
    return length + 2;
}

/* The flag that begins with this letter. Its size is 0 if there is none. */
static Word find_flag(Word flags, char letter)
{
    Word flag;
    while ((flag = take_word(&flags)).size && flag.at[0] != letter)
        ;
    return flag;
}

/* Stands for what a meta reply echoes of its command: an opaque value, or else the key. */
static uint32_t echoed_token(Word flags, Word key)
{
    const Word opaque = find_flag(flags, 'O');
    const Word echoed = opaque.size ? opaque : key;
    return echoed.size ? ((uint32_t)digest_bytes(0, echoed.at, echoed.size) | 1) << TAG_BITS : 0;
}

static uint32_t tag_of(const MemcachedCommand *command, Word arguments)
{
    if (command == &UNKNOWN_COMMAND)
        return AWAITS_REFUSAL;
    if (!command->is_meta)
        return command->is_control ? AWAITS_CONTROL : AWAITS_REPLY;
    const Word key = take_word(&arguments);
    if (!find_flag(arguments, 'q').size)
        return AWAITS_REPLY;
    const bool returns_value =
        word_is(word_of(command->name), "mg") || find_flag(arguments, 'v').size;
    return (returns_value ? AWAITS_HIT : AWAITS_FAILURE) |
           echoed_token(arguments, find_flag(arguments, 'k').size ? key : (Word){0});
}

static bool has_noreply(const MemcachedCommand *command, Word arguments)
{
    Word last = {0};
    for (Word word; !command->has_keys && (word = take_word(&arguments)).size;)
        last = word;
    return !command->is_meta && word_is(last, "noreply");
}

static int64_t step_long_line(Parser *parser, MemcachedText *text, const FrameInput *input)
{
    Word line;
    const size_t size = first_line(input->bytes, input->size, &line);
    text->is_in_long_line = size == 0;
    if (size)
        dialogue_close(parser, &text->dialogue, input->direction, input->position.offset + size);
    return (int64_t)(size ? size : input->size);
}

static int64_t step_client(Parser *parser, MemcachedText *text, const FrameInput *input)
{
    Dialogue *dialogue = &text->dialogue;
    Word line;
    int64_t size = (int64_t)first_line(input->bytes, input->size, &line);
    const Word name = take_word(&line);
    const MemcachedCommand *command = find_command(name);
    const bool is_unknown =
        command == &UNKNOWN_COMMAND && (size || line.size || name.size > MAX_NAME_BYTES);
    if (!dialogue->knows_client && (is_unknown || !g_ascii_islower(input->bytes[0])))
        return STEP_INVALID;
    if (size == 0 && !(command->has_keys && input->size >= LONG_LINE_BYTES))
        return STEP_NEEDS_MORE;
    const int64_t block = command->length_at ? block_size(line, command->length_at) : 0;
    if (block < 0 && !dialogue->knows_client)
        return STEP_INVALID;
    dialogue_set_client(dialogue, input->direction);

    Message *message =
        dialogue_open(dialogue, input, command->is_control ? MESSAGE_CONTROL : MESSAGE_CALL);
    message->operation = word_of(command->name);
    const uint32_t tag = tag_of(command, line);
    if ((tag & TAG_MASK) == AWAITS_HIT)
        message->flags |= MESSAGE_REPLY_OPTIONAL;
    const bool is_unanswered = has_noreply(command, line);
    if (!is_unanswered &&
        (message->exchange = pending_calls_add(&dialogue->pending, tag)) == NO_EXCHANGE)
        return STEP_INVALID;
    if (is_unanswered || (tag & TAG_MASK) == AWAITS_FAILURE) {
        message->kind = MESSAGE_ONE_WAY;
        parser_confirm(parser); /* No reply may ever come to do so. */
    }
    text->is_watching |= word_is(name, "watch");
    if (size == 0)
        return step_long_line(parser, text, input);
    size += MAX(block, 0);
    dialogue_close(parser, dialogue, input->direction, input->position.offset + (uint64_t)size);
    return size;
}

/* Whether a quiet command can have a reply with this status and token. */
static bool quiet_command_fits(uint32_t tag, Word status, uint32_t token)
{
    if (word_is(status, "CLIENT_ERROR") || word_is(status, "SERVER_ERROR"))
        return true;
    if ((tag & ~(uint32_t)TAG_MASK) != token)
        return false;
    if (word_is(status, "VA") || word_is(status, "HD"))
        return (tag & TAG_MASK) == AWAITS_HIT;
    return (word_is(status, "NS") || word_is(status, "EX") || word_is(status, "NF")) &&
           tag != AWAITS_HIT;
}

static uint32_t reply_token(Word flags)
{
    const Word key = find_flag(flags, 'k');
    return echoed_token(flags, key.size ? (Word){key.at + 1, key.size - 1} : key);
}

/* Pairs a reply with the oldest command that can have caused it. `flags` follow its status. */
static void pair_reply(MemcachedText *text, Message *message, Word status, Word flags)
{
    PendingCalls *pending = &text->dialogue.pending;
    const bool is_marker = word_is(status, "MN");
    uint32_t tag, next;
    while ((message->exchange = pending_calls_oldest(pending, &tag)) != NO_EXCHANGE) {
        pending_calls_answer(pending);
        if (is_marker && tag != AWAITS_CONTROL)
            continue;
        if ((tag & TAG_MASK) < AWAITS_HIT || quiet_command_fits(tag, status, reply_token(flags)))
            break;
    }
    const bool is_quiet = (tag & TAG_MASK) >= AWAITS_HIT;
    const bool is_named = is_quiet && tag > TAG_MASK && reply_token(flags) != 0;
    /* Without a token, the reply may as well be that of a later command. */
    if (pending_calls_oldest(pending, &next) == NO_EXCHANGE || is_marker)
        text->may_be_shifted = false;
    else if (is_quiet && !is_named && next != AWAITS_CONTROL)
        text->may_be_shifted = true;
    if (is_marker || tag == AWAITS_CONTROL || (tag & TAG_MASK) == AWAITS_FAILURE)
        message->kind = MESSAGE_CONTROL;
    else if (text->may_be_shifted && !is_named)
        message->flags |= MESSAGE_UNSURE;
}

/* A line that more of the same reply follows. */
static bool is_listed(Word first)
{
    return word_is(first, "VALUE") || word_is(first, "STAT") || word_is(first, "ITEM") ||
           word_is(first, "PREFIX") || (first.size > 4 && memcmp(first.at, "key=", 4) == 0);
}

static int64_t step_server(Parser *parser, MemcachedText *text, const FrameInput *input)
{
    Dialogue *dialogue = &text->dialogue;
    if (!g_ascii_isalnum(input->bytes[0]))
        return STEP_INVALID;
    Word line;
    int64_t size = (int64_t)first_line(input->bytes, input->size, &line);
    if (size == 0)
        return STEP_NEEDS_MORE;
    const Word first = take_word(&line);
    const bool goes_on = is_listed(first);
    const int status = goes_on ? -1 : keyword_find(first, STATUSES, G_N_ELEMENTS(STATUSES));
    const bool is_number =
        !goes_on && !take_word(&(Word){line.at, line.size}).size && g_ascii_isdigit(first.at[0]);
    const int64_t block = word_is(first, "VALUE") ? block_size(line, 3)
                          : word_is(first, "VA")  ? block_size(line, 1)
                                                  : 0;
    if (block < 0 || (!goes_on && status < 0 && !is_number)) {
        uint32_t tag;
        pending_calls_oldest(&dialogue->pending, &tag);
        return tag == AWAITS_REFUSAL ? STEP_REFUTES : STEP_INVALID;
    }
    const bool is_common =
        is_number || keyword_find(first, COMMON_STATUSES, G_N_ELEMENTS(COMMON_STATUSES)) >= 0;
    if (!is_common || text->has_replied)
        parser_confirm(parser);
    text->has_replied = true;

    const bool begins = !dialogue->is_open[input->direction];
    Message *message = dialogue_open(dialogue, input, MESSAGE_REPLY);
    if (begins)
        pair_reply(text, message, first, line);
    size += block;
    if (!goes_on) {
        message->status = word_of(is_number ? "OK" : STATUSES[status]);
        dialogue_close(parser, dialogue, input->direction, input->position.offset + (uint64_t)size);
    }
    return size;
}

static int64_t step(Parser *parser, void *state, const FrameInput *input)
{
    MemcachedText *text = state;
    Dialogue *dialogue = &text->dialogue;
    const int64_t stale = dialogue_skip_stale(parser, dialogue, input);
    if (stale)
        return stale;
    if (dialogue_may_be_client(parser, dialogue, input->direction))
        return text->is_in_long_line ? step_long_line(parser, text, input)
                                     : step_client(parser, text, input);
    if (text->is_watching)
        return dialogue_ignore_rest(parser, dialogue, input);
    return dialogue->knows_client ? step_server(parser, text, input) : STEP_INVALID;
}

/* One reply is enough if it and its command are all that the connection ever carried. */
static void finish(Parser *parser, void *state, Direction direction, uint64_t end)
{
    if (((MemcachedText *)state)->has_replied && parser_saw_start(parser))
        parser_confirm(parser);
    dialogue_finish(parser, state, direction, end);
}

const Framer MEMCACHED_TEXT_FRAMER = {.name = "memcached",
                                      .state_bytes = sizeof(MemcachedText),
                                      .step = step,
                                      .finish = finish,
                                      .clear = dialogue_clear};
