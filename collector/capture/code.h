/* The code that stacks pass through: modules, sites in them, and the stacks that sites make. */
#pragma once

#include "collector/capture/recording.h"
#include "collector/symbols/module.h"

#include <sys/stat.h>

typedef struct Code Code;

typedef struct {
    uint64_t start, end;
} Extent;

/* `extents` may be NULL. */
bool extents_contain(const GArray *extents, uint64_t address);

typedef struct {
    Module *module;
    ModuleId id;
    GHashTable *lessons; /* by pc */
    GPtrArray *process;  /* Module: all those of the process that was last seen to have it */
    GArray *start_code;  /* Extent: libc's start-up code in a static program; may be NULL */
} KnownModule;

/* A site's number is what the shim is told, and what it lists a stack by. */
typedef struct {
    uint32_t number;
    Rule rule;
} SiteLesson;

/* Also writes the boundaries. */
Code *code_new(Recording *recording);
void code_free(Code *code);

/* Takes over `fd`. A file is one module for each name; NULL if it is no ELF file. */
KnownModule *code_module(Code *code, int fd, const char *path, const char *name);
KnownModule *code_vdso(Code *code, size_t bytes);
ModuleId code_module_id(const Code *code, const Module *module);

/* `pc` is the module's own address. `module` is NULL if its file could not be read. */
SiteLesson code_lesson(Code *code, KnownModule *module, uint64_t pc, bool interrupted);

/* The trace's site for one site number, or NO_ID if that is none or is the shim's own. */
SiteId code_site(Code *code, uint32_t number);

/* The trace's stack for these site numbers, innermost first, or NO_ID if one is not a site. */
StackId code_stack(Code *code, const uint32_t *numbers, size_t count, bool cut);

/* ::[unsampled] alone. */
StackId code_unsampled_stack(Code *code);

/* Waits until every site has its name. Call it without the lock. */
void code_finish_naming(Code *code);
