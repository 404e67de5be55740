/* The path of each function: its module, then namespaces or packages and class, or else its source
 * file, then itself. Paths that begin alike share those prefixes, which so form a tree. */
#pragma once

#include "graphsh/model/tree.h"

typedef struct Prefixes Prefixes;
typedef uint32_t PrefixId;

typedef struct {
    PrefixId outer; /* a lower id, or NO_ID at level 1 */
    uint8_t level;
    const char *name;             /* "libc", "ae.c", "net::Sock", "net::Sock::read" */
    const char *module;           /* or "" */
    const TreeFunction *function; /* one whose whole path this is, or NULL */
} Prefix;

/* It is invalid once an alias changes. The tree outlives it. */
Prefixes *prefixes_new(const CallTree *tree);
void prefixes_free(Prefixes *prefixes);

/* The whole path. Its prefixes are added when it is first asked for. */
PrefixId prefixes_of_function(Prefixes *prefixes, TreeFunctionId function);
uint32_t prefixes_count(const Prefixes *prefixes);
const Prefix *prefixes_get(const Prefixes *prefixes, PrefixId id);
/* The first `level` parts of a prefix, or all of it if it has no more. */
PrefixId prefixes_cut(const Prefixes *prefixes, PrefixId id, uint32_t level);
