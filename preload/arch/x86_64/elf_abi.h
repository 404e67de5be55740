/* What the processor's supplement to the ELF standard, Linux and glibc define for it. */
#pragma once

#include <elf.h>
#include <linux/audit.h>

#define MACHINE_NAME "x86-64"
#define LOADER_SONAME "ld-linux-x86-64.so.2"
#define LOADER_PATH "/lib64/" LOADER_SONAME
#define LIBRARY_FOLDERS \
    "/lib/x86_64-linux-gnu:/usr/lib/x86_64-linux-gnu:/lib64:/usr/lib64:/lib:/usr/lib"
#define FIRST_GLIBC_VERSION "GLIBC_2.2.5"
#define SECCOMP_ARCHITECTURE AUDIT_ARCH_X86_64

enum { PAGE_BYTES = 4096, CACHE_LINE = 64 };

enum {
    ELF_MACHINE = EM_X86_64,
    RELOCATION_ABSOLUTE = R_X86_64_64,
    RELOCATION_RELATIVE = R_X86_64_RELATIVE,
    RELOCATION_RESOLVED = R_X86_64_IRELATIVE,
    RELOCATION_COPY = R_X86_64_COPY,
    RELOCATION_GOT = R_X86_64_GLOB_DAT,
    RELOCATION_PLT = R_X86_64_JUMP_SLOT,
    RELOCATION_TLS_OFFSET = R_X86_64_TPOFF64,
};
