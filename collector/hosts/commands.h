/* The commands for recording several hosts. Each reads its own options. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum { EXIT_HOSTS_LOST = 1 };

/* Returns the exit status. */
int gather_main(int argc, char **argv);

bool hosts_main(int argc, char **argv, GError **error);
bool relay_main(int argc, char **argv, GError **error);
