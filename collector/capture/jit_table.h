/* The processes whose generated code keeps frame pointers, and the thread that names that code. */
#pragma once

#include "collector/capture/jit_process.h"

typedef struct JitTable JitTable;

/* What is known of one process image. Every source's address space of it holds the same. */
typedef struct {
    pid_t pid;
    uint64_t image;      /* tells it from another with its pid */
    JitProcess *process; /* NULL if its generated code cannot be walked */
    GHashTable *numbers; /* its site numbers, by pc */
    uint32_t holds;
} JitImage;

/* Is given each image that nothing holds, before that is freed. */
typedef void JitImageFunc(JitImage *image, void *context);

JitTable *jit_table_new(Recording *recording, RuntimeSites *sites, JitImageFunc *forget,
                        void *context);
void jit_table_free(JitTable *table);

typedef struct {
    const Module *module;
    uint64_t bias;
    Runtime runtime;
    int dump; /* a descriptor of its jitdump file, or -1. The table takes it over. */
} JitRuntime;

/* The image of a thread's process, with one more hold. NULL if that has gone unseen. */
JitImage *jit_table_hold(JitTable *table, pid_t tid, const JitRuntime *runtime);

/* Changes when the sites of generated code must be asked for again. */
uint64_t jit_table_reviews(const JitTable *table);

/* Another trace has begun. */
void jit_table_restart(JitTable *table);

/* Names all that can be named by now. Call it without the recording's lock. */
void jit_table_catch_up(JitTable *table);
