#include "collector/symbols/symbol_table.h"

#include "collector/symbols/method_names.h"
#include "common/arrays.h"
#include "common/order.h"

#include <gelf.h>
#include <glib.h>
#include <string.h>

enum { VERSION_HIDDEN = 0x8000 };

/* Best first. A resolver's symbol names the function that it chooses, so it is a last resort. */
typedef enum { EXPORTED, EXPORTED_OBSOLETE, GLOBAL, LOCAL, RESOLVER } Preference;

typedef struct {
    Symbol symbol;
    uint64_t reach; /* the highest end of this and all earlier entries */
    Preference preference;
} TableSymbol;

struct SymbolTable {
    GArray *entries; /* by start; of those that share one, the best is last */
    GStringChunk *strings;
    uint32_t source_files;
    GHashTable *by_name; /* a set of TableSymbol, made when cold code is first met */
};

SymbolTable *symbol_table_new(void)
{
    SymbolTable *table = g_new0(SymbolTable, 1);
    table->entries = ARRAY_OF(TableSymbol);
    table->strings = g_string_chunk_new(1 << 16);
    return table;
}

void symbol_table_free(SymbolTable *table)
{
    g_clear_pointer(&table->by_name, g_hash_table_unref);
    g_array_unref(table->entries);
    g_string_chunk_free(table->strings);
    g_free(table);
}

static Elf_Data *symbol_versions(Elf *elf)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        if (header && header->sh_type == SHT_GNU_versym)
            return elf_getdata(section, NULL);
    }
    return NULL;
}

static Preference preference_of(const GElf_Sym *symbol, bool dynamic, GElf_Versym version)
{
    if (GELF_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
        return RESOLVER;
    if (GELF_ST_BIND(symbol->st_info) == STB_LOCAL)
        return LOCAL;
    if (!dynamic)
        return GLOBAL;
    return version & VERSION_HIDDEN ? EXPORTED_OBSOLETE : EXPORTED;
}

static bool is_sized_code(const GElf_Sym *symbol)
{
    /* Symbols from assembly often have no type. */
    int type = GELF_ST_TYPE(symbol->st_info);
    return (type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE) &&
           symbol->st_size > 0 && symbol->st_shndx != SHN_UNDEF && symbol->st_shndx != SHN_ABS;
}

static void add_section(SymbolTable *table, Elf *elf, Elf_Scn *section, const Elf64_Shdr *header)
{
    bool dynamic = header->sh_type == SHT_DYNSYM;
    Elf_Data *versions = dynamic ? symbol_versions(elf) : NULL;
    Elf_Data *data = elf_getdata(section, NULL);
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
        table->source_files += GELF_ST_TYPE(symbol.st_info) == STT_FILE;
        const char *name =
            is_sized_code(&symbol) ? elf_strptr(elf, header->sh_link, symbol.st_name) : NULL;
        if (!name || !*name)
            continue;
        GElf_Versym version = 0;
        gelf_getversym(versions, i, &version);
        TableSymbol entry = {
            .symbol = {g_string_chunk_insert(table->strings, name), symbol.st_value,
                       symbol.st_value + symbol.st_size, .type = GELF_ST_TYPE(symbol.st_info)},
            .preference = preference_of(&symbol, dynamic, version),
        };
        entry.symbol.source_file = entry.preference == LOCAL ? table->source_files : 0;
        g_array_append_val(table->entries, entry);
    }
}

/* The plainest alias is preferred: recv to __libc_recv, and open to open64. */
static int compare_entries(const void *left, const void *right)
{
    const TableSymbol *a = left;
    const TableSymbol *b = right;
    int order = COMPARE(a->symbol.start, b->symbol.start);
    order = order ?: COMPARE(b->symbol.end, a->symbol.end);
    order = order ?: COMPARE(b->preference, a->preference);
    order = order ?: COMPARE(strspn(b->symbol.name, "_"), strspn(a->symbol.name, "_"));
    order = order ?: COMPARE(strlen(b->symbol.name), strlen(a->symbol.name));
    return order ?: strcmp(b->symbol.name, a->symbol.name);
}

static void index_entries(SymbolTable *table)
{
    g_clear_pointer(&table->by_name, g_hash_table_unref);
    g_array_sort(table->entries, compare_entries);
    uint64_t reach = 0;
    FOR_EACH(TableSymbol, entry, table->entries)
        entry->reach = reach = MAX(reach, entry->symbol.end);
}

void symbol_table_add(SymbolTable *table, Elf *elf)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        if (header && (header->sh_type == SHT_SYMTAB || header->sh_type == SHT_DYNSYM))
            add_section(table, elf, section, header);
    }
    index_entries(table);
}

static const TableSymbol *entry_at(const SymbolTable *table, uint64_t address)
{
    const TableSymbol *entries = (const TableSymbol *)table->entries->data;
    guint low = BISECT(middle, 0, table->entries->len, entries[middle].symbol.start <= address);
    for (; low > 0 && entries[low - 1].reach > address; low--)
        if (entries[low - 1].symbol.end > address)
            return &entries[low - 1];
    return NULL;
}

void symbol_table_add_go(SymbolTable *table, const GoTable *go)
{
    g_autoptr(GArray) added = ARRAY_OF(TableSymbol);
    for (size_t i = 0; i < go_table_count(go); i++) {
        GoFunction function;
        if (!go_table_get(go, i, &function) || entry_at(table, function.start))
            continue;
        const TableSymbol entry = {{function.name, function.start, function.end, .type = STT_FUNC},
                                   .preference = GLOBAL};
        g_array_append_val(added, entry);
    }
    g_array_append_vals(table->entries, added->data, added->len);
    index_entries(table);
}

static guint hash_entry(const void *key)
{
    const TableSymbol *entry = key;
    return g_str_hash(entry->symbol.name) + entry->symbol.source_file;
}

static gboolean entries_equal(const void *left, const void *right)
{
    const TableSymbol *a = left;
    const TableSymbol *b = right;
    return a->symbol.source_file == b->symbol.source_file &&
           strcmp(a->symbol.name, b->symbol.name) == 0;
}

/* The function `name` as code in `source_file` sees it: its own static one, else the global. */
static const TableSymbol *entry_named(SymbolTable *table, const char *name, uint32_t source_file)
{
    if (!table->by_name) {
        table->by_name = g_hash_table_new(hash_entry, entries_equal);
        FOR_EACH(TableSymbol, entry, table->entries)
            g_hash_table_add(table->by_name, entry);
    }
    /* GNU ld files the hidden globals, which it makes local, under a last, nameless file. */
    const uint32_t scopes[] = {source_file, 0, table->source_files};
    const TableSymbol *found = NULL;
    for (size_t i = 0; !found && i < G_N_ELEMENTS(scopes); i++)
        found = g_hash_table_lookup(
            table->by_name, &(TableSymbol){.symbol = {.name = name, .source_file = scopes[i]}});
    return found;
}

const Symbol *symbol_table_find(SymbolTable *table, uint64_t address)
{
    const TableSymbol *entry = entry_at(table, address);
    if (!entry)
        return NULL;
    const char *cold = strstr(entry->symbol.name, ".cold");
    if (!cold || (cold[5] != '\0' && cold[5] != '.'))
        return &entry->symbol;
    g_autofree char *name = g_strndup(entry->symbol.name, (size_t)(cold - entry->symbol.name));
    const TableSymbol *owner = entry_named(table, name, entry->symbol.source_file);
    const TableSymbol *best_alias = owner ? entry_at(table, owner->symbol.start) : NULL;
    return best_alias ? &best_alias->symbol : &entry->symbol;
}

/* A C library gives one function several names on purpose: exported ones, reserved ones, and such
 * pairs as open and open64. */
static bool is_other_function(const TableSymbol *entry, const char *name, const TableSymbol *alias)
{
    const bool is_mangled =
        g_str_has_prefix(alias->symbol.name, "_Z") || g_str_has_prefix(alias->symbol.name, "_R");
    if (!is_mangled && (entry->preference < GLOBAL || alias->symbol.name[0] == '_'))
        return false;
    g_autofree char *other = method_name(alias->symbol.name);
    if (is_mangled)
        return strcmp(name, other) != 0;
    const char *rest = g_str_has_prefix(other, name) ? other + strlen(name) : other;
    return *rest && strcmp(rest, "64") != 0;
}

bool symbol_table_is_merged(const SymbolTable *table, const Symbol *symbol)
{
    const TableSymbol *first = (const TableSymbol *)table->entries->data;
    const TableSymbol *entry = (const TableSymbol *)symbol;
    g_autofree char *name = NULL;
    for (const TableSymbol *alias = entry; alias > first;) {
        alias--;
        if (alias->symbol.start != symbol->start || alias->symbol.end != symbol->end)
            break;
        name = name ? name : method_name(symbol->name);
        if (is_other_function(entry, name, alias))
            return true;
    }
    return false;
}

size_t symbol_table_count(const SymbolTable *table)
{
    return table->entries->len;
}

const Symbol *symbol_table_get(const SymbolTable *table, size_t index)
{
    return &g_array_index(table->entries, TableSymbol, index).symbol;
}
