/* Reads the goroutines that Go prints for a panic, SIGQUIT or pprof's debug=2:
 *
 *     goroutine 6 [semacquire]:
 *     sync.(*Mutex).lockSlow(0xc0000180b0)
 *         sync/mutex.go:171 +0x165
 *
 * and for debug=1, which counts equal stacks:
 *
 *     goroutine profile: total 3
 *     2 @ 0x437556 0x4668e5 0x461121
 *     #   0x4668e4    sync.(*Mutex).lockSlow+0x164    sync/mutex.go:171
 */
#include "graphsh/import/importer.h"

#include <inttypes.h>

/* A profile keeps 32 addresses of a stack, or since Go 1.23, 128. */
enum { OLD_MAX_ADDRESSES = 32, MAX_ADDRESSES = 128 };

/* Before Go 1.21 a traceback stops at 100 frames, and says so only if it hid none of them. */
enum { OLD_SUSPECT_FRAMES = 90 };

typedef enum { OUTSIDE_STACKS, IN_GOROUTINE, IN_PROFILE, IN_PROFILE_RECORD } GoSection;

typedef struct {
    Input *input;
    GoSection section;

    GString *name, *key;    /* of the goroutine */
    GString *function;      /* whose position is on a later line */
    uint64_t function_line; /* 0 if there is none */
    bool hides_arguments;
    bool tells_of_every_cut; /* as it does since Go 1.21 */

    uint64_t count;
    bool is_record_full;
    uint64_t goexit; /* the last address of every whole record */
} GoReader;

/* Each of the runtime's threads has a goroutine 0, and a "runtime stack". */
static bool parse_heading(const char *at, uint64_t *id)
{
    *id = 0;
    return strcmp(at, "runtime stack:") == 0 ||
           (take_text(&at, "goroutine ") && take_decimal(&at, id) && strstr(at, " [") &&
            g_str_has_suffix(at, ":"));
}

static bool begins_profile(const char *line)
{
    return g_str_has_prefix(line, "goroutine profile: total ");
}

static bool claims_line(const char *line)
{
    uint64_t id;
    line = skip_blanks(line);
    return parse_heading(line, &id) || begins_profile(line);
}

static void check_function_has_position(GoReader *reader)
{
    if (reader->function_line > 0) {
        input_complain(reader->input, reader->function_line, BAD_FRAME);
        reader->input->ended_early = true;
    }
    reader->function_line = 0;
}

static bool may_be_cut_in_silence(const GoReader *reader)
{
    Input *input = reader->input;
    if (reader->tells_of_every_cut || input->frames->len < OLD_SUSPECT_FRAMES)
        return false;
    return strcmp(input_last_frame(input)->symbol->name, "main.main") != 0;
}

static void end_stack(GoReader *reader, GoSection next)
{
    Input *input = reader->input;
    check_function_has_position(reader);
    if (reader->section == IN_PROFILE_RECORD) {
        input->ended_early |= reader->is_record_full;
        input_add_path(input, input_thread(input, "", &(TreeThread){.stands_for_all = true}),
                       reader->count);
    } else {
        input->ended_early |= may_be_cut_in_silence(reader);
        input_add_logged_stack(input, reader->key->str, &(TreeThread){.name = reader->name->str});
    }
    reader->section = next;
}

static void begin_goroutine(GoReader *reader, uint64_t id)
{
    end_stack(reader, IN_GOROUTINE);
    g_string_printf(reader->name, "goroutine %" PRIu64, id);
    g_string_printf(reader->key, "%" PRIu64 "/%" PRIu64, id,
                    id == 0 ? reader->input->lines.number : 0);
}

static void add_frame(Input *input, Span name, Span file, TextFrame *frame)
{
    frame->symbol = symbols_find(input->symbols, name, NO_SPAN, NAME_VERBATIM);
    frame->file = symbols_keep(input->symbols, file);
    input_add_logged_frame(input, frame);
}

/* NAME(ARGUMENTS), which are in hexadecimal. The runtime prints its own gopanic as "panic". */
static bool read_function(GoReader *reader, const char *line)
{
    const char *open = span_last_group(span_of(line));
    if (!open || open[1 + strspn(open + 1, "0123456789abcdefx{}?_., ")] != ')')
        return false;
    Span name = span_between(line, open);
    if (span_is(name, "panic"))
        name = span_of("runtime.gopanic");
    if (!memchr(name.start, '.', strcspn(name.start, " (")))
        return false;
    check_function_has_position(reader);
    span_assign(reader->function, name);
    reader->function_line = reader->input->lines.number;
    reader->hides_arguments = strcmp(open, "(...)") == 0;
    return true;
}

/* FILE:LINE [+0xOFFSET] [fp=...] */
static bool read_position(GoReader *reader, const char *line)
{
    const char *registers = strstr(line, " fp=0x");
    Span file = registers ? span_between(line, registers) : span_of(line);
    TextFrame frame = {0};
    frame.has_address = span_drop_offset(&file, &frame.address);
    file = span_trim_end(file);
    if (!span_drop_id(&file, ':', &frame.line))
        return false;
    if (reader->function_line > 0) {
        frame.is_inlined = reader->hides_arguments && !frame.has_address;
        add_frame(reader->input, span_of(reader->function->str), file, &frame);
    } else if (frame.has_address) {
        input_bad_frame(reader->input);
    }
    reader->function_line = 0;
    return true;
}

static void read_goroutine_line(GoReader *reader, const char *line)
{
    bool names_creator = g_str_has_prefix(line, "created by ");
    reader->tells_of_every_cut |= names_creator && strstr(line, " in goroutine ");
    if (names_creator || g_str_has_prefix(line, "[originating from "))
        end_stack(reader, OUTSIDE_STACKS);
    else if (g_str_has_prefix(line, "...") && g_str_has_suffix(line, " frames elided..."))
        reader->input->ended_early = true;
    else if (g_str_has_prefix(line, "non-Go function"))
        add_frame(reader->input, NO_SPAN, NO_SPAN, &(TextFrame){0});
    else if (!read_function(reader, line))
        read_position(reader, line);
}

/* COUNT @ ADDRESS... */
static void read_record_heading(GoReader *reader, const char *at)
{
    uint64_t count, address = 0, addresses = 0;
    if (!take_decimal(&at, &count) || !take_text(&at, " @"))
        return;
    end_stack(reader, IN_PROFILE_RECORD);
    while (take_text(&at, " 0x") && take_hex(&at, &address))
        addresses++;
    bool is_at_limit = addresses == OLD_MAX_ADDRESSES || addresses == MAX_ADDRESSES;
    if (!is_at_limit)
        reader->goexit = address;
    reader->count = count;
    reader->is_record_full = is_at_limit && address != reader->goexit;
}

/* After "#":  ADDRESS [NAME+0xOFFSET FILE:LINE] */
static void read_record_frame(Input *input, const char *at)
{
    TextFrame frame = {.has_address = true};
    at = skip_blanks(at);
    if (!take_text(&at, "0x") || !take_hex(&at, &frame.address))
        return;
    at = skip_blanks(at);
    const char *offset = strstr(at, "+0x"), *rest = offset;
    if (offset)
        take_word(&rest);
    Span file = offset ? span_of(skip_blanks(rest)) : NO_SPAN;
    if (*at && !span_drop_id(&file, ':', &frame.line))
        input_bad_frame(input);
    else
        add_frame(input, offset ? span_between(at, offset) : NO_SPAN, file, &frame);
}

static bool begins_other_profile(const char *line)
{
    take_word(&line);
    return g_str_has_prefix(line, " profile: ") || strcmp(line, " mutex:") == 0 ||
           strcmp(line, " contention:") == 0;
}

static void read_line(GoReader *reader, const char *line)
{
    uint64_t id;
    if (parse_heading(line, &id))
        begin_goroutine(reader, id);
    else if (begins_profile(line))
        end_stack(reader, IN_PROFILE);
    else if (reader->section == IN_GOROUTINE)
        read_goroutine_line(reader, line);
    else if (reader->section == IN_PROFILE_RECORD && *line == '#')
        read_record_frame(reader->input, line + 1);
    else if (begins_other_profile(line))
        end_stack(reader, OUTSIDE_STACKS);
    else if (reader->section != OUTSIDE_STACKS)
        read_record_heading(reader, line);
}

static void read_dumps(Input *input)
{
    g_autoptr(GString) name = g_string_new(NULL);
    g_autoptr(GString) key = g_string_new(NULL);
    g_autoptr(GString) function = g_string_new(NULL);
    GoReader reader = {.input = input, .name = name, .key = key, .function = function};
    for (const char *line; (line = input_next_line(input));)
        read_line(&reader, line);
    end_stack(&reader, OUTSIDE_STACKS);
}

const Importer go_importer = {
    .name = "go",
    .advice = "no goroutine in it has frames",
    .claims = claims_line,
    .read = read_dumps,
};
