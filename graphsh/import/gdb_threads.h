/* Follows which thread gdb has selected, and why it stopped, from the lines between backtraces. */
#pragma once

#include "graphsh/model/builder.h"

typedef struct GdbThreads GdbThreads;

typedef enum {
    GDB_LINE_OTHER,      /* says nothing of the next backtrace */
    GDB_LINE_SWITCH,     /* another thread has stopped */
    GDB_LINE_BREAKPOINT, /* a function was just entered */
    GDB_LINE_PAUSE,      /* the thread is wherever it happened to be */
    GDB_LINE_SELECT,     /* likewise, and gdb goes on to show its innermost frame unasked */
} GdbLine;

GdbThreads *gdb_threads_new(TreeBuilder *builder);
void gdb_threads_free(GdbThreads *threads);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GdbThreads, gdb_threads_free)

GdbLine gdb_threads_read_line(GdbThreads *threads, const char *line);

/* The selected thread, which is added to the tree when first asked for. */
TreeThreadId gdb_threads_current(GdbThreads *threads);
