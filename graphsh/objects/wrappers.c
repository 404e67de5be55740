#include "graphsh/objects/wrappers.h"

#include "common/cache_place.h"

/* Keeps the search from costing a stack's depth for each lock. */
enum { MAX_WRAPPERS = 12 };

#define SEVERAL (NO_ID - 1)

/* A whole word of a snake_case or CamelCase name, so that "block" is no lock. */
#define WORD_START "(?:(?<![A-Za-z])|(?=[A-Z]))"
#define LOCK_WORD                                                                    \
    WORD_START "(?i:mutex|mtx|lck|(?:rw|spin|try|un)?lock|locker|guard|cond|condvar" \
               "|condition(?:_variable(?:_any)?)?|sem|semaphore|barrier|futex)(?![a-z])"

/* Functions that make objects for others: allocators, and the containers that call them. */
#define ALLOCATOR_WORD                                                                          \
    WORD_START "(?i:(?:[mcxz]|re)?alloc(?:ate|ator)?|insert|emplace|construct(?:or)?)(?![a-z])" \
               "|operator new|^(?:std|__gnu_cxx)::"

typedef enum { UNJUDGED, WRAPPER, ALLOCATOR, USER } Verdict;

typedef struct {
    TreeFunctionId caller, callee; /* the only one, NO_ID or SEVERAL */
} Neighbours;

struct Wrappers {
    const CallTree *tree;
    uint8_t *verdicts; /* Verdict, by function */
    GRegex *lock_word, *lock_class, *allocator_word;
};

static void note(TreeFunctionId *only, TreeFunctionId function)
{
    if (*only != function && *only != SEVERAL)
        *only = *only == NO_ID ? function : SEVERAL;
}

/* Neighbours, by function. */
static void *find_neighbours(const CallTree *tree)
{
    const TreeSummary *summary = tree_summary(tree);
    Neighbours *neighbours = g_new0(Neighbours, summary->functions + 1);
    for (TreeFunctionId id = 0; id < summary->functions; id++)
        neighbours[id] = (Neighbours){NO_ID, NO_ID};
    enum { RECENT_BITS = 12 };
    g_autofree uint64_t *noted = g_new0(uint64_t, 1 << RECENT_BITS); /* recent pairs of sites */
    for (InvocationId id = 0, count = summary->invocations; id < count; id++) {
        const InvocationId parent = tree_parent_of(tree, id);
        if (parent == NO_ID)
            continue;
        const uint64_t pair =
            ~((uint64_t)tree_site_of(tree, parent) << 32 | tree_site_of(tree, id));
        uint64_t *recent = &noted[cache_place(pair, RECENT_BITS)];
        if (*recent == pair)
            continue;
        *recent = pair;
        const TreeFunctionId caller = tree_function_of(tree, parent),
                             callee = tree_function_of(tree, id);
        note(&neighbours[caller].callee, callee);
        note(&neighbours[callee].caller, caller);
    }
    return neighbours;
}

static const Neighbours *neighbours_of(const Wrappers *wrappers, TreeFunctionId function)
{
    static const TreeIndex index = {find_neighbours};
    const Neighbours *neighbours = tree_index(wrappers->tree, &index);
    return &neighbours[function];
}

Wrappers *wrappers_new(const CallTree *tree)
{
    Wrappers *wrappers = g_new(Wrappers, 1);
    *wrappers = (Wrappers){tree, g_new0(uint8_t, tree_summary(tree)->functions),
                           g_regex_new(LOCK_WORD, 0, 0, NULL),
                           g_regex_new(LOCK_WORD "(?:_?[tT])?::[^:]*$", 0, 0, NULL),
                           g_regex_new(ALLOCATOR_WORD, 0, 0, NULL)};
    return wrappers;
}

void wrappers_free(Wrappers *wrappers)
{
    g_regex_unref(wrappers->lock_word);
    g_regex_unref(wrappers->lock_class);
    g_regex_unref(wrappers->allocator_word);
    g_free(wrappers->verdicts);
    g_free(wrappers);
}

static char *without_template_arguments(const char *name)
{
    GString *bare = g_string_new(NULL);
    for (int depth = 0; *name; name++) {
        depth += *name == '<';
        if (depth == 0)
            g_string_append_c(bare, *name);
        depth -= depth > 0 && *name == '>';
    }
    return g_string_free(bare, false);
}

bool wrappers_is_named_as_one(Wrappers *wrappers, TreeFunctionId function)
{
    g_autofree char *name =
        without_template_arguments(tree_function(wrappers->tree, function)->name);
    return g_regex_match(wrappers->lock_class, name, 0, NULL) ||
           (g_regex_match(wrappers->lock_word, name, 0, NULL) &&
            neighbours_of(wrappers, function)->callee != SEVERAL);
}

/* A wrapper is a method of a lock's own class; or it calls one function only, and either is named
 * after locking or serves several callers. One with such a name and several callers that does more,
 * such as allocating, still makes its locks for them. */
static Verdict judge(Wrappers *wrappers, TreeFunctionId function)
{
    const Neighbours *neighbours = neighbours_of(wrappers, function);
    if (wrappers_is_named_as_one(wrappers, function) ||
        (neighbours->callee != SEVERAL && neighbours->caller == SEVERAL))
        return WRAPPER;
    g_autofree char *name =
        without_template_arguments(tree_function(wrappers->tree, function)->name);
    const bool makes_for_others =
        g_regex_match(wrappers->allocator_word, name, 0, NULL) ||
        (neighbours->caller == SEVERAL && g_regex_match(wrappers->lock_word, name, 0, NULL));
    return makes_for_others ? ALLOCATOR : USER;
}

static inline Verdict verdict_on(Wrappers *wrappers, TreeFunctionId function)
{
    if (G_UNLIKELY(wrappers->verdicts[function] == UNJUDGED))
        wrappers->verdicts[function] = (uint8_t)judge(wrappers, function);
    return wrappers->verdicts[function];
}

TreeFunctionId wrappers_find_user(Wrappers *wrappers, InvocationId call)
{
    const CallTree *tree = wrappers->tree;
    TreeFunctionId user = tree_function_of(tree, call);
    /* An allocator that takes a lock takes its own. One that makes a lock does so for its caller.
     */
    const bool makes = tree_role_of(tree, call) == ROLE_LOCK_INIT;
    for (int step = 0; step <= MAX_WRAPPERS && (call = tree_parent_of(tree, call)) != NO_ID;
         step++) {
        const TreeFunctionId function = tree_function_of(tree, call);
        if (step > 0 && tree_function(tree, function)->source == NAMED_BY_HEDDLE)
            break;
        user = function;
        const Verdict verdict = verdict_on(wrappers, user);
        if (verdict != WRAPPER && !(makes && verdict == ALLOCATOR))
            break;
    }
    return user;
}
