/* Chooses part of a graph by when, where and on what its calls were made. */
#pragma once

#include "graphsh/causes/channels.h"
#include "graphsh/objects/objects.h"
#include "graphsh/requests/requests.h"

/* Each of these narrows `chosen`, a set of invocations, by what the user typed.
 * A name that fits nothing in the input is an error. */

/* `from` and `to` are marks or times, or NULL. Only what a recording has a time for stays. */
bool selection_keep_window(Bitset *chosen, const CallTree *tree, const char *from, const char *to,
                           GError **error);
bool selection_keep_marked(Bitset *chosen, const CallTree *tree, const char *mark, GError **error);
bool selection_keep_processes(Bitset *chosen, const CallTree *tree, const char *list,
                              GError **error);
bool selection_keep_threads(Bitset *chosen, const CallTree *tree, const char *list, GError **error);
bool selection_keep_lock(Bitset *chosen, const Objects *objects, const char *name, GError **error);
bool selection_keep_connection(Bitset *chosen, const Channels *channels, const Requests *requests,
                               const char *address, GError **error);

/* The part of `source` that is in `chosen` or on the stacks of those. Hidden invocations outside
 * that part are dropped too, so that their weight does not come with a caller that stays. */
Graph *selection_graph(const Graph *source, const Bitset *chosen);
