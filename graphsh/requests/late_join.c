#include "graphsh/requests/late_join.h"

bool late_join_applies(const TraceMessage *message)
{
    const uint8_t flags = MESSAGE_IN_ORDER | MESSAGE_JOINED_LATE;
    return (message->flags & flags) == flags &&
           (message->kind == MESSAGE_REPLY ||
            (message->kind == MESSAGE_CALL && message->exchange != NO_EXCHANGE));
}

/* Counts are kept small, so that no file can make them overflow. */
static int64_t count_up_to(uint64_t number)
{
    return (int64_t)(number & (UINT64_MAX >> 8)) + 1;
}

static bool goes_back(uint64_t number, uint64_t last, bool last_continues)
{
    return number < last || (number == last && !last_continues);
}

/* Returns false for a message whose number shows that the framer began again. */
static bool count_message(MessageCounts *counts, const TraceMessage *message)
{
    const uint64_t number = message->exchange;
    const bool continues = message->flags & MESSAGE_CONTINUED;
    if (message->kind == MESSAGE_CALL) {
        if (counts->has_call && goes_back(number, counts->last_call, counts->call_continues))
            return false;
        counts->has_call = true;
        counts->last_call = number;
        counts->call_continues = continues;
        counts->calls = count_up_to(number);
        return true;
    }
    if (number == NO_EXCHANGE) {
        counts->uncalled += !counts->reply_continues;
        counts->replies += !counts->reply_continues;
    } else {
        if (counts->has_reply && goes_back(number, counts->last_reply, counts->reply_continues))
            return false;
        counts->has_reply = true;
        counts->last_reply = number;
        counts->replies = count_up_to(number + counts->uncalled);
    }
    counts->reply_continues = continues;
    return true;
}

/* Whether, after a reply, the end had nothing more to do: it closed the connection or, as a server,
 * found it empty or waited for it. */
static bool rests_after(const CallTree *tree, const ConnectionCall *reply,
                        const ConnectionCall *calls_end)
{
    const ConnectionCall *next = reply + 1;
    if (next >= calls_end || next->kind == CONNECTION_CLOSE)
        return next < calls_end;
    return reply->kind == CONNECTION_WRITE &&
           (next->kind == CONNECTION_FOUND_EMPTY ||
            (next->kind == CONNECTION_READ &&
             (connection_call_follows_wait(tree, next, reply->time_ns) ||
              connection_call_blocked(tree, next, reply->time_ns))));
}

/* Whether bytes that no message has went the way of the replies, between two calls. */
static bool has_unframed_replies(const ConnectionCall *from, const ConnectionCall *reply)
{
    for (const ConnectionCall *call = from; call < reply; call++)
        if (call->kind == reply->kind && !call->is_framed)
            return true;
    return false;
}

/* Whether the rest of a call had yet to pass when a reply ended. */
static bool is_unfinished(const ConnectionMessage *call, const ConnectionMessage *reply)
{
    return call->first && !(reply->framed.flags & MESSAGE_CUT) &&
           (call->last > reply->last || call->framed.flags & MESSAGE_CUT);
}

/* No reply comes before its call, so the greatest lead that replies ever have over calls is the
 * least that can have been due. It is exact if the server had then answered everything. */
LateJoin late_join_examine(const CallTree *tree, MessageCursor cursor)
{
    MessageCounts counts = {0};
    int64_t greatest_lead = INT64_MIN, least_lead = INT64_MAX;
    bool rested = false, missed_replies = false;
    const ConnectionCall *start = NULL;
    ConnectionMessage call = {0}; /* the latest */
    for (ConnectionMessage message; message_cursor_next(&cursor, &message);) {
        if (!late_join_applies(&message.framed))
            continue;
        if (!count_message(&counts, &message.framed))
            break;
        start = start ?: message.first;
        if (message.framed.kind != MESSAGE_REPLY) {
            call = message;
            continue;
        }
        if (greatest_lead == INT64_MIN)
            missed_replies = has_unframed_replies(start, message.first);
        /* A read that cuts a pipeline ends with the start of a call, which cannot be answered yet.
         * A call that began its read may be, as when an upload is refused. */
        const bool awaits_rest = is_unfinished(&call, &message);
        const bool is_cut_off = awaits_rest && call.framed.start > 0;
        const int64_t lead = counts.replies - (counts.calls - is_cut_off);
        rested &= lead <= greatest_lead;
        greatest_lead = MAX(greatest_lead, lead);
        least_lead = MIN(least_lead, lead);
        if (lead == greatest_lead && !rested && !counts.reply_continues &&
            awaits_rest == is_cut_off)
            rested = rests_after(tree, message.last, message_cursor_calls_end(&cursor));
    }
    if (greatest_lead == INT64_MIN || (greatest_lead < 0 && !missed_replies))
        return (LateJoin){.is_sure = false};
    const bool never_pipelined = least_lead == greatest_lead;
    return (LateJoin){.replies_due = greatest_lead, .is_sure = rested || never_pipelined};
}

bool late_join_renumber(LateJoin *join, TraceMessage *message)
{
    if (!count_message(&join->counts, message))
        return false;
    if (message->kind == MESSAGE_REPLY) {
        const int64_t answered = join->counts.replies - join->replies_due;
        message->exchange = answered > 0 ? (uint64_t)answered - 1 : NO_EXCHANGE;
    }
    return true;
}
