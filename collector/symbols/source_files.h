/* The source files of a module's functions, from the __FILE__ that they use. */
#pragma once

#include "collector/symbols/contents.h"

typedef struct SourceFiles SourceFiles;

/* It borrows its arguments. */
SourceFiles *source_files_new(Binary *binary, const Literals *literals, Contents *contents);
void source_files_free(SourceFiles *files);

/* The file that the function at `start` is defined or compiled in, or "". It belongs to the
 * Literals. */
const char *source_files_find(SourceFiles *files, uint64_t start, FileSource *source);
