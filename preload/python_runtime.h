/* The process's CPython interpreter, if it has one of a version that cpython.h knows. */
#pragma once

#include "preload/cpython.h"
#include "preload/state.h"

#include <link.h>

#pragma GCC visibility push(hidden)

typedef struct {
    uintptr_t start;
    _Atomic size_t bytes; /* of _PyRuntime; 0 while there is none, and set last */
    _Atomic(const struct link_map *) module;
    const CPythonLayout *layout;
    uintptr_t code_type;
    uintptr_t (*own_thread_state)(void);
    int (*is_finalizing)(void);
    _Atomic uintptr_t gil; /* 0 until it has been seen to change hands */
} PythonRuntime;

extern PythonRuntime python_runtime;

/* Whether a mutex or condition lies in _PyRuntime, whose only ones make up the GIL. */
INLINE bool python_runtime_holds(uintptr_t address)
{
    return UNLIKELY(address - python_runtime.start < RELAXED(python_runtime.bytes));
}

/* Whether this module is the interpreter. The first that can be is taken for it. */
bool python_runtime_is_in(const struct link_map *module);

/* For a process that has been running: looks at every module. No thread may be in the loader. */
void python_runtime_seek(void);

void python_runtime_forget(void);

#pragma GCC visibility pop
