/* Reads what lldb prints for `bt` and `bt all`:
 *
 *     * thread #2, name = 'shop', stop reason = breakpoint 1.1
 *       * frame #0: 0x0000555555555199 shop`shop::fill(count=2) at shop.cc:8:46
 *         frame #1: 0x00005555555550d1 shop`_start + 33
 */
#include "graphsh/import/importer.h"

typedef struct {
    Input *input;
    uint32_t pid, number, tid;
    GString *name;
    EvidenceKind kind;
    bool has_selected_frame; /* which `bt` marks, and the notice of a stop does not */
    bool follows_prompt;
} LldbReader;

static const char *frame_text(const char *at, uint64_t *number)
{
    take_text(&at, "* ");
    return take_text(&at, "frame #") && take_decimal(&at, number) && take_text(&at, ":")
               ? skip_blanks(at)
               : NULL;
}

static bool claims_line(const char *line)
{
    uint64_t number;
    const char *text = frame_text(skip_blanks(line), &number);
    return text && g_str_has_prefix(text, "0x") && strchr(text, '`');
}

/* The values of arguments may hold any text, so the name ends at the first "(NAME=". */
static Span drop_arguments(Span text)
{
    for (const char *at = text.start; (at = memchr(at, '(', (size_t)(span_end(text) - at))); at++) {
        const char *inside = at + 1;
        if (!take_text(&inside, "(null)"))
            inside += strcspn(inside, " ()<>,=*&");
        if (*inside == '=')
            return span_between(text.start, at);
    }
    return text;
}

static bool drop_marks(Span *text)
{
    bool is_inlined = false;
    for (;;) {
        if (span_drop_suffix(text, " [inlined]"))
            is_inlined = true;
        else if (!span_drop_suffix(text, " [opt]") && !span_drop_suffix(text, " [artificial]"))
            return is_inlined;
    }
}

static void drop_position(Symbols *symbols, Span *text, TextFrame *frame)
{
    const char *at = g_strrstr_len(text->start, (gssize)text->length, " at ");
    Span file = at ? span_between(at + strlen(" at "), span_end(*text)) : NO_SPAN;
    if (span_drop_line(&file, &frame->line)) {
        frame->file = symbols_keep(symbols, file);
        *text = span_between(text->start, at);
    }
    Span rest = *text;
    if (span_drop_id(&rest, ' ', &(uint32_t){0}) && span_drop_suffix(&rest, " +"))
        *text = rest;
}

static bool parse_frame(Symbols *symbols, const char *at, TextFrame *frame)
{
    *frame = (TextFrame){.has_address = take_text(&at, "0x")};
    const char *digits = at, *tick = strchr(at, '`');
    /* An address is padded to its full width, so a shorter one is a line cut short. */
    if (frame->has_address ? !take_hex(&at, &frame->address) || (at - digits) % 8 != 0 : !tick)
        return false;
    at = skip_blanks(at);
    Span module = tick ? span_between(at, tick) : span_of(at);
    Span name = tick ? span_of(tick + 1) : NO_SPAN;
    frame->is_inlined = drop_marks(&name);
    drop_position(symbols, &name, frame);
    name = drop_arguments(name);
    /* Older versions name the function that holds the inlined one first. */
    const char *mark = g_strstr_len(name.start, (gssize)name.length, " [inlined] ");
    if (mark) {
        frame->is_inlined = true;
        name = span_between(mark + strlen(" [inlined] "), span_end(name));
    }
    if (g_str_has_prefix(name.start, "___lldb_unnamed_symbol"))
        name = NO_SPAN;
    /* lldb takes the parentheses of a lambda's operator() for those of its arguments. */
    if (span_is(name, "operator"))
        name = span_of("operator()");
    frame->symbol = symbols_find(symbols, name, module, NAME_LLVM);
    return true;
}

static void end_stack(LldbReader *reader)
{
    Input *input = reader->input;
    if (input->frames->len > (reader->has_selected_frame ? 0 : 1)) {
        g_autofree char *key = g_strdup_printf("%u/%u", reader->pid, reader->number);
        TreeThread thread = {.number = reader->number,
                             .pid = reader->pid,
                             .tid = reader->tid,
                             .name = reader->name->str};
        input_add_stack(input, (Evidence){.kind = reader->kind,
                                          .thread = input_thread(input, key, &thread),
                                          .weight = 1,
                                          .unit = SAMPLE_UNIT_COUNT});
    }
    input_drop_stack(input);
    reader->has_selected_frame = false;
}

static void read_frame(LldbReader *reader, const char *line, const char *text, uint64_t number)
{
    Input *input = reader->input;
    TextFrame frame;
    if (reader->follows_prompt && number > 0)
        return; /* `up` or `frame select` has shown it. */
    reader->follows_prompt = false;
    if (!parse_frame(input->symbols, text, &frame)) {
        input_bad_numbered_frame(input, number, input->lines.number);
        return;
    }
    if (number == 0)
        end_stack(reader);
    reader->has_selected_frame |= *line == '*';
    input_add_numbered_frame(input, &frame, number, input->lines.number);
}

static void read_remark(LldbReader *reader, const char *line)
{
    static Regex heading = {.source = "(?:\\* )?thread #(\\d+)(?:[:,] tid = (\\w+))?"
                                      "(?:.*?, name = '(.*?)'(?=,|$))?"
                                      "(.*, stop reason = breakpoint )?"};
    static Regex process = {.source = "Process (\\d+) (?:stopped|launched)"};
    RegexMatch match;
    if (g_str_has_prefix(line, "(lldb)")) {
        end_stack(reader);
        reader->follows_prompt = true;
    } else if (regex_match(&heading, line, &match)) {
        end_stack(reader);
        take_id(&match.groups[1].start, &reader->number);
        reader->tid = (uint32_t)g_ascii_strtoull(match.groups[2].start, NULL, 0);
        span_assign(reader->name, match.groups[3]);
        reader->kind = match.groups[4].length > 0 ? EVIDENCE_ENTRY : EVIDENCE_SAMPLE;
    } else if (regex_match(&process, line, &match)) {
        end_stack(reader);
        take_id(&match.groups[1].start, &reader->pid);
    }
}

static void read_log(Input *input)
{
    g_autoptr(GString) name = g_string_new(NULL);
    LldbReader reader = {.input = input, .name = name, .kind = EVIDENCE_SAMPLE};
    input->may_cut_silently = true;
    for (const char *line; (line = input_next_line(input));) {
        uint64_t number;
        const char *frame = frame_text(line, &number);
        if (frame)
            read_frame(&reader, line, frame, number);
        else
            read_remark(&reader, line);
    }
    end_stack(&reader);
}

const Importer lldb_importer = {
    .name = "lldb",
    .advice = "run `bt` or `bt all` in lldb",
    .claims = claims_line,
    .read = read_log,
};
