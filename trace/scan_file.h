/* A scan as a file. doc/trace-format.md describes it. */
#pragma once

#include "trace/scan.h"

#define SCAN_MAGIC "\x89HEDSCN\n"

GBytes *scan_file_write(const Scan *scan);

bool scan_file_has_magic(const void *bytes, size_t size);
Scan *scan_file_read(const void *bytes, size_t size, GError **error);

/* The same from what the file's frame unpacks to. */
Scan *scan_file_read_content(const void *bytes, size_t size, GError **error);
