#include "collector/steering/difference.h"

#include "collector/attach/walker.h"
#include "collector/os/say.h"
#include "collector/symbols/naming.h"
#include "collector/symbols/source_map.h"
#include "collector/syscalls/sleepers.h"
#include "trace/reader.h"

#include <fcntl.h>

static void say_frame(const char *name, const char *file, uint32_t line)
{
    g_autofree char *base = g_path_get_basename(file);
    if (line)
        say("    %s  %s:%u", name, base, line);
    else
        say("    %s", name);
}

static void say_recorded_stack(const Trace *trace, const Step *step)
{
    if (!trace || step->call >= trace_summary(trace)->calls)
        return;
    const TraceFrame *callee = NULL;
    FrameId id = trace_call(trace, step->call).frame;
    for (uint32_t depth = 0; id != NO_ID && depth <= MAX_DEPARTURE_FRAMES; depth++) {
        const TraceFrame *frame = trace_frame(trace, id);
        say_frame(trace_function(trace, frame->function)->name, callee ? callee->call_file : "",
                  callee ? callee->call_line : 0);
        callee = frame;
        id = frame->parent;
    }
}

typedef struct {
    DebugSearch search;
    GPtrArray *modules;
    Naming *naming;
} Namer;

static Namer namer_make(void)
{
    return (Namer){.modules = g_ptr_array_new_with_free_func((GDestroyNotify)module_close),
                   .naming = naming_new(NULL, NULL)};
}

static void namer_clear(Namer *namer)
{
    naming_free(namer->naming);
    g_ptr_array_unref(namer->modules);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Namer, namer_clear)

static Module *find_module(Namer *namer, const char *path)
{
    for (guint i = 0; i < namer->modules->len; i++)
        if (g_str_equal(module_path(namer->modules->pdata[i]), path))
            return namer->modules->pdata[i];
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    Module *module = fd < 0 ? NULL : module_open(fd, path, NULL);
    if (module) {
        module_set_debug_search(module, &namer->search);
        g_ptr_array_add(namer->modules, module);
    }
    return module;
}

static void say_place(Namer *namer, const char *path, uint64_t address, bool is_interrupted)
{
    Module *module = find_module(namer, path);
    if (!module) {
        say("    ::[unknown]");
        return;
    }
    const CodePlace place = module_place(module, address, is_interrupted);
    g_autoptr(GArray) frames = naming_site(namer->naming, namer->modules, module, &place).frames;
    for (guint inner = frames->len; inner-- > 0;) {
        const NamedFrame *frame = &g_array_index(frames, NamedFrame, inner);
        say_frame(frame->name, frame->file, frame->line);
    }
}

static void say_actual_stack(const Departure *departure)
{
    g_auto(Namer) namer = namer_make();
    say("    ::%.*s", (int)sizeof departure->function, departure->function);
    for (uint32_t i = 0; i < MIN(departure->depth, MAX_DEPARTURE_FRAMES); i++) {
        g_autofree char *path = g_strndup(departure->frames[i].module, MAX_STEERED_PATH);
        say_place(&namer, path, departure->frames[i].return_address, false);
    }
}

/* The thread is not stopped, so its frame pointer is unknown, and the stack ends where that is
 * needed. False unless it slept in one system call throughout. */
static bool say_sleeping_stack(pid_t pid, pid_t tid)
{
    KernelRegisters before, after;
    g_autoptr(Remote) remote = sleepers_read_registers(pid, tid, &before) ? remote_open(pid) : NULL;
    if (!remote)
        return false;
    g_autoptr(Walker) walker = walker_new(remote);
    /* The first walk reads the modules, which takes longer than many sleeps. */
    walker_take_from(walker, tid, kernel_registers_context(&before));
    if (!sleepers_read_registers(pid, tid, &before))
        return false;
    const ThreadStack *stack = walker_take_from(walker, tid, kernel_registers_context(&before));
    if (!sleepers_read_registers(pid, tid, &after) || memcmp(&before, &after, sizeof after) != 0)
        return false;
    g_auto(Namer) namer = namer_make();
    say("  now, asleep:");
    for (uint32_t i = 0; i < MIN(stack->count, MAX_DEPARTURE_FRAMES); i++) {
        const RemoteFrame *frame = &stack->frames[i];
        const char *path = walker_path_of(walker, frame) ?: "";
        if (frame->kind != CODE_SHIM && !g_str_has_suffix(path, "/libheddle-steer.so"))
            say_place(&namer, path, frame->pc - frame->bias, frame->interrupted);
    }
    return true;
}

void difference_say_departure(Plan *plan, const char *path, uint32_t taken)
{
    static const char *const descriptions[] = {
        [DEPARTURE_OTHER_CALL] = "made another call",
        [DEPARTURE_OTHER_OBJECT] = "made its call on another object",
        [DEPARTURE_OTHER_RESULT] = "got another result",
        [DEPARTURE_EXTRA_CALL] = "made a call after its last recorded one",
        [DEPARTURE_UNKNOWN_THREAD] = "that is not in the recording made a call",
    };
    const Departure *departure = &plan->departure;
    const SteeredThread *thread =
        departure->thread < plan->threads.count ? plan_thread(plan, departure->thread) : NULL;
    g_autofree char *name = thread ? g_strdup_printf("t%u", thread->number) : g_strdup("a thread");
    say("the run departs from the recording after %u of %u steps%s: %s %s", taken,
        plan->steps.count, plan->keeps_going ? "" : ", and continues unsteered", name,
        descriptions[departure->kind % G_N_ELEMENTS(descriptions)]);
    g_autoptr(Trace) trace = trace_open(path, NULL);
    if (departure->step < plan->steps.count) {
        say("  recorded:");
        say_recorded_stack(trace, plan_step(plan, departure->step));
    } else if (thread && thread->end_step > thread->first_step) {
        say("  recorded last:");
        say_recorded_stack(trace, plan_step(plan, thread->end_step - 1));
    }
    say("  now:");
    say_actual_stack(departure);
}

void difference_say_missing(Plan *plan, const char *path, uint32_t taken, const SteeredThread *late,
                            const char *why)
{
    say("the run departs from the recording after %u of %u steps: t%u %s", taken, plan->steps.count,
        late->number, late->tid ? why : "was never started");
    g_autoptr(Trace) trace = trace_open(path, NULL);
    const uint32_t next = MIN(late->next_step, late->end_step - 1);
    say("  recorded next:");
    say_recorded_stack(trace, plan_step(plan, next));
    if (late->tid && say_sleeping_stack(plan_image(plan, late->image)->pid, late->tid))
        return;
    if (next > late->first_step) {
        say("  now, its last step:");
        say_recorded_stack(trace, plan_step(plan, next - 1));
    }
}
