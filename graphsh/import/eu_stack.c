/* Reads what elfutils' eu-stack prints:
 *
 *     PID 7050 - process
 *     TID 7052:
 *     #0  0x00007ff7e7e5a545 [- 1] [NAME] [- MODULE]
 *         [FILE:LINE:COLUMN]
 */
#include "graphsh/import/gdb_frame.h"
#include "graphsh/import/importer.h"

typedef struct {
    Input *input;
    TreeThread thread;
    bool follows_frame;
} EuStackReader;

static bool parse_thread(const char *at, uint32_t *tid)
{
    return take_text(&at, "TID ") && take_id(&at, tid) && strcmp(at, ":") == 0;
}

static bool parse_process(const char *at, uint32_t *pid)
{
    return take_text(&at, "PID ") && take_id(&at, pid) && g_str_has_prefix(at, " - ");
}

static bool claims_line(const char *line)
{
    uint32_t tid;
    return parse_thread(skip_blanks(line), &tid);
}

static void end_stack(EuStackReader *reader)
{
    char key[sizeof "4294967295/4294967295"];
    g_snprintf(key, sizeof key, "%u/%u", reader->thread.pid, reader->thread.tid);
    input_add_dumped_stack(reader->input, key, &reader->thread);
}

static bool parse_frame(Symbols *symbols, const char *at, TextFrame *frame)
{
    *frame = (TextFrame){.has_address = true};
    const char *start = at;
    if (!take_text(&at, "0x") || !take_hex(&at, &frame->address) || (*at && !is_blank(*at)))
        return false;
    /* An address is padded to its full width, so a shorter one is a line cut short. */
    if (at - start != strlen("0x") + 16 && at - start != strlen("0x") + 8)
        return false;
    if (strncmp(at, " - 1", 4) == 0 && (at[4] == '\0' || is_blank(at[4])))
        at += 4;
    const char *dash = strstr(at, " - ");
    Span module = dash ? span_of(dash + strlen(" - ")) : NO_SPAN;
    at = skip_blanks(at);
    Span name = dash ? span_between(MIN(at, dash), dash) : span_of(at);
    frame->symbol = symbols_find(symbols, name, module, NAME_NATIVE);
    return true;
}

static void read_frame(EuStackReader *reader, const char *text, uint64_t number)
{
    Input *input = reader->input;
    TextFrame frame;
    if (!parse_frame(input->symbols, text, &frame)) {
        input_bad_frame(input);
        return;
    }
    if (number == 0)
        end_stack(reader);
    input_note_inlining(input, &frame);
    input_add_numbered_frame(input, &frame, number, input->lines.number);
    reader->follows_frame = input->frames->len == number + 1;
}

static void read_source_line(EuStackReader *reader, const char *line)
{
    Span file = span_of(line);
    uint32_t number;
    bool is_indented = line != reader->input->lines.text->str;
    if (!reader->follows_frame || !is_indented || !span_drop_line(&file, &number))
        return;
    TextFrame *frame = input_last_frame(reader->input);
    frame->file = symbols_keep(reader->input->symbols, file);
    frame->line = number;
    reader->follows_frame = false;
}

static void read_dump(Input *input)
{
    EuStackReader reader = {.input = input};
    input->may_cut_silently = true;
    for (const char *line; (line = input_next_line(input));) {
        uint64_t number;
        uint32_t id;
        const char *frame = gdb_frame_number(line, &number);
        if (frame) {
            reader.follows_frame = false;
            read_frame(&reader, frame, number);
        } else if (parse_thread(line, &id) || parse_process(line, &id)) {
            end_stack(&reader);
            *(*line == 'T' ? &reader.thread.tid : &reader.thread.pid) = id;
            reader.follows_frame = false;
        } else if (g_str_has_prefix(line, "eu-stack: ") && strstr(line, "tid ")) {
            /* It has stopped at its limit of frames, or could not unwind. */
            const char *at = strstr(line, "tid ") + strlen("tid ");
            input->ended_early |= take_id(&at, &id) && id == reader.thread.tid;
        } else {
            read_source_line(&reader, line);
        }
    }
    end_stack(&reader);
}

const Importer eu_stack_importer = {
    .name = "eu-stack",
    .advice = "run `eu-stack -m -p PID`",
    .claims = claims_line,
    .read = read_dump,
};
