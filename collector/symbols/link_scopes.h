/* Which modules of a process the loader searches for the symbols of each. */
#pragma once

#include "collector/symbols/binary.h"

typedef struct {
    Binary *binary;
    uint32_t link_namespace;
} LinkedModule;

typedef struct LinkScopes LinkScopes;

/* `modules` are in the loader's order, and borrowed. They are referred to by index. */
LinkScopes *link_scopes_new(const LinkedModule *modules, size_t count);
void link_scopes_free(LinkScopes *scopes);

/* size_t, in order: those that its namespace began with, then those of the dlopen that brought it.
 */
const GArray *link_scopes_visible(const LinkScopes *scopes, size_t module);

/* Where a pointer in `from` leads once loaded. False if no module has its symbol. */
bool link_scopes_resolve(const LinkScopes *scopes, size_t from, const Pointer *pointer,
                         size_t *module, uint64_t *address);
