#include "graphsh/import/gdb_threads.h"

#include "graphsh/import/scan.h"

typedef struct {
    uint32_t inferior, number, tid;
    char *name;
    TreeThreadId id; /* NO_ID until it has a stack */
} GdbThread;

struct GdbThreads {
    TreeBuilder *builder;
    GHashTable *by_number; /* "INFERIOR.NUMBER" to Thread */
    GHashTable *by_target; /* gdb's own description, "Thread 0x7f... (LWP 8201)", to Thread */
    GdbThread *current;
    char *switched_to; /* the target of a switch that no stop has put a number to yet */
    uint32_t highest_number;
};

static void thread_free(void *data)
{
    GdbThread *thread = data;
    g_free(thread->name);
    g_free(thread);
}

static GdbThread *find_thread(GdbThreads *threads, uint32_t inferior, uint32_t number)
{
    g_autofree char *key = g_strdup_printf("%u.%u", inferior, number);
    GdbThread *thread = g_hash_table_lookup(threads->by_number, key);
    if (!thread) {
        thread = g_new(GdbThread, 1);
        *thread = (GdbThread){.inferior = inferior, .number = number, .id = NO_ID};
        g_hash_table_insert(threads->by_number, g_steal_pointer(&key), thread);
    }
    if (inferior == 1)
        threads->highest_number = MAX(threads->highest_number, number);
    return thread;
}

/* Each run of the program has its own threads, though gdb numbers them from 1 again. */
static void begin_run(GdbThreads *threads)
{
    g_hash_table_remove_all(threads->by_target);
    g_hash_table_remove_all(threads->by_number);
    threads->highest_number = 0;
    threads->current = find_thread(threads, 1, 1);
}

GdbThreads *gdb_threads_new(TreeBuilder *builder)
{
    GdbThreads *threads = g_new0(GdbThreads, 1);
    threads->builder = builder;
    threads->by_number = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, thread_free);
    threads->by_target = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    begin_run(threads);
    return threads;
}

void gdb_threads_free(GdbThreads *threads)
{
    g_hash_table_unref(threads->by_target);
    g_hash_table_unref(threads->by_number);
    g_free(threads->switched_to);
    g_free(threads);
}

/* "3", or "2.3" where there are several inferiors. */
static bool take_thread_number(const char **at, uint32_t *inferior, uint32_t *number)
{
    *inferior = 1;
    if (!take_id(at, number))
        return false;
    if (!take_text(at, "."))
        return true;
    *inferior = *number;
    return take_id(at, number);
}

static void note_tid(GdbThread *thread, const char *description)
{
    const char *at = strstr(description, "LWP ");
    if (at && take_text(&at, "LWP "))
        take_id(&at, &thread->tid);
}

static void note_name(GdbThread *thread, const char *description)
{
    const char *open = strchr(description, '"'), *close = strrchr(description, '"');
    if (open == close)
        return;
    g_free(thread->name);
    thread->name = g_strndup(open + 1, (gsize)(close - open - 1));
}

static void name_target(GdbThreads *threads, char *target, GdbThread *thread)
{
    note_tid(thread, target);
    g_hash_table_insert(threads->by_target, target, thread);
}

static GdbLine read_stop_reason(const char *at)
{
    static const char *const entries[] = {"Breakpoint ", "Temporary breakpoint "};
    static const char *const pauses[] = {"Catchpoint ", "Hardware watchpoint ", "Watchpoint ",
                                         "Hardware read watchpoint ",
                                         "Hardware access (read/write) watchpoint "};
    for (size_t i = 0; i < G_N_ELEMENTS(entries); i++)
        if (take_text(&at, entries[i]))
            return g_ascii_isdigit(*at) && at[strspn(at, "0123456789.")] == ','
                       ? GDB_LINE_BREAKPOINT
                       : GDB_LINE_OTHER;
    for (size_t i = 0; i < G_N_ELEMENTS(pauses); i++)
        if (take_text(&at, pauses[i]))
            return g_ascii_isdigit(*at) && strpbrk(at, ",:") ? GDB_LINE_PAUSE : GDB_LINE_OTHER;
    return GDB_LINE_OTHER;
}

/* After "Thread ":  2 "name" hit Breakpoint 1, ...  or  2 (Thread 0x7f... (LWP 8201) "name"): */
static GdbLine read_thread_heading(GdbThreads *threads, const char *at)
{
    uint32_t inferior, number;
    if (!take_thread_number(&at, &inferior, &number))
        return GDB_LINE_OTHER;
    if (begins_with(at, " (") && g_str_has_suffix(at, "):")) {
        threads->current = find_thread(threads, inferior, number);
        note_tid(threads->current, at);
        note_name(threads->current, at);
        return GDB_LINE_PAUSE;
    }

    const char *name_end = begins_with(at, " \"") ? strstr(at + 2, "\" ") : NULL;
    const char *reason = name_end ? name_end + 1 : at;
    GdbLine kind = GDB_LINE_OTHER;
    if (take_text(&reason, " hit "))
        kind = read_stop_reason(reason);
    else if (begins_with(reason, " received signal SIG"))
        kind = GDB_LINE_PAUSE;
    if (kind == GDB_LINE_OTHER)
        return kind;
    threads->current = find_thread(threads, inferior, number);
    g_autofree char *name = g_strndup(at, (gsize)(reason - at));
    note_name(threads->current, name);
    if (threads->switched_to)
        name_target(threads, g_steal_pointer(&threads->switched_to), threads->current);
    return kind;
}

/* Silent breakpoints, and gdb before 7.11, print no thread number at a stop. It then follows from
 * these notices, as gdb numbers threads in the order in which it announces them. */
static GdbLine read_notice(GdbThreads *threads, const char *at)
{
    uint32_t inferior, number;
    if (take_text(&at, "[New ")) {
        if (begins_with(at, "Thread ") || begins_with(at, "LWP "))
            name_target(threads, g_strdup(at),
                        find_thread(threads, 1, threads->highest_number + 1));
        return GDB_LINE_OTHER;
    }
    if (take_text(&at, "[Switching to thread ") || take_text(&at, "[Current thread is ")) {
        if (!take_thread_number(&at, &inferior, &number))
            return GDB_LINE_OTHER;
        threads->current = find_thread(threads, inferior, number);
        note_tid(threads->current, at);
        return GDB_LINE_SELECT;
    }
    if (!take_text(&at, "[Switching to "))
        return GDB_LINE_OTHER;
    GdbThread *announced = g_hash_table_lookup(threads->by_target, at);
    threads->current = announced ? announced : find_thread(threads, 1, 1);
    g_free(threads->switched_to);
    threads->switched_to = g_strdup(at);
    return GDB_LINE_SWITCH;
}

GdbLine gdb_threads_read_line(GdbThreads *threads, const char *line)
{
    if (begins_with(line, "Thread ")) {
        GdbLine kind = read_thread_heading(threads, line + strlen("Thread "));
        if (kind != GDB_LINE_OTHER)
            return kind;
    }
    /* A notice may follow program output that did not end its line. */
    const char *notice = g_str_has_suffix(line, "]") ? strrchr(line, '[') : NULL;
    if (notice)
        return read_notice(threads, notice);
    if (begins_with(line, "Starting program: ")) {
        begin_run(threads);
        return GDB_LINE_SWITCH;
    }
    if (begins_with(line, "Program received signal SIG"))
        return GDB_LINE_PAUSE;
    if (begins_with(line, "Program terminated with signal SIG"))
        return GDB_LINE_SELECT;
    return read_stop_reason(line);
}

TreeThreadId gdb_threads_current(GdbThreads *threads)
{
    GdbThread *thread = threads->current;
    g_clear_pointer(&threads->switched_to, g_free);
    if (thread->id == NO_ID) {
        TreeThread row = {
            .number = thread->inferior == 1 ? thread->number : 0,
            .tid = thread->tid,
            .name = thread->name,
        };
        thread->id = builder_add_thread(threads->builder, &row);
    }
    return thread->id;
}
