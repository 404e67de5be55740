#include "collector/steering/difference.h"

#include "collector/os/say.h"
#include "collector/symbols/naming.h"
#include "collector/symbols/source_map.h"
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

static Module *find_module(GPtrArray *modules, const char *path, const DebugSearch *search)
{
    for (guint i = 0; i < modules->len; i++)
        if (g_str_equal(module_path(modules->pdata[i]), path))
            return modules->pdata[i];
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    Module *module = fd < 0 ? NULL : module_open(fd, path, NULL);
    if (module) {
        module_set_debug_search(module, search);
        g_ptr_array_add(modules, module);
    }
    return module;
}

static void say_actual_stack(const Departure *departure)
{
    const DebugSearch search = {0};
    g_autoptr(GPtrArray) modules = g_ptr_array_new_with_free_func((GDestroyNotify)module_close);
    g_autoptr(Naming) naming = naming_new(NULL, NULL);
    say("    ::%.*s", (int)sizeof departure->function, departure->function);
    for (uint32_t i = 0; i < MIN(departure->depth, MAX_DEPARTURE_FRAMES); i++) {
        g_autofree char *path = g_strndup(departure->frames[i].module, MAX_STEERED_PATH);
        Module *module = find_module(modules, path, &search);
        if (!module) {
            say("    ::[unknown]");
            continue;
        }
        const CodePlace place = module_place(module, departure->frames[i].return_address, false);
        g_autoptr(GArray) frames = naming_site(naming, modules, module, &place).frames;
        for (guint inner = frames->len; inner-- > 0;) {
            const NamedFrame *frame = &g_array_index(frames, NamedFrame, inner);
            say_frame(frame->name, frame->file, frame->line);
        }
    }
}

void difference_say_departure(Plan *plan, const char *path, uint32_t taken)
{
    static const char *const deeds[] = {
        [DEPARTURE_OTHER_CALL] = "made another call",
        [DEPARTURE_OTHER_OBJECT] = "made its call on another object",
        [DEPARTURE_OTHER_RESULT] = "got another result",
        [DEPARTURE_EXTRA_CALL] = "made a call after its last recorded one",
        [DEPARTURE_UNKNOWN_THREAD] = "that the recording does not have made a call",
    };
    const Departure *departure = &plan->departure;
    const SteeredThread *thread =
        departure->thread < plan->threads.count ? plan_thread(plan, departure->thread) : NULL;
    g_autofree char *name = thread ? g_strdup_printf("t%u", thread->number) : g_strdup("a thread");
    say("the run departs from the recording after %u of %u steps%s: %s %s", taken,
        plan->steps.count, plan->keeps_going ? "" : ", and goes on free", name,
        deeds[departure->kind % G_N_ELEMENTS(deeds)]);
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
    if (next > late->first_step) {
        say("  now, its last step:");
        say_recorded_stack(trace, plan_step(plan, next - 1));
    }
}
