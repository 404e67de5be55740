/* Reads a JVM's thread dumps, from jstack, `jcmd Thread.print` or SIGQUIT:
 *
 *     "holder" #12 prio=5 os_prio=0 tid=0x00007f6d44120710 nid=0x2a4f waiting on condition
 *         at java.lang.Thread.run(java.base@17.0.15/Thread.java:840)
 */
#include "graphsh/import/importer.h"

#include <inttypes.h>

enum { JVM_MAX_FRAMES = 1024 }; /* -XX:MaxJavaStackTraceDepth */

typedef enum {
    OUTSIDE_THREADS,
    IN_THREAD,
    IN_DEADLOCK_REPORT, /* which repeats stacks of the dump */
} Section;

typedef struct {
    Input *input;
    Section section;
    GString *thread_key, *thread_name, *function;
    uint32_t tid;
    bool has_told_of_deadlock;
} Reader;

/* What follows the name in a thread's heading, or NULL. The name may hold quotes itself. */
static const char *heading_details(const char *line)
{
    static const char *const marks[] = {" tid=0x", " nid=", " prio=", "\" Id=", " Thread t@"};
    const char *close = *line == '"' ? strrchr(line + 1, '"') : NULL;
    for (size_t i = 0; close && i < G_N_ELEMENTS(marks); i++)
        if (strstr(close, marks[i]))
            return close;
    return NULL;
}

static bool claims_line(const char *line)
{
    return heading_details(skip_blanks(line)) != NULL;
}

static void end_thread(Reader *reader, Section next)
{
    Input *input = reader->input;
    input->ended_early |= input->frames->len == JVM_MAX_FRAMES;
    TreeThread thread = {.tid = reader->tid, .name = reader->thread_name->str};
    input_add_dumped_stack(input, reader->thread_key->str, &thread);
    reader->section = next;
}

/* A thread is known again in a later dump by its numbers, as pools rename theirs. */
static void begin_thread(Reader *reader, const char *line, const char *details)
{
    static const char *const numbers[] = {"#", "tid=", "nid=", "Id=", "t@"};
    span_assign(reader->thread_name, span_between(line + 1, details));
    g_string_truncate(reader->thread_key, 0);
    reader->tid = 0;
    for (Span word; (word = take_word(&details)).length > 0;) {
        for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
            if (strncmp(word.start, numbers[i], strlen(numbers[i])) == 0)
                g_string_append_len(reader->thread_key, word.start, (gssize)word.length);
        if (take_text(&word.start, "nid="))
            reader->tid = (uint32_t)g_ascii_strtoull(word.start, NULL, 0);
    }
    if (reader->thread_key->len == 0)
        g_string_assign(reader->thread_key, reader->thread_name->str);
}

/* Takes "java.base@17.0.15/" or "app//" from the start of `text`, and gives the module. */
static void take_module(Span *text, Span *module)
{
    const char *slash = memrchr(text->start, '/', text->length);
    if (!slash)
        return;
    const char *earlier = memrchr(text->start, '/', (size_t)(slash - text->start));
    const char *start = earlier ? earlier + 1 : text->start;
    *module = (Span){start, strcspn(start, "@/")};
    *text = span_between(slash + 1, span_end(*text));
}

/* A lambda's class has an address, which differs from run to run: Demo$$Lambda$1/0x7f6c.run */
static Span drop_class_address(Span name, GString *buffer)
{
    const char *slash = memrchr(name.start, '/', name.length);
    const char *dot = memrchr(name.start, '.', name.length);
    if (!slash || dot < slash || !g_ascii_isdigit(slash[1]))
        return name;
    span_assign(buffer, span_between(name.start, slash));
    return span_of(g_string_append_len(buffer, dot, span_end(name) - dot)->str);
}

static bool parse_frame(Reader *reader, const char *text, Frame *frame)
{
    const char *open = strchr(text, '('), *close = strrchr(text, ')');
    if (!open || !close || close < open || !memchr(text, '.', (size_t)(open - text)))
        return false;
    Span name = drop_class_address(span_between(text, open), reader->function);
    Span file = span_between(open + 1, close), module = NO_SPAN;
    take_module(&name, &module);
    take_module(&file, &module);
    *frame = (Frame){.symbol = symbols_find(reader->input->symbols, name, module, NAME_VERBATIM)};
    span_drop_id(&file, ':', &frame->line);
    if (!span_is(file, "Native Method") && !span_is(file, "Unknown Source"))
        frame->file = symbols_keep(reader->input->symbols, file);
    return true;
}

/* "at a.B.c(", and not the program's "at last, it runs". */
static const char *frame_text(const char *line)
{
    if (!take_text(&line, "at "))
        return NULL;
    size_t length = strcspn(line, " (");
    return line[length] == '\0' || (length > 0 && memchr(line, '.', length - 1)) ? line : NULL;
}

static void read_frame(Reader *reader, const char *text)
{
    Input *input = reader->input;
    Frame frame;
    if (reader->section == OUTSIDE_THREADS)
        input_complain(input, input->lines.number,
                       "this frame belongs to no thread of a dump; it is left out");
    else if (reader->section == IN_DEADLOCK_REPORT)
        return;
    else if (parse_frame(reader, text, &frame))
        input_add_frame(input, &frame);
    else
        input_bad_frame(input);
}

/* In a program's log, the frames that follow are those of an exception. */
static bool ends_thread(const char *line)
{
    if (g_str_has_prefix(line, "Exception in thread ") || g_str_has_prefix(line, "Caused by: ") ||
        g_str_has_prefix(line, "JNI global ref") || g_str_has_prefix(line, "Full thread dump"))
        return true;
    Span type = take_word(&line);
    span_drop_suffix(&type, ":");
    return memchr(type.start, '.', type.length) &&
           (span_drop_suffix(&type, "Exception") || span_drop_suffix(&type, "Error") ||
            span_drop_suffix(&type, "Throwable"));
}

static void read_line(Reader *reader, const char *line)
{
    const char *frame = frame_text(line), *details = heading_details(line);
    if (frame) {
        read_frame(reader, frame);
    } else if (details) {
        end_thread(reader, IN_THREAD);
        begin_thread(reader, line, details);
    } else if (g_str_has_prefix(line, "Found one Java-level deadlock")) {
        end_thread(reader, IN_DEADLOCK_REPORT);
        if (!reader->has_told_of_deadlock)
            input_note(reader->input, "the JVM reports a deadlock at line %" PRIu64,
                       reader->input->lines.number);
        reader->has_told_of_deadlock = true;
    } else if (strcmp(line, "...") == 0) {
        reader->input->ended_early = true; /* as ThreadInfo.toString() ends */
    } else if (ends_thread(line)) {
        end_thread(reader, OUTSIDE_THREADS);
    }
}

static void read_dumps(Input *input)
{
    g_autoptr(GString) key = g_string_new(NULL);
    g_autoptr(GString) name = g_string_new(NULL);
    g_autoptr(GString) function = g_string_new(NULL);
    Reader reader = {.input = input, .thread_key = key, .thread_name = name, .function = function};
    for (const char *line; (line = input_next_line(input));)
        read_line(&reader, line);
    end_thread(&reader, OUTSIDE_THREADS);
}

const Importer jstack_importer = {
    .name = "jstack",
    .advice = "run `jstack PID`",
    .claims = claims_line,
    .read = read_dumps,
};
