#include "graphsh/import/symbols.h"

#include "common/function_name.h"
#include "common/llvm_name.h"
#include "graphsh/import/java_names.h"
#include "graphsh/model/pool.h"

struct Symbols {
    Stacks *stacks;
    GHashTable *known; /* a set of TextSymbol */
    Pool pool;         /* where they are */
    GStringChunk *strings;
    GString *scratch;
};

/* A word at a time: this runs for every frame of the input. */
static uint64_t hash_span(uint64_t hash, Span span)
{
    const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t word;
    size_t at = 0;
    for (; at + sizeof word <= span.length; at += sizeof word) {
        memcpy(&word, span.start + at, sizeof word);
        hash = (hash ^ (hash >> 32) ^ word) * odd;
    }
    for (word = 0; at < span.length; at++)
        word = word << 8 | (uint8_t)span.start[at];
    return (hash ^ (hash >> 32) ^ word) * odd;
}

static guint symbol_hash(const void *key)
{
    const TextSymbol *symbol = key;
    return (guint)(hash_span(hash_span(0, symbol->given_name), symbol->given_module) >> 32);
}

static gboolean symbol_equal(const void *left, const void *right)
{
    const TextSymbol *a = left, *b = right;
    return span_equal(a->given_name, b->given_name) &&
           span_equal(a->given_module, b->given_module) && a->style == b->style;
}

Symbols *symbols_new(Stacks *stacks)
{
    Symbols *symbols = g_new(Symbols, 1);
    *symbols = (Symbols){
        .stacks = stacks,
        .known = g_hash_table_new(symbol_hash, symbol_equal),
        .pool = pool_new(sizeof(TextSymbol)),
        .strings = g_string_chunk_new(4096),
        .scratch = g_string_new(NULL),
    };
    return symbols;
}

void symbols_free(Symbols *symbols)
{
    g_hash_table_unref(symbols->known);
    pool_clear(&symbols->pool);
    g_string_chunk_free(symbols->strings);
    g_string_free(symbols->scratch, true);
    g_free(symbols);
}

const char *symbols_keep(Symbols *symbols, Span text)
{
    return g_string_chunk_insert_const(symbols->strings, span_assign(symbols->scratch, text));
}

static StartRole start_role(const char *name)
{
    static const struct {
        const char *name;
        StartRole role;
    } roles[] = {
        {"::clone", STARTS_CLONE},
        {"::clone3", STARTS_CLONE},
        {"::__clone", STARTS_CLONE},
        {"::__clone3", STARTS_CLONE},
        {"::__GI___clone", STARTS_CLONE},
        {"::__GI___clone3", STARTS_CLONE},
        {"::thread_start", STARTS_CLONE},
        {"::pthread_start_thread_event", STARTS_CLONE},
        {"::start_thread", STARTS_THREAD},
        {THREAD_START_NAME, STARTS_THREAD},
        {"::_start", STARTS_PROCESS},
        {"::_dl_start_user", STARTS_PROCESS},
        {PROCESS_START_NAME, STARTS_MAIN},
        {"::__libc_start_main_impl", STARTS_MAIN},
        {"::__libc_start_main_alias_1", STARTS_MAIN},
        {"::__libc_start_main_alias_2", STARTS_MAIN},
        {"::__libc_start_call_main", STARTS_MAIN},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(roles); i++)
        if (strcmp(name, roles[i].name) == 0)
            return roles[i].role;
    return STARTS_NOTHING;
}

/* "libzmq" for "/usr/lib/libzmq.so.5". The caller frees it. */
static char *module_name(const char *path)
{
    Span file = span_of(basename(path));
    span_drop_suffix(&file, " (deleted)");
    if (*file.start == '[' && span_drop_suffix(&file, "]"))
        file = span_between(file.start + 1, span_end(file));
    if (span_is(file, "unknown"))
        return g_strdup("");
    if (g_str_has_prefix(file.start, "kernel.kallsyms") || g_str_has_prefix(file.start, "vmlinux"))
        return g_strdup(KERNEL_MODULE);
    const char *version = memmem(file.start, file.length, ".so.", strlen(".so."));
    if (version && version > file.start)
        file = span_between(file.start, version);
    const char *platform = memmem(file.start, file.length, ".cpython-", strlen(".cpython-"));
    if (platform && platform > file.start)
        file = span_between(file.start, platform);
    /* Before 2.34, glibc's files were libc-2.31.so and so on. */
    if (span_drop_suffix(&file, ".so") &&
        (g_str_has_prefix(file.start, "libc-2.") || g_str_has_prefix(file.start, "libpthread-2.")))
        file.length = strcspn(file.start, "-");
    return span_copy(file);
}

/* A JIT names its code in /tmp/perf-PID.map, or in a dump from which perf makes a file for each
 * function. */
static bool is_jit_file(const char *path)
{
    return g_str_has_suffix(path, ".map") || g_str_has_prefix(basename(path), "jitted-");
}

static void set_name(Symbols *symbols, TextSymbol *symbol, const char *name, const char *module)
{
    static const char *const marks[] = {"::[cut]", "::[signal]", "::[gdb]", "::[unsampled]", NULL};
    symbol->name = stacks_keep(symbols->stacks, name);
    symbol->module = stacks_keep(symbols->stacks, module);
    symbol->source = g_strv_contains(marks, name) ? NAMED_BY_HEDDLE : NAMED_BY_SYMBOL;
    symbol->starts = start_role(name);
    symbol->cancellation = libc_cancellation_role(name);
    symbol->is_boundary = libc_is_boundary(name);
    symbol->is_in_libc = strcmp(module, "libc") == 0 || strcmp(module, "libpthread") == 0;
    symbol->is_in_kernel = strcmp(module, KERNEL_MODULE) == 0;
}

/* The symbol is the last of the methods, and each is inlined in the one before. */
static void set_methods(Symbols *symbols, TextSymbol *symbol, char **methods, const char *module)
{
    set_name(symbols, symbol, *methods, module);
    while (*++methods) {
        symbol->inlined_in = pool_add(&symbols->pool, symbol);
        set_name(symbols, symbol, *methods, module);
    }
}

static char *spell(const char *given, NameStyle style)
{
    if (style == NAME_JIT || style == NAME_VERBATIM)
        return function_name_scoped(given);
    g_autofree char *respelled = style == NAME_LLVM ? llvm_name_respell(given) : NULL;
    return libc_public_name(respelled ? respelled : given);
}

static void name_symbol(Symbols *symbols, TextSymbol *symbol)
{
    static const char *const blanks[] = {"", "??", "[unknown]", NULL};
    const char *given = symbol->given_name.start, *path = symbol->given_module.start;
    const NameStyle style = is_jit_file(path) ? NAME_JIT : symbol->style;
    g_autofree char *module = is_jit_file(path) ? g_strdup("jit") : module_name(path), *name = NULL;
    g_auto(GStrv) methods =
        style == NAME_VERBATIM ? NULL : java_method_names(given, style == NAME_JIT);
    if (methods) {
        set_methods(symbols, symbol, methods, module);
    } else if (g_strv_contains(blanks, given)) {
        /* Nothing says where such a function starts, so only call sites tell them apart. */
        name = g_strconcat(module, "::", "??", NULL);
        set_name(symbols, symbol, name, module);
        symbol->source = NAMED_BY_ADDRESS;
    } else {
        name = spell(given, style);
        set_name(symbols, symbol, name, module);
    }
}

TextSymbol *symbols_find(Symbols *symbols, Span name, Span module, NameStyle style)
{
    TextSymbol key = {
        .given_name = name, .given_module = module, .style = style, .function = NO_ID};
    TextSymbol *symbol = g_hash_table_lookup(symbols->known, &key);
    if (symbol)
        return symbol;
    symbol = pool_add(&symbols->pool, &key);
    symbol->given_name.start = g_string_chunk_insert_len(
        symbols->strings, span_assign(symbols->scratch, name), (gssize)name.length);
    symbol->given_module.start = symbols_keep(symbols, module);
    name_symbol(symbols, symbol);
    g_hash_table_add(symbols->known, symbol);
    return symbol;
}

TreeFunctionId symbols_function(Symbols *symbols, TextSymbol *symbol, const char *file)
{
    if (symbol->function == NO_ID) {
        TreeFunction row = {
            .name = symbol->name, .module = symbol->module, .file = file, .source = symbol->source};
        symbol->function = stacks_function(symbols->stacks, &row);
    }
    return symbol->function;
}
