/* From a linker's symbol to the name that is shown. */
#pragma once

/* "_ZN3Log5writeEPKc.cold" gives "Log::write", and "recv@@GLIBC_2.2.5" gives "::recv". C++ and
 * Rust are understood; other symbols keep their spelling. The result is UTF-8, for g_free(). */
char *demangle_function(const char *symbol);
