#include "preload/bounds.h"

#include "preload/kernel.h"
#include "preload/real.h"

/* Memory this far below the top is taken for another stack, and probed at every use. */
enum { MAX_STACK_BYTES = 64 << 20 };

extern void *__libc_stack_end;

static uintptr_t page_of(uintptr_t address)
{
    return address & ~(uintptr_t)(PAGE_BYTES - 1);
}

/* A stack without a guard page may lie just above a coroutine's, which can be unmapped at any time.
 * glibc's descriptor of a thread is at the top of its stack, and has the stack's start and size
 * side by side. Their offset is private, so they are known by ending just above the descriptor. A
 * wrong match can only raise the floor, which costs time and no safety. */
static uintptr_t raise_to_block(uintptr_t floor, uintptr_t descriptor)
{
    const uint32_t *bytes = real_in_libc("_thread_db_sizeof_pthread");
    const uintptr_t *words = (const uintptr_t *)descriptor;
    if (!bytes || !kernel_can_read(descriptor + *bytes - 1))
        return floor;
    for (size_t i = 1; i < *bytes / sizeof *words; i++) {
        const uintptr_t start = words[i - 1], end = start + words[i];
        if (start > floor && start < descriptor && end - (descriptor + *bytes) <= PAGE_BYTES)
            floor = start;
    }
    return floor;
}

static void find_top(void)
{
    const bool is_first = KERNEL(getpid, 0) == KERNEL(gettid, 0);
    const uintptr_t top = is_first ? (uintptr_t)__libc_stack_end : cpu_thread_pointer();
    self.stack_low = page_of(top);
    self.stack_floor = top > MAX_STACK_BYTES ? top - MAX_STACK_BYTES : 0;
    if (!is_first)
        self.stack_floor = raise_to_block(self.stack_floor, top);
    atomic_signal_fence(memory_order_seq_cst);
    self.stack_top = page_of(top) + PAGE_BYTES;
}

/* pthread_getattr_np allocates, so the thread's stack is learned instead: it is what can be read
 * without a break from its top down to a live stack pointer. */
uintptr_t bounds_learn(uintptr_t sp)
{
    if (!self.stack_top)
        find_top();
    const uintptr_t own_page_end = page_of(sp) + PAGE_BYTES;
    if (sp < self.stack_floor || sp >= self.stack_top)
        return own_page_end;
    for (uintptr_t page = own_page_end; page < self.stack_low; page += PAGE_BYTES) {
        if (!kernel_can_read(page)) {
            self.stack_floor = page;
            return own_page_end;
        }
    }
    if (sp < self.stack_low)
        self.stack_low = page_of(sp);
    return self.stack_top;
}

bool bounds_admit(Window *window, uintptr_t address)
{
    if (address % sizeof(uint64_t))
        return false;
    if (address >= window->start && address < window->end)
        return true;
    if (address >= self.stack_low && address < self.stack_top)
        *window = (Window){self.stack_low, self.stack_top};
    else if (kernel_can_read(address))
        *window = (Window){page_of(address), page_of(address) + PAGE_BYTES};
    else
        return false;
    return true;
}
