/* A plan in memory that the steered processes share with heddle. */
#pragma once

#include "common/steering.h"

#include <glib.h>

typedef struct {
    Plan *plan; /* NULL until it is open */
    int fd;
    size_t bytes;
    char path[48]; /* by which a program opens it */
} SharedPlan;

/* Has graphsh's `schedule` write a plan, with these options. */
bool shared_plan_open(SharedPlan *shared, const char *trace, const char *options, GError **error);

/* Lets the program go. */
void shared_plan_clear(SharedPlan *shared);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SharedPlan, shared_plan_clear)
