/* Puts probes into modules whose code has yet to run, which needs no ptrace: those that the program
 * starts with, and each that the loader adds later. */
#pragma once

#include "preload/probe_orders.h"

#include <link.h>

#pragma GCC visibility push(hidden)

/* Call it once, before any other module's constructor. */
void probe_loading_start(void);

/* The loader calls this in place of _dl_debug_state(), with its lock held. */
void probe_loading_hook(void);

/* The loader's own lists, of which a program may have a stale copy under the same name. */
const struct r_debug_extended *probe_loading_lists(void);

/* Gives the collector the chance to follow this process with ptrace, if it wants to. */
void probe_loading_before_static_launch(void);

#pragma GCC visibility pop
