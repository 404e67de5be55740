/* Names sites on a thread of its own, since a symbol table can take longer to read than a program
 * should wait. Until then a site goes by its address. */
#pragma once

#include "collector/capture/module_table.h"
#include "collector/capture/recording.h"

typedef struct Namer Namer;

Namer *namer_new(Recording *recording, ModuleTable *modules);

/* Another trace has begun. */
void namer_restart(Namer *namer);

bool namer_is_idle(const Namer *namer);

/* Drops all that it has read of modules. It must be idle. */
void namer_forget_modules(Namer *namer);

/* Adds the site to the trace, which has its module. */
SiteId namer_add_site(Namer *namer, KnownModule *module, const CodePlace *place);

/* Call these without the recording's lock. */
void namer_catch_up(Namer *namer); /* with the sites added so far */
void namer_free(Namer *namer);
