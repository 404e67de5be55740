/* Sockets in another thread's network namespace. Each keeps that namespace, with its devices, alive
 * until it is closed. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* The inode of the thread's namespace; 0 if that is our own, or cannot be read. */
uint64_t network_namespace_if_foreign(pid_t tid);

/* As socket(). It takes root, or the owner of the thread's user namespace. */
int network_namespace_socket(pid_t tid, int domain, int type, int protocol);

/* As message_listen(). The thread sees the listener's user as root or as itself, if that can be. */
int network_namespace_listen(pid_t tid, const char *address);
