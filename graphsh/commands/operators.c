#include "graphsh/model/operators.h"
#include "graphsh/causes/fuse.h"
#include "graphsh/completeness/recorded.h"
#include "graphsh/shell/command.h"
#include "graphsh/shell/search_path.h"
#include "graphsh/shell/text.h"

static bool run_put(Shell *shell G_GNUC_UNUSED, const Arguments *arguments, GError **error)
{
    const Graph *source = arguments->at[1].graph;
    g_autoptr(Bitset) matches = pattern_select(arguments->at[0].pattern, source, error);
    if (!matches)
        return false;
    graph_gain(arguments->at[2].graph, source, matches);
    if (bitset_next(matches, 0) == NO_ID)
        recorded_doubt_pattern(arguments->at[2].graph, arguments->at[0].pattern,
                               arguments->at[0].word);
    return true;
}

static bool run_forward(Shell *shell G_GNUC_UNUSED, const Arguments *arguments,
                        GError **error G_GNUC_UNUSED)
{
    graph_extend_forward(arguments->at[0].graph, arguments->at[1].graph, ALL_STEPS);
    return true;
}

static bool run_backward(Shell *shell G_GNUC_UNUSED, const Arguments *arguments,
                         GError **error G_GNUC_UNUSED)
{
    graph_extend_backward(arguments->at[0].graph, arguments->at[1].graph, ALL_STEPS);
    return true;
}

static bool run_forward_n(Shell *shell G_GNUC_UNUSED, const Arguments *arguments,
                          GError **error G_GNUC_UNUSED)
{
    graph_extend_forward(arguments->at[1].graph, arguments->at[2].graph, arguments->at[0].count);
    return true;
}

static bool run_backward_n(Shell *shell G_GNUC_UNUSED, const Arguments *arguments,
                           GError **error G_GNUC_UNUSED)
{
    graph_extend_backward(arguments->at[1].graph, arguments->at[2].graph, arguments->at[0].count);
    return true;
}

static bool run_add(Shell *shell G_GNUC_UNUSED, const Arguments *arguments,
                    GError **error G_GNUC_UNUSED)
{
    const Graph *source = arguments->at[0].graph;
    graph_gain(arguments->at[1].graph, source, source->members);
    return true;
}

static bool run_exclude(Shell *shell G_GNUC_UNUSED, const Arguments *arguments,
                        GError **error G_GNUC_UNUSED)
{
    graph_lose(arguments->at[1].graph, arguments->at[0].graph->members);
    return true;
}

static bool run_keep(Shell *shell, const Arguments *arguments, GError **error G_GNUC_UNUSED)
{
    graph_keep(arguments->at[1].graph, arguments->at[0].graph->members);
    graph_inherit_kept_caveats(arguments->at[1].graph, arguments->at[0].graph,
                               script_is_shipped(shell_script(shell)->path));
    return true;
}

static bool run_abstract(Shell *shell G_GNUC_UNUSED, const Arguments *arguments,
                         GError **error G_GNUC_UNUSED)
{
    graph_hide(arguments->at[1].graph, arguments->at[0].graph->members);
    return true;
}

static bool run_copy(Shell *shell G_GNUC_UNUSED, const Arguments *arguments,
                     GError **error G_GNUC_UNUSED)
{
    graph_assign(arguments->at[1].graph, arguments->at[0].graph);
    return true;
}

/* For the commands that take PATTERN D. */
static bool apply_to_matches(void (*apply)(Graph *graph, const Bitset *matches),
                             const Arguments *arguments, GError **error)
{
    Graph *graph = arguments->at[1].graph;
    g_autoptr(Bitset) matches = pattern_select(arguments->at[0].pattern, graph, error);
    if (!matches)
        return false;
    apply(graph, matches);
    return true;
}

static bool run_remove(Shell *shell G_GNUC_UNUSED, const Arguments *arguments, GError **error)
{
    return apply_to_matches(graph_lose, arguments, error);
}

static bool run_abstract_pattern(Shell *shell G_GNUC_UNUSED, const Arguments *arguments,
                                 GError **error)
{
    return apply_to_matches(graph_hide, arguments, error);
}

static bool run_fuse(Shell *shell, const Arguments *arguments, GError **error)
{
    Graph *graph = arguments->at[2].graph;
    g_autoptr(Bitset) from = pattern_select(arguments->at[0].pattern, graph, error);
    g_autoptr(Bitset) to = from ? pattern_select(arguments->at[1].pattern, graph, error) : NULL;
    if (!to)
        return false;
    FuseResult result = fuse_graph(graph, from, to, context_causes(shell_context(shell)));
    text_note("fuse: %u linked, %u unpaired", result.linked, result.unpaired);
    return true;
}

static bool run_unfuse(Shell *shell G_GNUC_UNUSED, const Arguments *arguments,
                       GError **error G_GNUC_UNUSED)
{
    graph_clear_links(arguments->at[0].graph);
    return true;
}

static const Command commands[] = {
    {.name = "put",
     .parameters = {REQUIRED(ARG_PATTERN, "PATTERN"), OPTIONAL(ARG_GRAPH, "S", "GlobalGraph"),
                    REQUIRED(ARG_NEW_GRAPH, "D")},
     .run = run_put,
     .help = "Add to D the members of S, or of GlobalGraph, that match",
     .example = "put recv* R"},
    {.name = "forward",
     .parameters = {REQUIRED(ARG_GRAPH, "D"), REQUIRED(ARG_GRAPH, "S")},
     .run = run_forward,
     .help = "Add to D the descendants that its members have in S",
     .example = "put main M; forward M G"},
    {.name = "backward",
     .parameters = {REQUIRED(ARG_GRAPH, "D"), REQUIRED(ARG_GRAPH, "S")},
     .run = run_backward,
     .help = "Add to D the ancestors that its members have in S",
     .example = "put recv* R; backward R G"},
    {.name = "forwN",
     .parameters = {REQUIRED(ARG_COUNT, "N"), REQUIRED(ARG_GRAPH, "D"), REQUIRED(ARG_GRAPH, "S")},
     .run = run_forward_n,
     .help = "As forward, at most N levels down",
     .example = "put main M; forwN 2 M G"},
    {.name = "backN",
     .parameters = {REQUIRED(ARG_COUNT, "N"), REQUIRED(ARG_GRAPH, "D"), REQUIRED(ARG_GRAPH, "S")},
     .run = run_backward_n,
     .help = "As backward, at most N levels up",
     .example = "put recv* R; backN 2 R G"},
    {.name = "add",
     .parameters = {REQUIRED(ARG_GRAPH, "S"), REQUIRED(ARG_NEW_GRAPH, "D")},
     .run = run_add,
     .help = "Add to D the members of S",
     .example = "put recv* R; put send* S; add S R"},
    {.name = "exclude",
     .parameters = {REQUIRED(ARG_GRAPH, "S"), REQUIRED(ARG_GRAPH, "D")},
     .run = run_exclude,
     .help = "Take out of D the members of S",
     .example = "put main M; forward M G; exclude M G"},
    {.name = "keep",
     .parameters = {REQUIRED(ARG_GRAPH, "S"), REQUIRED(ARG_GRAPH, "D")},
     .run = run_keep,
     .help = "Take out of D all but the members of S",
     .example = "put recv* R; backward R G; keep R G"},
    {.name = "remove",
     .parameters = {REQUIRED(ARG_PATTERN, "PATTERN"), REQUIRED(ARG_GRAPH, "D")},
     .run = run_remove,
     .help = "Take out of D the members that match; their callees become roots",
     .example = "remove pthread_mutex_* G"},
    {.name = "abstract",
     .parameters = {REQUIRED(ARG_GRAPH, "S"), REQUIRED(ARG_GRAPH, "D")},
     .run = run_abstract,
     .help = "Hide in D the members of S; their callees move up",
     .example = "put @libc C; abstract C G"},
    {.name = "absPatern",
     .alias = "absPattern",
     .parameters = {REQUIRED(ARG_PATTERN, "PATTERN"), REQUIRED(ARG_GRAPH, "D")},
     .run = run_abstract_pattern,
     .help = "Hide in D the members that match; their callees move up",
     .example = "absPatern std::* G"},
    {.name = "fuse",
     .parameters = {REQUIRED(ARG_PATTERN, "FROM"), REQUIRED(ARG_PATTERN, "TO"),
                    REQUIRED(ARG_GRAPH, "D")},
     .run = run_fuse,
     .help = "Show each TO as called by the FROM that caused it",
     .example = "fuse pthread_create pthread_start_thread G"},
    {.name = "unfuse",
     .parameters = {REQUIRED(ARG_GRAPH, "D")},
     .run = run_unfuse,
     .help = "Take all links out of D, so that each thread stands alone again",
     .example = "fuse pthread_create pthread_start_thread G; unfuse G"},
    {.name = "copy",
     .parameters = {REQUIRED(ARG_GRAPH, "S"), REQUIRED(ARG_NEW_GRAPH, "D")},
     .run = run_copy,
     .help = "Make D the same as S",
     .example = "copy G Before"},
};
COMMAND_TOPIC("Operators", commands)
