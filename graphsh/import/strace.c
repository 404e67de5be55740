/* Reads the log of `strace -k`. A stack follows the line that ends its system call. */
#include "graphsh/import/cancellation.h"
#include "graphsh/import/importer.h"
#include "graphsh/import/strace_line.h"
#include "graphsh/import/strace_names.h"

typedef struct {
    uint32_t tid;          /* 0 while unknown */
    const char *name;      /* or NULL */
    TreeThreadId id;       /* NO_ID until it has a stack */
    const char *last_call; /* one that never returns, whose stack comes with the exit; or NULL */
} StraceThread;

typedef struct {
    StraceThread *thread; /* NULL if there is no event */
    const char *call;     /* NULL if the stack only shows where the thread stood */
} Event;

typedef struct {
    Input *input;
    StraceNames *names;
    GHashTable *frames; /* the text of a line to its TextFrame */
    GPtrArray *threads;
    GHashTable *living; /* tid to Thread */
    bool announces;     /* strace says "Process N attached", as it does without -q */
    Event event;        /* whose stack is being read */
    Event unended;      /* a call whose line the program's output has broken */
    bool replaces_program;
} StraceReader;

static bool claims_line(const char *line)
{
    StraceFrame frame;
    line = skip_blanks(line);
    return take_text(&line, "> ") && *skip_blanks(line) != '>' && strace_parse_frame(line, &frame);
}

static StraceThread *add_thread(StraceReader *reader, uint32_t tid)
{
    StraceThread *thread = g_new(StraceThread, 1);
    *thread = (StraceThread){.tid = tid, .id = NO_ID};
    g_ptr_array_add(reader->threads, thread);
    g_hash_table_insert(reader->living, GUINT_TO_POINTER(tid), thread);
    return thread;
}

/* On a terminal, strace leaves the number out while it follows one thread only. */
static StraceThread *find_thread(StraceReader *reader, uint32_t tid)
{
    StraceThread *thread = g_hash_table_lookup(reader->living, GUINT_TO_POINTER(tid));
    if (thread)
        return thread;
    if (tid == 0 && g_hash_table_size(reader->living) == 1) {
        g_autoptr(GList) only = g_hash_table_get_values(reader->living);
        return only->data;
    }
    /* The first thread is the one that was never announced. */
    thread = reader->announces ? g_hash_table_lookup(reader->living, NULL) : NULL;
    if (!thread)
        return add_thread(reader, tid);
    thread->tid = tid;
    g_hash_table_remove(reader->living, NULL);
    g_hash_table_insert(reader->living, GUINT_TO_POINTER(tid), thread);
    return thread;
}

static void read_announcement(StraceReader *reader, const char *line)
{
    const char *at = strstr(line, "strace: Process ");
    uint32_t tid;
    if (!at || !take_text(&at, "strace: Process ") || !take_id(&at, &tid) ||
        !take_text(&at, " attached"))
        return;
    reader->announces = true;
    if (!g_hash_table_contains(reader->living, GUINT_TO_POINTER(tid)))
        add_thread(reader, tid);
}

/* Whether libc's function does no more than make this system call, as recv does with recvfrom. */
static bool is_wrapper(const TextSymbol *symbol, const char *call)
{
    if (symbol->source != NAMED_BY_SYMBOL || !g_str_has_prefix(symbol->name, "::"))
        return false;
    const char *name = symbol->name + strspn(symbol->name, ":_");
    return strcmp(call, name) == 0 || (symbol->is_boundary && strstr(call, name));
}

static void end_stack(StraceReader *reader)
{
    Input *input = reader->input;
    StraceThread *thread = reader->event.thread;
    const char *call = reader->event.call;
    if (!thread || (input->frames->len == 0 && !input->ended_early)) {
        input_drop_stack(input);
        return;
    }
    TreeThread row = {.tid = thread->tid, .name = thread->name};
    if (thread->id == NO_ID)
        thread->id = builder_add_thread(input->builder, &row);
    builder_update_thread(input->builder, thread->id, &row);
    Evidence evidence = {.kind = call ? EVIDENCE_ENTRY : EVIDENCE_SAMPLE,
                         .thread = thread->id,
                         .input_frames = input->frames->len};
    /* strace unwinds after the call, so the stack of an exec is that of the new program. */
    if (reader->replaces_program) {
        input_drop_stack(input);
        input->ended_early = true;
    }
    cancellation_drop_frames(input->frames);
    if (call && (input->frames->len == 0 ||
                 !is_wrapper(g_array_index(input->frames, TextFrame, 0).symbol, call))) {
        /* Its module distinguishes it from libc's function, whose frame may be unnamed. */
        TextFrame frame = {.symbol = symbols_find(input->symbols, span_of(call),
                                                  span_of(KERNEL_MODULE), NAME_VERBATIM)};
        g_array_prepend_val(input->frames, frame);
    }
    input_add_stack(input, evidence);
}

static void begin_stack(StraceReader *reader, Event event, const char *result)
{
    end_stack(reader);
    const char *call = event.call ? event.call : "";
    reader->replaces_program = g_str_has_prefix(call, "execve") && *result == '0';
    event.thread->last_call = g_str_has_prefix(call, "exit") ? call : NULL;
    /* Its stack is the one that it has returned to. */
    if (g_str_has_suffix(call, "sigreturn"))
        event.call = NULL;
    reader->event = event;
    reader->unended.thread = NULL;
}

/* On a terminal, what the program prints or the user types breaks a call's line in two. */
static bool begins_broken_line(const StraceReader *reader, const StraceHeading *heading,
                               const char *line)
{
    if (g_str_has_suffix(line, "...>"))
        return false;
    return heading->tid != 0 || strchr(line, '"') ||
           (!reader->unended.thread && strace_unclosed(line) > 0);
}

static void read_heading(StraceReader *reader, const StraceHeading *heading, const char *line)
{
    Symbols *symbols = reader->input->symbols;
    const char *result = strace_result(line);
    bool is_whole = result || heading->kind != STRACE_CALL;
    if (!is_whole && !begins_broken_line(reader, heading, line))
        return;
    Event event = {.thread = find_thread(reader, heading->tid)};
    if (heading->command.length > 0)
        event.thread->name = symbols_keep(symbols, heading->command);
    if (heading->kind == STRACE_CALL) {
        event.call = symbols_keep(symbols, heading->call);
    } else if (heading->kind == STRACE_EXIT) {
        event.call = event.thread->last_call;
        g_hash_table_remove(reader->living, GUINT_TO_POINTER(event.thread->tid));
    }
    if (is_whole)
        begin_stack(reader, event, result ? result : "");
    else
        reader->unended = event;
}

static const TextFrame *find_frame(StraceReader *reader, const char *text)
{
    TextFrame *frame = g_hash_table_lookup(reader->frames, text);
    StraceFrame given;
    if (frame || !strace_parse_frame(text, &given))
        return frame;
    Symbols *symbols = reader->input->symbols;
    TextSymbol *symbol = symbols_find(symbols, given.name, given.module, NAME_NATIVE);
    if (given.name.length > 0 &&
        !strace_name_holds(reader->names, symbol, given.place, given.offset))
        symbol = symbols_find(symbols, NO_SPAN, given.module, NAME_NATIVE);
    frame = g_new(TextFrame, 1);
    *frame = (TextFrame){.symbol = symbol,
                         .has_address = true,
                         .address = given.place,
                         .file = symbols_keep(symbols, given.file),
                         .line = given.line};
    g_hash_table_insert(reader->frames, g_strdup(text), frame);
    return frame;
}

/* What strace prints in place of a frame when its unwinder stops. */
static bool is_unwinding_error(const char *text)
{
    static const char *const marks[] = {"backtracing_error", "too many stack frames", "DWARF",
                                        "no matching address range"};
    for (size_t i = 0; i < G_N_ELEMENTS(marks); i++)
        if (strstr(text, marks[i]))
            return true;
    return false;
}

static void read_frame(StraceReader *reader, const char *text)
{
    Input *input = reader->input;
    const TextFrame *frame = find_frame(reader, text);
    if (frame && reader->event.thread)
        input_add_frame(input, frame);
    else if (frame)
        input_complain(input, input->lines.number,
                       "this frame has no system call above it; it is left out");
    else if (is_unwinding_error(text))
        input->ended_early = true;
    else if (*text == '/' || strstr(text, "0x") || g_str_has_prefix(input->lines.text->str, " > "))
        input_bad_frame(input);
}

static void read_line(StraceReader *reader, const char *line)
{
    StraceHeading heading;
    if (take_text(&line, "> ")) {
        read_frame(reader, line);
        return;
    }
    bool is_heading = strace_parse_heading(line, &heading);
    const char *result = strace_result(line);
    /* The end of a broken line may hold what looks like a call:  sin_port=htons(80)}) = 0 */
    bool ends_broken_line =
        result && reader->unended.thread &&
        (!is_heading || (heading.tid == 0 && heading.call.start != line &&
                         !strstr(line, " resumed>") && strace_unclosed(line) < 0));
    if (ends_broken_line) {
        begin_stack(reader, reader->unended, result);
    } else if (is_heading) {
        read_heading(reader, &heading, line);
    } else if (result) {
        end_stack(reader);
        reader->event.thread = NULL;
    }
    read_announcement(reader, line);
}

static void read_log(Input *input)
{
    g_autoptr(StraceNames) names = strace_names_new();
    g_autoptr(GHashTable) frames = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GPtrArray) threads = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) living = g_hash_table_new(NULL, NULL);
    StraceReader reader = {
        .input = input, .names = names, .frames = frames, .threads = threads, .living = living};
    input->may_cut_silently = true;
    for (const char *line; (line = input_next_line(input));)
        read_line(&reader, line);
    end_stack(&reader);
    if (strace_names_unchecked(names))
        input_note(input,
                   "this machine lacks that build of %s, so some names may be those of a "
                   "neighbouring function; load the log where it was made to have them checked",
                   strace_names_unchecked(names));
}

const Importer strace_importer = {
    .name = "strace",
    .advice = "run `strace -k -f -o FILE`",
    .claims = claims_line,
    .read = read_log,
};
