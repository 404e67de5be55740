/* Runs a program with libheddle-steer.so: what `replay` and `confirm` have in common. */
#pragma once

#include "collector/capture/options.h"
#include "collector/os/inheritance.h"
#include "collector/steering/shared_plan.h"

typedef struct {
    char **argv;
    char *path, *library;
    Inheritance inheritance;
    int signals, probe;
    pid_t child;      /* the program or its recorder; 0 once that has exited */
    int status;       /* the child's, as a shell gives it */
    int interruption; /* the last SIGINT, SIGTERM, SIGHUP or SIGQUIT that came, or 0 */
} Steered;

/* Checks the command line and finds the program. On failure, `status` is the one to exit with. */
bool steered_prepare(Steered *steered, const char *command, const RecordOptions *options,
                     GError **error);

/* Starts it once. With `output`, it runs under `heddle record`. */
bool steered_start(Steered *steered, const SharedPlan *shared, const char *output, GError **error);

/* Waits for a few hundredths of a second, or until a child exits, and passes signals on. Returns
 * the nanoseconds that passed, leaving out any for which heddle itself was stopped. */
uint64_t steered_wait(Steered *steered);

void steered_clear(Steered *steered);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Steered, steered_clear)
