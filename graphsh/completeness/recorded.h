/* What the input recorded, and what it may have missed. */
#pragma once

#include "graphsh/model/bitset.h"
#include "graphsh/model/pattern.h"

/* The Group bits that any trace watched. */
uint32_t recorded_groups(const CallTree *tree);
/* "lock, thread". The caller frees it. */
char *recorded_name_groups(uint32_t groups, const char *separator);
bool recorded_has_cpu_samples(const CallTree *tree);
bool recorded_was_sampled(const Trace *trace);

/* By TreeFunctionId: those of which there is a recorded call. Takes a pass over the tree. */
Bitset *recorded_functions(const CallTree *tree);

/* A module that calls futex itself, and so may have locks that no trace shows; or NULL. Takes a
 * pass over the tree. */
const char *recorded_find_futex_user(const CallTree *tree);

/* A function whose calls the input has, or could have had. */
typedef struct {
    const char *name, *module;
    Role role;
    uint32_t groups;
    bool is_watched;
} Recordable;

/* Of Recordable, with repeats: the boundaries of each trace, and the functions in `called`, which
 * may be NULL. */
GArray *recorded_list_calls(const CallTree *tree, const Bitset *called);

/* For a pattern that added nothing to a graph. That is a finding if it names a watched call, or a
 * function on some stack. Otherwise the graph is marked as `unwatched` or `unmatched`. */
void recorded_doubt_pattern(Graph *graph, const Pattern *pattern, const char *text);

/* Why calls may be missing, as a clause that the caller frees, or NULL. Every input must have
 * watched one of `groups` or, if that is 0, the same as the others. */
char *recorded_find_flaw(const CallTree *tree, uint32_t groups);
/* The same for samples. With `needs_all`, every trace must have been sampled. */
char *recorded_find_lost_samples(const CallTree *tree, bool needs_all);
/* The same for threads: the tree knows none of a trace that has no call or sample at all. */
char *recorded_find_silent_trace(const CallTree *tree);
