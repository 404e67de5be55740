/* One side of a `diff`, or one run of a `fit`: a variable, or a file that is loaded for the
 * purpose. */
#pragma once

#include "graphsh/shell/command.h"

typedef struct {
    const Graph *graph;
    Shell *shell;     /* whose analyses are of the graph's tree */
    Shell *own_shell; /* or NULL */
    CallTree *own_tree;
    const char **names; /* of a borrowed tree's functions, to undo a filter's aliases; or NULL */
} ComparedInput;

/* A file gets the session's aliases. `filter`, if not NULL, is commands to run with the input as G,
 * apart from the session's variables. Clear `input` even after a failure. */
bool compared_input_open(ComparedInput *input, Shell *session, const Argument *argument,
                         const char *filter, GError **error);
/* The same for files that are loaded together. `paths` ends with NULL. */
bool compared_input_open_files(ComparedInput *input, Shell *session, const char *const *paths,
                               const char *filter, GError **error);
void compared_input_clear(ComparedInput *input);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ComparedInput, compared_input_clear)

/* How many requests the graph has a call of. A nested request counts as its parent. */
uint32_t compared_input_count_requests(const ComparedInput *input);
