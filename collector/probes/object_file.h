/* Wraps stubs in an ELF shared object, with their unwind data. */
#pragma once

#include "stub_code.h"

/* Where the stubs begin in the file. */
enum { OBJECT_FILE_CODE_OFFSET = 512 };

/* `starts` is uint64_t: the address of each stub, ascending. */
GBytes *object_file_write(const StubCode *code, const GArray *starts);
