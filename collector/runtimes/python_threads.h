/* Reads the Python frames of a stopped thread, from outside its process. */
#pragma once

#include "collector/runtimes/runtime.h"
#include "preload/cpython.h"

/* Is given each frame, which it takes over, and returns the frame's site. */
typedef uint32_t PythonSiteFunc(RuntimeFrame *frame, void *context);

typedef struct {
    const Module *interpreter;
    uint64_t bias;
    pid_t tid;
    uint64_t handle; /* its pthread_t */
} PythonThread;

/* Appends a CPythonItem for each step to `items`, which the result borrows. The result is empty if
 * the thread has no frames, or they cannot be read. */
CPythonGroups python_thread_read(const PythonThread *thread, GArray *items, PythonSiteFunc *site_of,
                                 void *context);
