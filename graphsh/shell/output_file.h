/* Writes a file so that it is replaced whole or not at all:
 *
 *     g_autoptr(OutputFile) file = output_file_open(path, error);
 *     return file && write_things(output_file_stream(file), error) &&
 *            output_file_commit(file, error);
 *
 * The old file stays, and nothing is left beside it, after a failure or a signal. Through a
 * symbolic link it is the target that is replaced, and it keeps its permissions. What cannot be
 * replaced (/dev/stdout or "-", a FIFO, a device) is written to directly. A protected file is
 * refused. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

typedef struct OutputFile OutputFile;

OutputFile *output_file_open(const char *path, GError **error);
/* The same, but what is written follows the old contents. */
OutputFile *output_file_extend(const char *path, GError **error);
/* Borrowed. Writes need no checks: output_file_commit() reports any that failed. */
FILE *output_file_stream(const OutputFile *file);
/* Closes the stream and puts the file in place. */
bool output_file_commit(OutputFile *file, GError **error);
/* Discards what was not committed. */
void output_file_free(OutputFile *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OutputFile, output_file_free)

/* Opens, writes and commits a script. `revisable` is as in protected_files_check_script(). */
bool output_file_write_script(const char *path, const char *text, const char *revisable,
                              GError **error);
