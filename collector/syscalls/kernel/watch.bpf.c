/* Runs in the kernel as any thread enters or leaves a system call. It only reads: it cannot stop a
 * thread, wake it or change its call. */
#include "collector/syscalls/kernel/descriptors.h"
#include "collector/syscalls/kernel/goroutines.h"

#include <linux/mman.h>

const volatile WatchSettings settings SEC(".rodata.settings");

enum {
    PAGE = 4096,
    UNBOUNDED_STACK_BYTES = 2 * PAGE, /* for a stack whose end is unknown, such as a coroutine's */
    LONGEST_THREAD_STACK = 1 << 20,
    MAX_BUFFERS = 1024,
    FLAGS_THAT_COPY_NOTHING = 0x1 | 0x2 | 0x20 | 0x2000, /* MSG_OOB, PEEK, TRUNC and ERRQUEUE */
};

typedef struct {
    uint64_t start, size;
} UserBuffer;

typedef struct {
    uint64_t name;
    uint32_t name_bytes;
    uint64_t buffers, buffer_count, control, control_bytes;
    uint32_t flags;
    uint64_t moved; /* only in a batch, and in its lower half */
} UserMessage;

typedef struct {
    KernelRegisters registers;
    uint64_t arguments[KERNEL_ARGUMENTS + 2]; /* from 1, and rounded up for the verifier */
    CallPlan plan;
    KernelThread *thread;
    uint32_t process_flags;
} Call;

INLINE uint64_t argument_at(const Call *call, uint32_t position)
{
    return call->arguments[position & 7];
}

/* False unless the thread and its call are watched. */
INLINE bool read_call(Call *call, const void *registers)
{
    const uint32_t *process = current_process();
    if (!process || *process & PROCESS_AWAITS_EXEC)
        return false;
    struct task_struct *task = current_task();
    bpf_probe_read_kernel(&call->registers, sizeof call->registers, registers);
    const uint64_t number = call->registers.number;
    if (number >= CALL_NUMBERS || settings.plans[number].action == ACTION_IGNORE ||
        BPF_CORE_READ(task, thread_info.status) & STATUS_FOREIGN_CALL)
        return false;
    call->plan = settings.plans[number];
    call->process_flags = *process;
    kernel_registers_arguments(&call->registers, call->arguments + 1);
    call->thread = current_thread();
    return call->thread != NULL;
}

/* glibc and musl put the thread's descriptor just above its stack. */
INLINE uint64_t stack_bytes_of(const Call *call, uint64_t thread_pointer)
{
    struct task_struct *task = current_task();
    const uint64_t sp = call->registers.sp;
    const uint64_t to_main_top = BPF_CORE_READ(task, mm, start_stack) - sp;
    const uint64_t nearest = LEAST(to_main_top, thread_pointer - sp);
    return nearest <= LONGEST_THREAD_STACK ? nearest : UNBOUNDED_STACK_BYTES;
}

typedef struct {
    uint64_t offset; /* in the ring */
    uint64_t address, left;
} Copying;

static long copy_page(uint32_t index __attribute__((unused)), Copying *copying)
{
    const uint64_t size = LEAST(copying->left, PAGE - copying->address % PAGE);
    copy_to_ring(copying->offset, copying->address, size);
    copying->offset += size;
    copying->address += size;
    copying->left -= size;
    return copying->left == 0;
}

INLINE bool report_entry(const Call *call, RecordKind kind, uint32_t flags)
{
    struct task_struct *task = current_task();
    const uint64_t thread_pointer = BPF_CORE_READ(task, thread.THREAD_POINTER);
    RunningGoroutine running = {0};
    if (call->process_flags & PROCESS_HAS_GOROUTINES)
        find_goroutine(&call->registers, &running);
    if (running.is_aside) {
        report_hook(call->thread, (HookTag){.kind = HOOK_SYSTEM_STACK}, &running, 0);
        flags |= ENTRY_IS_ASIDE;
    }
    uint64_t bytes = running.used ?: stack_bytes_of(call, thread_pointer);
    bytes = LEAST(bytes, MAX_COPIED_STACK);
    Reservation record = reserve(call->thread, kind, sizeof(EntryRecord) + bytes, ROOM_FOR_STACKS);
    if (!record.start) {
        record = reserve(call->thread, kind, sizeof(EntryRecord), ROOM_FOR_CALLS);
        flags |= ENTRY_LACKS_STACK;
        bytes = 0;
    }
    EntryRecord *entry = record.start;
    if (!entry)
        return false;
    entry->registers = call->registers;
    entry->thread_pointer = thread_pointer;
    entry->goroutine = running.address;
    entry->goroutine_depth = running.depth;
    entry->flags = flags;
    entry->stack_bytes = (uint32_t)bytes;
    entry->clone_flags = argument_at(call, 1);
    if (call->plan.action == ACTION_CLONE3)
        bpf_probe_read_user(&entry->clone_flags, sizeof(uint64_t), (void *)argument_at(call, 1));
    /* A large buffer in a frame may have pages that were never touched. */
    Copying copying = {record.offset + offsetof(EntryRecord, stack), call->registers.sp, bytes};
    bpf_loop(MAX_COPIED_STACK / PAGE + 1, copy_page, &copying, 0);
    commit(record);
    return true;
}

INLINE bool is_watched_on(const Call *call, int descriptor_flags)
{
    return descriptor_flags & DESCRIPTOR_IS_SOCKET ? call->plan.on_sockets : call->plan.on_files;
}

INLINE void enter(const Call *call, uint32_t flags)
{
    KernelThread *thread = call->thread;
    const CallPlan *plan = &call->plan;
    const int fd = (int)argument_at(call, plan->descriptor_at);
    thread->call_state = CALL_NONE;
    if (plan->action == ACTION_MAP || (plan->action == ACTION_CLOSE && flags & ENTRY_WAS_UNSEEN))
        return;
    const int own = plan->descriptor_at ? describe(fd, DESCRIPTOR_USED) : 0;
    const int source =
        plan->source_at ? describe((int)argument_at(call, plan->source_at), DESCRIPTOR_USED) : 0;
    if (plan->action == ACTION_CLOSE)
        forget_descriptor(thread, fd);
    if (plan->descriptor_at && !is_watched_on(call, own))
        flags |= ENTRY_SKIPS_DESCRIPTOR;
    if (!plan->source_at || !is_watched_on(call, source))
        flags |= ENTRY_SKIPS_SOURCE;
    if (flags & ENTRY_SKIPS_DESCRIPTOR && flags & ENTRY_SKIPS_SOURCE)
        return;
    thread->descriptor_flags = (uint32_t)own;
    if ((own | source) >= 0 && report_entry(call, RECORD_ENTRY, flags))
        thread->call_state = CALL_REPORTED;
    else
        lose_call(thread);
}

typedef struct {
    Copying copying; /* its address is that of the list of buffers */
    uint64_t copied;
} Gathering;

static long copy_buffer(uint32_t index, Gathering *gathering)
{
    Copying *copying = &gathering->copying;
    UserBuffer buffer = {0};
    if (bpf_probe_read_user(&buffer, sizeof buffer, (UserBuffer *)copying->address + index) != 0)
        return 1;
    const uint64_t size = LEAST(buffer.size, copying->left);
    if (copy_to_ring(copying->offset + gathering->copied, buffer.start, size) != 0)
        return 1;
    gathering->copied += size;
    copying->left -= size;
    return copying->left == 0;
}

typedef struct {
    uint64_t messages, bytes;
} Batch;

static long count_message(uint32_t index, Batch *batch)
{
    uint32_t moved = 0;
    bpf_probe_read_user(&moved, sizeof moved, &((UserMessage *)batch->messages)[index].moved);
    batch->bytes += moved;
    return 0;
}

/* The call's arguments as one message, which is the first of a batch. */
INLINE UserMessage message_of(const Call *call)
{
    UserMessage message = {.buffers = argument_at(call, 2), .buffer_count = argument_at(call, 3)};
    const CallAction action = call->plan.action;
    if (action == ACTION_SENDMSG || action == ACTION_SENDMMSG) {
        bpf_probe_read_user(&message, offsetof(UserMessage, moved), (void *)argument_at(call, 2));
        message.flags = (uint32_t)argument_at(call, action == ACTION_SENDMSG ? 3 : 4);
    } else if (action == ACTION_SENDTO) {
        message.flags = (uint32_t)argument_at(call, 4);
        message.name = argument_at(call, 5);
        message.name_bytes = (uint32_t)argument_at(call, 6);
        if (call->plan.receives && message.name)
            bpf_probe_read_user(&message.name_bytes, sizeof(uint32_t),
                                (void *)argument_at(call, 6));
    }
    return message;
}

/* The thread has yet to return, so its buffers still hold what the call moved. */
INLINE bool report_transfer(const Call *call, int64_t result)
{
    const CallAction action = call->plan.action;
    const uint32_t descriptor = call->thread->descriptor_flags;
    const UserMessage message = message_of(call);
    const bool copies = settings.copies_bytes && descriptor & DESCRIPTOR_COPIES &&
                        !(call->plan.receives && message.flags & FLAGS_THAT_COPY_NOTHING);
    const bool has_peer = descriptor & DESCRIPTOR_IS_DATAGRAM && message.name &&
                          action != ACTION_SENDMMSG && message.name_bytes <= ADDRESS_BYTES;
    /* Its first send gives a datagram socket its port. */
    if (descriptor & DESCRIPTOR_IS_DATAGRAM && !call->plan.receives)
        describe((int)argument_at(call, call->plan.descriptor_at), DESCRIPTOR_USED);
    Batch batch = {argument_at(call, 2), action == ACTION_SENDMMSG ? 0 : (uint64_t)result};
    /* Only a batch's first message is copied, and its buffers may have room to spare. */
    Batch first = batch;
    if (action == ACTION_SENDMMSG) {
        count_message(0, &first);
        bpf_loop((uint32_t)LEAST(result, MAX_BUFFERS), count_message, &batch, 0);
    }
    const uint64_t bytes = copies     ? LEAST(first.bytes, MAX_COPIED_BYTES)
                           : has_peer ? message.name_bytes
                                      : 0;
    const Reservation record =
        reserve(call->thread, RECORD_EXIT, sizeof(ExitRecord) + bytes, ROOM_FOR_CALLS);
    ExitRecord *exit = record.start;
    if (!exit)
        return false;
    const uint64_t offset = record.offset + offsetof(ExitRecord, bytes);
    exit->result = (int64_t)batch.bytes;
    if (call->plan.receives && descriptor & DESCRIPTOR_IS_TCP)
        exit->arrived_ns = last_arrival_ns((int)argument_at(call, call->plan.descriptor_at));
    exit->messages = action == ACTION_SENDMMSG ? (uint32_t)result : 1;
    if (copies && action >= ACTION_WRITEV) {
        Gathering gathering = {{offset, message.buffers, bytes}};
        bpf_loop((uint32_t)LEAST(message.buffer_count, MAX_BUFFERS), copy_buffer, &gathering, 0);
        exit->copied_bytes = (uint32_t)gathering.copied;
    } else if (bytes && copy_to_ring(offset, copies ? message.buffers : message.name, bytes) == 0) {
        exit->copied_bytes = copies ? (uint32_t)bytes : 0;
        exit->peer_bytes = copies ? 0 : (uint32_t)bytes;
    }
    commit(record);
    return true;
}

INLINE bool report_exit(const Call *call, int64_t result)
{
    const CallPlan *plan = &call->plan;
    if (plan->action >= ACTION_TRANSFER && plan->action <= ACTION_SENDMMSG && result > 0)
        return report_transfer(call, result);
    int32_t outputs[2] = {0};
    const void *output = (void *)(argument_at(call, plan->output_at) + plan->output_offset);
    int described = 0;
    if (plan->action == ACTION_OPEN && result >= 0) {
        described = describe((int)result, DESCRIPTOR_OPENED);
    } else if (plan->action == ACTION_CHANGE) {
        described = describe((int)argument_at(call, plan->descriptor_at), DESCRIPTOR_CHANGED);
    } else if (plan->action == ACTION_PAIR && result == 0) {
        bpf_probe_read_user(outputs, sizeof outputs, output);
        described =
            describe(outputs[0], DESCRIPTOR_OPENED) | describe(outputs[1], DESCRIPTOR_OPENED);
    } else if (plan->action == ACTION_STATUS && result >= 0) {
        bpf_probe_read_user(outputs, sizeof *outputs, output);
    }
    if (described < 0)
        return false;
    const Reservation record =
        reserve(call->thread, RECORD_EXIT, sizeof(ExitRecord), ROOM_FOR_CALLS);
    ExitRecord *exit = record.start;
    if (!exit)
        return false;
    exit->result = result;
    exit->outputs[0] = outputs[0];
    exit->outputs[1] = outputs[1];
    commit(record);
    return true;
}

INLINE void report_mapping(const Call *call, int64_t address)
{
    const bool is_code =
        argument_at(call, 3) & PROT_EXEC && !(argument_at(call, 4) & MAP_ANONYMOUS);
    const bool is_shared = argument_at(call, 4) & MAP_SHARED;
    if (address < 0 || (!is_code && !is_shared))
        return;
    const Reservation record =
        reserve(call->thread, RECORD_MAPPING, sizeof(MappingRecord), ROOM_FOR_LIVES);
    MappingRecord *mapping = record.start;
    if (!mapping)
        return;
    mapping->start = (uint64_t)address;
    mapping->end = (uint64_t)address + argument_at(call, 2);
    mapping->is_code = is_code;
    mapping->is_shared = is_shared;
    commit(record);
    if (is_code)
        wake_collector();
}

SEC("raw_tp/sys_enter")
int on_entry(struct bpf_raw_tracepoint_args *context)
{
    Call call = {0};
    if (read_call(&call, (void *)context->args[0]))
        enter(&call, 0);
    return 0;
}

SEC("raw_tp/sys_exit")
int on_exit(struct bpf_raw_tracepoint_args *context)
{
    Call call = {0};
    if (!read_call(&call, (void *)context->args[0]))
        return 0;
    const int64_t result = (int64_t)context->args[1];
    if (call.thread->call_state == CALL_UNKNOWN)
        enter(&call, ENTRY_WAS_UNSEEN);
    if (call.plan.action == ACTION_MAP)
        report_mapping(&call, result);
    else if (call.thread->call_state == CALL_REPORTED && !report_exit(&call, result))
        lose_call(call.thread);
    call.thread->call_state = CALL_NONE;
    return 0;
}
