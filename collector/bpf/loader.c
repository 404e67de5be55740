#include "collector/bpf/loader.h"

#include "collector/os/own_filter.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <glib.h>
#include <stdio.h>
#include <sys/syscall.h>

/* The verifier's reasons are for whoever changes the program, or reports a kernel that refuses it.
 */
static int print_log(enum libbpf_print_level level, const char *format, va_list arguments)
{
    return level == LIBBPF_WARN && g_getenv("HEDDLE_BPF_LOG") ? vfprintf(stderr, format, arguments)
                                                              : 0;
}

struct bpf_object *bpf_loader_open(const char *start, const char *end)
{
    if (own_filter_kills(SYS_bpf)) {
        errno = EPERM;
        return NULL;
    }
    libbpf_set_print(print_log);
    return bpf_object__open_mem(start, (size_t)(end - start), NULL);
}

bool bpf_loader_load(struct bpf_object *object)
{
    const struct bpf_program *first = bpf_object__find_program_by_name(object, "find_namespace");
    LIBBPF_OPTS(bpf_test_run_opts, once);
    return bpf_object__load(object) == 0 &&
           bpf_prog_test_run_opts(bpf_program__fd(first), &once) == 0;
}
