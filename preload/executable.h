/* Whether the loader would bring the shim into a program, without a word on its stderr. The
 * collector asks this, and loader_verdict, of the first program, and the shim of every later one.
 */
#pragma once

#include "preload/loader.h"

#include <stdbool.h>

typedef struct {
    uint64_t device, inode;
} FileIdentity;

/* The system's loader. A program with any other may have a libc that the shim cannot run on. */
FileIdentity executable_loader(void);

/* `directory` and `path` are as execveat takes them; an empty path means `directory` itself.
 * `folder` is the working folder at the exec, or AT_FDCWD. */
Verdict executable_verdict(int folder, int directory, const char *path, char *const *arguments,
                           FileIdentity loader);

/* What execvp would run. `search_path` may be NULL; `found` has PAGE_BYTES. */
bool executable_search(int folder, const char *name, const char *search_path, char *found);
