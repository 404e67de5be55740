/* What /proc says of other processes. Each may be gone at any moment. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* A file's text, or a link's target, by a path under /proc; NULL if it cannot be read. */
char *procfs_read(const char *format, ...) G_GNUC_PRINTF(1, 2);
char *procfs_link(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* The number after "\nNAME:" in such a text, or -1. Of several on the line, the last. */
int64_t procfs_field(const char *text, const char *name);

/* The same for a set of bits, which is in hexadecimal; or 0. */
uint64_t procfs_mask(const char *text, const char *name);

/* A field of a thread's stat, by its number in proc(5); or -1. */
typedef enum { STAT_START_TIME = 22, STAT_START_STACK = 28, STAT_PROCESSOR = 39 } StatField;
int64_t procfs_stat_field(pid_t tid, StatField field);

/* 0 if the parent is outside our pid namespace, and -1 if the process is gone. */
pid_t procfs_parent(pid_t pid);

/* Whether a thread's status has the signal in that set, such as "SigCgt". */
bool procfs_has_signal(pid_t tid, const char *set, int number);

/* The inode of a thread's namespace of a kind such as "net", or 0 if it cannot be read. */
uint64_t procfs_namespace(pid_t tid, const char *kind);

/* A path to the thread's root folder if it may see other files than we do, or else NULL. */
char *procfs_foreign_root(pid_t tid);

/* Whether a thread is in strict seccomp mode or has more filters than we have, which may kill it
 * for any system call. */
bool procfs_has_own_seccomp_filter(pid_t tid);

/* Whether the text of a /proc/PID/maps shows the memfd with this inode. */
bool procfs_maps_have_memfd(const char *maps, uint64_t inode);
bool procfs_maps_memfd(pid_t pid, uint64_t inode);

/* An entry of a process's auxiliary vector, or 0. */
uint64_t procfs_auxiliary_value(pid_t pid, uint64_t type);

/* Every process, as pid_t. */
GArray *procfs_processes(void);

bool procfs_thread_lives(pid_t tid);

/* A process's threads, as pid_t. A leader that has exited is left out. */
GArray *procfs_threads(pid_t pid);

/* One of those, or else `pid`. /proc shows little through a leader that has exited. */
pid_t procfs_living_thread(pid_t pid);

/* Whether this process, or any that may be read, was started with `text` in its environment. */
bool procfs_environment_has(pid_t pid, const char *text);
bool procfs_any_environment_has(const char *text);

/* Our pid for the process that maps that memfd and is `inner_pid` in a namespace below, or 0. */
pid_t procfs_find_process(pid_t inner_pid, uint64_t inode);

/* Likewise for one of a process's threads. */
pid_t procfs_find_thread(pid_t pid, pid_t inner_tid);

/* Opens /proc/TID/mem, with O_RDONLY or O_RDWR. Returns -1, with errno, on failure. */
int procfs_open_memory(pid_t tid, int access);

/* Returns how many bytes could be read, which may be fewer where a mapping ends. */
size_t procfs_read_memory(pid_t pid, uint64_t address, void *bytes, size_t size);
