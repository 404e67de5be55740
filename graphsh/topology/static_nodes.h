/* The topology that a scan allows: a node for main, and one for each call that makes a thread or a
 * process. All calls of such a boundary through a pointer are one node. */
#pragma once

#include "graphsh/bounds/statement.h"
#include "graphsh/reach/reach.h"

typedef struct {
    char *name;
    ScanCallId site;        /* NO_ID for main, and for the calls through a pointer */
    ScanFunctionId routine; /* NO_ID for a process, or where it is not known */
    bool is_process;
    GArray *creators; /* indexes of the nodes that reach the site without an unresolved call */

    Statement *made;        /* by direct calls, in one call of `made_in`; NULL for main */
    ScanFunctionId made_in; /* main, or the routine of its one creator if that runs once */
    bool is_open;           /* a call through a pointer may make more */
    char *instances;        /* "1", "arg1", "2+?" or "?" */
    bool ran;               /* a trace has it */

    GArray *sends;          /* ReachSite: those that are reached without an unresolved call */
    uint32_t pointer_sends; /* how many more there are */
} StaticNode;

/* StaticNode, for g_array_unref(); main comes first. It fails if the scan has no main. */
GArray *static_nodes_find(const StaticGraph *graph, GError **error);

static inline bool static_node_is_proved(const StaticNode *node)
{
    return !node->is_open && (!node->made || statement_is_proved(node->made));
}

/* Its instances, or for a long formula a letter that the sentences below explain. */
static inline const char *static_node_brief_count(const StaticNode *node)
{
    enum { MAX_LETTERS = 24 };
    return strlen(node->instances) <= MAX_LETTERS ? node->instances : "n";
}

/* Sentences that explain the nodes' formulas and marks, for g_ptr_array_unref(). */
GPtrArray *static_nodes_explain(const StaticGraph *graph, const GArray *nodes);

/* "write at ::worker+0x32", for g_free(). */
char *static_nodes_describe_send(const StaticGraph *graph, const ReachSite *send);
