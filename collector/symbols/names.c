#include "collector/symbols/names.h"

#include "collector/symbols/demangle.h"
#include "collector/symbols/elf_file.h"
#include "collector/symbols/symbol_table.h"

#include <inttypes.h>
#include <unistd.h>

struct Names {
    const Module *module;
    SymbolTable *symbols;
    GStringChunk *strings;
};

/* The build id is checked even for the module's own file, which may have been written over. */
static void add_symbols(Names *names, int fd)
{
    g_autoptr(Elf) elf = elf_file_open(fd);
    g_autofree char *build_id = elf ? elf_file_build_id(elf) : NULL;
    if (g_strcmp0(build_id, module_build_id(names->module)) == 0)
        symbol_table_add(names->symbols, elf);
}

Names *names_open(const Module *module)
{
    Names *names = g_new(Names, 1);
    *names = (Names){module, symbol_table_new(), g_string_chunk_new(1 << 12)};
    add_symbols(names, module_fd(module));
    int debug_fd = elf_file_open_debug(module_build_id(module));
    if (debug_fd >= 0) {
        add_symbols(names, debug_fd);
        close(debug_fd);
    }
    return names;
}

void names_close(Names *names)
{
    if (!names)
        return;
    symbol_table_free(names->symbols);
    g_string_chunk_free(names->strings);
    g_free(names);
}

SymbolTable *names_symbols(Names *names)
{
    return names->symbols;
}

GArray *names_at(Names *names, const CodePlace *place)
{
    const Symbol *symbol = symbol_table_find(names->symbols, place->address);
    g_autofree char *name = symbol ? demangle_function(symbol->name)
                                   : names_by_address(names->module, place->function_start);
    NamedFrame frame = {
        .name = g_string_chunk_insert_const(names->strings, name),
        .source = symbol ? NAMED_BY_SYMBOL : NAMED_BY_ADDRESS,
        .function_start = symbol ? symbol->start : place->function_start,
        .function_file = "",
        .file = "",
    };
    return g_array_append_val(g_array_new(FALSE, FALSE, sizeof(NamedFrame)), frame);
}

char *names_by_address(const Module *module, uint64_t function_start)
{
    return g_strdup_printf("%s::fn_%" PRIx64, module_name(module), function_start);
}
