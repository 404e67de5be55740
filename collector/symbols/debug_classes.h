/* The C++ classes that one module's DWARF describes. Unlike RTTI, it has classes without virtual
 * methods, and methods that are not virtual. Classes inside functions are left out. */
#pragma once

#include "collector/symbols/module.h"

typedef struct {
    const char *name;
    bool internal; /* in an anonymous namespace, so each source file has its own */
    bool defined;  /* or else only mentioned, and described in full by another module */
} DebugClass;

typedef struct {
    guint derived, base; /* indexes of classes */
} DebugBase;

typedef struct {
    uint64_t address;
    guint owner;
} DebugMethod;

typedef struct {
    GArray *classes, *bases, *methods;
    GStringChunk *strings;
} DebugClasses;

/* From the module's own file or its debug file. NULL if neither has DWARF. */
DebugClasses *debug_classes_read(const Module *module);
void debug_classes_free(DebugClasses *classes);
