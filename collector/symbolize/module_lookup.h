/* Finds the files of a trace's modules on this machine. */
#pragma once

#include "collector/symbols/naming.h"
#include "trace/amendment.h"

typedef struct ModuleLookup ModuleLookup;

/* Both arguments must outlive the lookup. Downloads are only for modules that stacks pass through.
 */
ModuleLookup *module_lookup_open(const Amendment *amendment, const DebugSearch *search);
void module_lookup_close(ModuleLookup *lookup);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ModuleLookup, module_lookup_close)

/* NULL if the module was not found. */
Names *module_lookup_names(ModuleLookup *lookup, ModuleId id);

/* As naming_site(), for a module that was found. */
NamedSite module_lookup_name_site(ModuleLookup *lookup, ModuleId id, const CodePlace *place);

ModuleId module_lookup_id_of(const ModuleLookup *lookup, const Module *module);

/* Says which modules in stacks were not found, and which files were refused for them. Returns
 * whether any file was. */
bool module_lookup_report(ModuleLookup *lookup);
