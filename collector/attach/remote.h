/* Another process's memory, and the loader's tables in it. The modules' files may be deleted or
 * unreadable, so they are not used. Any value read may be corrupt. */
#pragma once

#include "elf_abi.h"

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

typedef struct {
    uint64_t address, bytes;
} RemoteTable;

/* Addresses are the process's. */
typedef struct {
    uint64_t bias;
    uint64_t strings, symbols, gnu_hash, hash;
    RemoteTable relocations[2]; /* of data, less the leading relative ones; of the PLT */
    char soname[32];
} RemoteModule;

typedef struct {
    pid_t pid;
    pid_t tid; /* a thread that was alive: /proc shows little through a leader that has exited */
    int memory;
    GArray *modules; /* RemoteModule in lookup order, as of remote_list_modules() */
} Remote;

/* NULL, with errno set, if the process's memory may not be opened. */
Remote *remote_open(pid_t pid);
void remote_free(Remote *remote);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Remote, remote_free)

bool remote_read(const Remote *remote, uint64_t address, void *to, size_t bytes);

/* Writes to read-only pages too. */
bool remote_write(const Remote *remote, uint64_t address, const void *from, size_t bytes);

/* 0 if it cannot be read. */
uint64_t remote_word(const Remote *remote, uint64_t address);

/* As much as fits and can be read. Returns `to`. */
char *remote_text(const Remote *remote, uint64_t address, char *to, size_t room);

/* The extent of the mapping that holds `address`; empty if none does. It says nothing of where a
 * thread's stack ends: the kernel merges neighbours, guard pages and all. */
RemoteTable remote_mapping(const Remote *remote, uint64_t address);

/* The stack that the kernel made for the first thread, as far as it has grown. */
RemoteTable remote_main_stack(const Remote *remote);

typedef enum { LISTING_DONE, LISTING_CHANGING, LISTING_STATIC, LISTING_FOREIGN } Listing;
Listing remote_list_modules(Remote *remote);

/* Borrowed until the next listing; NULL if there is none. */
const RemoteModule *remote_module(const Remote *remote, const char *soname);

#define LIBC_SONAME "libc.so.6"
#define SHIM_SONAME "libheddle.so"

/* Where a module defines a symbol, of any version; or 0. */
uint64_t remote_symbol(const Remote *remote, const RemoteModule *module, const char *name);

/* The name of a module's symbol, cut to `room`. Returns `to`. */
char *remote_symbol_name(const Remote *remote, const RemoteModule *module, uint64_t index, char *to,
                         size_t room);

/* A module's relocations, as Elf64_Rela. */
GArray *remote_relocations(const Remote *remote, const RemoteModule *module);
