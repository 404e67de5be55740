#include "graphsh/view/runtime_calls.h"

/* A runtime may take its lock through a wrapper or two. */
enum { NEAR_CALLERS = 3 };

/* A program's own code runs beneath these too, so they count only as the direct caller. */
static const char *const MODULES[] = {
    "libjemalloc*", "libtcmalloc*", "libmimalloc*", "libtbbmalloc*",
    "libpython*",   "python*",      "libruby*",     "ruby*",
    "libperl*",     "perl*",        "libphp*",      "php*",
    "libjvm*",      "libgcc_s*",    "ld-linux*",    NULL};

static const char *const FUNCTIONS[] = {"*malloc*",
                                        "*calloc*",
                                        "*realloc*",
                                        "::free",
                                        "::je_*",
                                        "*operator new*",
                                        "*operator delete*",
                                        "::apr_pool_*",
                                        "::apr_palloc",
                                        "::apr_allocator_*",
                                        "::apr_bucket_alloc*",
                                        "::__cxa_guard_*",
                                        "v8::internal::*",
                                        NULL};

static bool matches_any(const char *const *globs, const char *name)
{
    while (*globs && !g_pattern_match_simple(*globs, name))
        globs++;
    return *globs != NULL;
}

bool runtime_has_function(const CallTree *tree, InvocationId id)
{
    static const char *const v8[] = {"::Builtins_*", "v8::*", NULL};
    const TreeFunction *function = tree_function(tree, tree_function_of(tree, id));
    /* A Python or JavaScript package may have any name. */
    return function->source != NAMED_BY_RUNTIME &&
           (matches_any(MODULES, function->module) || matches_any(v8, function->name));
}

static bool is_synchronisation(Role role)
{
    return role >= ROLE_LOCK && role <= ROLE_FUTEX_WAKE;
}

bool runtime_synchronises(const CallTree *tree, InvocationId call)
{
    if (!is_synchronisation(tree_role_of(tree, call)))
        return false;
    if (g_pattern_match_simple("::*_gil", tree_function(tree, tree_function_of(tree, call))->name))
        return true;
    for (int depth = 0; depth < NEAR_CALLERS && (call = tree_parent_of(tree, call)) != NO_ID;
         depth++) {
        const TreeFunction *caller = tree_function(tree, tree_function_of(tree, call));
        /* Under a Python function, it is the interpreter that has made the call. */
        const bool is_runtime =
            runtime_has_function(tree, call) || caller->source == NAMED_BY_RUNTIME;
        if ((depth == 0 && is_runtime) || matches_any(FUNCTIONS, caller->name))
            return true;
    }
    return false;
}
