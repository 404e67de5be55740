/* A library to preload, which applies a plan to its own process without the shim.
 *
 * PLAN_MODULE is part of the module's path, or empty for the program. PLAN_TOOL is plan_probes, and
 * PLAN_FOLDER gets the object, the tool's output as `plan`, and at exit `counts`: a line "ADDRESS
 * ENTRIES RETURNS TAIL_JUMPS STRAYS" for each function that ran. A stray is an exit that has no
 * entry at its stack address. With PLAN_LATER, the program calls apply_plan() itself. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_FUNCTIONS = 1 << 18, MAX_DEPTH = 1 << 14, NUMBER_SHIFT = 11, STRAYS = 3 };

static unsigned long starts[MAX_FUNCTIONS], counts[MAX_FUNCTIONS][4];
static struct {
    unsigned long number, sp;
} open_calls[MAX_DEPTH];
static int depth;

__attribute__((used, no_caller_saved_registers, target("general-regs-only"))) static void
count(const unsigned long *word)
{
    const unsigned long number = *word >> NUMBER_SHIFT, site = *word & 3;
    const unsigned long sp = (unsigned long)word + 144;
    counts[number][site]++;
    while (depth > 0 && open_calls[depth - 1].sp < sp + (site == 0))
        depth--;
    if (site == 0) {
        open_calls[depth].number = number;
        open_calls[depth++].sp = sp;
    } else if (depth > 0 && open_calls[depth - 1].sp == sp &&
               open_calls[depth - 1].number == number) {
        depth--;
    } else {
        counts[number][STRAYS]++;
    }
}

__attribute__((visibility("hidden"))) void routine(void);
__asm__(".text\nroutine: .cfi_startproc\n"
        "pushf\n.cfi_adjust_cfa_offset 8\n"
        "push %rdi\n.cfi_adjust_cfa_offset 8\n"
        "lea 24(%rsp), %rdi\ncall count\n"
        "pop %rdi\n.cfi_adjust_cfa_offset -8\n"
        "popf\n.cfi_adjust_cfa_offset -8\n"
        "ret\n.cfi_endproc");

static void require(int holds, const char *what)
{
    if (!holds) {
        fprintf(stderr, "apply_plan: cannot %s\n", what);
        _exit(99);
    }
}

static int find_module(struct dl_phdr_info *info, size_t size, void *found)
{
    *(struct dl_phdr_info *)found = *info;
    return strstr(info->dlpi_name, getenv("PLAN_MODULE")) != NULL;
}

static char *path_of(const char *name)
{
    char *path;
    require(asprintf(&path, "%s/%s", getenv("PLAN_FOLDER"), name) > 0, "allocate");
    return path;
}

static void write_patches(FILE *plan)
{
    const int memory = open("/proc/self/mem", O_RDWR);
    char line[256], hex[80];
    unsigned long address, functions = 0;
    while (fgets(line, sizeof line, plan)) {
        if (sscanf(line, "function %lx", &address) == 1)
            starts[functions++] = address;
        if (sscanf(line, "patch %lx %79s", &address, hex) != 2)
            continue;
        unsigned char bytes[40];
        ssize_t size = 0;
        while (sscanf(hex + 2 * size, "%2hhx", &bytes[size]) == 1)
            size++;
        require(pwrite(memory, bytes, size, address) == size, "patch");
    }
    close(memory);
}

void apply_plan(void)
{
    struct dl_phdr_info module;
    require(dl_iterate_phdr(find_module, &module), "find the module");
    const unsigned long near = (unsigned long)module.dlpi_phdr & -4096UL;
    const unsigned long address = module.dlpi_addr ? near - (1 << 30) : near + (3 << 29);
    char *command;
    require(asprintf(&command, "'%s' --place '%s' %lx %lx %lx '%s' > '%s'", getenv("PLAN_TOOL"),
                     path_of("stubs.so"), module.dlpi_addr, address, (unsigned long)routine,
                     realpath(*module.dlpi_name ? module.dlpi_name : "/proc/self/exe", NULL),
                     path_of("plan")) > 0,
            "allocate");
    require(system(command) == 0, "plan");
    const struct link_map *object = dlopen(path_of("stubs.so"), RTLD_NOW);
    require(object && object->l_addr == 0, "load the object at its address");
    FILE *plan = fopen(path_of("plan"), "r");
    write_patches(plan);
    fclose(plan);
    memset(counts, 0, sizeof counts); /* libc may have run with half of its patches */
}

__attribute__((constructor)) static void begin(void)
{
    unsetenv("LD_PRELOAD");
    if (!getenv("PLAN_LATER"))
        apply_plan();
}

__attribute__((destructor)) static void report(void)
{
    FILE *file = fopen(path_of("counts"), "w");
    for (int i = 0; i < MAX_FUNCTIONS && starts[i]; i++)
        if (counts[i][0] + counts[i][1] + counts[i][2] > 0)
            fprintf(file, "%lx %lu %lu %lu %lu\n", starts[i], counts[i][0], counts[i][1],
                    counts[i][2], counts[i][STRAYS]);
    fclose(file);
}
