/* Which module lies where in one process. */
#pragma once

#include "collector/capture/code.h"
#include "collector/capture/mapped_code.h"
#include "preload/layout.h"

typedef struct AddressSpace AddressSpace;

/* For a new image, while it waits. Its executable is named after `program`, unless that is NULL. */
AddressSpace *address_space_new(Code *code, ProcessId process, pid_t pid, const char *program,
                                uint64_t time_ns);
/* An address space that is built from mapping events, and so works after its process has exited.
 * Pass NO_ID as the process for it and its forks: nothing of them is written to the trace. */
AddressSpace *address_space_new_empty(Code *code);
AddressSpace *address_space_fork(const AddressSpace *parent, ProcessId process);
/* Writes where the modules lie, for a process that the trace cannot infer that of. */
void address_space_restate(AddressSpace *space, ProcessId process, uint64_t time_ns);
/* The module that held this address has gone. */
void address_space_unload(AddressSpace *space, uint64_t address, uint64_t time_ns);
void address_space_free(AddressSpace *space);

/* It takes the place of whatever lay there. */
void address_space_map(AddressSpace *space, pid_t tid, const MappedCode *code);

typedef struct {
    const char *path;    /* of the file mapped there, or NULL */
    KnownModule *module; /* NULL if that cannot be read */
    uint64_t bias;
} Location;

/* `tid` is a living thread of the process, and `unloads` is as in a RuleQuestion. */
Location address_space_locate(AddressSpace *space, pid_t tid, uint64_t address, uint32_t unloads);

/* The same from cached mappings, without reading /proc. */
Location address_space_recall(const AddressSpace *space, uint64_t address);

/* The code that a frame is running. In a probe's stub, that is the instruction that it stands for.
 */
typedef struct {
    Location at;
    uint64_t pc; /* the module's own */
    bool interrupted, is_in_stub;
    uint32_t pushed; /* for frame_rule_after_push() */
} FrameCode;

/* `at` is where the frame's `pc` lies. */
FrameCode address_space_frame_code(const AddressSpace *space, Location at, uint64_t pc,
                                   bool interrupted);

/* The module whose writable data held this address when the process was last looked at. */
Location address_space_locate_data(const AddressSpace *space, uint64_t address);

/* The first module that holds this runtime, as it was then. */
Location address_space_find_runtime(const AddressSpace *space, Runtime runtime);

/* The Location of each module, as it was then. */
GArray *address_space_known_modules(const AddressSpace *space);
/* The same, after rereading the mappings. */
GArray *address_space_modules(AddressSpace *space, pid_t tid);

/* What is known of its generated code; NULL unless it has a JVM or V8. `tid` is of the process. */
JitImage *address_space_jit(AddressSpace *space, pid_t tid);

UnwindEntry address_space_unwind(AddressSpace *space, pid_t tid, const RuleQuestion *question);

/* The site of a return address whose rule the shim has read itself, in a module that is never
 * unloaded. The process may have gone. */
uint32_t address_space_number_site(AddressSpace *space, uint64_t pc, const Rule *used);
