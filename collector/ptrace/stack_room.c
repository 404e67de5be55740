#include "collector/ptrace/stack_room.h"

#include "collector/os/procfs.h"

/* Each of these returns the lowest address of the stack that holds `sp`, or 0. */

/* glibc and musl put a thread's descriptor at the top of its stack's block, and keep the block's
 * address and size in it, side by side. Their offset differs between versions. */
static uint64_t libc_stack_limit(const Target *target, uint64_t thread_pointer, uint64_t sp)
{
    enum { DESCRIPTOR_WORDS = 288, MAX_BYTES_ABOVE = 8192 };
    uint64_t words[DESCRIPTOR_WORDS] = {0};
    if (sp >= thread_pointer ||
        pread(target->memory, words, sizeof words, (off_t)thread_pointer) < 0)
        return 0;
    for (size_t i = 0; i + 1 < DESCRIPTOR_WORDS; i++)
        if (words[i] && words[i] <= sp && words[i + 1] < sp &&
            words[i] + words[i + 1] - thread_pointer <= MAX_BYTES_ABOVE)
            return words[i];
    return 0;
}

/* Go's one thread-local word points to the running goroutine, which begins with its stack's ends.
 */
static uint64_t go_stack_limit(const Target *target, uint64_t thread_pointer, uint64_t sp)
{
    enum { MAX_STACK_BYTES = 1 << 30 };
    uint64_t goroutine = 0, ends[2];
    return target_read(target, thread_pointer - sizeof goroutine, &goroutine, sizeof goroutine) &&
                   target_read(target, goroutine, ends, sizeof ends) && ends[0] <= sp &&
                   sp < ends[1] && ends[1] - ends[0] <= MAX_STACK_BYTES
               ? ends[0]
               : 0;
}

static uint64_t main_stack_limit(const Target *target, uint64_t sp)
{
    g_autofree char *maps = procfs_read("%d/maps", target->tid);
    const char *name = maps ? strstr(maps, " [stack]\n") : NULL;
    const char *line = name ? memrchr(maps, '\n', (size_t)(name - maps)) : NULL;
    if (!line)
        return 0;
    char *dash = NULL;
    const uint64_t start = g_ascii_strtoull(line + 1, &dash, 16);
    return start <= sp && sp < g_ascii_strtoull(dash + 1, NULL, 16) ? start : 0;
}

/* /proc/PID/mem reaches through a guard page, and process_vm_readv does not. But only the first
 * extends the main stack, as the thread's own access would. */
static bool is_accessible(const Target *target, uint64_t address)
{
    char byte = 0;
    return target_read(target, address, &byte, 1) &&
           procfs_read_memory(target->tid, address, &byte, 1) == 1;
}

bool stack_has_room(const Target *target, uint64_t thread_pointer, uint64_t sp, size_t bytes)
{
    if (!is_accessible(target, sp - bytes))
        return false;
    const uint64_t limit = go_stack_limit(target, thread_pointer, sp)
                               ?: libc_stack_limit(target, thread_pointer, sp)
                               ?: main_stack_limit(target, sp);
    return limit && limit <= sp - bytes;
}
