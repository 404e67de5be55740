#include "collector/ptrace/stub.h"

#include "collector/os/procfs.h"
#include "collector/ptrace/stack_room.h"

#include <elf.h>
#include <errno.h>

CONTINUATION_STUB(stub_code);

#define STUB_BYTES ((size_t)(stub_code_end - stub_code))
#define RETURN_OFFSET ((uint64_t)(stub_code_return - stub_code))

enum { MAX_STUB_BYTES = 256 };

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

/* The bytes of the executable mapping whose line has `name`, or NULL. */
static char *read_code(const Target *target, char **lines, const char *name, uint64_t *start,
                       size_t *bytes)
{
    for (char **line = lines; *line; line++) {
        if (!strstr(*line, " r-xp ") || !strstr(*line, name))
            continue;
        char *dash = NULL;
        *start = g_ascii_strtoull(*line, &dash, 16);
        *bytes = g_ascii_strtoull(dash + 1, NULL, 16) - *start;
        g_autofree char *code = g_try_malloc(*bytes);
        return code && target_read(target, *start, code, *bytes) ? g_steal_pointer(&code) : NULL;
    }
    return NULL;
}

static uint64_t find_in_shim(const Target *target, char **lines)
{
    uint64_t start = 0;
    size_t bytes = 0;
    g_autofree char *code = read_code(target, lines, "/libheddle.so", &start, &bytes);
    const char *found = code ? memmem(code, bytes, stub_code, STUB_BYTES) : NULL;
    return found ? start + (uint64_t)(found - code) : 0;
}

/* The vDSO's last page ends with padding, after section headers that no program needs. */
static uint64_t put_in_vdso(const Target *target, char **lines)
{
    uint64_t start = 0;
    size_t bytes = 0;
    g_autofree Elf64_Ehdr *header = (void *)read_code(target, lines, " [vdso]", &start, &bytes);
    if (!header || !header->e_shoff || header->e_shoff + sizeof(Elf64_Shdr) + STUB_BYTES > bytes)
        return 0;
    const uint64_t address = start + bytes - STUB_BYTES;
    return target_write(target, address, stub_code, STUB_BYTES) ? address : 0;
}

/* The shim's copy comes first, since only that has unwind data. */
static uint64_t find_place(const Target *target)
{
    if (last_found.pid == target->pid && is_stub(target, last_found.address))
        return last_found.address;
    g_autofree char *maps = procfs_read("%d/maps", target->tid);
    g_auto(GStrv) lines = g_strsplit(maps ?: "", "\n", -1);
    last_found.pid = target->pid;
    return last_found.address = find_in_shim(target, lines) ?: put_in_vdso(target, lines);
}

void stub_forget(void)
{
    last_found.pid = 0;
}

bool stub_can_enter(const Target *target, uint64_t thread_pointer, uint64_t sp)
{
    return stack_has_room(target, thread_pointer, sp, sizeof(Continuation)) && find_place(target);
}

bool stub_enter(const Target *target, const Registers *registers, const Continuation *continuation)
{
    if (!stub_can_enter(target, machine_thread_pointer(registers), machine_sp(registers)))
        return false;
    const uint64_t place = find_place(target), sp = machine_sp(registers) - sizeof *continuation;
    Registers inside = *registers;
    machine_set_pc(&inside, place + RETURN_OFFSET);
    machine_set_sp(&inside, sp);
    machine_set_syscall(&inside, continuation->steps[0].number, continuation->steps[0].arguments,
                        STEP_ARGUMENTS);
    machine_set_result(&inside, -ERESTARTNOHAND);
    return target_write(target, sp, continuation, offsetof(Continuation, red_zone)) &&
           machine_set(target->tid, &inside);
}

bool stub_find(const Target *target, const Registers *registers, Continuation *continuation)
{
    return machine_syscall(registers) >= 0 &&
           is_stub(target, machine_pc(registers) - RETURN_OFFSET) &&
           target_read(target, machine_sp(registers), continuation, sizeof *continuation) &&
           continuation->step < CONTINUATION_STEPS;
}

static void add_to_count(const Target *target, uint64_t address, int64_t amount)
{
    uint32_t count = 0;
    target_read(target, address, &count, sizeof count);
    count += (uint32_t)amount;
    target_write(target, address, &count, sizeof count);
}

bool stub_leave(const Target *target, Registers *registers, const Continuation *continuation)
{
    const ContinuationStep *step = &continuation->steps[continuation->step];
    const uint64_t result_at = machine_sp(registers) + offsetof(Continuation, result);
    int64_t result = machine_result(registers);
    if (result == -EINTR || machine_will_restart(registers)) {
        result = continuation->is_partial ? continuation->result : -EINTR;
    } else if (result > 0 && step->sum_at) {
        add_to_count(target, step->sum_at, result);
        target_read(target, result_at, &result, sizeof result);
    } else if (result <= 0 || result >= step->returned_below) {
        return false;
    }
    machine_set_pc(registers, continuation->pc);
    machine_set_sp(registers, machine_sp(registers) + sizeof *continuation);
    machine_set_syscall(registers, continuation->number, continuation->arguments, STEP_ARGUMENTS);
    machine_set_result(registers, result);
    return true;
}

bool stub_continues(pid_t tid, uint64_t sp, uint64_t call_sp, uint64_t call_pc)
{
    uint64_t pc = 0;
    const struct iovec ours = {&pc, sizeof pc};
    const struct iovec its = {(void *)(sp + offsetof(Continuation, pc)), sizeof pc};
    return sp + sizeof(Continuation) == call_sp &&
           process_vm_readv(tid, &ours, 1, &its, 1, 0) > 0 && pc == call_pc;
}
