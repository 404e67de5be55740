#include "preload/symbols.h"

#include "preload/text.h"

DynamicSymbols symbols_read(const struct link_map *module)
{
    DynamicSymbols table = {.bias = module->l_addr, .soname = ""};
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

static const char *version_name(const DynamicSymbols *table, Elf64_Half index)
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

static bool defines(const DynamicSymbols *table, uint32_t index, const char *wanted)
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

static uint32_t find_by_gnu_hash(const DynamicSymbols *table, const char *wanted)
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

static uint32_t find_by_scan(const DynamicSymbols *table, const char *wanted)
{
    for (uint32_t index = 1; table->hash && index < table->hash[1]; index++)
        if (defines(table, index, wanted))
            return index;
    return 0;
}

const Elf64_Sym *symbols_find(const DynamicSymbols *table, const char *wanted)
{
    if (!table->symbols || !table->strings)
        return NULL;
    const uint32_t index = (table->gnu_hash ? find_by_gnu_hash : find_by_scan)(table, wanted);
    return index ? &table->symbols[index] : NULL;
}

void *symbols_address(const DynamicSymbols *table, const char *wanted)
{
    const Elf64_Sym *symbol = symbols_find(table, wanted);
    if (!symbol)
        return NULL;
    void *address = (void *)(table->bias + symbol->st_value);
    return ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC ? ((void *(*)(void))address)() : address;
}

bool symbols_imports_part(const DynamicSymbols *table, const char *part)
{
    /* A GNU hash table covers the symbols from this index on, and the undefined ones come first. */
    const uint32_t count = table->gnu_hash ? table->gnu_hash[1] : table->hash ? table->hash[1] : 0;
    for (const Elf64_Sym *symbol = table->symbols; symbol < table->symbols + count; symbol++)
        if (!symbol->st_shndx && text_contains(table->strings + symbol->st_name, part))
            return true;
    return false;
}
