/* Reads bpftrace's maps whose keys hold stacks, such as @[kstack, ustack, comm] = count():
 *
 *     @[
 *         do_syscall_64+91
 *     ,
 *         shop::idle(void*)+4
 *         0x7f3d4eaa71f5
 *     , shop]: 12
 */
#include "graphsh/import/importer.h"
#include "graphsh/import/perf_line.h"

#include <inttypes.h>

enum { BPFTRACE_MAX_FRAMES = 127, MAX_STACKS_IN_KEY = 2 };

typedef struct {
    char *label;
    uint64_t weight;
} Stackless;

typedef struct {
    Input *input;
    char *chosen;       /* the map's name, without its @ */
    GHashTable *others; /* the names of other maps with stacks */

    /* The entry being read. */
    uint64_t first_line;                  /* 0 if there is none */
    GString *map, *label;                 /* the label is the rest of the key */
    GPtrArray *stacks[MAX_STACKS_IN_KEY]; /* the lines of their frames */
    uint32_t stack_count;
    bool is_in_stack;

    GArray *stackless; /* entries of `map`, while it is not known to have stacks */
} BpftraceReader;

static const char *parse_map(const char *line, Span *name)
{
    if (!take_text(&line, "@"))
        return NULL;
    const char *end = line;
    while (g_ascii_isalnum(*end) || *end == '_')
        end++;
    *name = span_between(line, end);
    return *end == '[' ? end + 1 : NULL;
}

static bool claims_line(const char *line)
{
    Span name;
    const char *key = parse_map(skip_blanks(line), &name);
    return key && (*key == '\0' || g_str_has_suffix(key, ","));
}

/* NAME+OFFSET or 0xADDRESS; in perf's style, with an address before and a module after. */
static bool parse_frame(const char *line, Span *name, Span *module)
{
    PerfFrame perf;
    bool is_perf = perf_parse_frame(span_of(line), &perf) &&
                   (perf.name.length > 0 || perf.address > UINT16_MAX);
    *name = is_perf ? perf.name : span_of(line);
    *module = is_perf ? perf.module : NO_SPAN;
    const char *at = name->start;
    uint64_t address;
    if (name->length == 0 ||
        (take_text(&at, "0x") && take_hex(&at, &address) && at == span_end(*name))) {
        *name = NO_SPAN;
        return true;
    }
    return span_drop_id(name, '+', &(uint32_t){0});
}

/* Nothing marks a kernel stack, but each passes through one of few entry points. */
static bool is_kernel_stack(const GPtrArray *stack)
{
    static Regex entry = {
        .source = "(?:0x)?ffff[0-9a-f]{12}|entry_SYS|do_syscall_64|ret_from_|asm_(?:sysvec|exc|"
                  "common)_|(?:secondary|common)_startup_64|cpu_startup_entry|el[01][th]?_|"
                  "apic_timer_interrupt|(?:async_)?page_fault\\+|system_call_fastpath"};
    for (guint i = stack->len; i-- > 0;)
        if (regex_match(&entry, stack->pdata[i], NULL))
            return true;
    return false;
}

static void add_frames(Input *input, const GPtrArray *stack, bool is_kernel)
{
    for (guint i = 0; i < stack->len; i++) {
        Span name, module;
        parse_frame(stack->pdata[i], &name, &module);
        if (is_kernel)
            module = span_of(KERNEL_MODULE);
        input_add_frame(
            input, &(TextFrame){.symbol = symbols_find(input->symbols, name, module, NAME_NATIVE)});
    }
    input->ended_early |= stack->len == BPFTRACE_MAX_FRAMES;
}

static void add_path(Input *input, const char *label, uint64_t weight)
{
    input_add_path(input,
                   input_thread(input, label, &(TreeThread){.name = label, .stands_for_all = true}),
                   weight);
}

static void add_entry(BpftraceReader *reader, uint64_t weight)
{
    Input *input = reader->input;
    bool is_kernel[] = {is_kernel_stack(reader->stacks[0]), is_kernel_stack(reader->stacks[1])};
    if (reader->stack_count > MAX_STACKS_IN_KEY ||
        (reader->stack_count == MAX_STACKS_IN_KEY && is_kernel[0] == is_kernel[1])) {
        input_complain(input, reader->first_line,
                       "this key's stacks are not one kstack and one ustack; it is left out");
        return;
    }
    int inner = is_kernel[1];
    add_frames(input, reader->stacks[inner], is_kernel[inner]);
    add_frames(input, reader->stacks[!inner], false);
    add_path(input, reader->label->str, weight);
}

static void choose_map(BpftraceReader *reader)
{
    const char *wanted = reader->input->event;
    if (wanted)
        take_text(&wanted, "@");
    if (wanted && strcmp(wanted, reader->map->str) != 0)
        return;
    reader->chosen = g_strdup(reader->map->str);
    for (guint i = 0; i < reader->stackless->len; i++) {
        const Stackless *entry = &g_array_index(reader->stackless, Stackless, i);
        add_path(reader->input, entry->label, entry->weight);
    }
}

static void end_entry(BpftraceReader *reader, const char *value)
{
    uint64_t weight;
    bool has_stack = reader->stack_count > 0;
    bool is_number = take_decimal(&value, &weight) && *value == '\0';
    if (has_stack && is_number && !reader->chosen)
        choose_map(reader);
    bool is_chosen = g_strcmp0(reader->chosen, reader->map->str) == 0;
    if (has_stack && !is_number) {
        input_complain(reader->input, reader->first_line,
                       "this stack's value is not a count or a sum; it is left out");
    } else if (is_number && is_chosen) {
        add_entry(reader, weight);
    } else if (has_stack) {
        g_hash_table_add(reader->others, g_strconcat("@", reader->map->str, NULL));
    } else if (is_number && !reader->chosen) {
        Stackless entry = {g_strdup(reader->label->str), weight};
        g_array_append_val(reader->stackless, entry);
    }
    reader->first_line = 0;
}

/* The parts of a key between its stacks, and perhaps its end. */
static void read_key(BpftraceReader *reader, const char *text)
{
    const char *close = g_strrstr(text, "]:");
    g_autofree char *key = close ? span_copy(span_between(text, close)) : g_strdup(text);
    g_auto(GStrv) parts = g_strsplit(key, ",", -1);
    for (char **part = parts; *part; part++)
        if (*g_strstrip(*part))
            g_string_append_printf(reader->label, "%s%s", reader->label->len ? ", " : "", *part);
    reader->is_in_stack = false;
    if (close)
        end_entry(reader, skip_blanks(close + strlen("]:")));
}

static void check_entry_has_ended(BpftraceReader *reader)
{
    if (reader->first_line > 0 && reader->stack_count > 0)
        input_complain(reader->input, reader->first_line,
                       "this stack does not end in a value; it is left out");
}

static void begin_entry(BpftraceReader *reader, Span map)
{
    check_entry_has_ended(reader);
    if (!span_is(map, reader->map->str))
        g_array_set_size(reader->stackless, 0);
    span_assign(reader->map, map);
    g_string_truncate(reader->label, 0);
    for (size_t i = 0; i < MAX_STACKS_IN_KEY; i++)
        g_ptr_array_set_size(reader->stacks[i], 0);
    reader->stack_count = 0;
    reader->first_line = reader->input->lines.number;
}

static void read_line(BpftraceReader *reader, const char *line)
{
    Span name, module;
    const char *key = parse_map(line, &name);
    if (key) {
        begin_entry(reader, name);
        read_key(reader, key);
    } else if (reader->first_line > 0 && (*line == ',' || *line == ']')) {
        read_key(reader, line);
    } else if (reader->first_line > 0 && parse_frame(line, &name, &module)) {
        reader->stack_count += !reader->is_in_stack;
        reader->is_in_stack = true;
        if (reader->stack_count <= MAX_STACKS_IN_KEY)
            g_ptr_array_add(reader->stacks[reader->stack_count - 1], g_strdup(line));
    }
}

static void note_other_maps(BpftraceReader *reader)
{
    guint count;
    g_autofree char **names = (char **)g_hash_table_get_keys_as_array(reader->others, &count);
    g_autofree char *others = g_strjoinv(", ", names);
    if (count > 0 && !reader->chosen)
        input_fail(reader->input, "it has no stacks in %s, only in %s", reader->input->event,
                   others);
    else if (count > 0 && !reader->input->event)
        input_note(reader->input,
                   "using @%s, its first map of stacks; those in %s are left out (choose with "
                   "--event)",
                   reader->chosen, others);
}

static void clear_stackless(void *entry)
{
    g_free(((Stackless *)entry)->label);
}

static void read_maps(Input *input)
{
    g_autoptr(GHashTable) others = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GString) map = g_string_new(NULL);
    g_autoptr(GString) label = g_string_new(NULL);
    g_autoptr(GPtrArray) first = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) second = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GArray) stackless = ARRAY_OF(Stackless);
    g_array_set_clear_func(stackless, clear_stackless);
    BpftraceReader reader = {.input = input,
                             .others = others,
                             .map = map,
                             .label = label,
                             .stacks = {first, second},
                             .stackless = stackless};
    for (const char *line; (line = input_next_line(input));)
        read_line(&reader, line);
    check_entry_has_ended(&reader);
    note_other_maps(&reader);
    g_free(reader.chosen);
}

const Importer bpftrace_importer = {
    .name = "bpftrace",
    .advice = "count stacks in a map, as in `@[kstack, ustack] = count()`",
    .has_events = true,
    .claims = claims_line,
    .read = read_maps,
};
