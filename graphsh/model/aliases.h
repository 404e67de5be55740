/* The user's own names for functions. It remembers those that fit no loaded function too, so that
 * reading a file of aliases and saving it again loses none. */
#pragma once

#include "graphsh/model/tree.h"

typedef struct Aliases Aliases;

typedef struct {
    char *module, *build_id, *original; /* which function, as in TreeFunction */
    char *name;
    TreeFunctionId function; /* NO_ID if it is not loaded */
} Alias;

/* It renames the functions of `tree`, which outlives it. */
Aliases *aliases_new(CallTree *tree);
void aliases_free(Aliases *aliases);

/* Replaces any alias of the same function. Strings are copied; `function` is ignored. Returns
 * whether such a function is loaded. */
bool aliases_restore(Aliases *aliases, const Alias *alias);
/* With NULL, or its original name, a function loses its alias. */
void aliases_set(Aliases *aliases, TreeFunctionId function, const char *name);

/* Of Alias, by module, build id and original name. The caller frees the array alone. */
GPtrArray *aliases_list(const Aliases *aliases);

/* As aliases_list(), but the array owns copies, which the other two take. */
GPtrArray *aliases_copy(const Aliases *aliases);
bool aliases_are(const Aliases *aliases, const GPtrArray *copy);
void aliases_assign(Aliases *aliases, const GPtrArray *copy);
