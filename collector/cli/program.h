/* Starts the program to record, as it would have been started without Heddle. */
#pragma once

#include "collector/breakpoints/breakpoints.h"
#include "collector/os/inheritance.h"
#include "collector/sampling/sampler.h"
#include "collector/syscalls/outside.h"

/* The file that `name` means. If there is none, `*status` is the exit status that a shell gives. */
char *program_find(const char *name, int *status, GError **error);

Verdict program_verdict(const char *path, char **argv, const char *shim);

/* A name for libheddle.so that LD_PRELOAD can hold. */
char *program_find_shim(GError **error);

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
