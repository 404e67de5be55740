#include "graphsh/import/gdb_stack.h"

#include "graphsh/import/native_names.h"

#include <string.h>

/* A name as gdb gives it, in one library. */
typedef struct {
    char *name; /* Heddle's */
    TreeFunctionId function;
    bool is_boundary, is_unnamed, is_in_libc, has_module;
} Symbol;

typedef struct {
    const Symbol *symbol;
    bool has_address, is_mark;
    uint64_t address;
    const char *file; /* interned */
    uint32_t line;
} Frame;

struct GdbStack {
    Stacks *stacks;
    GArray *frames;      /* of Frame, innermost first */
    GHashTable *symbols; /* "NAME\nLIBRARY" to Symbol */
    GStringChunk *files;
    GString *scratch;
    bool shows_addresses; /* not so after `set print address off` */
};

static void symbol_free(void *data)
{
    Symbol *symbol = data;
    g_free(symbol->name);
    g_free(symbol);
}

GdbStack *gdb_stack_new(Stacks *stacks)
{
    GdbStack *stack = g_new(GdbStack, 1);
    *stack = (GdbStack){
        .stacks = stacks,
        .frames = g_array_new(false, false, sizeof(Frame)),
        .symbols = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, symbol_free),
        .files = g_string_chunk_new(4096),
        .scratch = g_string_new(NULL),
    };
    return stack;
}

void gdb_stack_free(GdbStack *stack)
{
    g_array_unref(stack->frames);
    g_hash_table_unref(stack->symbols);
    g_string_chunk_free(stack->files);
    g_string_free(stack->scratch, true);
    g_free(stack);
}

static Symbol *symbol_new(Stacks *stacks, const GdbFrame *frame, const char *file)
{
    g_autofree char *given = g_strndup(frame->name.start, frame->name.length);
    g_autofree char *library = g_strndup(frame->library.start, frame->library.length);
    g_autofree char *module = *library ? native_module_name(library) : g_strdup("");
    Symbol *symbol = g_new0(Symbol, 1);
    TreeFunction function = {.module = module, .file = file, .source = NAMED_BY_SYMBOL};
    if (frame->is_mark) {
        symbol->name = g_strdup(g_str_has_prefix(given, "signal") ? "::[signal]" : "::[gdb]");
        function.source = NAMED_BY_HEDDLE;
    } else if (strcmp(given, "??") == 0) {
        /* gdb does not say where such a function starts, so only call sites tell them apart. */
        symbol->name = g_strconcat(module, "::", given, NULL);
        symbol->is_unnamed = true;
        function.source = NAMED_BY_ADDRESS;
    } else {
        symbol->name = native_function_name(given);
    }
    function.name = symbol->name;
    symbol->function = stacks_function(stacks, &function);
    symbol->is_boundary = native_is_boundary(symbol->name);
    symbol->is_in_libc = strcmp(module, "libc") == 0 || strcmp(module, "libpthread") == 0;
    symbol->has_module = *module != '\0';
    return symbol;
}

static GString *append_span(GString *text, Span span)
{
    return g_string_append_len(text, span.start, (gssize)span.length);
}

void gdb_stack_add(GdbStack *stack, const GdbFrame *frame)
{
    GString *key = append_span(g_string_truncate(stack->scratch, 0), frame->file);
    const char *file = g_string_chunk_insert_const(stack->files, key->str);

    append_span(g_string_truncate(key, 0), frame->name);
    append_span(g_string_append_c(key, '\n'), frame->library);
    Symbol *symbol = g_hash_table_lookup(stack->symbols, key->str);
    if (!symbol) {
        symbol = symbol_new(stack->stacks, frame, file);
        g_hash_table_insert(stack->symbols, g_strdup(key->str), symbol);
    }
    Frame row = {symbol, frame->has_address, frame->is_mark, frame->address, file, frame->line};
    g_array_append_val(stack->frames, row);
    stack->shows_addresses |= frame->has_address;
}

uint32_t gdb_stack_size(const GdbStack *stack)
{
    return stack->frames->len;
}

static bool is_one_of(const Frame *frame, const char *const *names)
{
    return g_strv_contains(names, frame->symbol->name);
}

static bool is_unnamed_libc(const Frame *frame)
{
    return frame->symbol->is_unnamed && frame->symbol->is_in_libc;
}

/* An address in no known code: gdb has run off the stack, or the program is stripped. */
static bool is_nowhere(const Frame *frame)
{
    return frame->symbol->is_unnamed && !frame->symbol->has_module;
}

/* If libc's start-up code is outermost in frames[0..*count), leaves it out of *count and returns
 * the one name that stands for it; else NULL. */
static const char *fold_start_frames(const Frame *frames, uint32_t *count)
{
    static const char *const clones[] = {"::clone",
                                         "::clone3",
                                         "::__clone",
                                         "::__clone3",
                                         "::__GI___clone",
                                         "::__GI___clone3",
                                         "::thread_start",
                                         "::pthread_start_thread_event",
                                         NULL};
    static const char *const starts[] = {"::start_thread", THREAD_START_NAME, NULL};
    static const char *const entries[] = {"::_start", NULL};
    static const char *const mains[] = {PROCESS_START_NAME, "::__libc_start_main_impl",
                                        "::__libc_start_call_main", NULL};
    uint32_t end = *count;
    while (end > 0 && (is_nowhere(&frames[end - 1]) || is_one_of(&frames[end - 1], entries)))
        end--;
    if (end > 0 && is_one_of(&frames[end - 1], mains)) {
        while (end > 0 && is_one_of(&frames[end - 1], mains))
            end--;
        *count = end > 0 && is_unnamed_libc(&frames[end - 1]) ? end - 1 : end;
        return PROCESS_START_NAME;
    }
    bool cloned =
        end > 0 && (is_one_of(&frames[end - 1], clones) || is_unnamed_libc(&frames[end - 1]));
    if (cloned)
        end--;
    if (end > 0 &&
        (is_one_of(&frames[end - 1], starts) || (cloned && is_unnamed_libc(&frames[end - 1])))) {
        *count = end - 1;
        return THREAD_START_NAME;
    }
    return NULL;
}

static StackFrameId push_start(Stacks *stacks, const char *name)
{
    TreeFunction function = {.name = name, .source = NAMED_BY_HEDDLE};
    TreeSite site = {.function = stacks_function(stacks, &function)};
    return stacks_push(stacks, NO_ID, &site, 0);
}

/* `frame` is called from where `caller` stands, if that is known. */
static StackFrameId push_frame(GdbStack *stack, StackFrameId outer, const Frame *frame,
                               const Frame *caller)
{
    TreeSite site = {.function = frame->symbol->function};
    if (!caller)
        return stacks_push(stack->stacks, outer, &site, 0);
    site.call_file = caller->file;
    site.call_line = caller->line;
    /* gdb prints no address for a frame whose callee is inlined in it; the line has to do. */
    if (stack->shows_addresses && !caller->has_address && !caller->is_mark && !frame->is_mark &&
        !frame->symbol->is_boundary)
        site.flags = FRAME_INLINED;
    uint64_t place = caller->has_address ? caller->address
                                         : (uint64_t)g_str_hash(caller->file) << 32 | caller->line;
    return stacks_push(stack->stacks, outer, &site, place);
}

static bool is_same_boundary(const Frame *outer, const Frame *inner)
{
    return outer->symbol->is_boundary && strcmp(outer->symbol->name, inner->symbol->name) == 0;
}

StackFrameId gdb_stack_take(GdbStack *stack, bool ended_early)
{
    const Frame *frames = &g_array_index(stack->frames, Frame, 0);
    uint32_t count = stack->frames->len;
    const char *start = fold_start_frames(frames, &count);
    StackFrameId id = NO_ID;
    if (start)
        id = push_start(stack->stacks, start);
    else if (is_nowhere(&frames[count - 1]) ||
             (ended_early && strcmp(frames[count - 1].symbol->name, "::main") != 0))
        id = stacks_cut_root(stack->stacks);

    /* Start-up code calls from several places too: constructors, then main. */
    const Frame *caller = start ? &frames[count] : NULL;
    for (uint32_t i = count; i-- > 0;) {
        /* A fortified wrapper, or a part of the call that libc has inlined, is no second frame. */
        if (i > 0 && is_same_boundary(&frames[i], &frames[i - 1]))
            continue;
        id = push_frame(stack, id, &frames[i], caller);
        caller = &frames[i];
    }
    g_array_set_size(stack->frames, 0);
    return id;
}
