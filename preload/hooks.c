/* Calls that are no boundaries, but that change what the shim knows or may do. */
#include "preload/arena.h"
#include "preload/bad_pointers.h"
#include "preload/descriptors.h"
#include "preload/kernel.h"
#include "preload/mappings.h"
#include "preload/probe_objects.h"
#include "preload/readable_memory.h"
#include "preload/record.h"
#include "preload/ring.h"
#include "preload/rules.h"
#include "preload/sandbox.h"
#include "preload/stdio_hooks.h"
#include "preload/text.h"

#include <dlfcn.h>
#include <link.h>
#include <linux/seccomp.h>
#include <netinet/udp.h>
#include <stdio.h>
#include <sys/prctl.h>

/* Both of these make reading the time-stamp counter a fault. */
static void retire(const char *reason)
{
    if (!shim.ring_limit)
        return;
    HOLD_SIGNALS;
    thread_note((Slot){.kind = SLOT_RETIRED, .value = text_length(reason)}, reason);
    shim_retire();
}

static void copy_filter(const struct sock_fprog *given)
{
    static Arena arena;
    /* Libraries pass NULL to learn, from EFAULT, that the kernel has filters. */
    if (is_bad_buffer(given, sizeof *given) || given->len > BPF_MAXINSNS)
        return;
    const size_t bytes = given->len * sizeof *given->filter;
    if (is_bad_buffer(given->filter, bytes))
        return;
    BpfFilter *filter = arena_take(&arena, sizeof *filter + bytes);
    if (!filter) {
        shim_retire();
        return;
    }
    filter->length = given->len;
    bytes_copy(filter->code, given->filter, bytes);
    sandbox_add_filter(filter);
}

static void before_seccomp(bool strict, long filter)
{
    if (strict)
        retire("it entered seccomp's strict mode");
    else if (shim.ring_limit)
        copy_filter((const void *)filter);
}

static void before_prctl(const long *arguments)
{
    const int option = (int)arguments[0];
    if (option == PR_SET_SECCOMP &&
        (arguments[1] == SECCOMP_MODE_STRICT || arguments[1] == SECCOMP_MODE_FILTER))
        before_seccomp(arguments[1] == SECCOMP_MODE_STRICT, arguments[2]);
    else if (option == PR_SET_TSC && arguments[1] == PR_TSC_SIGSEGV)
        retire("it forbade reading the time-stamp counter");
}

long record_prctl(Call *call)
{
    before_prctl(call->arguments);
    const long returned = call_real(call);
    if ((int)call->arguments[0] == PR_SET_NAME)
        thread_report(false);
    return returned;
}

static void before_setsockopt(const long *arguments)
{
    if ((int)arguments[1] == SOL_UDP && (int)arguments[2] == UDP_SEGMENT)
        descriptors_expect_segments();
}

long record_set_option(Call *call)
{
    before_setsockopt(call->arguments);
    return call_real(call);
}

/* Treats syscall(SYS_NAME, ...) as a call of NAME. */
static long exec_by_number(const Call *call, RowId id, long (*form)(Call *))
{
    Call named = {.id = id,
                  .groups = WATCH_THREAD,
                  .traits = RETURNS_INT,
                  .detail = LAUNCH_TAKES_ENVIRONMENT,
                  .frame = call->frame};
    for (size_t i = 1; i < REGISTER_ARGUMENTS; i++)
        named.arguments[i - 1] = call->arguments[i];
    return (int)form(&named);
}

static long set_up_io_uring(Call *call)
{
    const long returned = call_real_with_seven(call);
    if (returned >= 0 && shim.ring_limit)
        thread_note((Slot){.kind = SLOT_IO_URING}, NULL);
    return returned;
}

long record_syscall(Call *call)
{
    const long *arguments = call->arguments + 1;
    const unsigned first = (unsigned)arguments[0], second = (unsigned)arguments[1];
    switch (call->arguments[0]) {
    case SYS_futex:
        return futex_call(call);
    case SYS_execve:
        return exec_by_number(call, ID_execve, record_exec);
    case SYS_execveat:
        return exec_by_number(call, ID_execveat, record_exec_at);
    case SYS_close:
        descriptors_forget(first, first);
        break;
    case SYS_close_range:
        descriptors_forget(first, second);
        break;
    case SYS_dup2:
    case SYS_dup3:
        descriptors_forget(second, second);
        break;
    case SYS_mlockall:
        return memory_lock_all(call, (int)first);
    case SYS_io_uring_setup:
        return set_up_io_uring(call);
    case SYS_mprotect:
        readable_memory_before(ID_mprotect, (const uint64_t *)arguments);
        break;
    case SYS_pkey_mprotect:
        readable_memory_before(ID_pkey_mprotect, (const uint64_t *)arguments);
        break;
    case SYS_setsockopt:
        before_setsockopt(arguments);
        break;
    case SYS_prctl:
        before_prctl(arguments);
        break;
    case SYS_seccomp:
        /* Strict mode with flags is how libseccomp tests for the system call. */
        if (first == SECCOMP_SET_MODE_FILTER || (first == SECCOMP_SET_MODE_STRICT && !second))
            before_seccomp(first == SECCOMP_SET_MODE_STRICT, arguments[2]);
        break;
    default:
        break;
    }
    const RowId mapping = mapping_row_of_system_call(call->arguments[0]);
    return mapping == ROW_COUNT ? call_real_with_seven(call)
                                : mapping_call(call, mapping, arguments);
}

long record_dlclose(Call *call)
{
    const struct link_map *module = call_pointer(call, 0);
    void *inside = module && watching(WATCH_LOCK) ? module->l_ld : NULL;
    const long returned = call_real(call);
    rules_forget(NULL);
    /* Or a lock that comes to lie there would get the name of one of its variables. */
    if (inside && rules_is_generated((uint64_t)inside))
        thread_note((Slot){.kind = SLOT_UNLOADED, .object = (uint64_t)inside}, NULL);
    return returned;
}

/* A module calls this as it goes, under the loader's lock. So its rules are void before another
 * thread can load something in its place, and also when libc unloads it without dlclose. */
long record_finalize(Call *call)
{
    const long returned = call_real(call);
    if (call_pointer(call, 0))
        rules_forget(call_pointer(call, 0));
    return returned;
}

typedef struct {
    ModuleVisitor *visit;
    void *data;
    bool passes_shim;
    struct dl_phdr_info last;
} Visitor;

static int visit_module(struct dl_phdr_info *module, size_t size, void *data)
{
    Visitor *visitor = data;
    visitor->last = *module;
    const int stop = visitor->visit(module, size, visitor->data);
    return visitor->passes_shim && module->dlpi_addr == real_shim_module()->l_addr ? 0 : stop;
}

static bool is_address_sanitizer(void *code)
{
    struct dl_find_object found;
    if (probe_objects_find(code, &found) != 0)
        return false;
    const char *name = text_base_name(found.dlfo_link_map->l_name);
    return text_after(name, "libasan.") || text_after(name, "libclang_rt.asan");
}

/* AddressSanitizer's runtime refuses to start unless its search for the first library ends at
 * itself. Its option against that would displace the program's own options, or they would it. */
long record_list_modules(Call *call)
{
    Visitor visitor = {call_pointer(call, 0), call_pointer(call, 1),
                       .passes_shim = is_address_sanitizer(call_pointer(call, 0))};
    if (!visitor.passes_shim && !probe_state.first)
        return call_real(call);
    call->arguments[0] = (long)visit_module;
    call->arguments[1] = (long)&visitor;
    return (int)call_real(call) ?: probe_objects_visit(visitor.visit, visitor.data, &visitor.last);
}

long record_find_module(Call *call)
{
    return probe_objects_find(call_pointer(call, 0), call_pointer(call, 1));
}

static long close_inside_libc(const Call *call, int fd)
{
    descriptors_forget((unsigned)fd, (unsigned)fd);
    return call_real(call);
}

long record_open_stream(Call *call)
{
    if (watching(WATCH_SOCKET))
        stdio_note_descriptor((int)call->arguments[0]);
    return call_real(call);
}

long record_close_stream(Call *call)
{
    const FILE *stream = call_pointer(call, call->detail);
    return close_inside_libc(call, stream ? stream->_fileno : -1);
}

/* glibc's DIR begins with its descriptor. */
long record_close_directory(Call *call)
{
    const int *directory = call_pointer(call, 0);
    return close_inside_libc(call, directory ? *directory : -1);
}

long record_close_range(Call *call)
{
    descriptors_forget((unsigned)call->arguments[0],
                       call->id == ID_closefrom ? UINT32_MAX : (unsigned)call->arguments[1]);
    return call_real(call);
}
