/* One piece of code that a process has mapped, and the file that it came from. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* An executable mapping, with the fields of /proc/PID/maps. */
typedef struct {
    uint64_t start, end, offset, inode;
    const char *path;
    const char *program; /* if it is the process's executable, as in address_space_new() */
    uint64_t device;
    bool is_executable, is_shared, is_writable;
} MappedCode;

/* Reads any line of /proc/PID/maps. The path then points into `line`. */
bool mapped_code_parse(char *line, MappedCode *code);

/* Whether it is from a file, or is the vDSO. */
bool mapped_code_is_module(const MappedCode *code);

/* An object of probes' stubs is a memfd whose name begins so, and ends with a dot and the pid of
 * the collector that made it. */
#define STUBS_NAME "heddle-probes"
#define MEMFD_PATH_PREFIX "/memfd:"
bool mapped_code_is_stubs(const char *path);

/* Takes the kernel's " (deleted)" off `path`, which may be NULL, and returns it. */
char *mapped_code_trim_path(char *path);

/* A descriptor of the very file that is mapped, or -1. */
int mapped_code_open(const MappedCode *code, pid_t tid);

/* The same, but root opens only what the process's own user could, whatever the path is. */
int mapped_code_open_as_owner(const MappedCode *code, pid_t tid);
