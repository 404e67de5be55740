/* Where a trace is written. It replaces only an empty file, or a trace that is no longer being
 * written, which it keeps as PATH.old. Neither changes until it is published. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct Destination Destination;

/* Fails if publishing would destroy anything else. No other heddle can have the path from now on.
 * A link is followed, and a FIFO or a character device is written as it is. */
Destination *destination_open(const char *path, GError **error);

/* The domain of the error when another heddle has the path, or PATH.old. */
GQuark destination_busy_quark(void);

/* For writing, and if it is an ordinary file for reading; borrowed. A new file has mode 0600. */
int destination_fd(const Destination *destination);

/* Whether a trace is waiting to be replaced. */
bool destination_has_earlier_trace(const Destination *destination);

/* Gives the file its name. If that fails, the message says where the file is instead. */
bool destination_publish(Destination *destination, GError **error);

/* Whether it is published, and nobody has moved or removed it since. */
bool destination_has_its_name(const Destination *destination);

/* Begins a file that is to take the place of a published one, instead of any begun before. Returns
 * its descriptor, which is borrowed. These two set errno if they fail. */
int destination_begin_successor(Destination *destination);
bool destination_take_successor(Destination *destination);
void destination_drop_successor(Destination *destination);

/* Discards a file that was not published. */
void destination_free(Destination *destination);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Destination, destination_free)
