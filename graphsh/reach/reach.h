/* The boundary calls that some functions can lead to, and which of them a trace has. */
#pragma once

#include "graphsh/reach/paths.h"

typedef enum { REACH_SEEN, REACH_DIRECT, REACH_INDIRECT, REACH_HOWS } ReachHow;

typedef struct {
    ScanCallId call;
    const char *boundary;
    Role role;
    uint32_t groups;
    ReachHow how;
    Way way;            /* WAY_NONE if it was seen, and no path is known */
    bool is_by_pointer; /* the call does not name the boundary */
} ReachSite;

typedef struct {
    Paths *paths;
    GArray *sites; /* ReachSite, by `how`, and then the surest and nearest first */
} Reach;

/* `roots` is ScanFunctionId. It borrows from `graph`. */
Reach *reach_find(const StaticGraph *graph, const GArray *roots, bool enters_threads);
void reach_free(Reach *reach);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Reach, reach_free)

const char *reach_how_word(ReachHow how);
/* "virtual call"; NULL for WAY_DIRECT. */
const char *reach_way_words(Way way);
