#include "collector/symbols/functions.h"

#include "call_frame.h"
#include "collector/symbols/elf_file.h"
#include "collector/symbols/method_names.h"
#include "collector/symbols/sorted.h"
#include "collector/symbols/unwind_table.h"

#include <stdlib.h>
#include <string.h>

static const char *const stub_sections[] = {".plt", ".plt.got", ".plt.sec", ".iplt"};

struct Functions {
    const ElfImage *image;
    Elf *elf;
    UnwindTable *unwind; /* or NULL */
    const Elf64_Shdr *stubs[G_N_ELEMENTS(stub_sections)];
    SymbolTable *symbols;
    GArray *named;
    GStringChunk *strings;
    GHashTable *relatives; /* name to a GPtrArray of Function; made when first needed */
};

bool function_symbol_is_cold(const char *symbol)
{
    return g_str_has_suffix(symbol, ".cold") || strstr(symbol, ".cold.");
}

static FunctionKind kind_of(const Symbol *symbol)
{
    if (symbol->type == STT_GNU_IFUNC)
        return FUNCTION_RESOLVER;
    if (function_symbol_is_cold(symbol->name))
        return FUNCTION_COLD;
    const char *part = strstr(symbol->name, ".part.");
    return part && g_ascii_isdigit(part[strlen(".part.")]) ? FUNCTION_PART : FUNCTION_WHOLE;
}

const GArray *functions_entries(const Functions *functions)
{
    return functions->unwind ? unwind_table_starts(functions->unwind) : NULL;
}

uint64_t functions_entry_of(const Functions *functions, uint64_t address)
{
    return functions->unwind ? unwind_table_entry_start(functions->unwind, address) : 0;
}

Rule functions_rule(const Functions *functions, uint64_t address)
{
    return functions->unwind ? unwind_table_rule(functions->unwind, address)
                             : (Rule){.kind = RULE_CUT};
}

bool functions_is_frameless(const Functions *functions, uint64_t address)
{
    return frame_is_at_entry(functions_rule(functions, address));
}

static bool is_unwind_start(const Functions *functions, uint64_t address)
{
    return functions->unwind && unwind_table_begins_function(functions->unwind, address);
}

static void add_symbol(Functions *functions, const Symbol *symbol)
{
    /* A symbol without a type may be a table, and a breakpoint would change its contents. */
    if (!image_is_code(functions->image, symbol->start) ||
        (symbol->type == STT_NOTYPE && !is_unwind_start(functions, symbol->start)))
        return;
    g_autofree char *name = method_name(symbol->name);
    g_autofree char *scope = method_scope(symbol->name, name);
    Function function = {
        .start = symbol->start,
        .end = symbol->end,
        .symbol = symbol->name,
        .name = g_string_chunk_insert(functions->strings, name),
        .scope = scope ? g_string_chunk_insert_const(functions->strings, scope) : NULL,
        .source_file = symbol->source_file,
        .kind = kind_of(symbol),
    };
    g_array_append_val(functions->named, function);
}

Functions *functions_read(const Module *module, const ElfImage *image, SymbolTable *symbols)
{
    Functions *functions = g_new(Functions, 1);
    *functions = (Functions){
        .image = image,
        .elf = elf_file_open(module_fd(module)),
        .symbols = symbols,
        .named = ARRAY_OF(Function),
        .strings = g_string_chunk_new(1 << 16),
    };
    functions->unwind = unwind_table_open_eh_frame(functions->elf);
    for (size_t i = 0; i < G_N_ELEMENTS(stub_sections); i++)
        functions->stubs[i] = elf64_getshdr(elf_file_section(functions->elf, stub_sections[i]));
    for (size_t i = 0; i < symbol_table_count(symbols); i++)
        add_symbol(functions, symbol_table_get(symbols, i));
    return functions;
}

void functions_free(Functions *functions)
{
    g_clear_pointer(&functions->relatives, g_hash_table_unref);
    g_clear_pointer(&functions->unwind, unwind_table_close);
    elf_end(functions->elf);
    g_array_unref(functions->named);
    g_string_chunk_free(functions->strings);
    g_free(functions);
}

const GArray *functions_named(const Functions *functions)
{
    return functions->named;
}

const Function *functions_at(const Functions *functions, uint64_t address)
{
    return sorted_find(functions->named, address);
}

static GPtrArray *relatives_of(Functions *functions, const Function *function)
{
    GPtrArray *relatives = g_hash_table_lookup(functions->relatives, function->name);
    if (!relatives) {
        relatives = g_ptr_array_new();
        g_hash_table_insert(functions->relatives, (char *)function->name, relatives);
    }
    return relatives;
}

const GPtrArray *functions_relatives(Functions *functions, const Function *part)
{
    if (!functions->relatives) {
        functions->relatives =
            g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref);
        FOR_EACH(Function, function, functions->named)
            if (!strstr(function->symbol, ".part."))
                g_ptr_array_add(relatives_of(functions, function), function);
    }
    return relatives_of(functions, part);
}

static bool has_symbol(const Functions *functions, uint64_t address)
{
    return symbol_table_find(functions->symbols, address) != NULL;
}

bool functions_is_stub(const Functions *functions, uint64_t address)
{
    for (size_t i = 0; i < G_N_ELEMENTS(stub_sections); i++) {
        const Elf64_Shdr *stubs = functions->stubs[i];
        if (stubs && address - stubs->sh_addr < stubs->sh_size)
            return true;
    }
    return false;
}

GArray *functions_unnamed(const Functions *functions)
{
    GArray *unnamed = ARRAY_OF(uint64_t);
    const GArray *starts = functions_entries(functions);
    for (guint i = 0; starts && i < starts->len; i++) {
        uint64_t start = g_array_index(starts, uint64_t, i);
        if (!functions_is_stub(functions, start) && !has_symbol(functions, start))
            g_array_append_val(unnamed, start);
    }
    return unnamed;
}

bool functions_is_start(const Functions *functions, uint64_t address)
{
    const Function *function = functions_at(functions, address);
    if (function)
        return function->kind != FUNCTION_COLD;
    return image_is_code(functions->image, address) && is_unwind_start(functions, address);
}

bool functions_may_start(const Functions *functions, uint64_t address)
{
    if (functions_is_start(functions, address))
        return true;
    if (!image_is_code(functions->image, address) || has_symbol(functions, address))
        return false;
    Dwarf_Frame *row = functions->unwind ? unwind_table_row(functions->unwind, address) : NULL;
    bool covered = row != NULL;
    free(row);
    return !covered;
}

uint64_t functions_end(const Functions *functions, uint64_t start)
{
    const Function *function = functions_at(functions, start);
    if (function)
        return function->end;
    const GArray *starts = functions_entries(functions);
    guint next = starts ? sorted_from(starts, start + 1) : 0;
    return starts && next < starts->len ? g_array_index(starts, uint64_t, next)
                                        : start + image_available(functions->image, start);
}
