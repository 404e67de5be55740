/* The shim's table of boundaries, as a trace has it. */
#pragma once

#include "common/pattern.h"
#include "preload/boundaries.h"
#include "trace/writer.h"

typedef struct {
    RowId id;
    const char *symbol, *name; /* the name begins with "::" */
    CallForm form;
    uint32_t groups, traits, detail;
    Role role;
} BoundaryRow;

static inline bool row_starts_task(const BoundaryRow *row)
{
    return row->role == ROLE_THREAD_CREATE || row->role == ROLE_FORK || row->role == ROLE_EXEC ||
           row->role == ROLE_SPAWN;
}

/* Whether its time off the processor needs no explaining. */
static inline bool role_is_made_to_wait(Role role)
{
    return role == ROLE_COND_WAIT || role == ROLE_POLL || role == ROLE_SLEEP || role == ROLE_SYNC;
}

const BoundaryRow *boundaries_row(RowId id);

/* NULL unless the shim wraps a function of this name. */
const BoundaryRow *boundaries_find(const char *symbol);

/* Adds them all, each under its RowId, and fills in the function of each. Returns libc. */
ModuleId boundaries_write(TraceWriter *writer, FunctionId functions[BOUNDARY_COUNT]);

/* Adds one for where a thread was found, outside any call. */
BoundaryId boundaries_add_sample(TraceWriter *writer);

Role boundaries_role(BoundaryId id); /* ROLE_OTHER past the table */

/* The boundary whose wrapper in the shim has this name, or NO_ID. */
BoundaryId boundaries_find_wrapper(const char *function_name);

/* Sets the bit of each boundary in these groups that matches, and returns whether any did. */
bool boundaries_match(const Pattern *pattern, uint32_t groups, uint64_t *bits);

/* From "lock,thread" to Group bits. */
bool boundaries_parse_groups(const char *list, uint32_t *groups, GError **error);
