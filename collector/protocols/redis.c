/* Frames Redis: commands as arrays or inline, replies in order, and pushes between the replies. */
#include "collector/protocols/dialogue.h"
#include "collector/protocols/redis_words.h"
#include "collector/protocols/resp.h"

/* A pending call's tag is one of these. Above TAG_BITS is the number of a subscription's channels.
 */
typedef enum {
    AWAITS_VALUE,
    AWAITS_CONTROL,
    AWAITS_PONG,
    AWAITS_CONFIRMATIONS,
    AWAITS_REFUSAL, /* of an unknown line, from a client that has sent nothing but lines */
} RedisAwaits;
enum { TAG_BITS = 3, TAG_MASK = (1 << TAG_BITS) - 1 };

/* As CLIENT REPLY sets it. */
typedef enum { REPLIES_ON, REPLIES_OFF, REPLIES_SKIP_NEXT } RedisReplies;

typedef struct {
    Dialogue dialogue;
    uint64_t elements_left[DIRECTIONS]; /* of the open message */

    /* Of the open command. */
    RedisCommand command;
    uint64_t arguments;
    bool sets_replies, is_unanswered;
    char module_command[MAX_REDIS_COMMAND_BYTES + 1];

    bool has_sent_array;
    RedisReplies replies;
    uint32_t confirmations; /* that the oldest call has had */
    bool is_replicating;    /* the connection has become a replica's link to its primary */
} Redis;

/* A publication and its deliveries both end with the channel and the payload. */
static void digest_element(Message *message, const RespElement *element)
{
    message->digest = digest_bytes(message->digest, &element->length, sizeof element->length);
    message->digest = digest_bytes(message->digest, element->text.at, element->text.size);
}

static Message *begin_command(Redis *redis, const FrameInput *input, RedisCommand command,
                              Word name)
{
    dialogue_set_client(&redis->dialogue, input->direction);
    const bool is_control =
        command == REDIS_HANDSHAKE || command == REDIS_REPLCONF || command == REDIS_SYNC;
    Message *message =
        dialogue_open(&redis->dialogue, input, is_control ? MESSAGE_CONTROL : MESSAGE_CALL);
    message->operation = name;
    redis->command = command;
    redis->arguments = 0;
    redis->sets_replies = false;
    if (command == REDIS_RESET && redis->replies == REPLIES_OFF)
        redis->replies = REPLIES_ON;
    redis->is_unanswered = redis->replies != REPLIES_ON;
    if (redis->replies == REPLIES_SKIP_NEXT)
        redis->replies = REPLIES_ON;
    redis->is_replicating = command == REDIS_SYNC;
    return message;
}

static void take_client_argument(Redis *redis, Message *message, Word word)
{
    if (redis->arguments == 0) {
        redis->sets_replies = keyword_is(word, "REPLY");
        if (redis->sets_replies || keyword_is(word, "SETINFO") || keyword_is(word, "SETNAME"))
            message->kind = MESSAGE_CONTROL;
    } else if (redis->sets_replies && keyword_is(word, "ON")) {
        redis->replies = REPLIES_ON;
        redis->is_unanswered = false;
    } else if (redis->sets_replies && (keyword_is(word, "OFF") || keyword_is(word, "SKIP"))) {
        if (redis->replies != REPLIES_OFF)
            redis->replies = keyword_is(word, "OFF") ? REPLIES_OFF : REPLIES_SKIP_NEXT;
        redis->is_unanswered = true;
    }
}

static bool reads_arguments(RedisCommand command)
{
    return command == REDIS_PUBLISH || command == REDIS_CLIENT || command == REDIS_REPLCONF;
}

static void take_argument(Redis *redis, Message *message, const RespElement *argument)
{
    if (redis->command == REDIS_PUBLISH)
        digest_element(message, argument);
    else if (redis->command == REDIS_CLIENT)
        take_client_argument(redis, message, argument->text);
    else if (redis->command == REDIS_REPLCONF && keyword_is(argument->text, "ACK"))
        redis->is_replicating = true;
    redis->arguments++;
}

static int64_t end_command(Parser *parser, Redis *redis, const FrameInput *input, int64_t size)
{
    Message *message = &redis->dialogue.messages[input->direction];
    uint32_t tag = message->kind == MESSAGE_CONTROL ? AWAITS_CONTROL : AWAITS_VALUE;
    if (redis->command == REDIS_PING)
        tag = AWAITS_PONG;
    else if (redis->command == REDIS_SUBSCRIPTION)
        tag = AWAITS_CONFIRMATIONS | (uint32_t)redis->arguments << TAG_BITS;
    else if (redis->command == REDIS_UNKNOWN && !redis->has_sent_array)
        tag = AWAITS_REFUSAL;
    if (!redis->is_unanswered) {
        message->exchange = pending_calls_add(&redis->dialogue.pending, tag);
        if (message->exchange == NO_EXCHANGE)
            return STEP_INVALID;
    } else if (message->kind == MESSAGE_CALL) {
        message->kind = MESSAGE_ONE_WAY;
    }
    dialogue_close(parser, &redis->dialogue, input->direction,
                   input->position.offset + (uint64_t)size);
    return size;
}

/* Goes on from byte `at` of the input. */
static int64_t step_arguments(Parser *parser, Redis *redis, const FrameInput *input, int64_t at)
{
    const bool wants_text = reads_arguments(redis->command);
    for (uint64_t *left = &redis->elements_left[input->direction]; *left; --*left) {
        if ((size_t)at >= input->size)
            return at;
        if (input->bytes[at] != '$')
            return STEP_INVALID;
        RespElement argument = {0};
        const int64_t size =
            resp_read_bulk(input->bytes + at, input->size - (size_t)at, wants_text, &argument);
        if (size <= 0)
            return size == STEP_NEEDS_MORE ? at : size;
        take_argument(redis, &redis->dialogue.messages[input->direction], &argument);
        at += size;
    }
    return end_command(parser, redis, input, at);
}

static int64_t step_array_command(Parser *parser, Redis *redis, const FrameInput *input)
{
    const bool is_sure = redis->dialogue.knows_client;
    int64_t count = 0;
    const int64_t header = resp_read_length(input->bytes, input->size, &count);
    if (header <= 0)
        return header;
    if (count <= 0) /* The server ignores it. */
        return is_sure ? dialogue_interject(parser, &redis->dialogue, input, (uint64_t)header,
                                            MESSAGE_CONTROL, "")
                       : STEP_INVALID;
    RespElement first;
    const int64_t size = resp_peek_first(input, header, &first);
    if (size <= 0)
        return size;
    /* Commands come in runs, so the last one's name is tried first. */
    Word name = redis->dialogue.messages[input->direction].operation;
    const bool repeats =
        name.size && name.size == first.text.size && keyword_is(first.text, name.at);
    const RedisCommand command =
        repeats ? redis->command : redis_command(first.text, &name, redis->module_command);
    if (first.type != '$' || (command == REDIS_UNKNOWN && !is_sure && !parser_saw_start(parser)))
        return STEP_INVALID;
    if (command != REDIS_UNKNOWN)
        parser_confirm(parser);
    begin_command(redis, input, command, name);
    redis->has_sent_array = true;
    redis->elements_left[input->direction] = (uint64_t)count - 1;
    return step_arguments(parser, redis, input, header + size);
}

/* Other protocols have such lines too, so only the reply confirms this one. */
static int64_t step_inline_command(Parser *parser, Redis *redis, const FrameInput *input)
{
    Word line, name;
    const int64_t size = (int64_t)first_line(input->bytes, input->size, &line);
    const Word word = take_word(&line);
    const RedisCommand command = redis_command(word, &name, redis->module_command);
    const bool is_unknown =
        command == REDIS_UNKNOWN && (size || line.size || word.size > MAX_REDIS_COMMAND_BYTES);
    if (!redis->dialogue.knows_client && (is_unknown || !g_ascii_isalpha(input->bytes[0])))
        return STEP_INVALID;
    /* In mid-connection any bytes may pass for the end of an earlier reply, so a known command
     * before this line has shown little. */
    if (is_unknown && !parser_saw_start(parser) && !parser_is_confirmed(parser))
        return STEP_INVALID;
    if (size == 0)
        return STEP_NEEDS_MORE;
    /* In mid-connection, the line may be the name inside an array, before its next element. */
    if (!redis->dialogue.knows_client && (size_t)size < input->size && input->bytes[size] == '$')
        return STEP_INVALID;
    if (word.size == 0)
        return dialogue_interject(parser, &redis->dialogue, input, (uint64_t)size, MESSAGE_CONTROL,
                                  "");
    Message *message = begin_command(redis, input, command, name);
    for (Word next; (next = take_word(&line)).size;)
        take_argument(redis, message,
                      &(RespElement){.length = (int64_t)next.size,
                                     .text = {next.at, MIN(next.size, RESP_TEXT_BYTES)}});
    return end_command(parser, redis, input, size);
}

/* Such a line begins with a time, as in `1339518083.107412 [0 127.0.0.1:60866] "keys" "*"`. */
static bool is_monitor_line(const RespElement *element)
{
    const Word text = element->text;
    return element->type == '+' && text.size > 19 && g_ascii_isdigit(text.at[0]) &&
           text.at[10] == '.' && memcmp(text.at + 17, " [", 2) == 0;
}

/* The operation of a delivery whose first element this is, or NULL if it is none. */
static const char *delivery_name(const RespElement *aggregate, Word first)
{
    if (aggregate->length == 4)
        return keyword_is(first, "PMESSAGE") ? "pmessage" : NULL;
    if (aggregate->length == 3 && keyword_is(first, "MESSAGE"))
        return "message";
    return aggregate->length == 3 && keyword_is(first, "SMESSAGE") ? "smessage" : NULL;
}

static bool is_confirmation(Word first)
{
    Word name;
    char buffer[MAX_REDIS_COMMAND_BYTES + 1];
    return redis_command(first, &name, buffer) == REDIS_SUBSCRIPTION;
}

/* Makes the message the oldest call's reply, or one of `parts` that together are. */
static void answer(Redis *redis, Message *message, const RespElement *element, uint32_t parts)
{
    uint32_t tag;
    message->exchange = pending_calls_oldest(&redis->dialogue.pending, &tag);
    message->kind = tag == AWAITS_CONTROL ? MESSAGE_CONTROL : MESSAGE_REPLY;
    const bool is_error = element->type == '-' || element->type == '!';
    message->status = is_error ? word_of(redis_error_code(element->text)) : word_of("OK");
    if (++redis->confirmations < parts) {
        message->flags |= MESSAGE_CONTINUED;
        return;
    }
    redis->confirmations = 0;
    pending_calls_answer(&redis->dialogue.pending);
}

/* Opens what the server begins to send. Returns the size of its first element, as a step does. */
static int64_t begin_server_message(Parser *parser, Redis *redis, const FrameInput *input)
{
    Dialogue *dialogue = &redis->dialogue;
    RespElement element, first = {.text = {"", 0}};
    const int64_t size = resp_read(input->bytes, input->size, false, &element);
    uint32_t tag;
    const bool is_due = pending_calls_oldest(&dialogue->pending, &tag) != NO_EXCHANGE;
    /* A module's own command may be answered with any value, but not with something else. */
    if (size == STEP_INVALID && tag == AWAITS_REFUSAL)
        return STEP_REFUTES;
    if (size <= 0)
        return size;
    /* RESP2 pushes arrays, but then allows no command whose reply could be mistaken for one. */
    const bool may_be_push =
        element.type == '>' || (element.type == '*' && (!is_due || tag != AWAITS_VALUE));
    if (may_be_push && element.children) {
        const int64_t peeked = resp_peek_first(input, size, &first);
        if (peeked <= 0)
            return peeked;
    }
    const char *delivery = may_be_push                 ? delivery_name(&element, first.text)
                           : is_monitor_line(&element) ? "monitor"
                                                       : NULL;
    if (!delivery && element.type == '>' && keyword_is(first.text, "INVALIDATE"))
        delivery = "invalidate";
    if (!delivery && !dialogue->knows_client)
        return STEP_INVALID;
    dialogue_set_client(dialogue, direction_opposite(input->direction));
    parser_confirm(parser);

    Message *message = dialogue_open(dialogue, input, MESSAGE_CONTROL);
    const bool confirms = may_be_push && is_confirmation(first.text);
    if (delivery) {
        message->kind = MESSAGE_ONE_WAY;
        message->operation = word_of(delivery);
    } else if (confirms && (tag & TAG_MASK) == AWAITS_CONFIRMATIONS) {
        answer(redis, message, &element, tag >> TAG_BITS);
    } else if (!confirms && element.type != '>') {
        answer(redis, message, &element, 1);
    }
    redis->elements_left[input->direction] = element.children;
    return size;
}

static int64_t step_server(Parser *parser, Redis *redis, const FrameInput *input)
{
    int64_t at = 0;
    if (!redis->dialogue.is_open[input->direction] &&
        (at = begin_server_message(parser, redis, input)) <= 0)
        return at;
    Message *message = &redis->dialogue.messages[input->direction];
    const bool is_delivery =
        message->kind == MESSAGE_ONE_WAY && g_str_has_suffix(message->operation.at, "message");
    for (uint64_t *left = &redis->elements_left[input->direction]; *left;) {
        if ((size_t)at >= input->size)
            return at;
        const bool is_digested = is_delivery && *left <= 2;
        RespElement element;
        const int64_t size =
            resp_read(input->bytes + at, input->size - (size_t)at, is_digested, &element);
        if (size <= 0)
            return size == STEP_NEEDS_MORE ? at : size;
        if (is_digested)
            digest_element(message, &element);
        *left += element.children - 1;
        at += size;
    }
    dialogue_close(parser, &redis->dialogue, input->direction,
                   input->position.offset + (uint64_t)at);
    return at;
}

static int64_t step(Parser *parser, void *state, const FrameInput *input)
{
    Redis *redis = state;
    Dialogue *dialogue = &redis->dialogue;
    const int64_t stale = dialogue_skip_stale(parser, dialogue, input);
    if (stale)
        return stale;
    const bool is_open = dialogue->is_open[input->direction];
    if (redis->is_replicating && !is_open)
        return dialogue_ignore_rest(parser, dialogue, input);
    if (dialogue_may_be_client(parser, dialogue, input->direction)) {
        const int64_t size = is_open                  ? step_arguments(parser, redis, input, 0)
                             : input->bytes[0] == '*' ? step_array_command(parser, redis, input)
                                                      : step_inline_command(parser, redis, input);
        if (size != STEP_INVALID)
            return size;
    }
    /* In mid-connection, the first message may be a delivery to a subscriber. */
    if (!dialogue->knows_client && parser_saw_start(parser))
        return STEP_INVALID;
    return dialogue_may_be_server(parser, dialogue, input->direction)
               ? step_server(parser, redis, input)
               : STEP_INVALID;
}

/* Only commands and deliveries are sought. A reply looks like an element of another reply. */
static size_t find_start(const void *state, const FrameInput *input)
{
    const Dialogue *dialogue = state;
    return dialogue->knows_client && input->direction != dialogue->client ? input->size
                                                                          : input_find(input, "*");
}

const Framer REDIS_FRAMER = {.name = "redis",
                             .state_bytes = sizeof(Redis),
                             .step = step,
                             .finish = dialogue_finish,
                             .clear = dialogue_clear,
                             .find_start = find_start};
