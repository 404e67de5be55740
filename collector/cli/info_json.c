#include "collector/cli/info_json.h"

#include "common/order.h"

#define NUMBER(value) ((json_int_t)(value))

static const char *const ROLES[] = {
    "other",        "lock",        "lock_shared", "unlock",         "lock_init",
    "lock_destroy", "cond_wait",   "cond_signal", "cond_broadcast", "sem_wait",
    "sem_post",     "barrier",     "futex_wait",  "futex_wake",     "thread_create",
    "thread_start", "thread_exit", "thread_join", "thread_detach",  "thread_name",
    "fork",         "exec",        "spawn",       "wait_child",     "open",
    "open_pair",    "bind",        "listen",      "accept",         "connect",
    "shutdown",     "close",       "dup",         "send",           "receive",
    "poll",         "sync",        "allocate",    "free",           "function",
    "sample",       "sleep"};
G_STATIC_ASSERT(G_N_ELEMENTS(ROLES) == ROLE_COUNT);
static const char *const ORIGINS[] = {"start", "fork", "exec", "attach"};
static const char *const NOTE_KINDS[] = {"mark", "untraced", "warning", "remark"};
static const char *const CALL_FLAGS[] = {"returned", "timed",       "waited",  "found", "left",
                                         "probed",   "tail_called", "bounded", NULL};
static const char *const MESSAGE_KINDS[] = {"control", "call", "reply", "one_way"};
static const char *const MESSAGE_FLAGS[] = {"continued",      "cut",       "in_order",
                                            "joined_late",    "cancels",   "unsure",
                                            "reply_optional", "encrypted", NULL};

static json_t *names_of_bits(const char *const *names, uint32_t bits)
{
    json_t *list = json_array();
    for (size_t i = 0; names[i]; i++)
        if (bits >> i & 1)
            json_array_append_new(list, json_string(names[i]));
    return list;
}

static const char *boundary_name(const Trace *trace, BoundaryId id)
{
    const TraceBoundary *boundary = trace_boundary(trace, id);
    if (boundary->function == NO_ID)
        return boundary->role == ROLE_SAMPLE ? "[sample]" : "[other functions]";
    return trace_function(trace, boundary->function)->name;
}

uint32_t info_pid_of(const Trace *trace, ThreadId thread)
{
    return trace_process(trace, trace_thread(trace, thread)->process)->pid;
}

/* An exec continues the process that had its pid, unless a call in another process began it: then
 * the pid has been used again. */
static uint32_t count_processes(const Trace *trace)
{
    const TraceSummary *summary = trace_summary(trace);
    g_autofree bool *spawned = g_new0(bool, summary->processes + 1);
    for (ThreadId id = 0; id < summary->threads; id++) {
        CallId creator = trace_thread_creator(trace, id);
        if (creator != NO_ID &&
            info_pid_of(trace, trace_call(trace, creator).thread) != info_pid_of(trace, id))
            spawned[trace_thread(trace, id)->process] = true;
    }
    g_autoptr(GHashTable) pids = g_hash_table_new(NULL, NULL);
    uint32_t count = 0;
    for (ProcessId id = 0; id < summary->processes; id++) {
        const TraceProcess *process = trace_process(trace, id);
        bool new_pid = g_hash_table_add(pids, GUINT_TO_POINTER(process->pid));
        count += new_pid || spawned[id] || process->origin != ORIGIN_EXEC;
    }
    return count;
}

static json_t *describe_images(const Trace *trace)
{
    json_t *list = json_array();
    for (ProcessId id = 0; id < trace_summary(trace)->processes; id++) {
        const TraceProcess *process = trace_process(trace, id);
        uint64_t end_ns = trace_process_end_ns(trace, id);
        json_t *parent = process->parent == NO_ID
                             ? NULL
                             : json_integer(trace_process(trace, process->parent)->pid);
        json_array_append_new(list, json_pack("{sI ss ss so? sI so?}", "pid", NUMBER(process->pid),
                                              "program", process->program, "origin",
                                              ORIGINS[process->origin], "parent_pid", parent,
                                              "start_ns", NUMBER(process->start_ns), "end_ns",
                                              end_ns ? json_integer(NUMBER(end_ns)) : NULL));
    }
    return list;
}

static int most_calls_first(gconstpointer left, gconstpointer right, gpointer calls)
{
    uint32_t a = ((uint32_t *)calls)[*(const BoundaryId *)left];
    uint32_t b = ((uint32_t *)calls)[*(const BoundaryId *)right];
    return COMPARE(b, a);
}

static json_t *count_boundaries(const Trace *trace)
{
    const TraceSummary *summary = trace_summary(trace);
    g_autofree uint32_t *calls = g_new0(uint32_t, summary->boundaries + 1);
    g_autoptr(GArray) used = g_array_new(false, false, sizeof(BoundaryId));
    for (CallId id = 0; id < summary->calls; id++) {
        BoundaryId boundary = trace_call(trace, id).boundary;
        if (calls[boundary]++ == 0)
            g_array_append_val(used, boundary);
    }
    g_array_sort_with_data(used, most_calls_first, calls);
    json_t *counts = json_object();
    for (guint i = 0; i < used->len; i++) {
        /* Two symbol versions of one function are two boundaries with one name. */
        BoundaryId id = g_array_index(used, BoundaryId, i);
        const char *name = boundary_name(trace, id);
        json_int_t before = json_integer_value(json_object_get(counts, name));
        json_object_set_new(counts, name, json_integer(before + calls[id]));
    }
    return counts;
}

static json_t *describe_gaps(const Trace *trace)
{
    json_t *list = json_array();
    for (uint32_t i = 0; i < trace_summary(trace)->gaps; i++) {
        const TraceGap *gap = trace_gap(trace, i);
        json_array_append_new(list, json_pack("{sI sI sI sI sI}", "pid",
                                              NUMBER(info_pid_of(trace, gap->thread)), "tid",
                                              NUMBER(trace_thread(trace, gap->thread)->tid),
                                              "start_ns", NUMBER(gap->start_ns), "end_ns",
                                              NUMBER(gap->end_ns), "lost", NUMBER(gap->lost)));
    }
    return list;
}

static json_t *describe_notes(const Trace *trace)
{
    json_t *list = json_array();
    for (uint32_t i = 0; i < trace_summary(trace)->notes; i++) {
        const TraceNote *note = trace_note(trace, i);
        json_array_append_new(list,
                              json_pack("{ss sI ss}", "kind", NOTE_KINDS[note->kind], "time_ns",
                                        NUMBER(note->time_ns), "text", note->text));
    }
    return list;
}

static json_t *describe_sampling(const Trace *trace)
{
    const TraceSummary *summary = trace_summary(trace);
    const TraceSampling *sampling = trace_sampling(trace);
    if (!sampling->period_ns)
        return json_null();
    return json_pack("{sI sI sI sI sI sI sI sI so? sI}", "hz",
                     NUMBER((1000000000 + sampling->period_ns / 2) / sampling->period_ns),
                     "period_ns", NUMBER(sampling->period_ns), "samples", NUMBER(summary->samples),
                     "lost", NUMBER(sampling->lost), "throttled", NUMBER(sampling->throttled),
                     "cut_stacks", NUMBER(summary->cut_samples), "stack_bytes",
                     NUMBER(sampling->stack_bytes), "in_shim", NUMBER(sampling->in_shim), "cpu_ns",
                     sampling->cpu_ns ? json_integer(NUMBER(sampling->cpu_ns)) : NULL, "stand_ins",
                     NUMBER(sampling->stand_ins));
}

json_t *info_describe_trace(const Trace *trace)
{
    const TraceSummary *summary = trace_summary(trace);
    const TraceHost *host = trace_host(trace);
    json_t *bytes_per_event =
        summary->calls ? json_real((double)summary->bytes / summary->calls) : NULL;
    return json_pack(
        "{sb sI sI sI sI ss? sI ss sI sI sI so sI so? sI so so so so so}", "complete",
        summary->complete, "events", NUMBER(summary->calls), "lost", NUMBER(summary->lost),
        "processes", NUMBER(count_processes(trace)), "threads", NUMBER(summary->threads), "damage",
        summary->damage, "version", NUMBER(summary->version), "host", host->name, "realtime_ns",
        NUMBER(host->realtime_ns), "start_ns", NUMBER(summary->start_ns), "duration_ns",
        NUMBER(summary->end_ns - summary->start_ns), "groups",
        names_of_bits(GROUP_NAMES, host->groups), "bytes", NUMBER(summary->bytes),
        "bytes_per_event", bytes_per_event, "cut_stacks", NUMBER(summary->cut_calls), "images",
        describe_images(trace), "boundaries", count_boundaries(trace), "gaps", describe_gaps(trace),
        "notes", describe_notes(trace), "sampling", describe_sampling(trace));
}

static json_t *describe_descriptor(const Trace *trace, ThreadId thread, uint64_t handle)
{
    uint32_t index = trace_find_descriptor(trace, trace_thread(trace, thread)->process, handle);
    if (index == NO_ID)
        return NULL;
    const TraceDescriptor *descriptor = trace_descriptor(trace, index);
    return json_pack("{si ss ss ss sI sI sI sI}", "fd", (int)(uint32_t)handle, "kind",
                     channel_name(descriptor->kind), "local", descriptor->local, "remote",
                     descriptor->remote, "identity", NUMBER(descriptor->identity), "peer_identity",
                     NUMBER(descriptor->peer_identity), "peer_pid", NUMBER(descriptor->peer_pid),
                     "network", NUMBER(descriptor->network));
}

static void add_endpoints(json_t *report, const Trace *trace, const TraceCall *call, Role role)
{
    bool succeeded = call->flags & CALL_RETURNED && call->result >= 0;
    bool uses = role == ROLE_OPEN_PAIR                   ? succeeded
                : role == ROLE_POLL || role == ROLE_SYNC ? call->object != 0
                                                         : role >= ROLE_BIND && role <= ROLE_SYNC;
    bool opens =
        role == ROLE_OPEN || role == ROLE_OPEN_PAIR || role == ROLE_ACCEPT || role == ROLE_DUP;
    bool has_peer = (role == ROLE_SEND || role == ROLE_RECEIVE) && call->output;
    json_object_update_new(
        report,
        json_pack(
            "{so? so? ss?}", "descriptor",
            uses ? describe_descriptor(trace, call->thread, call->object) : NULL, "new_descriptor",
            opens && succeeded ? describe_descriptor(trace, call->thread, call->output) : NULL,
            "peer", has_peer ? trace_find_address(trace, call->output) : NULL));
}

/* Outermost first, ending with the boundary. */
static void add_stack(json_t *report, const Trace *trace, FrameId id)
{
    uint32_t count = trace_frame(trace, id)->depth + 1;
    g_autofree const TraceFrame **frames = g_new(const TraceFrame *, count);
    for (uint32_t depth = count; depth-- > 0; id = frames[depth]->parent)
        frames[depth] = trace_frame(trace, id);
    json_t *names = json_array(), *inlined = json_array(), *recovered = json_array();
    for (uint32_t depth = 0; depth < count; depth++) {
        json_array_append_new(names,
                              json_string(trace_function(trace, frames[depth]->function)->name));
        if (frames[depth]->flags & FRAME_INLINED)
            json_array_append_new(inlined, json_integer(depth));
        if (frames[depth]->flags & FRAME_RECOVERED)
            json_array_append_new(recovered, json_integer(depth));
    }
    json_object_update_new(report,
                           json_pack("{sb so so so}", "cut", (frames[0]->flags & FRAME_CUT) != 0,
                                     "stack", names, "inlined", inlined, "recovered", recovered));
}

json_t *info_describe_call(const Trace *trace, CallId id, uint32_t thread_number)
{
    TraceCall call = trace_call(trace, id);
    Role role = trace_boundary(trace, call.boundary)->role;
    bool returned = call.flags & CALL_RETURNED, has_end = returned || call.flags & CALL_BOUNDED;
    bool has_result = returned && role != ROLE_FUNCTION;
    FunctionId function = trace_frame(trace, call.frame)->function;
    json_t *report = json_pack(
        "{sI sI sI ss? ss ss sI so? sI sI so? sI sI so}", "pid",
        NUMBER(info_pid_of(trace, call.thread)), "tid",
        NUMBER(trace_thread(trace, call.thread)->tid), "thread", NUMBER(thread_number),
        "thread_name", trace_thread_state(trace, call.thread)->name, "name",
        role == ROLE_SAMPLE ? "[sample]" : trace_function(trace, function)->name, "role",
        ROLES[role], "start_ns", NUMBER(call.start_ns), "end_ns",
        has_end ? json_integer(NUMBER(call.end_ns)) : NULL, "object", NUMBER(call.object),
        "argument", NUMBER(call.argument), "result", has_result ? json_integer(call.result) : NULL,
        "output", NUMBER(call.output), "messages", NUMBER(call.messages), "flags",
        names_of_bits(CALL_FLAGS, call.flags));
    add_endpoints(report, trace, &call, role);
    add_stack(report, trace, call.frame);
    return report;
}

json_t *info_describe_message(const Trace *trace, const TraceMessage *message)
{
    const TraceCall first = trace_call(trace, message->first_call);
    const TraceCall last = trace_call(trace, message->last_call);
    const bool is_sent = trace_call_role(trace, message->first_call) == ROLE_SEND;
    return json_pack(
        "{sI sI sI sI ss ss ss ss? ss? so? sI so? so so?}", "pid",
        NUMBER(info_pid_of(trace, first.thread)), "tid",
        NUMBER(trace_thread(trace, first.thread)->tid), "start_ns",
        NUMBER(is_sent ? first.start_ns : first.end_ns), "end_ns", NUMBER(last.end_ns), "direction",
        is_sent ? "sent" : "received", "protocol", message->protocol, "kind",
        MESSAGE_KINDS[message->kind], "operation", *message->operation ? message->operation : NULL,
        "status", *message->status ? message->status : NULL, "exchange",
        message->exchange == NO_EXCHANGE ? NULL : json_integer(NUMBER(message->exchange)), "bytes",
        NUMBER(message->bytes), "content", message->content ? json_integer(message->content) : NULL,
        "flags", names_of_bits(MESSAGE_FLAGS, message->flags), "descriptor",
        describe_descriptor(trace, first.thread, first.object));
}

json_t *info_describe_sample(const Trace *trace, const TraceSample *sample)
{
    json_t *report = json_pack("{sI sI ss? sI}", "pid", NUMBER(info_pid_of(trace, sample->thread)),
                               "tid", NUMBER(trace_thread(trace, sample->thread)->tid),
                               "thread_name", trace_thread_state(trace, sample->thread)->name,
                               "time_ns", NUMBER(sample->time_ns));
    add_stack(report, trace, sample->frame);
    return report;
}
