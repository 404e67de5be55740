/* Reads the stacks that systemd-coredump logs, and `coredumpctl info` shows:
 *
 *     Process 700 (shop) of user 1000 dumped core.
 *     Stack trace of thread 700:
 *     #0  0x00007f0000001010 pthread_mutex_lock (libc.so.6 + 0x1010)
 */
#include "graphsh/import/gdb_frame.h"
#include "graphsh/import/importer.h"

enum { SYSTEMD_MAX_FRAMES = 64 };

static bool parse_thread(const char *at, uint32_t *tid)
{
    return take_text(&at, "Stack trace of thread ") && take_id(&at, tid) && strcmp(at, ":") == 0;
}

static bool parse_process(const char *line, uint32_t *pid)
{
    const char *at = strstr(line, "Process ");
    return at && take_text(&at, "Process ") && take_id(&at, pid) && strstr(at, ") of user ");
}

static bool claims_line(const char *line)
{
    uint32_t tid;
    return parse_thread(skip_blanks(line), &tid);
}

static Span known(Span text)
{
    return span_is(text, "n/a") ? NO_SPAN : text;
}

/* Before systemd 245 the module has no offset. */
static bool parse_frame(Symbols *symbols, const char *at, TextFrame *frame)
{
    *frame = (TextFrame){.has_address = true};
    if (!take_text(&at, "0x") || !take_hex(&at, &frame->address) || !take_text(&at, " "))
        return false;
    const char *open = span_last_group(span_of(at));
    if (!open || open == at || open[-1] != ' ' || g_str_has_prefix(at, "in "))
        return false;
    const char *plus = g_strrstr(open, " + 0x");
    Span module = span_between(open + 1, plus ? plus : open + strlen(open) - 1);
    frame->symbol =
        symbols_find(symbols, known(span_between(at, open - 1)), known(module), NAME_NATIVE);
    return true;
}

static void end_stack(Input *input, const TreeThread *thread)
{
    char key[sizeof "4294967295/4294967295"];
    g_snprintf(key, sizeof key, "%u/%u", thread->pid, thread->tid);
    input->ended_early |= input->frames->len == SYSTEMD_MAX_FRAMES;
    input_add_dumped_stack(input, key, thread);
}

static void read_report(Input *input)
{
    TreeThread thread = {0};
    for (const char *line; (line = input_next_line(input));) {
        uint64_t number;
        uint32_t id;
        TextFrame frame;
        const char *text = gdb_frame_number(line, &number);
        if (text && parse_frame(input->symbols, text, &frame)) {
            input_add_numbered_frame(input, &frame, number, input->lines.number);
        } else if (text) {
            input_bad_numbered_frame(input, number, input->lines.number);
        } else if (parse_thread(line, &id)) {
            end_stack(input, &thread);
            thread.tid = id;
        } else if (parse_process(line, &id)) {
            end_stack(input, &thread);
            thread.pid = id;
        }
    }
    end_stack(input, &thread);
}

const Importer coredumpctl_importer = {
    .name = "coredumpctl",
    .advice = "run `coredumpctl info`",
    .claims = claims_line,
    .read = read_report,
};
