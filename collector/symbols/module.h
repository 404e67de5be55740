/* An ELF file's identity, layout and frame rules, which a traced thread may wait for. Nothing here
 * reads a symbol table, so every call is quick. Use a module from one thread at a time. */
#pragma once

#include "call_frame.h"
#include "collector/symbols/debug_search.h"
#include "collector/symbols/go_table.h"
#include "rule.h"

#include <glib.h>
#include <stdbool.h>
#include <stddef.h>

typedef struct Module Module;

/* Takes over `fd`, even on failure. `path` is what the traced process calls the file. */
Module *module_open(int fd, const char *path, GError **error);
/* The same, under a name of the caller's choice. */
Module *module_open_as(int fd, const char *path, const char *name, GError **error);
/* For an image with no file, such as the vDSO. The bytes are copied. */
Module *module_open_memory(const void *bytes, size_t size, const char *path, GError **error);
void module_close(Module *module);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Module, module_close)

/* "libzmq" for /usr/lib/libzmq.so.5.2.4. For g_free(). */
char *module_name_from_path(const char *path);

/* Borrowed until module_close(), and constant, so any thread may read them. */
const char *module_path(const Module *module);
const char *module_name(const Module *module);
const char *module_build_id(const Module *module);    /* lower-case hex, or "" */
const char *module_contents(const Module *module);    /* a key that all copies of a build share */
int module_fd(const Module *module);                  /* a memfd for an image with no file */
const GoTable *module_go_table(const Module *module); /* NULL unless it has Go code */

/* Call it before another thread sees the module; `search` is borrowed. Without one, a module has
 * the symbols that are in the system's places, and no lines. */
void module_set_debug_search(Module *module, const DebugSearch *search);
/* After that: a container's root folder, or NULL. It is the sysroot, unless the user gave one. */
void module_set_root(Module *module, const char *root);
const DebugSearch *module_debug_search(const Module *module);

typedef enum { MODULE_OTHER, MODULE_LIBC, MODULE_LOADER, MODULE_SHIM } ModuleKind;
/* The kind follows from the soname. */
ModuleKind module_kind(const Module *module);

/* Addresses below are the module's own: the process's, less the bias. */

/* The bias, given that executable code at `file_offset` is mapped at `start`. */
bool module_bias(const Module *module, uint64_t start, uint64_t file_offset, uint64_t *bias);
/* This includes .bss. With `writable`, it is only what the program can write once loaded. */
void module_extent(const Module *module, bool writable, uint64_t *start, uint64_t *end);
uint64_t module_entry(const Module *module);
/* The address of a symbol that it exports, from its GNU hash table; or 0. */
uint64_t module_export(const Module *module, const char *symbol);

typedef struct {
    Rule rule;
    uint64_t address;        /* within the instruction that the frame is executing */
    uint64_t function_start; /* of the unwind entry that covers `address`; without one, `address` */
} CodePlace;

/* `pc` is a return address, or with `interrupted` the next instruction to run.
 *
 * A return address that no call pushed (the signal trampoline, the start of a makecontext stack)
 * is the place itself. The loader's entry code and a makecontext stack's base are RULE_OUTERMOST.
 */
CodePlace module_place(Module *module, uint64_t pc, bool interrupted);

/* The start of glibc's __start_context if `pc` is in it, and else 0. */
uint64_t module_context_base(const Module *module, uint64_t pc);

/* Whether the place is where a libc begins its threads. A static program may have no symbol for it.
 */
bool module_begins_threads(const Module *module, const CodePlace *place);

#define STUBS_SONAME "heddle-probes"

/* False unless the module is an object of probes' stubs, and `address` is in one of them. */
bool module_stub_origin(Module *module, uint64_t address, StubOrigin *origin);
