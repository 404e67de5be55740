// Programs that look at what putting probes in, and taking them out, has done to them.
#include "../../record/programs/cases.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>

// The second instruction lies within the bytes of a jump at the entry, and may fault.
int load(const int *place);
// It has no unwind data, so it cannot take a probe.
int unprobeable(void);
__asm__(".text\n.p2align 4\n.globl load\n.type load, @function\n"
        "load: .cfi_startproc\n xor %eax, %eax\n add (%rdi), %eax\n add $1, %eax\n add $1, %eax\n"
        " add $1, %eax\n sub $3, %eax\n ret\n .cfi_endproc\n.size load, . - load\n"
        ".p2align 4\n.globl unprobeable\n.type unprobeable, @function\n"
        "unprobeable: mov $7, %eax\n ret\n.size unprobeable, . - unprobeable\n.p2align 4\n");

static int count_lines(const char *path, const char *text)
{
    FILE *file = fopen(path, "r");
    int count = 0;
    for (char line[512]; fgets(line, sizeof line, file);)
        count += strstr(line, text) != NULL;
    fclose(file);
    return count;
}

static void use_plugin(void)
{
    void *plugin = dlopen(arguments[2], RTLD_NOW);
    CHECK(plugin);
    ((void (*)(void))dlsym(plugin, "plugin_entry"))();
    dlclose(plugin);
}

static void report_tracer(void)
{
    FACT(traced, !count_lines("/proc/self/status", "TracerPid:\t0"));
}

CASE(looking)
{
    CHECK(errno == 0 && !dlerror() && dup(0) == 3);
    CHECK(load(&(int){7}) == unprobeable());
    use_plugin();
    CHECK(!dlerror() && dup(0) == 4 && count_lines("/proc/self/maps", " rwx") == 0);
    report_tracer();
}

CASE(reloading)
{
    for (int i = 0; i < 40; i++)
        use_plugin();
    FACT(mappings, count_lines("/proc/self/maps", "heddle-probes"));
    report_tracer();
}

CASE(prompted)
{
    dprintf(1, "ready\n");
    for (char word; read(0, &word, 1) == 1; dprintf(1, "done\n"))
        use_plugin();
}

// As systemd's MemoryDenyWriteExecute, but with another answer than EPERM.
static void install_filter(unsigned action)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mprotect, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, PROT_EXEC, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, action),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){6, code}) == 0);
}

CASE(filtering)
{
    install_filter(SECCOMP_RET_KILL_PROCESS);
    load(&(int){0});
    use_plugin();
}

CASE(denying)
{
    enum { SET_MDWE = 65 };
    CHECK(prctl(SET_MDWE, 1, 0, 0, 0) == 0);
    load(&(int){0});
    use_plugin();
}

CASE(launching_filtered)
{
    install_filter(SECCOMP_RET_KILL_PROCESS);
    CHECK(execv(arguments[2], arguments + 2) == 0);
}

CASE(launching_harmlessly_filtered)
{
    install_filter(SECCOMP_RET_ALLOW);
    CHECK(execv(arguments[2], arguments + 2) == 0);
}

static int *guarded;

static void load_with_fault(void (*handler)(int))
{
    guarded = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    signal(SIGSEGV, handler);
    CHECK(load(guarded) == 42);
}

static void end_fault(void)
{
    mprotect(guarded, 4096, PROT_READ | PROT_WRITE);
    *guarded = 42;
}

static void *outer_return;

static void unwind(int number)
{
    void *frames[32];
    int count = backtrace(frames, 32);
    while (count > 0 && frames[count - 1] != outer_return)
        count--;
    FACT(unwound, count > 0 && number == SIGSEGV);
    end_fault();
}

CASE(unwinding)
{
    outer_return = __builtin_return_address(0);
    load_with_fault(unwind);
    KEEP_FRAME();
}

static void await_word(int number)
{
    char word = (char)number;
    dprintf(1, "ready\n");
    CHECK(read(0, &word, 1) == 1);
    end_fault();
}

static void *wait_in_handler(void *unused)
{
    load_with_fault(await_word);
    return unused;
}

CASE(interrupted)
{
    finish(start(wait_in_handler, NULL));
    for (char word; dprintf(1, "done\n") && read(0, &word, 1) == 1;)
        load(guarded);
}

CASE(interrupted_later)
{
    char word;
    dprintf(1, "ready\n");
    CHECK(read(0, &word, 1) == 1);
    interrupted();
}

static void *spin(void *unused)
{
    for (int i = 0;; i++) {
        CHECK(load(&i) == i);
        if (i % 1000 == 0)
            usleep(100);
    }
    return unused;
}

CASE(spinning)
{
    char code[16];
    memcpy(code, load, sizeof code);
    start(spin, NULL);
    start(spin, NULL);
    dprintf(1, "ready\n");
    for (char word; read(0, &word, 1) == 1;) {
        CHECK(unprobeable() == 7);
        dprintf(1, "%s %d\n", memcmp(code, load, sizeof code) ? "patched" : "original",
                count_lines("/proc/self/maps", "heddle-probes"));
    }
    _exit(0);
}
