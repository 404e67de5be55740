/* The loader's lists of modules, read from another process. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* `address` is that of its r_debug, in the process whose mem file is `memory`. Gives uint64_t, as a
 * ProbeQuestion lists modules; or NULL while the loader is changing the lists. */
GArray *loader_lists_read(int memory, uint64_t address);
