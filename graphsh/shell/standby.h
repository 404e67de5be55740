/* Lets Ctrl-C end any command at once, though no analysis looks out for it.
 *
 * Before each command the shell forks a standby: a sleeping copy of itself. If the command runs to
 * its end, the standby is killed. If the shell dies first, by Ctrl-C or by a crash, the standby
 * carries on in its place. The process that the user started only waits, passes signals on, ends
 * what a dead shell had started, and exits as the last shell does.
 *
 * Threads do not survive a fork, so none may be left running between commands. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Call it once, before the others. It returns in a new process or, with a warning, in this one. */
void standby_supervise(void);

/* Returns true. Should this process die before standby_end(), it returns a second time, in the
 * standby, with an error that says why. */
bool standby_begin(GError **error);
void standby_end(void);
