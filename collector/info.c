/* Each report is built as JSON and the text is printed from that, so the two cannot disagree. */
#include "collector/info.h"

#include "collector/trace/fail.h"
#include "collector/trace/trace.h"

#include <errno.h>
#include <jansson.h>
#include <stdio.h>
#include <string.h>

#define USAGE "usage: heddle info [--calls] [--json] FILE"
#define NUMBER(value) ((json_int_t)(value))

enum { EXIT_OWN_FAILURE = 125 };

static const char *const ROLES[] = {
    "other",        "lock",        "lock_shared", "unlock",         "lock_init",
    "lock_destroy", "cond_wait",   "cond_signal", "cond_broadcast", "sem_wait",
    "sem_post",     "barrier",     "futex_wait",  "futex_wake",     "thread_create",
    "thread_start", "thread_exit", "thread_join", "thread_detach",  "thread_name",
    "fork",         "exec",        "spawn",       "wait_child",     "open",
    "open_pair",    "bind",        "listen",      "accept",         "connect",
    "shutdown",     "close",       "dup",         "send",           "receive",
    "poll",         "sync",        "allocate",    "free",           "function",
    "sample"};
G_STATIC_ASSERT(G_N_ELEMENTS(ROLES) == ROLE_COUNT);
static const char *const CHANNELS[] = {"other", "file",        "pipe",          "eventfd", "tcp",
                                       "udp",   "unix_stream", "unix_datagram", "socket",  "epoll"};
static const char *const ORIGINS[] = {"start", "fork", "exec", "attach"};
static const char *const NOTE_KINDS[] = {"mark", "untraced", "warning"};
static const char *const GROUPS[] = {"lock", "thread", "socket", "memory", "file", NULL};
static const char *const CALL_FLAGS[] = {"returned", "timed", "waited", NULL};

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
    FunctionId function = trace_boundary(trace, id)->function;
    return function == NO_ID ? "[sample]" : trace_function(trace, function)->name;
}

static uint32_t pid_of(const Trace *trace, ThreadId thread)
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
            pid_of(trace, trace_call(trace, creator).thread) != pid_of(trace, id))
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
    return (a < b) - (a > b);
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
                                              NUMBER(pid_of(trace, gap->thread)), "tid",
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

static json_t *describe_trace(const Trace *trace)
{
    const TraceSummary *summary = trace_summary(trace);
    const TraceHost *host = trace_host(trace);
    json_t *bytes_per_event =
        summary->calls ? json_real((double)summary->bytes / summary->calls) : NULL;
    return json_pack("{sb sI sI sI sI ss? sI ss sI sI so sI so? sI so so so so}", "complete",
                     summary->complete, "events", NUMBER(summary->calls), "lost",
                     NUMBER(summary->lost), "processes", NUMBER(count_processes(trace)), "threads",
                     NUMBER(summary->threads), "damage", summary->damage, "version",
                     NUMBER(summary->version), "host", host->name, "realtime_ns",
                     NUMBER(host->realtime_ns), "duration_ns", NUMBER(summary->end_ns), "groups",
                     names_of_bits(GROUPS, host->groups), "bytes", NUMBER(summary->bytes),
                     "bytes_per_event", bytes_per_event, "cut_stacks", NUMBER(summary->cut_calls),
                     "images", describe_images(trace), "boundaries", count_boundaries(trace),
                     "gaps", describe_gaps(trace), "notes", describe_notes(trace));
}

static json_t *describe_descriptor(const Trace *trace, ThreadId thread, uint64_t handle)
{
    uint32_t index = trace_find_descriptor(trace, trace_thread(trace, thread)->process, handle);
    if (index == NO_ID)
        return NULL;
    const TraceDescriptor *descriptor = trace_descriptor(trace, index);
    return json_pack("{si ss ss ss sI sI sI}", "fd", (int)(uint32_t)handle, "kind",
                     CHANNELS[descriptor->kind], "local", descriptor->local, "remote",
                     descriptor->remote, "identity", NUMBER(descriptor->identity), "peer_identity",
                     NUMBER(descriptor->peer_identity), "peer_pid", NUMBER(descriptor->peer_pid));
}

static void add_endpoints(json_t *report, const Trace *trace, const TraceCall *call, Role role)
{
    bool succeeded = call->flags & CALL_RETURNED && call->result >= 0;
    bool uses = role == ROLE_OPEN_PAIR ? succeeded
                : role == ROLE_POLL    ? call->object != 0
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

static json_t *describe_call(const Trace *trace, CallId id, uint32_t thread_number)
{
    TraceCall call = trace_call(trace, id);
    Role role = trace_boundary(trace, call.boundary)->role;
    bool returned = call.flags & CALL_RETURNED;
    json_t *report = json_pack(
        "{sI sI sI ss? ss ss sI so? sI sI so? sI sI so}", "pid", NUMBER(pid_of(trace, call.thread)),
        "tid", NUMBER(trace_thread(trace, call.thread)->tid), "thread", NUMBER(thread_number),
        "thread_name", trace_thread_state(trace, call.thread)->name, "name",
        boundary_name(trace, call.boundary), "role", ROLES[role], "start_ns", NUMBER(call.start_ns),
        "end_ns", returned ? json_integer(NUMBER(call.end_ns)) : NULL, "object",
        NUMBER(call.object), "argument", NUMBER(call.argument), "result",
        returned ? json_integer(call.result) : NULL, "output", NUMBER(call.output), "messages",
        NUMBER(call.messages), "flags", names_of_bits(CALL_FLAGS, call.flags));
    add_endpoints(report, trace, &call, role);
    add_stack(report, trace, call.frame);
    return report;
}

/* Names come from the traced program, and must not drive the terminal or forge a line. */
static void print_safely(FILE *out, const char *before, const char *text)
{
    fputs(before, out);
    for (const char *at = text; *at; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);
        if (g_unichar_isprint(character))
            fwrite(at, 1, (size_t)(g_utf8_next_char(at) - at), out);
        else
            fprintf(out, character < 0x80 ? "\\x%02x" : "\\u%04x", character);
    }
}

static json_int_t number_in(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static double seconds_in(const json_t *object, const char *key)
{
    return (double)(uint64_t)number_in(object, key) / 1e9;
}

/* Prints nothing if the field is null or empty. */
static void print_text(const char *before, const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    if (text && *text)
        print_safely(stdout, before, text);
}

static void print_list(const char *before, const char *between, const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        print_safely(stdout, i ? between : before, json_string_value(json_array_get(list, i)));
}

static void print_totals(const json_t *report)
{
    printf("complete    %s", json_is_true(json_object_get(report, "complete")) ? "yes" : "no");
    print_text(": ", report, "damage");
    print_text("\nhost        ", report, "host");
    json_int_t began_s = number_in(report, "realtime_ns") / 1000000000;
    g_autoptr(GDateTime) began = began_s > 0 ? g_date_time_new_from_unix_utc(began_s) : NULL;
    g_autofree char *date = began ? g_date_time_format(began, "%F %T UTC") : NULL;
    if (date)
        printf("\nbegan       %s", date);
    printf("\nduration    %.3f s", seconds_in(report, "duration_ns"));
    print_list("\nwatched     ", ", ", json_object_get(report, "groups"));
    printf("\nevents      %lld\nlost        %lld\ncut stacks  %lld\nsize        %lld bytes",
           number_in(report, "events"), number_in(report, "lost"), number_in(report, "cut_stacks"),
           number_in(report, "bytes"));
    if (number_in(report, "events"))
        printf(", %.2f an event", json_real_value(json_object_get(report, "bytes_per_event")));
    printf("\nprocesses   %lld\nthreads     %lld\n", number_in(report, "processes"),
           number_in(report, "threads"));
}

static void print_trace(const json_t *report)
{
    print_totals(report);
    size_t i;
    json_t *item;
    json_array_foreach(json_object_get(report, "images"), i, item)
    {
        printf("%s%12lld", i ? "" : "\n         pid  program\n", number_in(item, "pid"));
        print_text("  ", item, "program");
        print_text(" (", item, "origin");
        puts(")");
    }
    const char *name;
    if (number_in(report, "events"))
        puts("\n       calls  boundary");
    json_object_foreach(json_object_get(report, "boundaries"), name, item)
    {
        printf("%12lld", json_integer_value(item));
        print_safely(stdout, "  ", name);
        putchar('\n');
    }
    json_array_foreach(json_object_get(report, "gaps"), i, item)
    {
        printf("%sgap from %.6f s to %.6f s: tid %lld lost %lld events\n", i ? "" : "\n",
               seconds_in(item, "start_ns"), seconds_in(item, "end_ns"), number_in(item, "tid"),
               number_in(item, "lost"));
    }
    json_array_foreach(json_object_get(report, "notes"), i, item)
    {
        print_text(i ? "" : "\n", item, "kind");
        printf(" at %.6f s", seconds_in(item, "time_ns"));
        print_text(": ", item, "text");
        putchar('\n');
    }
}

static void print_descriptor(const char *label, const json_t *descriptor)
{
    if (json_is_null(descriptor))
        return;
    printf(" %s=%lld", label, number_in(descriptor, "fd"));
    print_text("<", descriptor, "kind");
    print_text(" ", descriptor, "local");
    print_text(" to ", descriptor, "remote");
    putchar('>');
}

static void print_call(const json_t *call)
{
    printf("%.9f %lld/%lld t%lld", seconds_in(call, "start_ns"), number_in(call, "pid"),
           number_in(call, "tid"), number_in(call, "thread"));
    print_text(" ", call, "name");
    print_text(" role=", call, "role");
    static const char *const WORDS[] = {"object", "argument", "output"};
    for (size_t i = 0; i < G_N_ELEMENTS(WORDS); i++)
        if (number_in(call, WORDS[i]))
            printf(" %s=%#llx", WORDS[i], (unsigned long long)number_in(call, WORDS[i]));
    print_descriptor("fd", json_object_get(call, "descriptor"));
    print_descriptor("new", json_object_get(call, "new_descriptor"));
    print_text(" peer=", call, "peer");
    if (json_is_integer(json_object_get(call, "result")))
        printf(" result=%lld end=%.9f", number_in(call, "result"), seconds_in(call, "end_ns"));
    if (number_in(call, "messages"))
        printf(" messages=%lld", number_in(call, "messages"));
    print_list(" flags=", ",", json_object_get(call, "flags"));
    print_list(" | ", " > ", json_object_get(call, "stack"));
    putchar('\n');
}

/* Takes `report`. */
static void emit(json_t *report, bool as_json, void (*print)(const json_t *))
{
    if (as_json) {
        json_dumpf(report, stdout, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(6));
        putchar('\n');
    } else {
        print(report);
    }
    json_decref(report);
}

/* Threads count from 1 in order of first event, as in graphsh's labels. */
static void emit_calls(const Trace *trace, bool as_json)
{
    g_autofree uint32_t *numbers = g_new0(uint32_t, trace_summary(trace)->threads + 1);
    uint32_t numbered = 0;
    g_autoptr(TraceCursor) cursor = trace_cursor_new(trace);
    for (CallId id; !ferror(stdout) && (id = trace_cursor_next(cursor)) != NO_ID;) {
        uint32_t *number = &numbers[trace_call(trace, id).thread];
        if (!*number)
            *number = ++numbered;
        emit(describe_call(trace, id, *number), as_json, print_call);
    }
}

static bool run(int argc, char **argv, GError **error)
{
    bool as_json = false, calls = false, options = true;
    const char *path = NULL;
    for (int i = 1; i < argc; i++) {
        const char *word = argv[i];
        if (!options || word[0] != '-') {
            if (path)
                return fail(error, "info reads one file at a time; " USAGE);
            path = word;
        } else if (strcmp(word, "--") == 0) {
            options = false;
        } else if (strcmp(word, "--json") == 0) {
            as_json = true;
        } else if (strcmp(word, "--calls") == 0) {
            calls = true;
        } else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
            puts(USAGE "\n  --calls  list every call, one a line\n  --json   print JSON");
            return true;
        } else {
            return fail(error, "info has no option %s; " USAGE, word);
        }
    }
    if (!path)
        return fail(error, "info needs a trace file; " USAGE);

    g_autoptr(Trace) trace = trace_open(path, error);
    if (!trace)
        return false;
    if (calls)
        emit_calls(trace, as_json);
    else
        emit(describe_trace(trace), as_json, print_trace);
    if ((fflush(stdout) != 0 || ferror(stdout)) && errno != EPIPE)
        return fail(error, "cannot write the report: %s", g_strerror(errno));
    if (calls && trace_summary(trace)->damage) {
        print_safely(stderr, "heddle: the trace is incomplete: ", trace_summary(trace)->damage);
        fputc('\n', stderr);
    }
    return true;
}

int info_main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    if (run(argc, argv, &error))
        return 0;
    g_autofree char *message = g_utf8_make_valid(error->message, -1);
    print_safely(stderr, "heddle: ", message);
    fputc('\n', stderr);
    return EXIT_OWN_FAILURE;
}
