/* A plan while it is put together, and its writing. See common/steering.h. */
#pragma once

#include "common/steering.h"
#include "graphsh/model/tree.h"

#include <stdio.h>

typedef struct {
    Plan header;
    const Trace *trace;
    GArray *images, *threads, *objects, *stacks, *steps, *edges;
    uint32_t *stack_of_frame;
    GHashTable *stack_ids;
} PlanFile;

PlanFile *plan_file_new(const Trace *trace);
void plan_file_free(PlanFile *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PlanFile, plan_file_free)

/* The index of a call's stack. Stacks that the library cannot tell apart have the same. */
uint32_t plan_file_stack(PlanFile *file, FrameId frame);

void plan_file_write(PlanFile *file, FILE *stream);
