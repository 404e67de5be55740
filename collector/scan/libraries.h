/* Opens a program and the libraries that the loader would give it, without running the loader. */
#pragma once

#include "collector/symbols/link_scopes.h"

typedef struct {
    GArray *modules;  /* LinkedModule, in the loader's order */
    GPtrArray *notes; /* a sentence for each library that was not found */
} Libraries;

/* `plugins` stands for what the program opens by itself; it ends with NULL, or is NULL. `search` is
 * borrowed, and libraries are looked for in its sysroot. */
Libraries *libraries_open(const char *program, const char *const *plugins,
                          const DebugSearch *search, GError **error);
/* The same for one open module, which it takes over, without any library. */
Libraries *libraries_of_module(Module *module, GError **error);
void libraries_free(Libraries *libraries);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Libraries, libraries_free)
