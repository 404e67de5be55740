/* For the programs that graphsh starts. */
#pragma once

#include <glib.h>
#include <signal.h>
#include <sys/prctl.h>

/* A GSpawnChildSetupFunc: a script that is killed must leave nothing running. */
static inline void child_end_with_parent(G_GNUC_UNUSED void *data)
{
    prctl(PR_SET_PDEATHSIG, SIGTERM);
}
