#include "collector/protocols/dialogue.h"

void dialogue_close(Parser *parser, Dialogue *dialogue, Direction direction, uint64_t end)
{
    if (!dialogue->is_open[direction])
        return;
    dialogue->is_open[direction] = false;
    Message *message = &dialogue->messages[direction];
    message->end = end;
    if (message->kind == MESSAGE_CALL || message->kind == MESSAGE_REPLY)
        message->flags |= MESSAGE_IN_ORDER;
    else
        message->exchange = NO_EXCHANGE;
    parser_emit(parser, message);
}

int64_t dialogue_interject(Parser *parser, Dialogue *dialogue, const FrameInput *input,
                           uint64_t size, MessageKind kind, const char *operation)
{
    dialogue->messages[input->direction].flags |= MESSAGE_CONTINUED;
    dialogue_close(parser, dialogue, input->direction, input->position.offset);
    dialogue_open(dialogue, input, kind)->operation = word_of(operation);
    dialogue_close(parser, dialogue, input->direction, input->position.offset + size);
    return (int64_t)size;
}

int64_t dialogue_ignore_rest(Parser *parser, Dialogue *dialogue, const FrameInput *input)
{
    return dialogue_interject(parser, dialogue, input, ALL_REMAINING_BYTES, MESSAGE_CONTROL, "");
}

void dialogue_finish(Parser *parser, void *state, Direction direction, uint64_t end)
{
    Dialogue *dialogue = state;
    dialogue->messages[direction].flags |= MESSAGE_CUT;
    dialogue_close(parser, dialogue, direction, end);
}

void dialogue_clear(void *state)
{
    pending_calls_clear(&((Dialogue *)state)->pending);
}
