/* Runs ssh or one of Avahi's programs, in GLib's default main context. A child has no terminal, and
 * ignores SIGINT and SIGTERM, which a scheduler sends to every process of a job: Heddle decides
 * when it ends. It dies with Heddle. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct Child Child;

/* `complaint` is the end of what it wrote to stderr, or else says how it ended. The handler may
 * free the child, and with it the complaint. */
typedef void ChildEndHandler(void *context, bool succeeded, const char *complaint);

/* `fd` is its stdin and stdout, and is not kept; -1 gives it /dev/null. */
Child *child_start(const char *const *command, int fd, ChildEndHandler *on_end, void *context,
                   GError **error);

/* Kills it and whatever it has started, if it still runs. */
void child_free(Child *child);
