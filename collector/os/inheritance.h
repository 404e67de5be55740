/* The signal state, limits and descriptors that Heddle was started with, and must hand on. */
#pragma once

#include <glib.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/resource.h>

typedef struct {
    sigset_t blocked;
    struct sigaction on_child;
    struct rlimit descriptors;
    GArray *open_fds; /* int */
} Inheritance;

/* Saves that state, then sets this process up for collecting. Call it before any thread starts.
 * Blocks the `signals`, a list that ends with 0, and returns a signalfd for them. */
int inheritance_take(Inheritance *inheritance, const int *signals);

/* Closes the inherited descriptors, except stderr. Whoever is at the other end of one must see it
 * closed as soon as the program closes it. */
void inheritance_release(Inheritance *inheritance);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Inheritance, inheritance_release)

/* Whether Heddle was started with this signal ignored, as under nohup. */
bool inheritance_ignores_signal(int number);

/* A GSpawnChildSetupFunc, for a child that is one of Heddle's own programs. */
void inheritance_unblock_signals(void *context);
