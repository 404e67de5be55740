/* The framed messages of each connection's end, in the order of their first bytes. */
#pragma once

#include "graphsh/requests/connection_calls.h"

typedef struct ConnectionMessages ConnectionMessages;

typedef struct {
    TraceMessage framed;
    ConnectionCall *first, *last; /* of one end and one kind, and in this order */
} ConnectionMessage;

/* Returns NULL if no trace has a message. */
ConnectionMessages *connection_messages_index(const ConnectionCalls *calls);
void connection_messages_free(ConnectionMessages *index);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ConnectionMessages, connection_messages_free)

/* A position among one end's messages. A copy goes on from the same place. */
typedef struct {
    const ConnectionMessages *index;
    uint32_t call, calls_end, message;
} MessageCursor;

MessageCursor connection_messages_of(const ConnectionMessages *index, EndId end);
/* Returns false at the end. */
bool message_cursor_next(MessageCursor *cursor, ConnectionMessage *message);
/* Just after the last call of the cursor's end. */
const ConnectionCall *message_cursor_calls_end(const MessageCursor *cursor);
