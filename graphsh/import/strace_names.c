#include "graphsh/import/strace_names.h"

#include "common/order.h"

#include <fcntl.h>
#include <gelf.h>
#include <sys/stat.h>
#include <unistd.h>

/* Offsets from which a name that cannot be checked is more likely a neighbour's. glibc hides most
 * of its functions, and those that it exports are short. */
enum {
    FAR_OFFSET = 0x1000,
    FAR_OFFSET_IN_GLIBC = 0x80,
    FAR_OFFSET_IN_GLIBC_CALLERS = 0x400, /* those known to lead to system calls */
};

typedef struct {
    uint64_t start; /* in the file, as strace counts */
    uint64_t size;
    const char *name;
} SymbolRange;

struct StraceNames {
    GHashTable *modules; /* path to a GArray of SymbolRange, by start */
    GHashTable *listed;  /* path to the set of its symbols' public names; made when first needed */
    GStringChunk *strings;
    const char *unchecked;
};

static void release_array(void *array)
{
    g_array_unref(array);
}

static void release_set(void *set)
{
    g_hash_table_unref(set);
}

StraceNames *strace_names_new(void)
{
    StraceNames *names = g_new0(StraceNames, 1);
    names->modules = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, release_array);
    names->listed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, release_set);
    names->strings = g_string_chunk_new(4096);
    return names;
}

void strace_names_free(StraceNames *names)
{
    g_hash_table_unref(names->modules);
    g_hash_table_unref(names->listed);
    g_string_chunk_free(names->strings);
    g_free(names);
}

static void read_table(StraceNames *names, Elf *elf, Elf_Scn *table, size_t strings,
                       GArray *extents)
{
    Elf_Data *data = elf_getdata(table, NULL);
    GElf_Sym symbol;
    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        const char *name = elf_strptr(elf, strings, symbol.st_name);
        GElf_Shdr code;
        if (!name || symbol.st_size == 0 ||
            !gelf_getshdr(elf_getscn(elf, symbol.st_shndx), &code) ||
            !(code.sh_flags & SHF_EXECINSTR))
            continue;
        SymbolRange extent = {symbol.st_value - code.sh_addr + code.sh_offset, symbol.st_size,
                              g_string_chunk_insert(names->strings, name)};
        g_array_append_val(extents, extent);
    }
}

static int compare_starts(const void *left, const void *right)
{
    const SymbolRange *a = left, *b = right;
    return COMPARE(a->start, b->start);
}

/* The path comes from the input, so nothing but a plain file is opened. */
static GArray *read_extents(StraceNames *names, const char *path)
{
    GArray *extents = ARRAY_OF(SymbolRange);
    struct stat status;
    if (*path != '/' || stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0)
        return extents;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return extents;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(descriptor, ELF_C_READ, NULL);
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) &&
            (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM))
            read_table(names, elf, section, header.sh_link, extents);
    elf_end(elf);
    close(descriptor);
    g_array_sort(extents, compare_starts);
    return extents;
}

static const SymbolRange *find_extent(StraceNames *names, const TextSymbol *symbol, uint64_t start)
{
    const char *path = symbol->given_module.start;
    GArray *extents = g_hash_table_lookup(names->modules, path);
    if (!extents) {
        extents = read_extents(names, path);
        g_hash_table_insert(names->modules, g_strdup(path), extents);
    }
    const SymbolRange *all = (const SymbolRange *)extents->data;
    guint at;
    if (!g_array_binary_search(extents, &(SymbolRange){.start = start}, compare_starts, &at))
        return NULL;
    while (at > 0 && all[at - 1].start == start)
        at--;
    for (; at < extents->len && all[at].start == start; at++) {
        g_autofree char *name = libc_public_name(all[at].name);
        if (strcmp(name, symbol->name) == 0)
            return &all[at];
    }
    return NULL;
}

/* For a symbol that find_extent() has not found. A name that the file lacks altogether is no sign
 * of another build: strace with libdw also takes names from debug files. */
static bool is_of_another_build(StraceNames *names, const TextSymbol *symbol)
{
    const char *path = symbol->given_module.start;
    const GArray *extents = g_hash_table_lookup(names->modules, path);
    GHashTable *listed = g_hash_table_lookup(names->listed, path);
    if (!listed) {
        listed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        FOR_EACH(const SymbolRange, extent, extents)
            g_hash_table_add(listed, libc_public_name(extent->name));
        g_hash_table_insert(names->listed, g_strdup(path), listed);
    }
    return extents->len == 0 || g_hash_table_contains(listed, symbol->name);
}

static uint64_t far_offset(const TextSymbol *symbol)
{
    if (strcmp(symbol->name, "::main") == 0)
        return UINT64_MAX;
    if (!symbol->is_in_libc && !g_str_has_prefix(symbol->module, "ld-"))
        return FAR_OFFSET;
    return symbol->is_boundary || symbol->starts != STARTS_NOTHING ||
                   g_str_has_prefix(symbol->name, "::_IO_")
               ? FAR_OFFSET_IN_GLIBC_CALLERS
               : FAR_OFFSET_IN_GLIBC;
}

bool strace_name_holds(StraceNames *names, const TextSymbol *symbol, uint64_t place,
                       uint64_t offset)
{
    const SymbolRange *extent = find_extent(names, symbol, place - offset);
    /* A call that never returns may be a function's last instruction. */
    if (extent)
        return offset <= extent->size;
    if (!names->unchecked && strstr(symbol->given_module.start, ".so") &&
        is_of_another_build(names, symbol))
        names->unchecked = symbol->given_module.start;
    return offset < far_offset(symbol);
}

const char *strace_names_unchecked(const StraceNames *names)
{
    return names->unchecked;
}
