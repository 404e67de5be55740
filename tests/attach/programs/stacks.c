// Threads with little stack to spare, and with data just below it. Each case prints "ready", takes
// a lock for each byte of its input, and at the end checks the data.
#include "../../record/programs/cases.h"

#include <dlfcn.h>
#include <ucontext.h>

enum { DATA_BYTES = 128 << 10, STACK_BYTES = 32 << 10, SPARE_BYTES = 3 << 10, FILLING = 0x5a };

typedef struct {
    _Alignas(4096) char data[DATA_BYTES];
    char stack[STACK_BYTES];
} Block;

static Block *block;

static void serve_here(void)
{
    CHECK(write(1, "ready\n", 6) == 6);
    for (char step; read(0, &step, 1) == 1; probe_lock())
        CHECK(write(1, "done\n", 5) == 5);
}

// The calls are bound beforehand, since the loader needs more stack than is left.
static void serve(void)
{
    volatile char used[(char *)__builtin_frame_address(0) - block->stack - SPARE_BYTES];
    used[0] = 0;
    serve_here();
    CHECK(used[0] == 0);
}

static void fill(Block *place)
{
    block = place;
    memset(block->data, FILLING, DATA_BYTES);
    probe_lock();
    CHECK(read(-1, NULL, 0) < 0 && write(-1, "", 0) < 0);
}

static void check_data(void)
{
    for (size_t i = 0; i < DATA_BYTES; i++)
        CHECK(block->data[i] == FILLING);
    CHECK(dlopen("libm.so.6", RTLD_NOW));
}

static pthread_t start_on(void *stack, size_t bytes, void *(*routine)(void *))
{
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    CHECK(pthread_attr_setstack(&attributes, stack, bytes) == 0);
    CHECK(pthread_create(&thread, &attributes, routine, NULL) == 0);
    return thread;
}

static void run_coroutine(void *stack, size_t bytes, void (*routine)(void))
{
    ucontext_t outer, inner;
    getcontext(&inner);
    inner.uc_stack = (stack_t){.ss_sp = stack, .ss_size = bytes};
    inner.uc_link = &outer;
    makecontext(&inner, routine, 0);
    CHECK(swapcontext(&outer, &inner) == 0);
}

static void *map(size_t bytes)
{
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    return memory;
}

static void *serve_alone(void *unused)
{
    serve();
    check_data();
    exit(0);
    return unused;
}

// One mapping holds the stack and its neighbour, as it does for any thread since glibc 2.42.
CASE(merged)
{
    fill(map(sizeof(Block)));
    start_on(block->stack, STACK_BYTES, serve_alone);
    pthread_exit(NULL);
}

CASE(coroutine_in_heap)
{
    fill(aligned_alloc(_Alignof(Block), sizeof(Block)));
    run_coroutine(block->stack, STACK_BYTES, serve);
    check_data();
}

CASE(coroutine_in_main_stack)
{
    Block local;
    fill(&local);
    run_coroutine(block->stack, STACK_BYTES, serve);
    check_data();
}

// The main stack has grown for this, so its far end is not blank.
CASE(main_stack_in_use)
{
    Block deep[4];
    fill(deep);
    serve_here();
    check_data();
}

// Calls probe_lock on another stack. Its unwind data is wrong, as that of a hand-written switch
// often is: it leads to the words above that stack.
void probe_on(void *top);
__asm__(
    ".text; .type probe_on, @function; probe_on: .cfi_startproc\n"
    "push %rbx; mov %rsp, %rbx; mov %rdi, %rsp; call probe_lock; mov %rbx, %rsp; pop %rbx; ret\n"
    ".cfi_endproc; .size probe_on, . - probe_on");

static char *lower_top;

static void *probe_around_unmapping(void *unused)
{
    probe_on(lower_top);
    CHECK(munmap(lower_top, STACK_BYTES) == 0);
    probe_on(lower_top);
    return unused;
}

// Two coroutines' stacks lie below a thread's with no guard page, and the upper one is unmapped.
CASE(neighbour_unmapped)
{
    lower_top = (char *)map(3 * STACK_BYTES) + STACK_BYTES;
    finish(start_on(lower_top + STACK_BYTES, STACK_BYTES, probe_around_unmapping));
}
