/* What every source of events shares. A source looks its process and thread up in `tasks`, turns
 * its addresses into a stack with `code`, and then adds the event to that thread. */
#pragma once

#include "collector/capture/task_table.h"

typedef struct {
    Recording *recording;
    Code *code;
    ObjectNamer *objects;
    TaskTable *tasks;
} Capture;

/* It is off, and has no file, until capture_begin(). */
Capture *capture_new(const RecordOptions *options, GError **error);
/* Opens a trace. With the lock still held, restate the tasks and call capture_turn(). */
bool capture_begin(Capture *capture, const char *path, TraceLimits limits, GError **error);
void capture_turn(Capture *capture, bool on);

/* Call the rest without the lock. */
void capture_await_names(Capture *capture); /* of the sites and objects met so far */
void capture_finish(Capture *capture);      /* completes the file */
void capture_free(Capture *capture);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Capture, capture_free)
