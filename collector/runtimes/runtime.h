/* The language runtimes whose own functions Heddle shows as frames. */
#pragma once

#include "collector/symbols/module.h"

typedef enum {
    RUNTIME_NONE,
    RUNTIME_PYTHON,
    RUNTIME_GREENLET, /* the coroutines of gevent and eventlet */
    RUNTIME_JVM,
    RUNTIME_V8,
} Runtime;

/* The one that a module holds. This is quick enough for a traced thread to wait for. */
Runtime runtime_of(const Module *module);

/* Whether the module is CPython and nothing else, unlike a program that has it linked in. */
bool runtime_is_only_python(const Module *module);

/* A place in a function of such a language. */
typedef struct {
    char *name;    /* "flask.app.Flask.wsgi_app" */
    char *package; /* "flask", which stands for its module; or "" */
    char *file;    /* or "" */
    uint32_t line; /* or 0 */
} RuntimeFrame;

/* Copies the strings, and makes them valid UTF-8. */
RuntimeFrame *runtime_frame_new(const char *name, const char *package, const char *file,
                                uint32_t line);
void runtime_frame_free(RuntimeFrame *frame);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RuntimeFrame, runtime_frame_free)
