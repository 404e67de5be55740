#include "common/demangle_cost.h"

#include <glib.h>
#include <libiberty/demangle.h>
#include <stdint.h>
#include <string.h>

enum {
    MAX_RETRIES = 12,
    /* The search for a parameter pack visits a shared part as often as it is used. */
    MAX_VISITS = 1 << 17,
    /* The printer takes 64 bytes of stack for each pair of a template and a "T&". */
    MAX_SAVED_TEMPLATES = 1 << 15,
    /* One digit gives up to 63 lifetimes, and each is formatted. */
    STEPS_PER_SHORT_BINDER = 1 << 12,
};

typedef struct demangle_component Component;

typedef struct {
    const Component *parts;
    size_t capacity;
    uint32_t *visits; /* by part: what a walk from it takes, or 0 until that is known */
    size_t templates, references;
} Tree;

/* Within a conversion operator, the parser reads the arguments in each "T_I...E" twice. */
static int count_retries(const char *mangled)
{
    int count = 0;
    for (const char *at = strstr(mangled, "cv"); at && (at = strchr(at + 1, 'T'));)
        count += strncmp(at + 1 + strspn(at + 1, G_CSET_DIGITS), "_I", 2) == 0;
    return count;
}

static uint32_t count_visits(Tree *tree, const Component *part);

// NOLINTNEXTLINE(misc-no-recursion): no deeper than the parser, which made the tree
static uint32_t count_visits_below(Tree *tree, const Component *part)
{
    switch (part->type) {
    case DEMANGLE_COMPONENT_NAME:
    case DEMANGLE_COMPONENT_SUB_STD:
    case DEMANGLE_COMPONENT_BUILTIN_TYPE:
    case DEMANGLE_COMPONENT_FIXED_TYPE:
    case DEMANGLE_COMPONENT_OPERATOR:
    case DEMANGLE_COMPONENT_EXTENDED_OPERATOR:
    case DEMANGLE_COMPONENT_CTOR:
    case DEMANGLE_COMPONENT_DTOR:
    case DEMANGLE_COMPONENT_TEMPLATE_PARAM:
    case DEMANGLE_COMPONENT_FUNCTION_PARAM:
    case DEMANGLE_COMPONENT_CHARACTER:
    case DEMANGLE_COMPONENT_NUMBER:
    case DEMANGLE_COMPONENT_UNNAMED_TYPE:
        return 0;
    case DEMANGLE_COMPONENT_LAMBDA:
    case DEMANGLE_COMPONENT_DEFAULT_ARG:
        return count_visits(tree, part->u.s_unary_num.sub);
    default:
        return count_visits(tree, part->u.s_binary.left) +
               count_visits(tree, part->u.s_binary.right);
    }
}

/* Kinds of part differ between versions of libiberty, so only a pointer into the tree is followed.
 */
// NOLINTNEXTLINE(misc-no-recursion): likewise
static uint32_t count_visits(Tree *tree, const Component *part)
{
    const size_t index = ((uintptr_t)part - (uintptr_t)tree->parts) / sizeof(Component);
    if (index >= tree->capacity)
        return 0;
    if (tree->visits[index] == 0) {
        tree->visits[index] = 1;
        tree->templates += part->type == DEMANGLE_COMPONENT_TEMPLATE;
        tree->references += (part->type == DEMANGLE_COMPONENT_REFERENCE ||
                             part->type == DEMANGLE_COMPONENT_RVALUE_REFERENCE) &&
                            part->u.s_binary.left->type == DEMANGLE_COMPONENT_TEMPLATE_PARAM;
        const uint32_t below = count_visits_below(tree, part);
        tree->visits[index] = MIN(1 + below, MAX_VISITS);
    }
    return tree->visits[index];
}

bool demangle_cost_is_small(const char *mangled, int options)
{
    if (count_retries(mangled) > MAX_RETRIES)
        return false;
    g_autofree void *parts = NULL;
    const Component *root = cplus_demangle_v3_components(mangled, options, &parts);
    if (!root)
        return true;
    const size_t capacity = 2 * strlen(mangled); /* as libiberty allocates them */
    g_autofree uint32_t *visits = g_new0(uint32_t, capacity);
    Tree tree = {.parts = parts, .capacity = capacity, .visits = visits};
    return count_visits(&tree, root) < MAX_VISITS &&
           tree.templates * tree.references <= MAX_SAVED_TEMPLATES;
}

/* A binder is 'G' and a count that ends in '_', after the 'F' of a function or the 'D' of a dyn. */
static bool may_be_binder_with_digits(const char *at)
{
    return (at[0] == 'F' || at[0] == 'D') && at[1] == 'G' && g_ascii_isalnum(at[2]);
}

size_t demangle_cost_of_rust_piece(const char *mangled)
{
    size_t steps = 0;
    for (const char *at = mangled; *at; at++)
        steps += may_be_binder_with_digits(at) && at[3] == '_' ? STEPS_PER_SHORT_BINDER : 1;
    return steps;
}

char *demangle_cost_spoil_long_binders(const char *mangled)
{
    char *copy = NULL;
    for (const char *at = mangled; *at; at++) {
        if (!may_be_binder_with_digits(at) || at[3] == '_')
            continue;
        copy = copy ?: g_strdup(mangled);
        copy[at + 1 - mangled] = 'Z'; /* a digit and a letter, but no tag */
    }
    return copy;
}
