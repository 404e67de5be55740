/* The modules of a trace, found again on this machine. */
#pragma once

#include "collector/symbols/naming.h"
#include "trace/amendment.h"

typedef struct Shelf Shelf;

/* Both arguments must outlive the shelf. Downloads are only for modules that stacks pass through.
 */
Shelf *shelf_open(const Amendment *amendment, const DebugSearch *search);
void shelf_close(Shelf *shelf);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Shelf, shelf_close)

/* NULL if the module was not found. */
Names *shelf_names(Shelf *shelf, ModuleId id);

/* As naming_site(), for a module that was found. */
NamedSite shelf_name_site(Shelf *shelf, ModuleId id, const CodePlace *place);

ModuleId shelf_id_of(const Shelf *shelf, const Module *module);

/* Says which modules in stacks were not found, and which files were refused for them. Returns
 * whether any file was. */
bool shelf_report(Shelf *shelf);
