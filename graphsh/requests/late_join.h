/* A protocol without ids pairs calls and replies by counting. If framing began in mid-connection,
 * replies may still have been due, and then every reply's count is too high by their number. */
#pragma once

#include "graphsh/requests/connection_messages.h"

/* The counts of one stretch of messages, up to where framing began afresh. */
typedef struct {
    bool has_call, has_reply;
    bool call_continues, reply_continues;
    uint64_t last_call, last_reply; /* as the framer numbered them */
    uint64_t uncalled;              /* replies for which the framer had no call */
    int64_t calls, replies;         /* the counts that the latest of each make */
} MessageCounts;

typedef struct {
    MessageCounts counts;
    int64_t replies_due; /* at the join; negative if the first calls' replies were not framed */
    bool is_sure;
} LateJoin;

/* Whether a message is a call or a reply that is paired by such counts. */
bool late_join_applies(const TraceMessage *message);

/* Weighs the evidence of the stretch that begins at `cursor`. */
LateJoin late_join_examine(const CallTree *tree, MessageCursor cursor);

/* Takes the stretch's next message, and corrects its exchange number. Returns false, and changes
 * nothing, if it begins another stretch. */
bool late_join_renumber(LateJoin *join, TraceMessage *message);
