#include "preload/probe_loading.h"

#include "preload/collector_socket.h"
#include "preload/environment.h"
#include "preload/kernel.h"
#include "preload/probe.h"
#include "preload/probe_objects.h"
#include "preload/sandbox.h"
#include "preload/symbols.h"
#include "preload/text.h"
#include "preload/thread.h"

#include <sys/mman.h>
#include <sys/prctl.h>

enum { SLICE_MS = 250 };

/* Headers before Linux 6.3 lack it. */
enum { GET_MEMORY_DENY_WRITE_EXECUTE = 66 };

/* Guarded by the loader's lock. */
static union {
    ProbeQuestion question;
    char bytes[MAX_QUESTION_BYTES];
} listing;

/* A tracer has its breakpoint here, so that it finds the probes in. */
__attribute__((noinline, visibility("protected"))) void heddle_modules_settled(void);
void heddle_modules_settled(void)
{
    __asm__ volatile("" ::: "memory"); /* or the call would be dropped */
}

static bool has_original_code(const MappedProbes *probes)
{
    for (const ProbePatch *patch = probes->patches;
         patch < probes->patches + probes->order.patch_count; patch++)
        for (size_t i = 0; i < patch->size; i++)
            if (((const uint8_t *)patch->address)[i] != patch->original[i])
                return false;
    return true;
}

/* Whole mappings change, so that none is split. The code stays executable throughout. */
static bool protect(const ProbeOrder *order, int extra)
{
    bool done = true;
    for (size_t i = 0; i < MAX_CODE_MAPPINGS && order->mappings[i].end; i++)
        done &= KERNEL(mprotect, order->mappings[i].start,
                       order->mappings[i].end - order->mappings[i].start,
                       PROT_READ | PROT_EXEC | extra) == 0;
    return done;
}

static void write_patches(const MappedProbes *probes, bool goes_first)
{
    for (const ProbePatch *patch = probes->patches;
         patch < probes->patches + probes->order.patch_count; patch++)
        if (patch->goes_first == goes_first)
            bytes_copy((void *)patch->address, patch->patched, patch->size);
}

static bool is_writable_code_forbidden(void)
{
    const long arguments[] = {0, PAGE_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC, 0, 0, 0};
    return !sandbox_allows(SYS_mprotect, arguments) ||
           KERNEL(prctl, GET_MEMORY_DENY_WRITE_EXECUTE) > 0;
}

static ProbeResult try_to_put_in(const ProbeOrder *order, int file)
{
    if (is_writable_code_forbidden())
        return PROBES_FORBIDDEN;
    MappedProbes *probes = NULL;
    const ProbeResult result = probe_objects_map(order, file, &probes);
    if (result != PROBES_DONE)
        return result;
    if (!has_original_code(probes))
        return PROBES_CODE_DIFFERS;
    const bool is_writable = protect(order, PROT_WRITE);
    if (is_writable) {
        probes->may_be_patched = true;
        write_patches(probes, true);
        write_patches(probes, false);
    }
    protect(order, 0);
    return is_writable ? PROBES_DONE : PROBES_FORBIDDEN;
}

static ProbeResult put_in(const ProbeOrder *order, int file)
{
    HOLD_SIGNALS;
    process.is_changing_probes = true;
    const ProbeResult result = try_to_put_in(order, file);
    process.is_changing_probes = false;
    return result;
}

/* Planning a large module takes a while, so this waits for as long as the collector runs. */
static bool receive_order(long socket, ProbeOrder *order, int *file, bool *is_cut_short)
{
    uint32_t heartbeat = shim.region->heartbeat;
    for (int silent_ms = 0; silent_ms < STALL_LIMIT_MS;) {
        const long size = collector_socket_receive(socket, order, sizeof *order, file);
        if (size != -EAGAIN)
            return size == sizeof *order && order->kind != PROBE_ORDER_END;
        silent_ms = shim.region->heartbeat == heartbeat ? silent_ms + SLICE_MS : SLICE_MS;
        heartbeat = shim.region->heartbeat;
    }
    shim.region->stalled_at = heartbeat;
    *is_cut_short = true;
    return false;
}

/* False if the collector stalled. */
static bool obey(long socket)
{
    ProbeOrder order;
    bool is_cut_short = false;
    for (int file = -1; receive_order(socket, &order, &file, &is_cut_short);) {
        const uint32_t result = order.kind != PROBE_ORDER_ALLOW_TRACER ? put_in(&order, file)
                                : KERNEL(prctl, PR_SET_PTRACER, order.tracer) == 0 ? PROBES_DONE
                                                                                   : PROBES_FAILED;
        if (file >= 0)
            KERNEL(close, file);
        KERNEL(sendto, socket, &result, sizeof result, MSG_NOSIGNAL);
    }
    return !is_cut_short;
}

static bool is_wanted(uint32_t questions)
{
    return shim.ring_limit && (shim.region->probe_questions & questions) && collector_lives();
}

/* False if the collector could not be reached. */
static bool ask(ProbeQuestion *question, QuestionReason reason)
{
    question->magic = PROBE_QUESTION_MAGIC;
    question->key = launch_info.key;
    question->reason = reason;
    question->known_filters = sandbox_filter_count();
    question->routine = (uint64_t)probe_routine;
    const bool is_stalled = shim.region->stalled_at == shim.region->heartbeat;
    const long socket = is_stalled ? -1 : KERNEL(socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC);
    if (socket < 0)
        return false;
    const bool is_answered =
        collector_socket_send_first(socket, question, probe_question_bytes(question), SLICE_MS) &&
        obey(socket);
    KERNEL(close, socket);
    return is_answered;
}

static void ask_about_modules(QuestionReason reason)
{
    if (!is_wanted(ASK_ABOUT_MODULES) || !thread_join())
        return;
    const uint64_t since = ring_now();
    listing.question.loader_hook = reason == QUESTION_AT_START ? (uint64_t)probe_loading_hook : 0;
    const bool was_heard = ask(&listing.question, reason);
    HOLD_SIGNALS;
    if (!thread_join())
        return;
    if (!was_heard)
        ring_note((Slot){.kind = SLOT_PROBES_MISSED}, NULL);
    ring_note_stall(since);
}

const struct r_debug_extended *probe_loading_lists(void)
{
    static const struct r_debug_extended *lists;
    for (const struct link_map *module = _r_debug.r_map; module && !lists;
         module = module->l_next) {
        const DynamicSymbols table = symbols_read(module);
        if (text_equal(table.soname, LOADER_SONAME))
            lists = symbols_address(&table, "_r_debug");
    }
    return lists;
}

static const struct r_debug_extended *next_namespace(const struct r_debug_extended *list)
{
    return list->base.r_version >= 2 ? list->r_next : NULL;
}

static bool is_consistent(void)
{
    for (const struct r_debug_extended *list = probe_loading_lists(); list;
         list = next_namespace(list))
        if (list->base.r_state != RT_CONSISTENT)
            return false;
    return true;
}

/* Returns whether any is new. */
static bool list_modules(ProbeQuestion *question)
{
    bool has_new = false;
    question->count = 0;
    const struct r_debug_extended *list = probe_loading_lists();
    for (uint32_t space = 0; list && space < MAX_LINK_NAMESPACES; space++) {
        uint32_t count = 0;
        for (const struct link_map *module = list->base.r_map; module; module = module->l_next) {
            const bool is_new = ++count > probe_state.module_counts[space];
            has_new |= is_new;
            if (question->count < MAX_LISTED_MODULES)
                question->modules[question->count++] =
                    module->l_addr | space | (is_new ? LISTED_AS_NEW : 0);
        }
        probe_state.module_counts[space] = count;
        list = next_namespace(list);
    }
    return has_new;
}

static void forget_unloaded(const ProbeQuestion *question)
{
    for (MappedProbes *probes = probe_state.first; probes; probes = probes->next) {
        bool is_loaded = false;
        for (size_t i = 0; probes->may_be_patched && !is_loaded && i < question->count; i++)
            is_loaded = (question->modules[i] & ~(uint64_t)LISTED_BITS) == probes->order.bias;
        probes->may_be_patched = is_loaded;
    }
}

ALIGNS_ITS_STACK void probe_loading_hook(void)
{
    if (!is_consistent())
        return;
    if (list_modules(&listing.question))
        ask_about_modules(QUESTION_AT_LOAD);
    else
        forget_unloaded(&listing.question);
    heddle_modules_settled();
}

void probe_loading_start(void)
{
    if (is_wanted(ASK_ABOUT_MODULES) && list_modules(&listing.question))
        ask_about_modules(QUESTION_AT_START);
}

void probe_loading_before_static_launch(void)
{
    if (is_wanted(ASK_BEFORE_STATIC_LAUNCH))
        ask(&(ProbeQuestion){0}, thread_is_vfork_child() ? QUESTION_AT_VFORKED_STATIC_LAUNCH
                                                         : QUESTION_AT_STATIC_LAUNCH);
}
