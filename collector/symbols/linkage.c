#include "collector/symbols/linkage.h"

#include "collector/symbols/sorted.h"
#include "elf_abi.h"

/* glibc has these only since 2.36. */
#ifndef DT_RELR
enum { DT_RELRSZ = 35, DT_RELR = 36 };
#endif

enum { WORD = sizeof(uint64_t), SEARCH_BYTES = 1 << 16 };

/* A place in a program that stands for a library's symbol: copied data, or a function's stub. */
typedef struct {
    uint64_t start, size;
    const char *symbol;
    bool is_data;
} Proxy;

struct Linkage {
    ElfImage *image;
    GArray *dynamic; /* Elf64_Dyn */
    GArray *strings;
    GPtrArray *needed;
    GHashTable *exports;   /* name to address */
    GHashTable *ambiguous; /* names */
    GArray *object_edges;
    GArray *proxies;
    GArray *pointers;
    GArray *resolved; /* Pointer, whose target is a resolver */
};

static GArray *read_table(const Linkage *linkage, int64_t tag, int64_t size_tag, guint element_size)
{
    return image_read_array(linkage->image, dynamic_value(linkage->dynamic, tag),
                            dynamic_value(linkage->dynamic, size_tag), element_size);
}

static const char *string_at(const Linkage *linkage, uint64_t offset)
{
    return offset < linkage->strings->len ? linkage->strings->data + offset : "";
}

/* The last symbol ends the chain of the last bucket that has any. */
static uint64_t count_by_gnu_hash(ElfImage *image, uint64_t table)
{
    struct {
        uint32_t buckets, first_symbol, filter_words, shift;
    } header;
    if (!image_read(image, table, &header, sizeof header))
        return 0;
    uint64_t start = table + sizeof header + (uint64_t)header.filter_words * WORD;
    uint64_t size = (uint64_t)header.buckets * sizeof(uint32_t);
    g_autoptr(GArray) buckets = image_read_array(image, start, size, sizeof(uint32_t));
    uint64_t last = 0;
    FOR_EACH(const uint32_t, bucket, buckets)
        last = MAX(last, *bucket);
    if (last < header.first_symbol)
        return header.first_symbol;
    uint32_t hash = 0;
    uint64_t at = start + size + (last - header.first_symbol) * sizeof hash;
    for (; image_read(image, at, &hash, sizeof hash) && !(hash & 1); at += sizeof hash)
        last++;
    return last + 1;
}

static uint64_t count_symbols(const Linkage *linkage, const GArray *relocations)
{
    uint64_t gnu_hash = dynamic_value(linkage->dynamic, DT_GNU_HASH);
    uint64_t hash = dynamic_value(linkage->dynamic, DT_HASH);
    uint32_t chains = 0;
    if (hash)
        image_read(linkage->image, hash + sizeof chains, &chains, sizeof chains);
    uint64_t count = gnu_hash ? count_by_gnu_hash(linkage->image, gnu_hash) : chains;
    /* A module that exports nothing may hash nothing. */
    FOR_EACH(const Elf64_Rela, relocation, relocations)
        count = MAX(count, ELF64_R_SYM(relocation->r_info) + 1);
    return count;
}

static void add_symbol(Linkage *linkage, const Elf64_Sym *symbol)
{
    const char *name = string_at(linkage, symbol->st_name);
    int type = ELF64_ST_TYPE(symbol->st_info);
    if (symbol->st_value == 0 || type == STT_TLS || ELF64_ST_BIND(symbol->st_info) == STB_LOCAL)
        return;
    if (symbol->st_shndx == SHN_UNDEF) {
        g_array_append_val(linkage->proxies, ((Proxy){symbol->st_value, 1, name, false}));
        return;
    }
    uint64_t earlier = linkage_export(linkage, name);
    if (type == STT_GNU_IFUNC || (earlier && earlier != symbol->st_value))
        g_hash_table_add(linkage->ambiguous, (char *)name);
    g_hash_table_insert(linkage->exports, (char *)name, GSIZE_TO_POINTER(symbol->st_value));
    const uint64_t edges[] = {symbol->st_value, symbol->st_value + symbol->st_size};
    if (type == STT_OBJECT)
        g_array_append_vals(linkage->object_edges, edges, G_N_ELEMENTS(edges));
}

static void add_relocation(Linkage *linkage, const Elf64_Rela *relocation, const GArray *symbols)
{
    uint64_t type = ELF64_R_TYPE(relocation->r_info);
    uint64_t index = ELF64_R_SYM(relocation->r_info);
    Pointer pointer = {.at = relocation->r_offset, .target = (uint64_t)relocation->r_addend};
    if (type == RELOCATION_RELATIVE)
        g_array_append_val(linkage->pointers, pointer);
    if (type == RELOCATION_RESOLVED)
        g_array_append_val(linkage->resolved, pointer);
    if (index == 0 || index >= symbols->len)
        return;
    const Elf64_Sym *symbol = &g_array_index(symbols, Elf64_Sym, index);
    pointer.symbol = string_at(linkage, symbol->st_name);
    pointer.to_data = ELF64_ST_TYPE(symbol->st_info) == STT_OBJECT;
    pointer.in_got = type == RELOCATION_GOT || type == RELOCATION_PLT;
    if (type == RELOCATION_ABSOLUTE || pointer.in_got)
        g_array_append_val(linkage->pointers, pointer);
    if (type == RELOCATION_COPY) {
        g_hash_table_remove(linkage->exports, pointer.symbol);
        Proxy copy = {pointer.at, symbol->st_size, pointer.symbol, true};
        g_array_append_val(linkage->proxies, copy);
    }
}

static void add_stored_pointer(Linkage *linkage, uint64_t at)
{
    Pointer pointer = {.at = at};
    if (image_read(linkage->image, at, &pointer.target, WORD))
        g_array_append_val(linkage->pointers, pointer);
}

/* An even entry is an address; an odd one is a bitmap of the 63 words that follow. */
static void add_packed_relocations(Linkage *linkage)
{
    enum { BITMAP_WORDS = 63 };
    g_autoptr(GArray) entries = read_table(linkage, DT_RELR, DT_RELRSZ, WORD);
    uint64_t next = 0;
    FOR_EACH(const uint64_t, entry, entries) {
        if (!(*entry & 1)) {
            add_stored_pointer(linkage, *entry);
            next = *entry + WORD;
            continue;
        }
        for (int bit = 1; bit <= BITMAP_WORDS; bit++, next += WORD)
            if (*entry >> bit & 1)
                add_stored_pointer(linkage, next);
    }
}

static const Proxy *proxy_at(const Linkage *linkage, uint64_t address)
{
    const Proxy *proxy = sorted_floor(linkage->proxies, address);
    return proxy && address - proxy->start < proxy->size ? proxy : NULL;
}

static uint64_t find_memory_end(ElfImage *image)
{
    uint64_t end = 0;
    FOR_EACH(const Elf64_Phdr, segment, image_segments(image))
        if (segment->p_type == PT_LOAD)
            end = MAX(end, segment->p_vaddr + segment->p_memsz);
    return end;
}

static void add_fixed_words(Linkage *linkage, uint64_t start, const GArray *words)
{
    /* Few of a large program's words are below this, so most are not looked up. */
    const uint64_t end = find_memory_end(linkage->image);
    for (guint i = 0; i < words->len; i++) {
        const uint64_t target = g_array_index(words, uint64_t, i);
        if (target != 0 && target < end &&
            (image_available(linkage->image, target) > 0 || proxy_at(linkage, target)))
            g_array_append_val(linkage->pointers,
                               ((Pointer){.at = start + (uint64_t)i * WORD, .target = target}));
    }
}

/* Code is searched too: gold and older linkers put constants in the same segment. */
static void add_fixed_pointers(Linkage *linkage, const Elf64_Phdr *segment)
{
    for (uint64_t at = -segment->p_vaddr % WORD; at < segment->p_filesz; at += SEARCH_BYTES) {
        const uint64_t start = segment->p_vaddr + at;
        g_autoptr(GArray) words = image_read_array(linkage->image, start, SEARCH_BYTES, WORD);
        if (words->len == 0)
            return;
        add_fixed_words(linkage, start, words);
    }
}

static void resolve_proxies(Linkage *linkage)
{
    FOR_EACH(Pointer, pointer, linkage->pointers) {
        const Proxy *proxy = pointer->symbol ? NULL : proxy_at(linkage, pointer->target);
        if (proxy) {
            pointer->symbol = proxy->symbol;
            pointer->target -= proxy->start;
            pointer->to_data = proxy->is_data;
        }
    }
}

static void read_symbols_and_relocations(Linkage *linkage)
{
    g_autoptr(GArray) relocations = read_table(linkage, DT_RELA, DT_RELASZ, sizeof(Elf64_Rela));
    g_autoptr(GArray) calls = read_table(linkage, DT_JMPREL, DT_PLTRELSZ, sizeof(Elf64_Rela));
    g_array_append_vals(relocations, calls->data, calls->len);
    uint64_t table = dynamic_value(linkage->dynamic, DT_SYMTAB);
    uint64_t size = table ? count_symbols(linkage, relocations) * sizeof(Elf64_Sym) : 0;
    g_autoptr(GArray) symbols = image_read_array(linkage->image, table, size, sizeof(Elf64_Sym));
    FOR_EACH(const Elf64_Sym, symbol, symbols)
        add_symbol(linkage, symbol);
    FOR_EACH(const Elf64_Rela, relocation, relocations)
        add_relocation(linkage, relocation, symbols);
    sorted_sort(linkage->proxies);
    sorted_sort(linkage->resolved);
}

Linkage *linkage_read(ElfImage *image)
{
    Linkage *linkage = g_new(Linkage, 1);
    *linkage = (Linkage){
        .image = image,
        .dynamic = image_dynamic_entries(image),
        .needed = g_ptr_array_new(),
        .exports = g_hash_table_new(g_str_hash, g_str_equal),
        .ambiguous = g_hash_table_new(g_str_hash, g_str_equal),
        .object_edges = ARRAY_OF(uint64_t),
        .proxies = ARRAY_OF(Proxy),
        .pointers = ARRAY_OF(Pointer),
        .resolved = ARRAY_OF(Pointer),
    };
    linkage->strings = g_array_append_vals(read_table(linkage, DT_STRTAB, DT_STRSZ, 1), "", 1);
    FOR_EACH(const Elf64_Dyn, entry, linkage->dynamic) {
        if (entry->d_tag == DT_NEEDED)
            g_ptr_array_add(linkage->needed, (char *)string_at(linkage, entry->d_un.d_val));
        if (entry->d_tag == DT_INIT_ARRAY || entry->d_tag == DT_FINI_ARRAY ||
            entry->d_tag == DT_PREINIT_ARRAY)
            g_array_append_val(linkage->object_edges, entry->d_un.d_ptr);
    }
    read_symbols_and_relocations(linkage);
    add_packed_relocations(linkage);
    const GArray *segments = image_segments(image);
    for (guint i = 0; image_is_fixed(image) && i < segments->len; i++)
        if (g_array_index(segments, Elf64_Phdr, i).p_type == PT_LOAD)
            add_fixed_pointers(linkage, &g_array_index(segments, Elf64_Phdr, i));
    sorted_make_unique(linkage->pointers);
    resolve_proxies(linkage);
    return linkage;
}

void linkage_free(Linkage *linkage)
{
    g_array_unref(linkage->dynamic);
    g_array_unref(linkage->strings);
    g_ptr_array_unref(linkage->needed);
    g_hash_table_unref(linkage->exports);
    g_hash_table_unref(linkage->ambiguous);
    g_array_unref(linkage->object_edges);
    g_array_unref(linkage->proxies);
    g_array_unref(linkage->pointers);
    g_array_unref(linkage->resolved);
    g_free(linkage);
}

const char *linkage_soname(const Linkage *linkage)
{
    return string_at(linkage, dynamic_value(linkage->dynamic, DT_SONAME));
}

const GPtrArray *linkage_needed(const Linkage *linkage)
{
    return linkage->needed;
}

const char *linkage_search_path(const Linkage *linkage, int64_t tag)
{
    const uint64_t offset = dynamic_value(linkage->dynamic, tag);
    return offset ? string_at(linkage, offset) : NULL;
}

uint64_t linkage_export(const Linkage *linkage, const char *symbol)
{
    return GPOINTER_TO_SIZE(g_hash_table_lookup(linkage->exports, symbol));
}

bool linkage_export_is_plain(const Linkage *linkage, const char *symbol)
{
    return !g_hash_table_contains(linkage->ambiguous, symbol);
}

const GArray *linkage_object_edges(const Linkage *linkage)
{
    return linkage->object_edges;
}

const GArray *linkage_pointers(const Linkage *linkage)
{
    return linkage->pointers;
}

const Pointer *linkage_pointer_at(const Linkage *linkage, uint64_t address)
{
    return sorted_find(linkage->pointers, address);
}

uint64_t linkage_resolver_at(const Linkage *linkage, uint64_t address)
{
    const Pointer *pointer = sorted_find(linkage->resolved, address);
    return pointer ? pointer->target : 0;
}

uint64_t linkage_own_target(const Linkage *linkage, const Pointer *pointer)
{
    if (!pointer->symbol)
        return pointer->target;
    uint64_t address = linkage_export(linkage, pointer->symbol);
    return address ? address + pointer->target : 0;
}
