/* Reads a JVM's thread dumps in text. java_heading.c lists their forms.
 *
 *     "holder" #12 prio=5 os_prio=0 tid=0x00007f6d44120710 nid=0x2a4f waiting on condition
 *         at java.lang.Thread.run(java.base@17.0.15/Thread.java:840)
 */
#include "graphsh/import/importer.h"
#include "graphsh/import/java_frame.h"
#include "graphsh/import/java_heading.h"

#include <inttypes.h>

enum { MAX_HEADING_BYTES = 4096 }; /* of one that has line breaks in its thread's name */

typedef enum {
    OUTSIDE_THREADS,
    IN_THREAD,
    IN_DEADLOCK_REPORT, /* which repeats stacks of the dump */
} DumpSection;

typedef struct {
    Input *input;
    DumpSection section;
    GString *thread_key, *thread_name, *function;
    uint32_t pid, tid;
    uint32_t lone_number; /* the last line that was one: perhaps a pid */
    bool is_virtual, has_bare_frames;
    GString *unfinished; /* lines that may be the start of a heading */
    bool has_told_of_deadlock;

    /* A carrier's frames are printed before those of the virtual thread that they call. */
    GArray *carrier;
    bool carrier_ended_early;
} JstackReader;

static bool claims_line(const char *line)
{
    JavaHeading heading;
    line = skip_blanks(line);
    return java_heading_parse(line, &heading) || begins_with(line, "Full thread dump ") ||
           (begins_with(line, "Total blocked: ") && strstr(line, "Total waited: "));
}

static void set_carrier_aside(JstackReader *reader)
{
    Input *input = reader->input;
    g_array_set_size(reader->carrier, 0);
    g_array_append_vals(reader->carrier, input->frames->data, input->frames->len);
    reader->carrier_ended_early = input->ended_early;
    input_drop_stack(input);
}

static void end_thread(JstackReader *reader, DumpSection next)
{
    Input *input = reader->input;
    input->ended_early |= input->frames->len == JVM_MAX_FRAMES;
    for (guint i = 0; i < reader->carrier->len; i++)
        input_add_frame(input, &g_array_index(reader->carrier, TextFrame, i));
    input->ended_early |= reader->carrier_ended_early;
    g_array_set_size(reader->carrier, 0);
    reader->carrier_ended_early = false;

    TreeThread thread = {.pid = reader->pid,
                         .tid = reader->tid,
                         .name = reader->thread_name->str,
                         .is_virtual = reader->is_virtual};
    /* jstack also lists the JVM's own threads, which never run Java. */
    if (reader->section == IN_THREAD && reader->has_bare_frames)
        input_add_logged_thread(input, reader->thread_key->str, &thread);
    else
        input_add_logged_stack(input, reader->thread_key->str, &thread);
    reader->section = next;
}

/* A thread is known again in a later dump by its numbers, as pools rename theirs. */
static void begin_thread(JstackReader *reader, const JavaHeading *heading)
{
    end_thread(reader, IN_THREAD);
    span_assign(reader->thread_name, heading->name);
    span_assign(reader->thread_key, heading->id);
    g_string_append_c(reader->thread_key, '/');
    g_string_append_len(reader->thread_key, heading->address.start,
                        (gssize)heading->address.length);
    if (heading->id.length + heading->address.length == 0)
        g_string_append_printf(reader->thread_key, "%u/%s", heading->tid, reader->thread_name->str);
    reader->tid = heading->tid;
    reader->is_virtual = heading->is_virtual;
    reader->has_bare_frames = heading->has_bare_frames;
}

/* A heading takes several lines if its thread's name does. */
static bool read_heading(JstackReader *reader, const char *line)
{
    GString *unfinished = reader->unfinished;
    if (unfinished->len > MAX_HEADING_BYTES)
        g_string_truncate(unfinished, 0);
    if (unfinished->len > 0)
        g_string_append(g_string_append_c(unfinished, '\n'), line);
    JavaHeading heading;
    if (java_heading_parse(line, &heading) || java_heading_parse(unfinished->str, &heading)) {
        begin_thread(reader, &heading);
        g_string_truncate(unfinished, 0);
        return true;
    }
    if (java_heading_may_begin(line))
        g_string_assign(unfinished, line);
    return false;
}

/* "at a.B.c(", and not the program's "at last, it runs". */
static const char *frame_text(const JstackReader *reader, const char *line)
{
    bool is_marked = take_text(&line, "at ") ||
                     (*line == '-' && strstr(line, ") @bci=") && take_text(&line, "- "));
    if (!is_marked && !(reader->has_bare_frames && reader->section == IN_THREAD))
        return NULL;
    size_t length = strcspn(line, " (");
    bool has_scope = length > 0 && memchr(line, '.', length - 1);
    if (is_marked)
        return has_scope || line[length] == '\0' ? line : NULL;
    return has_scope && line[length] == '(' && *line != '"' ? line : NULL;
}

static void read_frame(JstackReader *reader, const char *text)
{
    Input *input = reader->input;
    TextFrame frame;
    g_string_truncate(reader->unfinished, 0);
    if (reader->section == OUTSIDE_THREADS)
        input_complain(input, input->lines.number,
                       "this frame belongs to no thread of a dump; it is left out");
    else if (reader->section == IN_DEADLOCK_REPORT)
        return;
    else if (java_frame_parse(input->symbols, text, reader->function, &frame))
        input_add_logged_frame(input, &frame);
    else
        input_bad_frame(input);
}

/* In a program's log, the frames that follow are those of an exception. */
static bool ends_thread(const char *line)
{
    if (begins_with(line, "Exception in thread ") || begins_with(line, "Caused by: ") ||
        begins_with(line, "JNI global ref") || begins_with(line, "Full thread dump"))
        return true;
    Span type = {line, strcspn(line, " \t")};
    span_drop_suffix(&type, ":");
    return memchr(type.start, '.', type.length) &&
           (span_drop_suffix(&type, "Exception") || span_drop_suffix(&type, "Error") ||
            span_drop_suffix(&type, "Throwable"));
}

/* Thread.dump_to_file begins with three lines: the pid, the time and the JVM's version. */
static void read_preamble(JstackReader *reader, const char *line)
{
    static Regex version = {.source = "\\d\\d(?:\\.\\d+)*(?:\\+\\d|-[a-z])\\S*$"};
    const char *at = line;
    uint32_t number;
    if (take_id(&at, &number) && *at == '\0') {
        reader->lone_number = number;
    } else if (regex_match(&version, line, NULL)) {
        end_thread(reader, OUTSIDE_THREADS);
        reader->pid = reader->lone_number;
    }
}

static void read_remark(JstackReader *reader, const char *line)
{
    if (begins_with(line, "Found one Java-level deadlock")) {
        end_thread(reader, IN_DEADLOCK_REPORT);
        if (!reader->has_told_of_deadlock)
            input_note(reader->input, "the JVM reports a deadlock at line %" PRIu64,
                       reader->input->lines.number);
        reader->has_told_of_deadlock = true;
    } else if (begins_with(line, "Mounted virtual thread ")) {
        set_carrier_aside(reader);
    } else if (strcmp(line, "...") == 0) {
        reader->input->ended_early = true; /* as ThreadInfo.toString() ends */
    } else if (begins_with(line, "java.lang.Thread.State:")) {
        /* After frames, it belongs to a heading that could not be read. */
        if (reader->input->frames->len > 0)
            end_thread(reader, OUTSIDE_THREADS);
    } else if (ends_thread(line)) {
        end_thread(reader, OUTSIDE_THREADS);
    } else if (g_ascii_isdigit(*line)) {
        read_preamble(reader, line);
    }
}

static void read_line(JstackReader *reader, const char *line)
{
    const char *frame = frame_text(reader, line);
    if (frame)
        read_frame(reader, frame);
    else if (!read_heading(reader, line))
        read_remark(reader, line);
}

static void read_dumps(Input *input)
{
    g_autoptr(GString) key = g_string_new(NULL);
    g_autoptr(GString) name = g_string_new(NULL);
    g_autoptr(GString) function = g_string_new(NULL);
    g_autoptr(GString) unfinished = g_string_new(NULL);
    g_autoptr(GArray) carrier = ARRAY_OF(TextFrame);
    JstackReader reader = {.input = input,
                           .thread_key = key,
                           .thread_name = name,
                           .function = function,
                           .unfinished = unfinished,
                           .carrier = carrier};
    for (const char *line; (line = input_next_line(input));)
        read_line(&reader, line);
    end_thread(&reader, OUTSIDE_THREADS);
}

const Importer jstack_importer = {
    .name = "jstack",
    .advice = "no thread in it has Java frames",
    .claims = claims_line,
    .read = read_dumps,
};
