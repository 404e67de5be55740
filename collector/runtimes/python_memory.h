/* The memory of another process that has a CPython interpreter. It keeps the pages that it has
 * read, so it is for one look at the process. */
#pragma once

#include "collector/symbols/module.h"
#include "preload/cpython.h"
#include "preload/layout.h"

enum { PYTHON_KEPT_PAGES = 16 };

typedef struct {
    CPythonMemory memory; /* first, so that its load() can find the rest */
    pid_t tid;
    uint64_t runtime; /* the address of _PyRuntime */
    uint64_t page_numbers[PYTHON_KEPT_PAGES];
    uint8_t pages[PYTHON_KEPT_PAGES][PAGE_BYTES];
} PythonMemory;

/* For g_free(). NULL if the process cannot be read, or cpython.h does not know the version. */
PythonMemory *python_memory_new(const Module *interpreter, uint64_t bias, pid_t tid);

/* The head of the main interpreter's list of thread states, or 0. */
uint64_t python_memory_first_thread(PythonMemory *process);
