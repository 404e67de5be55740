#include "graphsh/profile/simplify.h"

#include "common/cache_place.h"
#include "graphsh/model/names.h"
#include "graphsh/model/operators.h"
#include "graphsh/objects/objects.h"
#include "graphsh/profile/brief_calls.h"
#include "graphsh/profile/usage.h"

enum { MAX_PREFIX_WORDS = 3, RECENT_BITS = 13 };

typedef struct {
    const char *module; /* interned */
    GQuark class;       /* 0 if its name tells none */
    bool is_unscoped, is_libc_start, is_constructor;
    bool is_judged, is_wrapper; /* only the callers of locks are judged */
} Traits;

/* Marks. An invocation gets the first few from its callees. */
enum {
    CALLING = 1 << 0,   /* it has one */
    BRANCHING = 1 << 1, /* one that is no unlock */
    FORKED = 1 << 2,    /* two of those */
    AT_BOUNDARY = 1 << 3,
    AT_LOCK = 1 << 4,
    OF_CALLEES = (1 << 5) - 1,
    ABOVE_MEMBER = 1 << 5, /* as its tree parent */
    ABOVE_LOCK = 1 << 6,   /* with only wrappers between */
    LINK_END = 1 << 7,
    CALLER = 1 << 8,          /* a branching member that the pass down has seen */
    TRANSPARENT = 1 << 9,     /* hidden, or wrapping: its callees count as its caller's */
    CROSSES = 1 << 10,        /* it is in another module or class than its caller */
    IS_ONLY_CALLER = 1 << 11, /* a watched call that counts as any other frame */
    /* These are not stored, but added to the others on the way up. */
    IS_MEMBER = 1 << 12,
    IS_NO_MEMBER = 1 << 13,
    IS_HIDDEN = 1 << 14,
};

enum { NOT_JUDGED = KEPT_REASONS + 1 };

/* All that a verdict follows from: an invocation's word in the tree's `sites`, and its marks. On
 * the way down, the upper half of each is its caller's. */
typedef struct {
    uint64_t sites;
    uint32_t marks; /* never 0, nor the same in both passes */
} VerdictKey;

/* What a pass makes of an invocation. */
typedef struct {
    uint16_t marks; /* on the way up, for its tree parent; on the way down, its own */
    uint8_t reason; /* why it is kept; KEPT_REASONS if it is not, or NOT_JUDGED */
    bool is_pending, is_transparent, hides;
} Verdict;

typedef struct {
    VerdictKey key;
    Verdict verdict;
    uint32_t uses; /* that have yet to be counted */
} RecentVerdict;

/* Callers here are those on a member's own thread: a link must not make its effect's callers look
 * like leaves. */
typedef struct {
    const Graph *graph;
    InvocationId *callers; /* by invocation, for the transparent ones */
    uint16_t *marks;       /* by invocation */
    Traits *traits;        /* by function */
    bool *plumbing;        /* by site */
    Wrappers *wrappers;
    Bitset *pending; /* what is left for the pass down: the transparent and the branching */
    Bitset *hidden;
    uint32_t *kept; /* by KeptReason */
    uint32_t *hidden_by_site;
    RecentVerdict *recent;
} Structure;

static inline bool is_step(const Structure *structure, InvocationId id, unsigned own)
{
    return tree_is_boundary(structure->graph->tree, id) && !(own & IS_ONLY_CALLER);
}

static inline const Traits *traits_of(const Structure *structure, InvocationId id)
{
    return &structure->traits[tree_function_of(structure->graph->tree, id)];
}

/* What the compiler pasted in from the language's own headers, such as std::mutex::lock, and the
 * C++ library's private parts, by which it starts a thread or calls a std::function; and Go's
 * runtime. */
static bool is_internal(const CallTree *tree, const TreeSite *site)
{
    const char *name = tree_function(tree, site->function)->name;
    if (name_is_go_plumbing(name))
        return true;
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
        return *function->file ? g_quark_from_string(function->file) : 0;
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
    return role_takes_lock(tree_role_of(tree, id));
}

static inline bool is_wrapper(const Structure *structure, InvocationId id)
{
    const TreeFunctionId function = tree_function_of(structure->graph->tree, id);
    Traits *traits = &structure->traits[function];
    if (!traits->is_judged) {
        traits->is_wrapper = wrappers_is_named_as_one(structure->wrappers, function);
        traits->is_judged = true;
    }
    return traits->is_wrapper;
}

static inline void tell(uint16_t *marks, unsigned upward)
{
    G_STATIC_ASSERT(FORKED == BRANCHING << 1);
    *marks = (uint16_t)(*marks | upward | (*marks & upward & BRANCHING) << 1);
}

/* What a member is to its caller. An unlock, or a call that only leads to one, ends a critical
 * section and does not count as a branch. */
static inline unsigned upward_of(const Structure *structure, InvocationId id, unsigned own)
{
    const CallTree *tree = structure->graph->tree;
    if (own & CALLING ? !(own & BRANCHING) : tree_role_of(tree, id) == ROLE_UNLOCK)
        return CALLING;
    if (!is_step(structure, id, own))
        return CALLING | BRANCHING;
    return CALLING | BRANCHING | (takes_lock(tree, id) ? AT_LOCK : AT_BOUNDARY);
}

/* Why a member is kept whatever its callers are, or KEPT_REASONS. */
static inline KeptReason own_reason(const Structure *structure, InvocationId id, unsigned own)
{
    const CallTree *tree = structure->graph->tree;
    if (own & LINK_END)
        return KEPT_HAND_OFF;
    if (!(own & CALLING) ||
        (is_step(structure, id, own) && tree_role_of(tree, id) != ROLE_THREAD_START))
        return KEPT_BOUNDARY;
    return KEPT_REASONS;
}

/* Visits an invocation after its callees. */
static Verdict sum_up(const Structure *structure, InvocationId id, unsigned own)
{
    const CallTree *tree = structure->graph->tree;
    const bool is_member = own & IS_MEMBER;
    const bool wraps_lock = own & ABOVE_LOCK && is_wrapper(structure, id);
    Verdict verdict = {.marks = is_member ? ABOVE_MEMBER : 0, .reason = NOT_JUDGED};
    if (wraps_lock || (is_member && takes_lock(tree, id)))
        verdict.marks |= ABOVE_LOCK;
    if (is_member && !wraps_lock && !structure->plumbing[tree_site_of(tree, id)]) {
        verdict.is_pending = own & BRANCHING;
        own |= own & (ABOVE_MEMBER | BRANCHING) ? CALLING : 0;
        if (!verdict.is_pending)
            verdict.reason = (uint8_t)own_reason(structure, id, own);
        verdict.marks |= (uint16_t)upward_of(structure, id, own);
        return verdict;
    }
    if (!(own & (IS_MEMBER | IS_HIDDEN)))
        return verdict;
    verdict.is_pending = verdict.is_transparent = true;
    uint16_t passed_on = own & OF_CALLEES;
    if (is_member) {
        own = (own & (LINK_END | IS_ONLY_CALLER)) | (own & ABOVE_MEMBER ? CALLING : 0);
        verdict.reason = (uint8_t)own_reason(structure, id, own);
        tell(&passed_on, own & CALLING ? 0 : upward_of(structure, id, own));
    }
    verdict.marks |= passed_on;
    return verdict;
}

/* For a member that is branching; KEPT_REASONS for none. */
static KeptReason reason_to_keep(const Structure *structure, InvocationId id, unsigned own,
                                 const Traits *outer, unsigned above)
{
    const Traits *inner = traits_of(structure, id);
    if (own_reason(structure, id, own) != KEPT_REASONS)
        return own_reason(structure, id, own);
    /* After an overload that only passes the call on, it would repeat the name. */
    const bool repeats_name = inner == outer && (above & (FORKED | CROSSES)) == CROSSES;
    /* Where there are no classes, the first function of a branch is what tells its purpose. */
    if (own & FORKED || (above & FORKED && inner->is_unscoped))
        return repeats_name ? KEPT_REASONS : KEPT_BRANCH;
    if (tree_role_of(structure->graph->tree, id) == ROLE_THREAD_START || inner->is_libc_start)
        return KEPT_REASONS;
    /* A caller without a name says nothing of a call, but it does tell a lock's users apart. */
    const bool at_boundary = own & (inner->class ? AT_LOCK | AT_BOUNDARY : AT_LOCK);
    return (at_boundary || own & CROSSES) && !repeats_name ? KEPT_CROSSING : KEPT_REASONS;
}

static Verdict judge_branching(const Structure *structure, InvocationId id, unsigned own,
                               InvocationId caller)
{
    static const Traits none = {0};
    const Traits *inner = traits_of(structure, id);
    const Traits *outer = caller == NO_ID ? &none : traits_of(structure, caller);
    /* Constructing a base or a member is part of constructing the object. */
    const bool changes_class = inner->class && inner->class != outer->class &&
                               !(outer->is_constructor && inner->is_constructor);
    own |= CALLER | (outer->module != inner->module || changes_class ? CROSSES : 0);
    const unsigned above = caller == NO_ID ? 0 : structure->marks[caller];
    return (Verdict){.marks = (uint16_t)own,
                     .reason = (uint8_t)reason_to_keep(structure, id, own, outer, above)};
}

static void count_uses(const Structure *structure, RecentVerdict *recent)
{
    if (recent->verdict.hides)
        structure->hidden_by_site[recent->key.sites & SITE_ID_MASK] += recent->uses;
    else if (recent->verdict.reason != NOT_JUDGED)
        structure->kept[recent->verdict.reason] += recent->uses;
    recent->uses = 0;
}

static inline bool has_key(const RecentVerdict *recent, VerdictKey key)
{
    return recent->key.sites == key.sites && recent->key.marks == key.marks;
}

/* Looks in the place that all of the key chooses, and judges anew if that fails too. */
__attribute__((cold)) static void replace_verdict(const Structure *structure, RecentVerdict *first,
                                                  VerdictKey key, InvocationId id,
                                                  InvocationId caller)
{
    RecentVerdict *second =
        &structure->recent[cache_place(key.sites + ((uint64_t)key.marks << 12), RECENT_BITS)];
    count_uses(structure, first);
    count_uses(structure, second);
    if (!has_key(second, key)) {
        const unsigned own = (uint16_t)key.marks;
        second->key = key;
        second->verdict = own & (IS_MEMBER | IS_NO_MEMBER)
                              ? sum_up(structure, id, own)
                              : judge_branching(structure, id, own, caller);
        second->verdict.hides = second->verdict.reason == KEPT_REASONS;
    }
    *first = *second;
}

/* A pass has just written the marks that it reads next, and would wait for them if they chose where
 * to look. So it first tries the latest verdict for the same sites. */
static inline const Verdict *judge(const Structure *structure, RecentVerdict *cache, VerdictKey key,
                                   InvocationId id, InvocationId caller)
{
    RecentVerdict *recent = &cache[cache_place(key.sites, RECENT_BITS)];
    if (!has_key(recent, key))
        replace_verdict(structure, recent, key, id, caller);
    recent->uses++;
    return &recent->verdict;
}

/* The marks that are not stored, for the invocations of one word of a bitset. */
static void find_graph_marks(const Structure *structure, size_t word, uint16_t *marks)
{
    const uint64_t members = structure->graph->members->words[word];
    for (int i = 0; i < BITSET_WORD_BITS; i++)
        marks[i] = IS_MEMBER;
    for (uint64_t rest = ~members; rest; rest &= rest - 1)
        marks[__builtin_ctzll(rest)] = IS_NO_MEMBER;
    for (uint64_t rest = structure->graph->hidden->words[word]; rest; rest &= rest - 1)
        marks[__builtin_ctzll(rest)] |= IS_HIDDEN;
}

static void pass_up_word(const Structure *structure, size_t word)
{
    const size_t first = word * BITSET_WORD_BITS;
    const uint32_t *sites = structure->graph->tree->columns.sites + first;
    const InvocationId *parents = structure->graph->tree->columns.parents + first;
    uint16_t *marks = structure->marks, *own_marks = marks + first, graph_marks[BITSET_WORD_BITS];
    RecentVerdict *cache = structure->recent;
    find_graph_marks(structure, word, graph_marks);
    uint64_t pending = 0, hidden = 0;
    for (size_t i = MIN(BITSET_WORD_BITS, structure->hidden->size - first); i-- > 0;) {
        const VerdictKey key = {sites[i], own_marks[i] | graph_marks[i]};
        const Verdict *verdict = judge(structure, cache, key, (InvocationId)(first + i), NO_ID);
        pending = pending * 2 + verdict->is_pending;
        hidden = hidden * 2 + verdict->hides;
        if (G_UNLIKELY(verdict->is_transparent))
            own_marks[i] = TRANSPARENT;
        if (parents[i] != NO_ID)
            tell(&marks[parents[i]], verdict->marks);
    }
    bitset_add_word(structure->pending, word, pending);
    bitset_add_word(structure->hidden, word, hidden);
}

static void pass_up(const Structure *structure)
{
    static const uint16_t no_marks[BITSET_WORD_BITS];
    const Graph *graph = structure->graph;
    for (size_t word = bitset_words(graph->members); word-- > 0;)
        if (graph->members->words[word] || graph->hidden->words[word] ||
            memcmp(structure->marks + word * BITSET_WORD_BITS, no_marks, sizeof no_marks) != 0)
            pass_up_word(structure, word);
}

/* The caller of a pending member, or NO_ID if it has none that is branching. */
static inline InvocationId caller_of(const Structure *structure, InvocationId parent)
{
    const unsigned outer = parent == NO_ID ? 0 : structure->marks[parent];
    return G_LIKELY(outer & CALLER) ? parent
           : outer & TRANSPARENT    ? structure->callers[parent]
                                    : NO_ID;
}

static void pass_down_word(const Structure *structure, size_t word)
{
    const uint32_t *sites = structure->graph->tree->columns.sites;
    const InvocationId *parents = structure->graph->tree->columns.parents;
    uint16_t *marks = structure->marks;
    RecentVerdict *cache = structure->recent;
    uint64_t hidden = 0;
    for (uint64_t rest = structure->pending->words[word]; rest; rest &= rest - 1) {
        const InvocationId id = bitset_lowest(word, rest);
        const InvocationId caller = caller_of(structure, parents[id]);
        if (G_UNLIKELY(marks[id] & TRANSPARENT)) {
            structure->callers[id] = caller;
            continue;
        }
        VerdictKey key = {sites[id], marks[id]};
        if (caller != NO_ID) {
            key.sites |= (uint64_t)sites[caller] << 32;
            key.marks |= (uint32_t)marks[caller] << 16;
        }
        const Verdict *verdict = judge(structure, cache, key, id, caller);
        marks[id] = verdict->marks;
        hidden |= (uint64_t)verdict->hides << id % BITSET_WORD_BITS;
    }
    bitset_add_word(structure->hidden, word, hidden);
}

static void pass_down(const Structure *structure)
{
    for (size_t word = 0; word < bitset_words(structure->pending); word++)
        if (structure->pending->words[word])
            pass_down_word(structure, word);
}

static void hide_brief_calls(const Structure *structure, Graph *graph, const Durations *durations)
{
    g_autoptr(Bitset) only_callers = brief_calls_hide(graph, durations, structure->hidden);
    BITSET_FOR_EACH(id, only_callers)
        structure->marks[id] |= IS_ONLY_CALLER;
    BITSET_FOR_EACH(id, structure->hidden)
        structure->hidden_by_site[tree_site_of(graph->tree, id)]++;
}

static Traits *find_traits(const CallTree *tree)
{
    Traits *traits = g_new0(Traits, tree_summary(tree)->functions);
    for (TreeFunctionId id = 0; id < tree_summary(tree)->functions; id++) {
        const TreeFunction *function = tree_function(tree, id);
        traits[id] = (Traits){.module = function->module,
                              .class = class_of(function),
                              .is_unscoped = g_str_has_prefix(function->name, "::"),
                              .is_constructor = is_constructor(function->name),
                              .is_libc_start = g_str_equal(function->name, "::__libc_start_main")};
    }
    return traits;
}

Simplification simplify_graph(Graph *graph, Context *context)
{
    const CallTree *tree = graph->tree;
    const uint32_t size = graph->members->size;
    g_autofree InvocationId *callers = g_new(InvocationId, size);
    g_autofree uint16_t *marks = graph_new_column(graph, sizeof(uint16_t));
    g_autofree Traits *traits = find_traits(tree);
    g_autofree bool *plumbing = g_new(bool, tree_summary(tree)->sites);
    g_autofree RecentVerdict *recent = g_new0(RecentVerdict, 1 << RECENT_BITS);
    g_autofree uint32_t *hidden_by_site = g_new0(uint32_t, tree_summary(tree)->sites);
    g_autoptr(Wrappers) wrappers = wrappers_new(tree);
    g_autoptr(Bitset) pending = bitset_new(size);
    g_autoptr(Bitset) hidden = bitset_new(size);
    for (TreeSiteId id = 0; id < tree_summary(tree)->sites; id++)
        plumbing[id] = is_internal(tree, tree_site(tree, id));
    for (guint i = 0; i < graph->links->len; i++) {
        const Link *link = &g_array_index(graph->links, Link, i);
        marks[link->cause] = marks[link->effect] = LINK_END;
    }

    Simplification result = {0};
    const Structure structure = {graph,   callers, marks,       traits,         plumbing, wrappers,
                                 pending, hidden,  result.kept, hidden_by_site, recent};
    if (durations_are_of_many_functions(tree, graph->members))
        hide_brief_calls(&structure, graph, context_durations(context));
    pass_up(&structure);
    pass_down(&structure);
    for (size_t i = 0; i < 1 << RECENT_BITS; i++)
        count_uses(&structure, &recent[i]);
    result.hidden = bitset_count(hidden);
    result.hidden_functions = usage_rank_site_counts(tree, hidden_by_site);
    graph_hide(graph, hidden);
    return result;
}
