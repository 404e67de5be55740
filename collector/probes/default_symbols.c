#include "collector/probes/default_symbols.h"

#include "collector/symbols/elf_file.h"
#include "common/arrays.h"
#include "common/function_name.h"

typedef struct {
    uint64_t start;
    char *name;
} DefaultCandidate;

struct DefaultSymbols {
    const Module *module;
    Elf *elf;
    const Elf_Data *table, *strings; /* NULL if it has none */
    GHashTable *candidates;          /* a GArray of DefaultCandidate for each part */
};

static void open_table(DefaultSymbols *symbols)
{
    symbols->elf = elf_file_open(module_fd(symbols->module));
    Elf_Scn *section = symbols->elf ? elf_file_section(symbols->elf, ".symtab")
                                          ?: elf_file_section(symbols->elf, ".dynsym")
                                    : NULL;
    if (!section)
        return;
    symbols->table = elf_getdata(section, NULL);
    symbols->strings = elf_getdata(elf_getscn(symbols->elf, elf64_getshdr(section)->sh_link), NULL);
}

DefaultSymbols *default_symbols_new(const Module *module)
{
    DefaultSymbols *symbols = g_new(DefaultSymbols, 1);
    *symbols =
        (DefaultSymbols){module, .candidates = g_hash_table_new_full(
                                     g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_array_unref)};
    return symbols;
}

void default_symbols_free(DefaultSymbols *symbols)
{
    g_hash_table_unref(symbols->candidates);
    elf_end(symbols->elf);
    g_free(symbols);
}

static void clear_candidate(void *candidate)
{
    g_free(((DefaultCandidate *)candidate)->name);
}

static GArray *find_candidates(DefaultSymbols *symbols, const char *part)
{
    GArray *candidates = ARRAY_OF(DefaultCandidate);
    g_array_set_clear_func(candidates, clear_candidate);
    if (!symbols->elf)
        open_table(symbols);
    const char *text = symbols->strings ? symbols->strings->d_buf : NULL;
    const size_t size = text ? symbols->strings->d_size : 0;
    if (!size || text[size - 1] || !memmem(text, size, part, strlen(part)))
        return candidates;
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym((Elf_Data *)symbols->table, i, &symbol); i++) {
        const char *name = symbol.st_name < size ? text + symbol.st_name : "";
        /* A dot marks a part or a clone, which need not take the function's own arguments. */
        if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF &&
            strstr(name, part) && name[strcspn(name, ".@")] != '.')
            g_array_append_val(candidates,
                               ((DefaultCandidate){symbol.st_value, function_name(name)}));
    }
    return candidates;
}

GArray *default_symbols_match(DefaultSymbols *symbols, const char *part, const Pattern *pattern)
{
    GArray *starts = ARRAY_OF(uint64_t);
    const char *module = module_name(symbols->module);
    if (!pattern_matches_function(&(Pattern){.module = pattern->module}, "", module))
        return starts;
    GArray *candidates = g_hash_table_lookup(symbols->candidates, part);
    if (!candidates)
        g_hash_table_insert(symbols->candidates, (char *)part,
                            candidates = find_candidates(symbols, part));
    FOR_EACH(const DefaultCandidate, candidate, candidates)
        if (pattern_matches_function(pattern, candidate->name, module))
            g_array_append_val(starts, candidate->start);
    return starts;
}
