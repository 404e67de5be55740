/* Writes the trace that standard input spells out, one event a line:
 *
 *     THREAD TIME PHASE BOUNDARY VALUE [cut] CALLER@SITE...
 *
 * Callers come outermost first. A thread's first line defines it, and if that is a
 * pthread_start_thread, VALUE is its birth token. Usage: spell_trace FILE ORIGIN_NS PID */
#include "trace/writer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { THREAD, TIME, PHASE, BOUNDARY, VALUE, CALLERS };

static TraceWriter *writer;
static GHashTable *ids; /* a kind's letter and a name, to 1 + the id */

static uint64_t number(const char *text)
{
    return g_ascii_strtoull(text, NULL, 10);
}

static uint32_t intern(char kind, const char *name, uint32_t (*add)(const char *name))
{
    g_autofree char *key = g_strdup_printf("%c%s", kind, name);
    uint32_t known = GPOINTER_TO_UINT(g_hash_table_lookup(ids, key));
    if (known == 0) {
        known = add(name) + 1;
        g_hash_table_insert(ids, g_steal_pointer(&key), GUINT_TO_POINTER(known));
    }
    return known - 1;
}

static FunctionId add_function(const char *name)
{
    g_autofree char *shown = g_strconcat("::", name, NULL);
    return trace_writer_add_function(writer, &(TraceFunction){.name = shown, .file = ""});
}

static SiteId add_site(const char *caller)
{
    g_autofree char *name = g_strndup(caller, strcspn(caller, "@"));
    TraceSite site = {.address = g_hash_table_size(ids)};
    site.function = intern('f', name, add_function);
    return trace_writer_add_site(writer, &site);
}

static BoundaryId add_boundary(const char *name)
{
    if (strcmp(name, "sample") == 0)
        return trace_writer_add_boundary(writer, &(TraceBoundary){NO_ID, ROLE_SAMPLE, 0, 0});
    TraceBoundary boundary = {.function = intern('f', name, add_function)};
    if (strcmp(name, "pthread_create") == 0)
        boundary.role = ROLE_THREAD_CREATE;
    if (strcmp(name, "pthread_start_thread") == 0)
        boundary.role = ROLE_THREAD_START;
    return trace_writer_add_boundary(writer, &boundary);
}

static void add_event(char **words, uint32_t *threads)
{
    ThreadId thread = (ThreadId)number(words[THREAD]);
    TraceEvent event = {.time_ns = number(words[TIME]), .value = number(words[VALUE])};
    if (thread == *threads) {
        bool is_born = strcmp(words[BOUNDARY], "pthread_start_thread") == 0;
        trace_writer_add_thread(writer, &(TraceThread){.tid = ++*threads,
                                                       .birth = is_born ? event.value : 0,
                                                       .start_ns = event.time_ns});
    }
    if (strcmp(words[PHASE], "lost") == 0) {
        trace_writer_add_gap(writer,
                             &(TraceGap){thread, event.time_ns, event.time_ns, event.value});
        return;
    }
    event.phase = strcmp(words[PHASE], "enter") == 0  ? PHASE_ENTER
                  : strcmp(words[PHASE], "exit") == 0 ? PHASE_EXIT
                                                      : PHASE_WHOLE;
    event.boundary = (uint16_t)intern('b', words[BOUNDARY], add_boundary);
    for (char **caller = words + CALLERS; *caller; caller++)
        event.stack = strcmp(*caller, "cut") == 0
                          ? STACK_CUT
                          : trace_writer_stack(writer, event.stack, intern('s', *caller, add_site));
    trace_writer_add_events(writer, thread, &event, 1);
}

int main(int count, char **arguments)
{
    if (count != 4)
        return 2;
    TraceHost host = {.name = "host", .boot_id = "boot", .monotonic_ns = number(arguments[2])};
    writer = trace_writer_open(arguments[1], &host, 0, NULL);
    if (!writer)
        return 1;
    ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    trace_writer_add_module(writer, &(TraceModule){"demo", "/demo", ""});
    trace_writer_add_process(writer, &(TraceProcess){.pid = (uint32_t)number(arguments[3]),
                                                     .parent = NO_ID,
                                                     .program = "/demo"});

    uint32_t threads = 0;
    uint64_t end_ns = 0;
    g_autofree char *line = NULL;
    for (size_t size = 0; getline(&line, &size, stdin) > 0;) {
        g_auto(GStrv) words = g_strsplit(g_strstrip(line), " ", -1);
        if (g_strv_length(words) < CALLERS)
            continue;
        add_event(words, &threads);
        end_ns = MAX(end_ns, number(words[TIME]));
    }
    trace_writer_finish(writer, end_ns);
    trace_writer_free(writer);
    g_hash_table_unref(ids);
    return 0;
}
