/* Has another thread fill buffers in turn, while the caller works on those before them. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum { READ_AHEAD_BUFFERS = 4 };

typedef struct ReadAhead ReadAhead;

/* `fill` puts the next item in the caller's buffer of that number. Without `wants_thread`, or on
 * one processor, read_ahead_next() calls it, and only buffer 0 is used. Else it goes on a little
 * past the last item that is taken, so it must be harmless there. */
ReadAhead *read_ahead_new(void (*fill)(void *data, unsigned buffer), void *data, bool wants_thread);
void read_ahead_free(ReadAhead *ahead);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ReadAhead, read_ahead_free)

/* Gives up the buffer that it last returned, and returns that of the next item. */
unsigned read_ahead_next(ReadAhead *ahead);
