/* Loads the BPF program, and reads its ring. Only descriptors keep the program in the kernel, so it
 * goes when Heddle does, however that is. */
#pragma once

#include "collector/syscalls/kernel/records.h"
#include "collector/syscalls/uprobes.h"

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

typedef struct KernelWatch KernelWatch;

/* The error says what the system lacks, as in "that needs root". */
KernelWatch *kernel_watch_new(const WatchSettings *settings, GError **error);
void kernel_watch_free(KernelWatch *watch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KernelWatch, kernel_watch_free)

/* Watches a process, and all that it starts from now on. `flags` are PROCESS_ bits. */
bool kernel_watch_add(KernelWatch *watch, pid_t pid, uint32_t flags);
void kernel_watch_remove(KernelWatch *watch, pid_t pid);
/* Does nothing if the process has gone. */
void kernel_watch_set_flags(KernelWatch *watch, pid_t pid, uint32_t flags);
bool kernel_watch_has(const KernelWatch *watch, pid_t pid);

/* Copies no more bytes of this descriptor, while it is that socket. */
void kernel_watch_stop_copying(KernelWatch *watch, DescriptorKey key, uint64_t inode);

/* As uprobes_new(). */
Uprobes *kernel_watch_add_uprobes(KernelWatch *watch, pid_t pid, int fd, const GArray *hooks);

/* The oldest record, or NULL. Dropping it wipes it. */
const RecordHeader *kernel_watch_peek(const KernelWatch *watch);
void kernel_watch_drop(KernelWatch *watch);

/* Returns once there may be something urgent to read, or after that long. */
void kernel_watch_wait(KernelWatch *watch, int timeout_ms);

/* No more records are made. Those in the ring can still be read. */
void kernel_watch_stop(KernelWatch *watch);

/* The ThreadNews of each thread that has lost calls since its last record. */
GArray *kernel_watch_unreported_losses(const KernelWatch *watch);
