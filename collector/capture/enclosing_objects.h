/* Finds the C++ object on a process's heap that a lock lies in, by its virtual table. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <sys/types.h>

/* "Ice::ConnectionI+0x10", for g_free(). NULL unless the lock is in a block of glibc's malloc that
 * begins with an object of a class that has RTTI. `modules` is of Location: all the process's. */
char *enclosing_object_name(pid_t pid, const GArray *modules, uint64_t lock);
