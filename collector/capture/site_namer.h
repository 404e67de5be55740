/* Names sites on a thread of its own, since a symbol table can take longer to read than a program
 * should wait. Until then a site goes by its address. */
#pragma once

#include "collector/capture/module_table.h"
#include "collector/capture/recording.h"

typedef struct SiteNamer SiteNamer;

SiteNamer *site_namer_new(Recording *recording, ModuleTable *modules);

/* Another trace has begun. */
void site_namer_restart(SiteNamer *namer);

bool site_namer_is_idle(const SiteNamer *namer);

/* Drops all that it has read of modules. It must be idle. */
void site_namer_forget_modules(SiteNamer *namer);

/* Adds the site to the trace, which has its module. */
SiteId site_namer_add_site(SiteNamer *namer, KnownModule *module, const CodePlace *place);

/* Call these without the recording's lock. */
void site_namer_catch_up(SiteNamer *namer); /* with the sites added so far */
void site_namer_free(SiteNamer *namer);
