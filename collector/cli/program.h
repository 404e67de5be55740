/* Starts the program to record, as it would have been started without Heddle. */
#pragma once

#include "collector/breakpoints/breakpoints.h"
#include "collector/sampling/sampler.h"
#include "preload/layout.h"

#include <glib.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/resource.h>

/* What Heddle was given, and changes for itself. */
typedef struct {
    sigset_t blocked;
    struct sigaction on_child;
    struct rlimit descriptors;
    GArray *open_fds; /* int */
} Inheritance;

/* Notes the inheritance, then readies this process to collect. Call it before any thread starts. */
void inheritance_take(Inheritance *inheritance, const sigset_t *to_block);

/* Lets go of the inherited descriptors, all but stderr. Whoever is at the other end of one must see
 * it closed as soon as the program closes it. */
void inheritance_release(Inheritance *inheritance);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Inheritance, inheritance_release)

/* The file that `name` means. If there is none, `*status` is the exit status that a shell gives. */
char *program_find(const char *name, int *status, GError **error);

Verdict program_verdict(const char *path, char **argv, const char *shim);

/* A name for libheddle.so that LD_PRELOAD can hold. */
char *program_find_shim(GError **error);

/* With `invitation` NULL it runs without the shim, and so with `breakpoints` and `sampler`.
 * Returns -1, and `*status` as above, on failure. */
pid_t program_start(const char *path, char **argv, const char *shim, const char *invitation,
                    Breakpoints *breakpoints, Sampler *sampler, const Inheritance *inheritance,
                    int *status, GError **error);
