/* Starts the program to record, as it would have been started without Heddle. */
#pragma once

#include "collector/breakpoints/breakpoints.h"
#include "collector/os/inheritance.h"
#include "collector/sampling/sampler.h"
#include "collector/syscalls/outside.h"

#include <sys/signalfd.h>

/* The file that `name` means. If there is none, `*status` is the exit status that a shell gives. */
char *program_find(const char *name, int *status, GError **error);

Verdict program_verdict(const char *path, char **argv, const char *shim);

/* A name that LD_PRELOAD can hold, for one of Heddle's libraries. */
char *program_find_library(const char *name, GError **error);
char *program_find_shim(GError **error);

/* As a shell gives it. */
int program_exit_status(int wait_status);

/* Sends the child a signal that heddle got, unless it has had it too. */
void program_pass_signal(pid_t child, const struct signalfd_siginfo *info, bool to_group);

/* The sources that take a program before it is executed. Each may be NULL. */
typedef struct {
    Breakpoints *breakpoints;
    Sampler *sampler;
    Outside *outside;
} Takers;

/* With `invitation` NULL it runs without the shim. Returns -1, and `*status` as above, on failure.
 */
pid_t program_start(const char *path, char **argv, const char *shim, const char *invitation,
                    Takers takers, const Inheritance *inheritance, int *status, GError **error);
