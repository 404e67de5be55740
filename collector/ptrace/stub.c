#include "collector/ptrace/stub.h"

#include "collector/os/procfs.h"
#include "collector/ptrace/stack_room.h"
#include "collector/ptrace/vdso.h"

#include <errno.h>

CONTINUATION_STUB(stub_code);

#define STUB_BYTES ((size_t)(stub_code_end - stub_code))
#define RETURN_OFFSET ((uint64_t)(stub_code_return - stub_code))

enum { MAX_STUB_BYTES = 256 };

/* glibc's thread descriptor begins with a tcbhead_t. Most of that has been unused since 2.26, and
 * stays because other programs depend on its size. */
enum { TCB_UNUSED_OFFSET = 128, TCB_UNUSED_BYTES = 576 };
G_STATIC_ASSERT(sizeof(Continuation) <= TCB_UNUSED_BYTES);

/* A process's threads come one after another, and its mappings take long to read. */
static struct {
    pid_t pid;
    uint64_t address;
} last_found;

static bool is_stub(const Target *target, uint64_t address)
{
    char code[MAX_STUB_BYTES];
    return target_read(target, address, code, STUB_BYTES) &&
           memcmp(code, stub_code, STUB_BYTES) == 0;
}

/* Copies the executable mapping whose line has `name`. Its bytes are NULL if that fails. */
static CodeCopy read_code(const Target *target, char **lines, const char *name)
{
    CodeCopy code = {0};
    for (char **line = lines; *line && !code.size; line++) {
        if (!strstr(*line, " r-xp ") || !strstr(*line, name))
            continue;
        char *dash = NULL;
        code.address = g_ascii_strtoull(*line, &dash, 16);
        code.size = g_ascii_strtoull(dash + 1, NULL, 16) - code.address;
        code.bytes = g_try_malloc(code.size);
        if (code.bytes && !target_read(target, code.address, code.bytes, code.size))
            g_clear_pointer(&code.bytes, g_free);
    }
    return code;
}

static uint64_t find_in_mapping(const Target *target, char **lines, const char *name, bool may_add)
{
    const CodeCopy code = read_code(target, lines, name);
    g_autofree char *bytes = code.bytes;
    const char *found = bytes ? memmem(bytes, code.size, stub_code, STUB_BYTES) : NULL;
    if (found)
        return code.address + (uint64_t)(found - bytes);
    return bytes && may_add ? vdso_add_stub(target, &code, stub_code, STUB_BYTES,
                                            (size_t)(stub_code_tail - stub_code))
                            : 0;
}

static uint64_t find_place(const Target *target)
{
    if (last_found.pid == target->pid && is_stub(target, last_found.address))
        return last_found.address;
    g_autofree char *maps = procfs_read("%d/maps", target->tid);
    g_auto(GStrv) lines = g_strsplit(maps ?: "", "\n", -1);
    last_found.pid = target->pid;
    return last_found.address = find_in_mapping(target, lines, "/libheddle.so", false)
                                    ?: find_in_mapping(target, lines, " [vdso]", true);
}

void stub_forget(void)
{
    last_found.pid = 0;
}

/* It is in use if a signal handler has interrupted the stub, or has jumped out of it. */
static bool is_descriptor_free(const Target *target, uint64_t thread_pointer)
{
    static const char zeros[TCB_UNUSED_BYTES];
    struct {
        uint64_t header[TCB_UNUSED_OFFSET / 8], unused[TCB_UNUSED_BYTES / 8];
    } tcb;
    /* glibc's descriptor points to itself twice; that of musl's only thread, three times. */
    return target_read(target, thread_pointer, &tcb, sizeof tcb) &&
           tcb.header[0] == thread_pointer && tcb.header[2] == thread_pointer &&
           tcb.header[3] != thread_pointer &&
           (tcb.unused[0] == thread_pointer + TCB_UNUSED_OFFSET ||
            memcmp(tcb.unused, zeros, sizeof zeros) == 0);
}

uint64_t stub_find_room(const Target *target, uint64_t thread_pointer, uint64_t sp)
{
    const size_t stack_bytes = RED_ZONE + sizeof(Continuation);
    if (!find_place(target))
        return 0;
    if (is_descriptor_free(target, thread_pointer))
        return thread_pointer + TCB_UNUSED_OFFSET;
    return stack_has_room(target, thread_pointer, sp, stack_bytes) ? sp - stack_bytes : 0;
}

bool stub_enter(const Target *target, const Registers *registers, Continuation *continuation,
                uint64_t address)
{
    const uint64_t place = address ? find_place(target) : 0;
    Registers inside = *registers;
    continuation->saved_base = machine_stub_base(registers);
    machine_set_stub_base(&inside, address);
    machine_set_syscall_return(&inside, place + RETURN_OFFSET);
    if (address != machine_thread_pointer(registers) + TCB_UNUSED_OFFSET)
        machine_set_sp(&inside, address);
    machine_set_syscall(&inside, continuation->steps[0].number, continuation->steps[0].arguments,
                        STEP_ARGUMENTS);
    machine_set_result(&inside, -ERESTARTNOHAND);
    return place && target_write(target, address, continuation, sizeof *continuation) &&
           machine_set(target->tid, &inside);
}

bool stub_find(const Target *target, const Registers *registers, Continuation *continuation)
{
    return machine_syscall(registers) >= 0 &&
           is_stub(target, machine_pc(registers) - RETURN_OFFSET) &&
           target_read(target, machine_stub_base(registers), continuation, sizeof *continuation) &&
           continuation->step < CONTINUATION_STEPS;
}

static void add_to_count(const Target *target, uint64_t address, int64_t amount)
{
    uint32_t count = 0;
    target_read(target, address, &count, sizeof count);
    count += (uint32_t)amount;
    target_write(target, address, &count, sizeof count);
}

/* Only the stub itself copies the size of ancillary data to the program's msghdr. */
static bool has_received_control(const Target *target, const Continuation *continuation)
{
    struct msghdr message;
    return continuation->control_bytes &&
           target_read(target, continuation->steps[continuation->step].arguments[1], &message,
                       sizeof message) &&
           (message.msg_controllen || message.msg_flags & MSG_CTRUNC);
}

bool stub_leave(const Target *target, Registers *registers, const Continuation *continuation)
{
    const ContinuationStep *step = &continuation->steps[continuation->step];
    const uint64_t address = machine_stub_base(registers);
    int64_t result = machine_result(registers);
    if (result == -EINTR || machine_will_restart(registers)) {
        result = continuation->is_partial ? continuation->result : -EINTR;
    } else if (result > 0 && step->sum_at) {
        if (has_received_control(target, continuation))
            return false;
        add_to_count(target, step->sum_at, result);
        target_read(target, address + offsetof(Continuation, result), &result, sizeof result);
    } else if (result <= 0 || step->returns != RETURNS_ANY) {
        return false;
    }
    machine_set_syscall_return(registers, continuation->pc);
    machine_set_sp(registers, continuation->sp);
    machine_set_stub_base(registers, continuation->saved_base);
    machine_set_syscall(registers, continuation->number, continuation->arguments, STEP_ARGUMENTS);
    machine_set_result(registers, result);
    /* It is freed last, in case the tracer dies in between. */
    if (machine_set(target->tid, registers))
        target_write(target, address, &address, sizeof address);
    return true;
}

bool stub_continues(pid_t tid, uint64_t thread_pointer, uint64_t sp, uint64_t call_sp,
                    uint64_t call_pc)
{
    Continuation found;
    const uint64_t address = sp == call_sp ? thread_pointer + TCB_UNUSED_OFFSET : sp;
    return procfs_read_memory(tid, address, &found, sizeof found) == sizeof found &&
           found.saved_base != address && found.pc == call_pc && found.sp == call_sp;
}
