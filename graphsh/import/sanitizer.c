/* Reads the reports of AddressSanitizer and its relatives. ThreadSanitizer has the second form:
 *
 *     freed by thread T1 here:
 *         #1 0x55d2b5a124e2 in shop::pay(int) /srv/shop.cc:18:3
 *         #2 0x55d2b5a12170 in _start (/srv/shop+0x1170) (BuildId: 5f3a)
 *
 *     Previous write of size 4 at 0x7b0400000000 by main thread:
 *         #0 shop::pay(int) /srv/shop.cc:9 (shop+0x12ea)
 *
 * A report's stacks are not in time order, so they are paths.
 */
#include "graphsh/import/gdb_frame.h"
#include "graphsh/import/importer.h"

enum { NO_THREAD = INT32_MAX };

typedef struct {
    bool has_pc;
    uint64_t address; /* without a pc, the offset in the module */
    Span name, module, file;
    uint32_t line;
} Fields;

typedef struct {
    Input *input;
    uint32_t pid;
    uint32_t next_thread;    /* the sanitizer's number for it, from the latest heading */
    TreeThreadId thread;     /* of the stack being read */
    bool describes_variable; /* the next frame is no stack, but where a variable lies */
} ReportReader;

static bool drop_module(Span *text, Fields *fields)
{
    const char *open = span_last_group(*text);
    if (open && g_str_has_prefix(open, "(BuildId: ")) {
        *text = span_trim_end(span_between(text->start, open));
        open = span_last_group(*text);
    }
    if (!open)
        return false;
    Span module = span_between(open + 1, span_end(*text) - 1);
    uint64_t offset = 0;
    if (span_drop_offset(&module, &offset))
        fields->module = module;
    else if (!span_is(module, "<unknown module>") && !g_str_has_prefix(open, "(0x"))
        return false;
    if (!fields->has_pc)
        fields->address = offset;
    *text = span_trim_end(span_between(text->start, open));
    return true;
}

/* Both the name and the path may hold spaces. */
static bool drop_file(Span *text, Fields *fields)
{
    const char *space = g_strstr_len(text->start, (gssize)text->length, " /");
    if (!space)
        space = memrchr(text->start, ' ', text->length);
    if (!space)
        return false;
    Span file = span_between(space + 1, span_end(*text));
    bool is_known = !span_is(file, "<null>") && !span_is(file, "<null>:0");
    if (is_known && !span_drop_line(&file, &fields->line) && !memchr(file.start, '.', file.length))
        return false;
    fields->file = is_known ? file : NO_SPAN;
    *text = span_between(text->start, space);
    return true;
}

static bool parse_fields(const char *at, Fields *fields)
{
    *fields = (Fields){.module = NO_SPAN, .file = NO_SPAN};
    fields->has_pc = take_text(&at, "0x");
    if (fields->has_pc && (!take_hex(&at, &fields->address) || !is_blank(*at)))
        return false;
    at = skip_blanks(at);
    if (fields->has_pc && *at != '(' && !take_text(&at, "in "))
        return false;
    Span name = span_of(at);
    bool has_module = drop_module(&name, fields);
    if (fields->has_pc ? !has_module && !drop_file(&name, fields)
                       : !has_module || !drop_file(&name, fields))
        return false;

    /* The sanitizer's wrapper of a libc function stands for that function. */
    if (name.length > 0 && (take_text(&at, "__interceptor_") || take_text(&at, "___interceptor_")))
        take_text(&at, "trampoline_");
    name = span_between(MIN(at, span_end(name)), span_end(name));
    fields->name = span_is(name, "<null>") ? NO_SPAN : name;
    return true;
}

static bool claims_line(const char *line)
{
    uint64_t number;
    Fields fields;
    const char *text = gdb_frame_number(skip_blanks(line), &number);
    return text && number == 0 && parse_fields(text, &fields);
}

static void end_stack(ReportReader *reader)
{
    if (reader->input->frames->len > 0)
        input_add_path(reader->input, reader->thread, 1);
    input_drop_stack(reader->input);
}

static void begin_stack(ReportReader *reader)
{
    bool is_known = reader->next_thread != NO_THREAD;
    g_autofree char *key = g_strdup_printf("%u/T%u", reader->pid, reader->next_thread);
    TreeThread thread = {
        .pid = reader->pid, .name = is_known ? strchr(key, 'T') : "", .stands_for_all = !is_known};
    reader->thread = input_thread(reader->input, key, &thread);
    reader->next_thread = NO_THREAD;
}

static void read_frame(ReportReader *reader, const char *text, uint64_t number)
{
    Input *input = reader->input;
    Fields fields;
    if (gdb_frame_parse(text, &(GdbFrame){0}) || !parse_fields(text, &fields)) {
        input_bad_numbered_frame(input, number, input->lines.number);
        return;
    }
    if (number == 0) {
        end_stack(reader);
        begin_stack(reader);
        /* ThreadSanitizer's stacks are whole, and leave out the code that starts a thread. */
        input->may_cut_silently = fields.has_pc;
    }
    TextFrame frame = {.symbol =
                           symbols_find(input->symbols, fields.name, fields.module, NAME_LLVM),
                       .has_address = true,
                       .address = fields.address,
                       .file = symbols_keep(input->symbols, fields.file),
                       .line = fields.line};
    input_note_inlining(input, &frame);
    input_add_numbered_frame(input, &frame, number, input->lines.number);
}

/* The last thread that a heading names made the stack: "Thread T2 created by T0 here:". A line
 * that says whose stack an address is in heads no stack. */
static void read_remark(ReportReader *reader, const char *line)
{
    static Regex process = {.source = "==(\\d+)==|WARNING: \\w+Sanitizer: .*\\(pid=(\\d+)\\)$"};
    static Regex thread = {.source =
                               "(?!Location is (?:stack|TLS)|Address 0x|SUMMARY)"
                               ".*(?:\\b(?:by|in) (?:thread )?T(\\d+)|\\b(?:by|in) main thread|"
                               "0x\\w+ thread T(\\d+)|\\(pc 0x.* T(\\d+)\\))"};
    RegexMatch match;
    if (regex_match(&process, line, &match)) {
        const char *digits = match.groups[match.groups[1].length > 0 ? 1 : 2].start;
        take_id(&digits, &reader->pid);
    }
    if (regex_match(&thread, line, &match)) {
        end_stack(reader);
        reader->next_thread = 0;
        for (int i = 1; i <= 3; i++)
            take_id(&match.groups[i].start, &reader->next_thread);
    } else if (g_str_has_prefix(line, "SUMMARY: ") || g_str_has_prefix(line, "Address 0x")) {
        reader->next_thread = NO_THREAD;
        reader->describes_variable = *line == 'A' && g_str_has_suffix(line, " in frame");
    }
}

static void read_reports(Input *input)
{
    ReportReader reader = {.input = input, .next_thread = NO_THREAD};
    input->paths_have_call_sites = true;
    for (const char *line; (line = input_next_line(input));) {
        uint64_t number;
        const char *frame = gdb_frame_number(line, &number);
        if (!frame)
            read_remark(&reader, line);
        else if (reader.describes_variable)
            reader.describes_variable = false;
        else
            read_frame(&reader, frame, number);
    }
    end_stack(&reader);
}

const Importer sanitizer_importer = {
    .name = "sanitizer",
    .advice = "UndefinedBehaviorSanitizer prints stacks only with UBSAN_OPTIONS=print_stacktrace=1",
    .claims = claims_line,
    .read = read_reports,
};
