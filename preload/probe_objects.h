/* The objects of stubs that this process has mapped. None is ever unmapped.
 *
 * The loader does not know them: dlopen would call the program's malloc before its constructors,
 * and cannot be called from within the loader. So the shim adds them to the answers that unwinders
 * get from _dl_find_object and dl_iterate_phdr. */
#pragma once

#include "preload/probe_orders.h"

#include <dlfcn.h>
#include <link.h>

#pragma GCC visibility push(hidden)

extern ProbeState probe_state;

/* Maps the order's file, which is -1 if that has been done before. On PROBES_DONE, `*mapped` is its
 * record. */
ProbeResult probe_objects_map(const ProbeOrder *order, int file, MappedProbes **mapped);

/* As _dl_find_object, for modules and these objects alike. */
int probe_objects_find(const void *address, struct dl_find_object *found);

typedef int ModuleVisitor(struct dl_phdr_info *module, size_t size, void *data);

/* As dl_iterate_phdr, for these objects alone. `last` is what the loader gave last. */
int probe_objects_visit(ModuleVisitor *visit, void *data, const struct dl_phdr_info *last);

#pragma GCC visibility pop
