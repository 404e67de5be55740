#include "preload/real.h"

#include "preload/attach.h"
#include "preload/text.h"

enum { VERSION_HIDDEN = 0x8000 };

Real reals[ROW_COUNT];

typedef struct {
    uintptr_t bias;
    const char *strings;
    const Elf64_Sym *symbols;
    const uint32_t *gnu_hash, *hash;
    const Elf64_Half *versions;
    const Elf64_Verdef *definitions;
    const char *soname;
} SymbolTable;

static SymbolTable libc;
static const struct link_map *last_permanent;
static bool came_late;

static SymbolTable read_table(const struct link_map *module)
{
    SymbolTable table = {.bias = module->l_addr, .soname = ""};
    const Elf64_Dyn *soname = NULL;
    for (const Elf64_Dyn *entry = module->l_ld; entry->d_tag != DT_NULL; entry++) {
        /* The loader adds the bias to some entries and not to others. */
        uintptr_t value = entry->d_un.d_ptr;
        const void *address = (void *)(value < table.bias ? value + table.bias : value);
        if (entry->d_tag == DT_STRTAB)
            table.strings = address;
        else if (entry->d_tag == DT_SYMTAB)
            table.symbols = address;
        else if (entry->d_tag == DT_GNU_HASH)
            table.gnu_hash = address;
        else if (entry->d_tag == DT_HASH)
            table.hash = address;
        else if (entry->d_tag == DT_VERSYM)
            table.versions = address;
        else if (entry->d_tag == DT_VERDEF)
            table.definitions = address;
        else if (entry->d_tag == DT_SONAME)
            soname = entry;
    }
    if (soname && table.strings)
        table.soname = table.strings + soname->d_un.d_val;
    return table;
}

static const char *version_name(const SymbolTable *table, Elf64_Half index)
{
    const char *at = (const char *)table->definitions;
    while (at) {
        const Elf64_Verdef *definition = (const void *)at;
        if (definition->vd_ndx == index)
            return table->strings + ((const Elf64_Verdaux *)(at + definition->vd_aux))->vda_name;
        at = definition->vd_next ? at + definition->vd_next : NULL;
    }
    return "";
}

/* `wanted` is NAME, NAME@VERSION or NAME@@VERSION. */
static bool defines(const SymbolTable *table, uint32_t index, const char *wanted)
{
    const Elf64_Sym *symbol = &table->symbols[index];
    if (symbol->st_shndx == SHN_UNDEF || ELF64_ST_BIND(symbol->st_info) == STB_LOCAL)
        return false;
    const char *version = text_after(wanted, table->strings + symbol->st_name);
    if (!version || (*version && *version != '@'))
        return false;
    const Elf64_Half own = table->versions ? table->versions[index] : VER_NDX_GLOBAL;
    if (!*version || own == VER_NDX_GLOBAL)
        return !(own & VERSION_HIDDEN);
    version += version[1] == '@' ? 2 : 1;
    return text_equal(version, version_name(table, own & (VERSION_HIDDEN - 1)));
}

static uint32_t find_by_gnu_hash(const SymbolTable *table, const char *wanted)
{
    uint32_t hash = 5381;
    for (const char *at = wanted; *at && *at != '@'; at++)
        hash = hash * 33 + (uint8_t)*at;
    const uint32_t bucket_count = table->gnu_hash[0], first = table->gnu_hash[1];
    const uint32_t *buckets = table->gnu_hash + 4 + 2 * (size_t)table->gnu_hash[2];
    uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0;
    for (; index; index++) {
        const uint32_t link = buckets[bucket_count + index - first];
        if ((link | 1) == (hash | 1) && defines(table, index, wanted))
            return index;
        if (link & 1)
            break;
    }
    return 0;
}

static uint32_t find_by_scan(const SymbolTable *table, const char *wanted)
{
    for (uint32_t index = 1; table->hash && index < table->hash[1]; index++)
        if (defines(table, index, wanted))
            return index;
    return 0;
}

static const Elf64_Sym *find_symbol(const SymbolTable *table, const char *wanted)
{
    if (!table->symbols || !table->strings)
        return NULL;
    const uint32_t index = (table->gnu_hash ? find_by_gnu_hash : find_by_scan)(table, wanted);
    return index ? &table->symbols[index] : NULL;
}

static void *find(const SymbolTable *table, const char *wanted)
{
    const Elf64_Sym *symbol = find_symbol(table, wanted);
    if (!symbol)
        return NULL;
    void *address = (void *)(table->bias + symbol->st_value);
    return ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC ? ((void *(*)(void))address)() : address;
}

const struct link_map *real_shim_module(void)
{
    const struct link_map *module = _r_debug.r_map;
    while (module->l_ld != _DYNAMIC)
        module = module->l_next;
    return module;
}

static const char *base_name(const char *path)
{
    for (const char *at = path; *at; at++)
        if (*at == '/')
            path = at + 1;
    return path;
}

static bool is_called(const struct link_map *module, const char *name)
{
    return text_equal(base_name(module->l_name), base_name(name)) ||
           text_equal(read_table(module).soname, name);
}

/* The later of `last` and the module that a DT_NEEDED entry names. */
static const struct link_map *reach(const struct link_map *last, const char *needed)
{
    bool past = false;
    for (const struct link_map *module = _r_debug.r_map; module; module = module->l_next) {
        if (is_called(module, needed))
            return past ? module : last;
        past |= module == last;
    }
    return last;
}

/* The loader lists the program, its preloads, all that those need, and only then what came by
 * dlopen. So the permanent modules are the shortest head of its list that needs nothing else. */
static const struct link_map *find_last_permanent(void)
{
    const struct link_map *last = _r_debug.r_map;
    for (const struct link_map *module = last; module != last->l_next; module = module->l_next) {
        const SymbolTable table = read_table(module);
        for (const Elf64_Dyn *entry = module->l_ld; entry->d_tag != DT_NULL; entry++)
            if (entry->d_tag == DT_NEEDED && table.strings)
                last = reach(last, table.strings + entry->d_un.d_val);
    }
    return last;
}

static void note_binding(size_t id, const char *name, const SymbolTable *table, bool rebinds)
{
    const Elf64_Sym *symbol = find_symbol(table, name);
    Binding *binding = &heddle_attachment.bindings[id];
    binding->real = (uint64_t)reals[id].function;
    if (!rebinds || ELF64_ST_TYPE(symbol->st_info) != STT_FUNC)
        return;
    const SymbolTable own = read_table(real_shim_module());
    *binding = (Binding){binding->real, (uint64_t)find(&own, name), (uint64_t)&symbol->st_value,
                         table->bias};
}

static void find_in(const struct link_map *module)
{
#define ROW(id, symbol, ...) [ID_##id] = (symbol),
    static const char *const symbols[ROW_COUNT] = {WRAPPED_CALLS HOOKS[ID_vfork] = "vfork"};
#undef ROW
    const SymbolTable table = read_table(module);
    const bool is_libc = text_equal(table.soname, "libc.so.6");
    if (is_libc)
        libc = table;
    for (size_t id = 0; id < ROW_COUNT; id++) {
        if (!symbols[id] || reals[id].function)
            continue;
        reals[id] = (Real){find(&table, symbols[id]), is_libc};
        /* The executable's own `wait` or `bind` may be anything; a preload never wraps it either.
         */
        if (reals[id].function)
            note_binding(id, symbols[id], &table, came_late && module->l_prev);
    }
}

void real_find_all(void)
{
    const struct link_map *own = real_shim_module();
    for (const struct link_map *module = own->l_prev; module; module = module->l_prev)
        came_late |= text_equal(read_table(module).soname, "libc.so.6");
    const struct link_map *end = came_late ? find_last_permanent()->l_next : NULL;
    for (const struct link_map *module = came_late ? _r_debug.r_map : own->l_next; module != end;
         module = module->l_next) {
        if (module != own)
            find_in(module);
        last_permanent = module;
    }
}

bool real_came_late(void)
{
    return came_late;
}

void *real_in_libc(const char *symbol)
{
    return find(&libc, symbol);
}

bool real_is_permanent(const struct link_map *module)
{
    for (const struct link_map *known = last_permanent; known; known = known->l_prev)
        if (known == module)
            return true;
    return false;
}
