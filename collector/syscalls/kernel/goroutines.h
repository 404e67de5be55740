/* Part of watch.bpf.c: finds the goroutine that a thread is running, and reports Go's hooks. */
#pragma once

#include "collector/syscalls/kernel/tasks.h"

/* How runtime.g has begun since before Go 1.16. */
typedef struct {
    uint64_t stack_low, stack_high;
    uint64_t guards[2], panic, defer;
    uint64_t machine;                  /* its thread's runtime.m, which begins with its own g */
    uint64_t saved_sp, saved_pc, self; /* where it left its stack */
} GoroutineHead;

/* runtime.m has the running goroutine in one of these words, which depends on the release. */
enum { FIRST_CURRENT_WORD = 22, CURRENT_WORDS = 6 };
enum { MAX_SYSTEM_STACK = 16 << 10 };

typedef struct {
    uint64_t address;  /* or 0, in the scheduler */
    uint64_t pc, sp;   /* on its own stack */
    uint64_t depth;    /* of that stack pointer. It holds when the stack moves. */
    uint64_t used;     /* the bytes in use of the stack that the thread is on, or 0 if unknown */
    uint64_t is_aside; /* the thread is on its own stack, for C or for the runtime */
} RunningGoroutine;

INLINE bool read_goroutine(uint64_t address, GoroutineHead *head)
{
    return bpf_probe_read_user(head, sizeof *head, (void *)address) == 0 && head->machine;
}

INLINE bool has_stack_at(uint64_t address, uint64_t sp, GoroutineHead *head)
{
    return read_goroutine(address, head) && head->stack_low <= sp && sp < head->stack_high;
}

/* Go's thread-local word is the first below the thread pointer, unless C code has some too. The
 * register is good in any program, but only in Go's code and since Go 1.17. Not being static, this
 * is verified only once. */
__attribute__((noinline)) int find_goroutine(const KernelRegisters *registers,
                                             RunningGoroutine *running)
{
    if (!registers || !running)
        return 0;
    struct task_struct *task = current_task();
    const uint64_t sp = registers->sp;
    uint64_t address = 0, own = 0;
    GoroutineHead head;
    bpf_probe_read_user(&address, sizeof address,
                        (uint64_t *)BPF_CORE_READ(task, thread.THREAD_POINTER) - 1);
    if (!has_stack_at(address, sp, &head)) {
        address = kernel_registers_goroutine(registers);
        if (!has_stack_at(address, sp, &head))
            return 0;
    }
    const uint64_t machine = head.machine, used = head.stack_high - sp;
    bpf_probe_read_user(&own, sizeof own, (void *)machine);
    if (head.self == address && own != address) {
        *running = (RunningGoroutine){address, registers->pc, sp, used, used, false};
        return 0;
    }
    /* Go can only guess where a stack ends that C has made. */
    running->used = used <= MAX_SYSTEM_STACK ? used : 0;
    uint64_t words[CURRENT_WORDS] = {0};
    bpf_probe_read_user(words, sizeof words, (uint64_t *)machine + FIRST_CURRENT_WORD);
#pragma unroll
    for (int i = 0; i < CURRENT_WORDS; i++) {
        if (words[i] && words[i] != own && read_goroutine(words[i], &head) &&
            head.machine == machine && head.self == words[i]) {
            *running = (RunningGoroutine){words[i],      head.saved_pc,
                                          head.saved_sp, head.stack_high - head.saved_sp,
                                          running->used, true};
            break;
        }
    }
    return 0;
}

INLINE void report_hook(KernelThread *thread, HookTag tag, const RunningGoroutine *running,
                        uint64_t value)
{
    const bool has_stack = tag.kind != HOOK_EXIT && tag.kind != HOOK_RETURN && tag.kind != HOOK_RUN;
    uint64_t bytes = has_stack ? LEAST(running->depth, MAX_COPIED_STACK) : 0;
    Reservation record = reserve(thread, RECORD_HOOK, sizeof(HookRecord) + bytes, ROOM_FOR_STACKS);
    if (!record.start) {
        record = reserve(thread, RECORD_HOOK, sizeof(HookRecord), ROOM_FOR_CALLS);
        bytes = 0;
    }
    HookRecord *hit = record.start;
    if (!hit) {
        lose_call(thread);
        return;
    }
    hit->tag = tag;
    hit->goroutine = running->address;
    hit->pc = running->pc;
    hit->sp = running->sp;
    hit->depth = running->depth;
    hit->value = value;
    hit->stack_bytes = (uint32_t)bytes;
    if (bytes)
        copy_to_ring(record.offset + offsetof(HookRecord, stack), running->sp, bytes);
    commit(record);
}

INLINE int hit_hook(void *context)
{
    const uint32_t *process = current_process();
    const uint32_t flags =
        process ? *process & (PROCESS_HAS_GOROUTINES | PROCESS_IGNORES_HOOKS) : 0;
    KernelThread *thread = flags == PROCESS_HAS_GOROUTINES ? current_thread() : NULL;
    if (!thread)
        return 0;
    const union {
        uint64_t cookie;
        HookTag tag;
    } hook = {bpf_get_attach_cookie(context)};
    KernelRegisters registers;
    bpf_probe_read_kernel(&registers, sizeof registers, context);
    RunningGoroutine running = {0};
    find_goroutine(&registers, &running);
    uint64_t value = 0;
    if (hook.tag.is_on_stack)
        bpf_probe_read_user(&value, sizeof value, (uint64_t *)registers.sp + hook.tag.word);
    else
        bpf_probe_read_kernel(&value, sizeof value, (uint64_t *)&registers + hook.tag.word);
    thread->call_state = CALL_NONE;
    report_hook(thread, hook.tag, &running, value);
    return 0;
}

/* The kernel wants a program of its own for each way of attaching. */
SEC("uprobe")
int on_hook(void *context)
{
    return hit_hook(context);
}

SEC("uprobe")
int on_one_of_many_hooks(void *context)
{
    return hit_hook(context);
}
