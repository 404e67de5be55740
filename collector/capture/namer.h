/* Names sites on a thread of its own, since a symbol table can take longer to read than a program
 * should wait. Until then a site goes by its address. */
#pragma once

#include "collector/capture/code.h"

typedef struct Namer Namer;

Namer *namer_new(Recording *recording);

/* Adds the site to the trace. */
SiteId namer_add_site(Namer *namer, KnownModule *module, const CodePlace *place);

/* Call these without the recording's lock. */
void namer_catch_up(Namer *namer); /* with the sites added so far */
void namer_free(Namer *namer);
