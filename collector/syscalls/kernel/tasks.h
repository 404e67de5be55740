/* Part of watch.bpf.c: which processes are watched, and the lives of their threads. */
#pragma once

#include "collector/syscalls/kernel/ring.h"

/* PROCESS_ bits by pid. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, MAX_WATCHED_PROCESSES);
    __type(key, uint32_t);
    __type(value, uint32_t);
} processes SEC(".maps");

/* By the address of the task, which an exec keeps. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, MAX_WATCHED_THREADS);
    __type(key, uint64_t);
    __type(value, KernelThread);
} threads SEC(".maps");

/* A thread that was found running may be in a call whose entry nobody saw. */
enum { CALL_UNKNOWN, CALL_NONE, CALL_REPORTED };

enum { SIGNAL_GROUP_EXIT = 4 };

INLINE uint32_t *current_process(void)
{
    return bpf_map_lookup_elem(&processes, &(uint32_t){current_pid()});
}

INLINE KernelThread *find_thread(struct task_struct *task)
{
    return bpf_map_lookup_elem(&threads, &task);
}

INLINE KernelThread *add_thread(struct task_struct *task, uint32_t call_state)
{
    const KernelThread thread = {{pid_of(task), number_of(BPF_CORE_READ(task, thread_pid))},
                                 .call_state = call_state};
    bpf_map_update_elem(&threads, &task, &thread, BPF_ANY);
    return find_thread(task);
}

/* For a watched process. */
INLINE KernelThread *current_thread(void)
{
    return find_thread(current_task()) ?: add_thread(current_task(), CALL_UNKNOWN);
}

SEC("raw_tp/sched_process_fork")
int on_fork(struct bpf_raw_tracepoint_args *context)
{
    const uint32_t *process = current_process();
    KernelThread *parent = process ? current_thread() : NULL;
    struct task_struct *child = (struct task_struct *)context->args[1];
    if (!parent)
        return 0;
    const uint32_t pid = pid_of(child), flags = *process;
    if (pid != parent->news.pid && bpf_map_update_elem(&processes, &pid, &flags, BPF_ANY) != 0) {
        lose_call(parent);
        return 0;
    }
    add_thread(child, CALL_NONE);
    const Reservation record = reserve(parent, RECORD_BIRTH, sizeof(BirthRecord), ROOM_FOR_LIVES);
    BirthRecord *birth = record.start;
    if (!birth)
        return 0;
    birth->pid = pid;
    birth->tid = number_of(BPF_CORE_READ(child, thread_pid));
    birth->thread_pointer = BPF_CORE_READ(child, thread.THREAD_POINTER);
    commit(record);
    return 0;
}

SEC("raw_tp/sched_process_exec")
int on_exec(struct bpf_raw_tracepoint_args *context)
{
    uint32_t *process = current_process();
    KernelThread *thread = process ? current_thread() : NULL;
    if (!thread)
        return 0;
    struct task_struct *task = current_task();
    struct linux_binprm *program = (struct linux_binprm *)context->args[2];
    const uint32_t former_tid = thread->news.tid;
    *process = 0;
    thread->news.tid = thread->news.pid;
    thread->call_state = CALL_NONE;
    const Reservation record = reserve(thread, RECORD_EXEC, sizeof(ExecRecord), ROOM_FOR_LIVES);
    ExecRecord *exec = record.start;
    if (!exec)
        return 0;
    exec->former_tid = former_tid;
    exec->identity.inode = BPF_CORE_READ(task, mm, exe_file, f_inode, i_ino);
    exec->identity.start_stack = BPF_CORE_READ(task, mm, start_stack);
    bpf_probe_read_kernel_str(exec->path, sizeof exec->path, BPF_CORE_READ(program, filename));
    commit(record);
    wake_collector();
    return 0;
}

SEC("raw_tp/sched_process_exit")
int on_end(void *context __attribute__((unused)))
{
    struct task_struct *task = current_task();
    KernelThread *thread = current_process() ? current_thread() : find_thread(task);
    if (!thread)
        return 0;
    const bool ends_process = BPF_CORE_READ(task, signal, live.counter) == 0;
    if (ends_process)
        bpf_map_delete_elem(&processes, &thread->news.pid);
    const Reservation record = reserve(thread, RECORD_END, sizeof(EndRecord), ROOM_FOR_LIVES);
    EndRecord *end = record.start;
    if (end) {
        end->cpu_ns = BPF_CORE_READ(task, se.sum_exec_runtime);
        end->ends_process = ends_process;
        end->has_exited = !(BPF_CORE_READ(task, signal, flags) & SIGNAL_GROUP_EXIT);
        bpf_get_current_comm(end->name, sizeof end->name);
        commit(record);
    }
    bpf_map_delete_elem(&threads, &task);
    return 0;
}

/* Its arguments are whether it is a preemption, the two tasks, and the state of the first. */
SEC("raw_tp/sched_switch")
int on_switch(struct bpf_raw_tracepoint_args *context)
{
    KernelThread *leaving = find_thread((struct task_struct *)context->args[1]);
    KernelThread *coming = find_thread((struct task_struct *)context->args[2]);
    if (leaving) {
        const bool blocks = !(uint8_t)context->args[0] && (uint32_t)context->args[3];
        leaving->news.has_blocked |= blocks;
        leaving->news.was_preempted |= !blocks;
        leaving->off_since_ns = bpf_ktime_get_ns();
    }
    if (coming && coming->off_since_ns) {
        coming->news.off_ns += bpf_ktime_get_ns() - coming->off_since_ns;
        coming->off_since_ns = 0;
    }
    return 0;
}
