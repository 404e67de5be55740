/* The C++ classes of a process, across its modules: what derives from what, and whose code a
 * function is. A name does not identify a class: anonymous namespaces, plugins and dlmopen
 * namespaces may each have their own, and a class in a header may have a copy in each module. */
#pragma once

#include "collector/symbols/link_scopes.h"

typedef uint32_t ClassId;
#define NO_CLASS_ID UINT32_MAX

typedef struct {
    const char *name;
    size_t module;
    bool internal;       /* its name means it only within one source file */
    ClassId bound;       /* the copy that the loader gives the module in its place; mostly itself */
    const Vtable *table; /* its primary one, or NULL if the compiler has left it out */
    size_t table_module;
} Class;

/* A direct base. */
typedef struct {
    ClassId id;
    const TypeBase *place; /* NULL if only DWARF tells of it */
} Base;

/* A class has a function: in a slot, be it inherited, or as a method that DWARF describes. */
typedef struct {
    uint64_t address;
    ClassId holder;
    uint32_t slot;       /* or NO_SLOT */
    bool primary;        /* the slot is in the class's own table, not in that of a further base */
    const Vtable *table; /* that has the slot */
} MethodUse;
#define NO_SLOT UINT32_MAX

typedef struct Hierarchy Hierarchy;

/* `modules` are in the loader's order, and borrowed. They are referred to by index. */
Hierarchy *hierarchy_new(const LinkedModule *modules, size_t count);
/* This is quicker, and omits the classes and methods that only DWARF has. */
Hierarchy *hierarchy_new_from_rtti(const LinkedModule *modules, size_t count);
void hierarchy_free(Hierarchy *hierarchy);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Hierarchy, hierarchy_free)

ClassId hierarchy_count(const Hierarchy *hierarchy);
const Class *hierarchy_class(const Hierarchy *hierarchy, ClassId id);

/* Base, for g_array_unref(). */
GArray *hierarchy_bases(const Hierarchy *hierarchy, ClassId id);

/* What code in `module` means by a name, or NO_CLASS_ID. Never an internal class. */
ClassId hierarchy_lookup(const Hierarchy *hierarchy, size_t module, const char *name);

/* `marked` has a flag for each class. Sets it for all that derive from a marked one. */
void hierarchy_mark_subtypes(const Hierarchy *hierarchy, bool *marked);

/* MethodUse, by address: of the functions in `module`, by classes anywhere. */
const GArray *hierarchy_method_uses(const Hierarchy *hierarchy, size_t module);

/* The slot of the most basic class that has this function in a table. NULL if none has, or if those
 * that have it do not all derive from one of them. Compilers omit the tables that no object
 * uses, so a function in a primary table may be written in a base of that class. If that doubt
 * arises for a secondary table, the result is NULL. */
const MethodUse *hierarchy_owner(const Hierarchy *hierarchy, size_t module, uint64_t address);
