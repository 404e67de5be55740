/* The data behind the page that `render` writes as HTML (doc/reference/pictures.md). */
#pragma once

#include "graphsh/model/context.h"
#include "graphsh/profile/weights.h"

#include <jansson.h>

typedef struct {
    const Graph *graph;
    const char *variable;   /* the graph's name, spelt as a word of a command */
    const char *title;      /* or NULL */
    const Weights *weights; /* shown first */
    Context *context;
    const char *first_tab; /* "requests", "tree" or "diagram" */
    const char *setup;     /* the commands that made the graph, a line each */
} PageRequest;

/* Adds "profile" to a view, and to each box that stands for invocations, in it and in its
 * "views", a "place". Fails for a graph of more places than a browser can show. */
bool page_add_profile(json_t *view, const PageRequest *request, GError **error);
