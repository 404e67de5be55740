/* Names a site: what its module's symbols and debug information say, then what can be proved from
 * the code. It knows nothing of a recording. Use it from one thread at a time. */
#pragma once

#include "collector/symbols/binary.h"

typedef struct Naming Naming;

/* `open` is called at most once for each build; if it is NULL, names_open() is used. Only the
 * constant fields of modules are read, and they must stay open until naming_free(). */
Naming *naming_new(NamesOpener *open, void *context);
void naming_free(Naming *naming);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Naming, naming_free)

/* Strings are borrowed until naming_free(). */
typedef struct {
    GArray *frames;              /* NamedFrame, as from names_at(); for g_array_unref() */
    const Module *callee_module; /* NULL unless the site is a call of a function that is certain */
    NamedFrame callee;
} NamedSite;

/* `process` has every Module of a process that has the site, the shim too, in any order. `place`
 * needs no rule. */
NamedSite naming_site(Naming *naming, const GPtrArray *process, const Module *module,
                      const CodePlace *place);
