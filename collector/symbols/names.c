#include "collector/symbols/names.h"

#include "collector/symbols/frame_scalars.h"
#include "common/arrays.h"
#include "common/function_name.h"
#include "common/go_name.h"

#include <inttypes.h>

struct Names {
    const Module *module;
    DebugFiles *files;
    SymbolTable *symbols;
    SourceMap *source; /* made by names_at(), if there is DWARF */
    GStringChunk *strings;
    bool owns_files;
};

Names *names_open(const Module *module)
{
    Names *names = names_open_shared(module, debug_files_open(module));
    names->owns_files = true;
    return names;
}

Names *names_open_shared(const Module *module, DebugFiles *files)
{
    Names *names = g_new(Names, 1);
    *names = (Names){module, files, symbol_table_new(), .strings = g_string_chunk_new(1 << 12)};
    DEBUG_FILES_LOCKED(files);
    debug_files_add_symbols(files, names->symbols);
    if (module_go_table(module))
        symbol_table_add_go(names->symbols, module_go_table(module));
    return names;
}

void names_close(Names *names)
{
    if (!names)
        return;
    g_clear_pointer(&names->source, source_map_free);
    if (names->owns_files)
        debug_files_close(names->files);
    symbol_table_free(names->symbols);
    g_string_chunk_free(names->strings);
    g_free(names);
}

DebugFiles *names_files(Names *names)
{
    return names->files;
}

SymbolTable *names_symbols(Names *names)
{
    return names->symbols;
}

static bool find_go_function(const Names *names, const CodePlace *place, GoFunction *function)
{
    const GoTable *table = module_go_table(names->module);
    return table && go_table_find(table, place->address, function);
}

static NamedFrame go_frame(Names *names, const char *symbol, uint64_t function_start)
{
    g_autofree char *plain = go_name(symbol);
    g_autofree char *name = function_name_scoped(plain);
    return (NamedFrame){g_string_chunk_insert_const(names->strings, name), NAMED_BY_SYMBOL,
                        function_start, .function_file = "", .file = ""};
}

/* Go's table says all that its DWARF would, and is quicker to read. */
static GArray *go_frames(Names *names, const GoFunction *function, uint64_t address, bool inlined)
{
    g_autoptr(GArray) positions =
        go_table_positions(module_go_table(names->module), function, address);
    GArray *frames = ARRAY_OF(NamedFrame);
    for (guint i = 0; i < (inlined ? positions->len : 1); i++) {
        const GoPosition *position = &g_array_index(positions, GoPosition, i);
        NamedFrame frame = go_frame(names, position->name, i == 0 ? function->start : 0);
        g_autofree char *file = g_utf8_make_valid(position->file, -1);
        frame.function_file = frame.file = g_string_chunk_insert_const(names->strings, file);
        frame.line = position->line;
        frame.flags = i == 0 ? 0 : FRAME_INLINED;
        frame.instance = position->inlined_call;
        g_array_append_val(frames, frame);
    }
    return frames;
}

NamedFrame names_by_symbol(Names *names, const CodePlace *place)
{
    GoFunction function;
    if (find_go_function(names, place, &function))
        return go_frame(names, function.name, function.start);
    const Symbol *symbol = symbol_table_find(names->symbols, place->address);
    g_autofree char *name = symbol ? function_name(symbol->name)
                                   : names_by_address(names->module, place->function_start);
    return (NamedFrame){
        .name = g_string_chunk_insert_const(names->strings, name),
        .source = !symbol                                          ? NAMED_BY_ADDRESS
                  : symbol_table_is_merged(names->symbols, symbol) ? NAMED_BY_MERGED
                                                                   : NAMED_BY_SYMBOL,
        .function_start = symbol ? symbol->start : place->function_start,
        .function_file = "",
        .file = "",
    };
}

/* NULL without DWARF. The files are locked. */
static SourceMap *source_of(Names *names)
{
    if (!names->source && debug_files_dwarf(names->files))
        names->source = source_map_new(debug_files_dwarf(names->files), names->symbols);
    return names->source;
}

GArray *names_frame_scalars(Names *names, uint64_t function_start)
{
    DEBUG_FILES_LOCKED(names->files);
    Dwarf_Die *function =
        source_of(names) ? source_map_function(names->source, function_start) : NULL;
    return function ? frame_scalars_find(function) : NULL;
}

GArray *names_at(Names *names, const CodePlace *place)
{
    const DebugSearch *search = module_debug_search(names->module);
    GoFunction function;
    if (search && find_go_function(names, place, &function))
        return go_frames(names, &function, place->address, !search->without_inlined);
    const NamedFrame frame = names_by_symbol(names, place);
    GArray *frames = g_array_append_val(ARRAY_OF(NamedFrame), frame);
    DEBUG_FILES_LOCKED(names->files);
    if (search && source_of(names))
        source_map_describe(names->source, place->address, !search->without_inlined, frames);
    return frames;
}

char *names_by_address(const Module *module, uint64_t function_start)
{
    return g_strdup_printf("%s::fn_%" PRIx64, module_name(module), function_start);
}
