#include "graphsh/analysis/simplify.h"

#include "collector/trace/column.h"
#include "graphsh/analysis/usage.h"
#include "graphsh/analysis/wrappers.h"
#include "graphsh/model/names.h"
#include "graphsh/model/operators.h"

enum { MAX_PREFIX_WORDS = 3 };

typedef struct {
    const char *module; /* interned */
    GQuark class;       /* 0 if its name tells none */
    bool is_unscoped, is_libc_start, is_constructor;
} Traits;

/* Callers here are those on a member's own thread: a link must not make its effect's callers look
 * like leaves. */
typedef struct {
    const Graph *graph;
    InvocationId *callers;                /* by member and hidden invocation */
    Bitset *calling, *branching, *forked; /* with a callee; with one, and two, that is no unlock */
    Bitset *at_boundary, *link_ends, *wrapping;
    Traits *traits; /* by function */
} Structure;

static inline const Traits *traits_of(const Structure *structure, InvocationId id)
{
    return &structure->traits[tree_function_of(structure->graph->tree, id)];
}

/* What the compiler pasted in from the language's own headers, such as std::mutex::lock, and the
 * C++ library's private parts, by which it starts a thread or calls a std::function. */
static bool is_plumbing(const CallTree *tree, const TreeSite *site)
{
    const char *name = tree_function(tree, site->function)->name;
    if (!(site->flags & FRAME_INLINED))
        return g_str_has_prefix(name, "std::_Function_handler<") ||
               g_str_has_prefix(name, "std::thread::_") || g_str_has_prefix(name, "libstdc++::fn_");
    return g_str_has_prefix(name, "std::") || g_str_has_prefix(name, "core::") ||
           g_str_has_prefix(name, "__") || g_str_has_prefix(name, "::__");
}

/* In C the nearest thing to a class is the source file, or else a prefix: up to three words before
 * the last, as in db_page_cache_, or the first word of dbFindPage. */
static GQuark c_class_of(const TreeFunction *function)
{
    if (*function->file)
        return g_quark_from_string(function->file);
    const char *name = function->name + strspn(function->name, ":_");
    const char *end = name + strspn(name, G_CSET_a_2_z), *next = name;
    for (int words = 0; words < MAX_PREFIX_WORDS && (next = strchr(next, '_')); words++)
        end = next++;
    g_autofree char *prefix = g_strndup(name, (gsize)(end - name));
    return g_quark_from_string(prefix);
}

static GQuark class_of(const TreeFunction *function)
{
    if (function->source == NAMED_BY_ADDRESS && function->name == function->original)
        return 0;
    const char *end =
        name_last_separator(function->name, strstr(function->name, "::") ? "::" : ".");
    if (end == function->name)
        return c_class_of(function);
    g_autofree char *scope = g_strndup(function->name, (gsize)(end - function->name));
    return g_quark_from_string(scope);
}

/* Or a destructor: A::A and A<int>::~A. */
static bool is_constructor(const char *name)
{
    const char *end = name_last_separator(name, "::");
    if (end == name)
        return false;
    g_autofree char *scope = g_strndup(name, (gsize)(end - name));
    const char *class = name_last_separator(scope, "::"), *method = end + strspn(end, ":~");
    class += strspn(class, ":");
    size_t length = strcspn(class, "<");
    return length == strcspn(method, "<") && strncmp(class, method, length) == 0;
}

static inline bool takes_lock(const CallTree *tree, InvocationId id)
{
    Role role = tree_role_of(tree, id);
    return role == ROLE_LOCK || role == ROLE_LOCK_SHARED;
}

static void find_wrapping(Structure *structure)
{
    const CallTree *tree = structure->graph->tree;
    g_autoptr(Wrappers) wrappers = wrappers_new(tree);
    g_autoptr(Bitset) functions = bitset_new(tree_summary(tree)->functions);
    for (TreeFunctionId id = 0; id < functions->size; id++)
        if (wrappers_is_named_as_one(wrappers, id))
            bitset_add(functions, id);
    g_autoptr(Bitset) plumbing = bitset_new(tree_summary(tree)->sites);
    for (TreeSiteId id = 0; id < plumbing->size; id++)
        if (is_plumbing(tree, tree_site(tree, id)))
            bitset_add(plumbing, id);
    BITSET_FOR_EACH(id, structure->graph->members) {
        if (bitset_has(plumbing, tree_site_of(tree, id)))
            bitset_add(structure->wrapping, id);
        if (!takes_lock(tree, id))
            continue;
        for (InvocationId above = tree_parent_of(tree, id);
             above != NO_ID && bitset_has(functions, tree_function_of(tree, above));
             above = tree_parent_of(tree, above))
            bitset_add(structure->wrapping, above);
    }
}

static void find_callers(Structure *structure)
{
    const Graph *graph = structure->graph;
    g_autoptr(Bitset) known = bitset_copy(graph->members);
    bitset_unite(known, graph->hidden);
    BITSET_FOR_EACH(id, known) {
        InvocationId caller = tree_parent_of(graph->tree, id);
        if (caller != NO_ID && !bitset_has(known, caller))
            caller = NO_ID;
        if (caller != NO_ID && bitset_has(graph->members, id))
            bitset_add(structure->calling, caller);
        if (caller != NO_ID &&
            (bitset_has(graph->hidden, caller) || bitset_has(structure->wrapping, caller)))
            caller = structure->callers[caller];
        structure->callers[id] = caller;
    }
}

/* Backward, so that callees come first. An unlock, and a call that only leads to one, is the end
 * of what a lock began and no branch of its own. */
static void find_branches(Structure *structure)
{
    const Graph *graph = structure->graph;
    for (InvocationId id = graph->members->size; id-- > 0;) {
        InvocationId caller = bitset_has(graph->members, id) ? structure->callers[id] : NO_ID;
        if (caller == NO_ID ||
            (bitset_has(structure->wrapping, id) && bitset_has(structure->calling, id)))
            continue;
        bitset_add(structure->calling, caller);
        if (bitset_has(structure->calling, id) ? !bitset_has(structure->branching, id)
                                               : tree_role_of(graph->tree, id) == ROLE_UNLOCK)
            continue;
        /* A caller without a name says nothing of a call, but it does tell a lock's users apart. */
        if (tree_is_boundary(graph->tree, id) &&
            (traits_of(structure, caller)->class != 0 || takes_lock(graph->tree, id)))
            bitset_add(structure->at_boundary, caller);
        bitset_add(bitset_has(structure->branching, caller) ? structure->forked
                                                            : structure->branching,
                   caller);
    }
}

static inline bool crosses(const Structure *structure, InvocationId caller, InvocationId id)
{
    if (caller == NO_ID)
        return true;
    const Traits *outer = traits_of(structure, caller), *inner = traits_of(structure, id);
    if (outer->module != inner->module)
        return true;
    /* The making of a base or a member is part of making the object. */
    return inner->class != 0 && inner->class != outer->class &&
           !(outer->is_constructor && inner->is_constructor);
}

/* KEPT_REASONS for none. */
static KeptReason reason_to_keep(const Structure *structure, InvocationId id)
{
    const CallTree *tree = structure->graph->tree;
    InvocationId caller = structure->callers[id];
    bool starts_thread = tree_role_of(tree, id) == ROLE_THREAD_START;
    if (bitset_has(structure->link_ends, id))
        return KEPT_HAND_OFF;
    if ((tree_is_boundary(tree, id) && !starts_thread) || !bitset_has(structure->calling, id))
        return KEPT_BOUNDARY;
    if (!bitset_has(structure->branching, id))
        return KEPT_REASONS;
    const Traits *function = traits_of(structure, id);
    bool begins_branch = caller != NO_ID && bitset_has(structure->forked, caller);
    /* After an overload that only passes the call on, it would read as a stutter. */
    if (caller != NO_ID && !begins_branch && function == traits_of(structure, caller) &&
        crosses(structure, structure->callers[caller], caller))
        return KEPT_REASONS;
    /* Where there are no classes, the first function of a branch is what tells its purpose. */
    if (bitset_has(structure->forked, id) || (begins_branch && function->is_unscoped))
        return KEPT_BRANCH;
    if (starts_thread || function->is_libc_start)
        return KEPT_REASONS;
    if (bitset_has(structure->at_boundary, id) || crosses(structure, caller, id))
        return KEPT_CROSSING;
    return KEPT_REASONS;
}

Simplification simplify_graph(Graph *graph)
{
    uint32_t size = graph->members->size, functions = tree_summary(graph->tree)->functions;
    g_autofree InvocationId *callers = column_new(InvocationId, size);
    g_autofree Traits *traits = g_new(Traits, functions);
    g_autoptr(Bitset) calling = bitset_new(size);
    g_autoptr(Bitset) branching = bitset_new(size);
    g_autoptr(Bitset) forked = bitset_new(size);
    g_autoptr(Bitset) at_boundary = bitset_new(size);
    g_autoptr(Bitset) link_ends = bitset_copy(graph->linked);
    g_autoptr(Bitset) wrapping = bitset_new(size);
    Structure structure = {graph,       callers,   calling,  branching, forked,
                           at_boundary, link_ends, wrapping, traits};
    for (TreeFunctionId id = 0; id < functions; id++) {
        const TreeFunction *function = tree_function(graph->tree, id);
        traits[id] = (Traits){.module = function->module,
                              .class = class_of(function),
                              .is_unscoped = g_str_has_prefix(function->name, "::"),
                              .is_constructor = is_constructor(function->name),
                              .is_libc_start = g_str_equal(function->name, "::__libc_start_main")};
    }
    for (guint i = 0; i < graph->links->len; i++)
        bitset_add(link_ends, g_array_index(graph->links, Link, i).cause);
    find_wrapping(&structure);
    find_callers(&structure);
    find_branches(&structure);

    Simplification result = {0};
    g_autoptr(Bitset) hidden = bitset_new(size);
    BITSET_FOR_EACH(id, graph->members) {
        KeptReason reason = reason_to_keep(&structure, id);
        if (reason == KEPT_REASONS)
            bitset_add(hidden, id);
        else
            result.kept[reason]++;
    }
    result.hidden = bitset_count(hidden);
    result.hidden_functions = usage_rank_functions(graph->tree, hidden);
    graph_hide(graph, hidden);
    return result;
}
