/* The files that no command may write over, under any name: traces, programs, and whatever this run
 * has read or is about to read. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Does nothing unless `path` leads to a regular file. */
void protected_files_add(const char *path);

/* Fails if `path` leads to a protected file. */
bool protected_files_check(const char *path, GError **error);

/* The same for a script that is to become `text`. It may be an input if `text` has all its lines,
 * apart from any that begin with `revisable`, which may be NULL. */
bool protected_files_check_script(const char *path, const char *text, const char *revisable,
                                  GError **error);
