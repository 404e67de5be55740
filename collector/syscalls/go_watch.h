/* The uprobes in one Go process. The kernel puts them in, and takes them out when their descriptors
 * close, even if Heddle is killed. Hold the recording's lock. */
#pragma once

#include "collector/golang/hooks.h"
#include "collector/syscalls/goroutines.h"
#include "collector/syscalls/kernel_watch.h"

typedef struct {
    const Module *module;
    uint64_t bias;
    GArray *hooks;    /* Hook; empty if they could not be put in, which the user has been told */
    Uprobes *uprobes; /* or NULL */
    Goroutines *goroutines;
    GHashTable *boundaries; /* by hook and function: see go_hits.c */
    GHashTable *operations; /* likewise, by hook and caller */
} GoWatch;

/* `at` is a module that has Go code. `patterns` are those of --at, or NULL. */
GoWatch *go_watch_new(KernelWatch *kernel, Tracee *tracee, Location at, char *const *patterns,
                      uint64_t since_ns);
/* `end_ns` is 0 if the process outlives the recording. */
void go_watch_free(GoWatch *watch, uint64_t end_ns);
