/* Frames memcached's binary protocol. Replies come in order, but a quiet get has one only if it
 * hits, and any other quiet command only if it fails. */
#include "collector/protocols/byte_order.h"
#include "collector/protocols/dialogue.h"

enum { REQUEST_MAGIC = 0x80, RESPONSE_MAGIC = 0x81, HEADER_BYTES = 24, MAX_KEY_BYTES = 250 };
enum { OPCODE_STAT = 0x10 };

/* A pending call's tag stands for what its reply echoes, and has this bit if it may get none. */
enum { TAG_IS_QUIET = 1 };

typedef struct {
    const char *name;
    MessageKind kind;
    bool is_quiet, echoes_key;
} MemcachedOpcode;

static const MemcachedOpcode OPCODES[] = {
    [0x00] = {"get", MESSAGE_CALL, false, false},
    [0x01] = {"set", MESSAGE_CALL, false, false},
    [0x02] = {"add", MESSAGE_CALL, false, false},
    [0x03] = {"replace", MESSAGE_CALL, false, false},
    [0x04] = {"delete", MESSAGE_CALL, false, false},
    [0x05] = {"increment", MESSAGE_CALL, false, false},
    [0x06] = {"decrement", MESSAGE_CALL, false, false},
    [0x07] = {"quit", MESSAGE_CONTROL, false, false},
    [0x08] = {"flush", MESSAGE_CALL, false, false},
    [0x09] = {"getq", MESSAGE_CALL, true, false},
    [0x0a] = {"noop", MESSAGE_CONTROL, false, false},
    [0x0b] = {"version", MESSAGE_CONTROL, false, false},
    [0x0c] = {"getk", MESSAGE_CALL, false, false},
    [0x0d] = {"getkq", MESSAGE_CALL, true, true},
    [0x0e] = {"append", MESSAGE_CALL, false, false},
    [0x0f] = {"prepend", MESSAGE_CALL, false, false},
    [0x10] = {"stat", MESSAGE_CALL, false, false},
    [0x11] = {"setq", MESSAGE_ONE_WAY, true, false},
    [0x12] = {"addq", MESSAGE_ONE_WAY, true, false},
    [0x13] = {"replaceq", MESSAGE_ONE_WAY, true, false},
    [0x14] = {"deleteq", MESSAGE_ONE_WAY, true, false},
    [0x15] = {"incrementq", MESSAGE_ONE_WAY, true, false},
    [0x16] = {"decrementq", MESSAGE_ONE_WAY, true, false},
    [0x17] = {"quitq", MESSAGE_CONTROL, true, false},
    [0x18] = {"flushq", MESSAGE_ONE_WAY, true, false},
    [0x19] = {"appendq", MESSAGE_ONE_WAY, true, false},
    [0x1a] = {"prependq", MESSAGE_ONE_WAY, true, false},
    [0x1b] = {"verbosity", MESSAGE_CALL, false, false},
    [0x1c] = {"touch", MESSAGE_CALL, false, false},
    [0x1d] = {"gat", MESSAGE_CALL, false, false},
    [0x1e] = {"gatq", MESSAGE_CALL, true, false},
    [0x20] = {"sasl_list_mechs", MESSAGE_CONTROL, false, false},
    [0x21] = {"sasl_auth", MESSAGE_CONTROL, false, false},
    [0x22] = {"sasl_step", MESSAGE_CONTROL, false, false},
    [0x23] = {"gatk", MESSAGE_CALL, false, false},
    [0x24] = {"gatkq", MESSAGE_CALL, true, true},
};
static const MemcachedOpcode UNKNOWN_OPCODE = {"", MESSAGE_CALL, false, false};

static const char *const STATUSES[] = {
    [0x00] = "OK",
    [0x01] = "NOT_FOUND",
    [0x02] = "EXISTS",
    [0x03] = "TOO_LARGE",
    [0x04] = "INVALID_ARGUMENTS",
    [0x05] = "NOT_STORED",
    [0x06] = "NOT_A_NUMBER",
    [0x20] = "AUTH_ERROR",
    [0x21] = "AUTH_CONTINUE",
    [0x81] = "UNKNOWN_COMMAND",
    [0x82] = "OUT_OF_MEMORY",
};

typedef struct {
    const MemcachedOpcode *opcode;
    uint32_t key_bytes, status, tag;
} MemcachedPacket;

/* Returns the packet's size, as a step does. */
static int64_t read_packet(const FrameInput *input, MemcachedPacket *packet)
{
    const uint8_t *bytes = input->bytes;
    if (input->size < HEADER_BYTES)
        return STEP_NEEDS_MORE;
    const bool is_known = bytes[1] < G_N_ELEMENTS(OPCODES) && OPCODES[bytes[1]].name;
    packet->opcode = is_known ? &OPCODES[bytes[1]] : &UNKNOWN_OPCODE;
    packet->key_bytes = (uint32_t)big_endian(bytes + 2, 2);
    packet->status = (uint32_t)big_endian(bytes + 6, 2);
    const size_t extras = bytes[4], body = big_endian(bytes + 8, 4);
    if (bytes[5] != 0 || packet->key_bytes > MAX_KEY_BYTES || extras > 20 || extras % 4 ||
        extras + packet->key_bytes > body)
        return STEP_INVALID;
    uint64_t echoed = digest_bytes(digest_bytes(0, bytes + 1, 1), bytes + 12, 4);
    if (packet->opcode->echoes_key) {
        if (input->size < HEADER_BYTES + extras + packet->key_bytes)
            return STEP_NEEDS_MORE;
        echoed = digest_bytes(echoed, bytes + HEADER_BYTES + extras, packet->key_bytes);
    }
    packet->tag = (uint32_t)echoed << 1 | (packet->opcode->is_quiet ? TAG_IS_QUIET : 0);
    return (int64_t)(HEADER_BYTES + body);
}

static bool is_awaited(const MemcachedOpcode *opcode)
{
    return !opcode->is_quiet || opcode->kind == MESSAGE_CALL;
}

static bool take_request(Parser *parser, Dialogue *dialogue, const FrameInput *input,
                         const MemcachedPacket *packet)
{
    if (!dialogue->knows_client && (packet->opcode == &UNKNOWN_OPCODE || packet->status != 0))
        return false;
    /* No reply may ever come to confirm these. */
    if (dialogue->knows_client && packet->opcode->kind == MESSAGE_ONE_WAY)
        parser_confirm(parser);
    dialogue_set_client(dialogue, input->direction);
    Message *message = dialogue_open(dialogue, input, packet->opcode->kind);
    message->operation = word_of(packet->opcode->name);
    if (packet->opcode->is_quiet && packet->opcode->kind == MESSAGE_CALL)
        message->flags |= MESSAGE_REPLY_OPTIONAL;
    return !is_awaited(packet->opcode) ||
           (message->exchange = pending_calls_add(&dialogue->pending, packet->tag)) != NO_EXCHANGE;
}

static void pair_response(PendingCalls *pending, Message *message, const MemcachedPacket *packet)
{
    uint32_t tag;
    while (pending_calls_oldest(pending, &tag) != NO_EXCHANGE && tag != packet->tag &&
           (tag & TAG_IS_QUIET))
        pending_calls_answer(pending);
    if (tag != packet->tag) /* Its request came before framing began. */
        return;
    message->exchange = pending_calls_oldest(pending, NULL);
    pending_calls_answer(pending);
    if ((tag & TAG_IS_QUIET) && pending_calls_oldest(pending, &tag) != NO_EXCHANGE &&
        tag == packet->tag)
        message->flags |= MESSAGE_UNSURE;
}

static void take_response(Dialogue *dialogue, const FrameInput *input,
                          const MemcachedPacket *packet)
{
    const bool begins = !dialogue->is_open[input->direction];
    Message *message = dialogue_open(
        dialogue, input, packet->opcode->kind == MESSAGE_CALL ? MESSAGE_REPLY : MESSAGE_CONTROL);
    if (begins && is_awaited(packet->opcode))
        pair_response(&dialogue->pending, message, packet);
    const char *status = packet->status < G_N_ELEMENTS(STATUSES) ? STATUSES[packet->status] : NULL;
    message->status = word_of(status ? status : "ERROR");
}

static int64_t step(Parser *parser, void *state, const FrameInput *input)
{
    Dialogue *dialogue = state;
    const int64_t stale = dialogue_skip_stale(parser, dialogue, input);
    if (stale)
        return stale;
    const bool is_request = dialogue_may_be_client(parser, dialogue, input->direction);
    if (input->bytes[0] != (is_request ? REQUEST_MAGIC : RESPONSE_MAGIC) ||
        (!is_request && !dialogue->knows_client))
        return STEP_INVALID;
    MemcachedPacket packet;
    const int64_t size = read_packet(input, &packet);
    if (size <= 0)
        return size;
    if (is_request && !take_request(parser, dialogue, input, &packet))
        return STEP_INVALID;
    if (!is_request) {
        parser_confirm(parser);
        take_response(dialogue, input, &packet);
    }
    /* Statistics come one to a packet, until a packet without a key. */
    if (is_request || packet.opcode != &OPCODES[OPCODE_STAT] || packet.key_bytes == 0)
        dialogue_close(parser, dialogue, input->direction, input->position.offset + (uint64_t)size);
    return size;
}

const Framer MEMCACHED_BINARY_FRAMER = {.name = "memcached",
                                        .state_bytes = sizeof(Dialogue),
                                        .step = step,
                                        .finish = dialogue_finish,
                                        .clear = dialogue_clear};
