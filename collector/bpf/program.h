/* What each of Heddle's BPF programs begins with: its licence, and pids as Heddle sees them. */
#pragma once

#include "collector/bpf/kernel_types.h"

#include <linux/bpf.h>
#include <stdbool.h>
#include <stddef.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#define INLINE static inline __attribute__((always_inline))

/* The kernel lets no program read a process's memory unless it says that it may be under the GPL.
 */
char LICENSE[] SEC("license") = "GPL";

static uint32_t own_level;
static void *own_namespace;

INLINE struct task_struct *current_task(void)
{
    return (struct task_struct *)bpf_get_current_task();
}

INLINE struct upid *number_at(struct pid *pid, uint32_t level)
{
    return (struct upid *)((char *)&pid->numbers + level * bpf_core_type_size(struct upid));
}

/* As Heddle's namespace numbers it, or 0. */
INLINE uint32_t number_of(struct pid *pid)
{
    struct upid *number = number_at(pid, own_level);
    return BPF_CORE_READ(pid, level) >= own_level && BPF_CORE_READ(number, ns) == own_namespace
               ? (uint32_t)BPF_CORE_READ(number, nr)
               : 0;
}

INLINE uint32_t pid_of(struct task_struct *task)
{
    return number_of(BPF_CORE_READ(task, group_leader, thread_pid));
}

INLINE uint32_t current_pid(void)
{
    return own_level ? pid_of(current_task()) : (uint32_t)(bpf_get_current_pid_tgid() >> 32);
}

/* bpf_loader_load() runs this once. */
SEC("raw_tp")
int find_namespace(void *context __attribute__((unused)))
{
    struct task_struct *task = current_task();
    struct pid *pid = BPF_CORE_READ(task, thread_pid);
    own_level = BPF_CORE_READ(pid, level);
    struct upid *number = number_at(pid, own_level);
    own_namespace = BPF_CORE_READ(number, ns);
    return 0;
}
