/* The memory of another process that has a CPython interpreter. It caches what it reads, so make a
 * new one for each snapshot. */
#pragma once

#include "collector/runtimes/paged_memory.h"
#include "collector/symbols/module.h"
#include "preload/cpython.h"

typedef struct {
    CPythonMemory memory; /* first, so that its load() can find the rest */
    uint64_t runtime;     /* the address of _PyRuntime */
    PagedMemory pages;
} PythonMemory;

/* For g_free(). NULL if the process cannot be read, or cpython.h does not know the version. */
PythonMemory *python_memory_new(const Module *interpreter, uint64_t bias, pid_t tid);

CPythonThreads python_memory_threads(PythonMemory *process);
