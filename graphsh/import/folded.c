/* Reads folded stacks, as flame graphs are drawn from:  main;parse;read 42 */
#include "graphsh/import/importer.h"
#include "graphsh/import/java_names.h"

#include <inttypes.h>

/* Lines such as "listening on port 80", which are stacks only if another has that root. */
typedef struct {
    uint64_t first_line, weight;
    char name[];
} Prose;

typedef struct {
    Input *input;
    TreeThreadId thread;
    GPtrArray *prose;          /* of Prose, in order */
    GHashTable *prose_by_name; /* to the same */
    GHashTable *roots;         /* the Symbols that begin stacks of several frames */
    TextSymbol *last_root;
    uint64_t lines, lines_with_two_numbers, lines_with_prefix;
    GString *first_prefix;
} FoldedReader;

/* Splits off the last word, if it begins as a number does. */
static bool split_line(Span line, Span *stack, const char **count)
{
    const char *at = span_end(line);
    while (at > line.start && !is_blank(at[-1]))
        at--;
    *stack = span_trim_end(span_between(line.start, at));
    *count = at;
    return at > line.start && g_ascii_isdigit(*at);
}

/* "12.0" is whole too. */
static bool parse_weight(const char *at, uint64_t *weight)
{
    if (!take_decimal(&at, weight))
        return false;
    if (take_text(&at, "."))
        at += strspn(at, "0");
    return *at == '\0';
}

static bool is_number(const char *text)
{
    return text[strspn(text, "0123456789.,")] == '\0';
}

static bool is_prose(Span name)
{
    return memchr(name.start, ' ', name.length) && !strpbrk(name.start, ";(<[") &&
           !strstr(name.start, "::");
}

FoldedLikeness folded_likeness(const char *line)
{
    Span stack;
    const char *count;
    if (*line == '#' || !split_line(span_of(line), &stack, &count) || !is_number(count))
        return FOLDED_NOT;
    /* Sentences and source code have a space after each semicolon. */
    if (strchr(line, ';') && !strstr(line, "; "))
        return FOLDED_STACK;
    return is_prose(stack) ? FOLDED_NOT : FOLDED_PERHAPS;
}

/* FlameGraph's tools mark frames as the kernel's, a JIT's, inlined or a waker's.
 * async-profiler adds marks for Java that is interpreted, or compiled by C1. */
static TextFrame parse_frame(Symbols *symbols, Span name)
{
    TextFrame frame = {0};
    Span module = NO_SPAN;
    NameStyle style = NAME_NATIVE;
    if (name.length > 0 && span_end(name)[-1] == ']') {
        frame.is_inlined = span_drop_suffix(&name, "_[i]");
        if (span_drop_suffix(&name, "_[k]"))
            module = span_of(KERNEL_MODULE);
        else if (span_drop_suffix(&name, "_[j]") || span_drop_suffix(&name, "_[0]") ||
                 span_drop_suffix(&name, "_[1]"))
            style = NAME_JIT;
    }
    frame.symbol = symbols_find(symbols, name, module, style);
    return frame;
}

static const char *last_separator(Span stack)
{
    const char *mark = span_end(stack);
    do
        mark = memrchr(stack.start, ';', (size_t)(mark - stack.start));
    while (mark && java_ends_class(stack.start, mark));
    return mark;
}

static void add_stack(FoldedReader *reader, Span stack, uint64_t weight)
{
    Input *input = reader->input;
    while (stack.length > 0 && !input->failure) {
        const char *mark = last_separator(stack);
        const char *start = mark ? skip_blanks(mark + 1) : stack.start;
        if (start < span_end(stack)) {
            TextFrame frame = parse_frame(input->symbols, span_between(start, span_end(stack)));
            input_add_frame(input, &frame);
        }
        stack = mark ? span_trim_end(span_between(stack.start, mark)) : NO_SPAN;
    }
    if (input->frames->len > 1 && input_last_frame(input)->symbol != reader->last_root) {
        reader->last_root = input_last_frame(input)->symbol;
        g_hash_table_add(reader->roots, reader->last_root);
    }
    input_add_path(input, reader->thread, weight);
}

static void set_aside(FoldedReader *reader, Span name, uint64_t weight)
{
    g_autofree Prose *fresh = g_malloc0(sizeof(Prose) + name.length + 1);
    memcpy(fresh->name, name.start, name.length);
    Prose *prose = g_hash_table_lookup(reader->prose_by_name, fresh->name);
    if (!prose) {
        prose = g_steal_pointer(&fresh);
        prose->first_line = reader->input->lines.number;
        g_ptr_array_add(reader->prose, prose);
        g_hash_table_insert(reader->prose_by_name, prose->name, prose);
    }
    if (__builtin_add_overflow(prose->weight, weight, &prose->weight))
        prose->weight = UINT64_MAX;
}

static void settle_prose(FoldedReader *reader)
{
    Input *input = reader->input;
    bool is_all = input->stacks == 0;
    for (guint i = 0; i < reader->prose->len; i++) {
        const Prose *prose = reader->prose->pdata[i];
        Span name = span_of(prose->name);
        if (is_all ||
            g_hash_table_contains(reader->roots, parse_frame(input->symbols, name).symbol))
            add_stack(reader, name, prose->weight);
        else
            input_complain(
                input, prose->first_line,
                "this looks like prose, and no other stack begins this way; it is left out");
    }
}

/* What may be a log's prefix in the first frame, as in "web1: main", "> main" or "<stderr>:main".
 * py-spy's "thread (7): name" is a frame. */
static Span possible_prefix(Span stack)
{
    const char *start = stack.start;
    if (begins_with(start, "thread ("))
        return NO_SPAN;
    const char *end = MIN(start + strcspn(start, ";"), span_end(stack));
    for (const char *at = start; (at += strcspn(at, ":>|;")) + 1 < end; at++) {
        bool closes_template = *at == '>' && memchr(start, '<', (size_t)(at - start));
        bool follows_bracket = *at == ':' && at > start && strchr(">]", at[-1]) && at[1] != ':';
        if (follows_bracket || (is_blank(at[1]) && !closes_template))
            return span_between(start, at + 1);
    }
    return NO_SPAN;
}

static void count_line(FoldedReader *reader, Span stack)
{
    if (reader->lines_with_prefix == reader->lines) {
        Span prefix = possible_prefix(stack);
        reader->lines_with_prefix += prefix.length > 0;
        if (reader->lines == 0)
            span_assign(reader->first_prefix, prefix);
    }
    reader->lines++;
    reader->lines_with_two_numbers += span_drop_id(&stack, ' ', &(uint32_t){0});
}

/* Nearly any text is a valid frame, so a doubtful file gets a warning and is still read. */
static void warn_if_doubtful(const FoldedReader *reader)
{
    Input *input = reader->input;
    if (!reader->last_root)
        input_note(input, "no line has a caller, so this may not be a profile; each was read as a "
                          "function and its weight (--format folded confirms that)");
    else if (reader->lines > 0 && reader->lines_with_prefix == reader->lines)
        input_note(input,
                   "every stack begins with text like \"%.80s\", which was read as part of a name; "
                   "cut it off if it is a log's prefix (--format folded confirms that it is not)",
                   reader->first_prefix->str);
}

static void read_line(FoldedReader *reader, const char *line)
{
    Input *input = reader->input;
    const GString *whole = input->lines.text;
    Span stack;
    const char *count;
    uint64_t weight;
    bool is_split = split_line(span_between(line, whole->str + whole->len), &stack, &count);
    if (!is_split && line == whole->str + 1 && parse_weight(line, &weight)) {
        add_stack(reader, NO_SPAN, weight); /* a sample without frames */
    } else if (is_split && parse_weight(count, &weight)) {
        if (is_prose(stack)) {
            set_aside(reader, stack, weight);
            return;
        }
        count_line(reader, stack);
        add_stack(reader, stack, weight);
    } else if (is_split && is_number(count) && !is_prose(stack)) {
        input_fail(input,
                   "line %" PRIu64 " has the weight %s; weights are whole numbers below 2^63",
                   input->lines.number, count);
    } else if (strchr(line, ';')) {
        input_complain(input, input->lines.number,
                       "this stack does not end in a whole number; it is left out");
    }
}

static void read_stacks(Input *input)
{
    g_autoptr(GPtrArray) prose = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) prose_by_name = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) roots = g_hash_table_new(NULL, NULL);
    g_autoptr(GString) first_prefix = g_string_new(NULL);
    FoldedReader reader = {
        .input = input,
        .thread = builder_add_thread(input->builder, &(TreeThread){.stands_for_all = true}),
        .prose = prose,
        .prose_by_name = prose_by_name,
        .roots = roots,
        .first_prefix = first_prefix};
    for (const char *line; (line = input_next_line(input));)
        if (*line != '#' || folded_likeness(line + 1) == FOLDED_STACK)
            read_line(&reader, line);
    settle_prose(&reader);
    if (reader.lines > 1 && reader.lines_with_two_numbers == reader.lines)
        input_fail(input,
                   "every stack has two weights, as in a differential flame graph; keep one");
    if (input->is_format_guessed && input->stacks > 0 && !input->failure)
        warn_if_doubtful(&reader);
}

const Importer folded_importer = {
    .name = "folded",
    .advice = "a line is frames joined by ; then a space and a whole number",
    .read = read_stacks,
};
