// Calls back from generated x86-64 code: with a frame pointer, with rbp used for data, and with
// unwind tables given to __register_frame. A recording must show 9 locks under from_generated and
// one unnamed frame; past it a stack reaches run_generated or is marked cut short, never invented.
// probe_lock: 9
#define _GNU_SOURCE
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <unwind.h>

#define NOINLINE __attribute__((noinline, noipa))
#define KEEP_FRAME() __asm__ volatile("" ::: "memory") // stops the call above becoming a jump
#define CHECK(x)                                               \
    do {                                                       \
        if (!(x)) {                                            \
            dprintf(1, "line %d: %s: FAILED\n", __LINE__, #x); \
            _exit(1);                                          \
        }                                                      \
    } while (0)

static pthread_mutex_t probe_mutex = PTHREAD_MUTEX_INITIALIZER;
static int probe_count;

NOINLINE void probe_lock(void)
{
    CHECK(pthread_mutex_lock(&probe_mutex) == 0);
    probe_count++;
    CHECK(pthread_mutex_unlock(&probe_mutex) == 0);
}

void __register_frame(void *tables);
void __deregister_frame(void *tables);

// push rbp; mov rbp, rsp; call rdi; pop rbp; ret
static const unsigned char framed[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
// push rbp; mov ebp, 0x2000; call rdi; pop rbp; ret
static const unsigned char frameless[] = {0x55, 0xbd, 0x00, 0x20, 0x00,
                                          0x00, 0xff, 0xd7, 0x5d, 0xc3};

static struct {
    uint32_t cie_length, cie_id;
    unsigned char cie_body[16];
    uint32_t fde_length, cie_distance;
    uint64_t start, size;
    unsigned char fde_body[8];
    uint32_t end;
} tables = {
    .cie_length = 20,
    .cie_body = {1, 0, 1, 0x78, 16, 0x0c, 7, 8, 0x90, 1}, // CFA = rsp + 8, return address below it
    .fde_length = 28,
    .cie_distance = 28,
    .size = sizeof frameless,
    .fde_body = {0x41, 0x0e, 16, 0x86, 2}, // after the push: CFA = rsp + 16, rbp saved
};

static int registered, reached_caller;
static void *caller_return;

static _Unwind_Reason_Code look_for_caller(struct _Unwind_Context *context, void *arg)
{
    (void)arg;
    if ((void *)_Unwind_GetIP(context) != caller_return)
        return _URC_NO_REASON;
    reached_caller++;
    return _URC_END_OF_STACK;
}

NOINLINE void from_generated(void)
{
    probe_lock();
    if (registered)
        _Unwind_Backtrace(look_for_caller, NULL);
    KEEP_FRAME();
}

NOINLINE void run_generated(void *code)
{
    caller_return = __builtin_return_address(0);
    for (int i = 0; i < 3; i++)
        ((void (*)(void (*)(void)))code)(from_generated);
    KEEP_FRAME();
}

int main(void)
{
    alarm(60);
    char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(code != MAP_FAILED);
    memcpy(code, framed, sizeof framed);
    memcpy(code + 64, frameless, sizeof frameless);
    memcpy(code + 128, frameless, sizeof frameless);
    CHECK(mprotect(code, 4096, PROT_READ | PROT_EXEC) == 0);
    run_generated(code);
    run_generated(code + 64);

    tables.start = (uintptr_t)(code + 128);
    __register_frame(&tables);
    registered = 1;
    run_generated(code + 128);
    __deregister_frame(&tables);
    CHECK(reached_caller == 3 && probe_count == 9);
    puts("jit-frames ok");
    return 0;
}
