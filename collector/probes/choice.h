/* Which functions of a process are to be watched, by probes or else by breakpoints. Use it from
 * one thread, without the recording's lock. */
#pragma once

#include "collector/capture/address_space.h"
#include "collector/capture/boundaries.h"
#include "collector/probes/probe_requests.h"
#include "collector/symbols/binary.h"

typedef struct Choice Choice;

/* Fails on a malformed pattern. */
Choice *choice_new(Code *code, const RecordOptions *options, GError **error);
void choice_free(Choice *choice);

/* Whether --at or --at-type was given; and whether anything at all asks for probes. */
bool choice_has_plain_functions(const Choice *choice);
bool choice_has_any(const Choice *choice);

typedef struct {
    KnownModule *module;
    uint64_t bias;
    uint32_t link_namespace; /* 0 unless it came by dlmopen */
    bool is_new;
} ListedModule;

/* Gives a ListedModule for each entry of the loader's lists, as a ProbeQuestion has them, that is
 * among the Locations in `mapped`. The shim and the vDSO are left out. */
GArray *choice_list_modules(const GArray *mapped, const uint64_t *entries, size_t count);

typedef struct {
    uint64_t address, end;       /* in the module; the end is a bound */
    const ProbeRequest *request; /* NULL for a plain function, of --at or --at-type */
    bool is_singled_out;         /* else it is chosen only because its whole module is */
    /* The shim calls it for the program, and records only some of those calls. A probe could not
     * tell which. */
    bool is_wrapped;
    bool is_watched; /* --at or --at-type chooses it, whether or not a request does too */
} ChosenFunction;

/* For each of `modules`, a GArray of ChosenFunction, by address. With `has_shim`, those that the
 * shim's wrappers record at every call are left out. */
GPtrArray *choice_find(Choice *choice, const GArray *modules, bool has_shim);

/* These are about a module that choice_find() was last given. Results are borrowed until the module
 * is forgotten. A function is named like a frame inside it, so that the reader sees one function.
 */
TraceFunction choice_describe(Choice *choice, KnownModule *module, uint64_t address);
Binary *choice_binary(Choice *choice, KnownModule *module);

/* Drops what it knows of the modules that nothing holds. Call it with the lock. */
void choice_forget_unheld(Choice *choice);

/* Tells the user how many functions matched, and which patterns matched none. */
void choice_report(Choice *choice);
