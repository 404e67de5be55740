#include "collector/attach/remote.h"

#include "collector/os/procfs.h"
#include "preload/layout.h"

#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <unistd.h>

/* Bounds for lists that may be corrupt. */
enum { MAX_MODULES = 65536, MAX_ENTRIES = 65536, MAX_RELOCATION_BYTES = 256 << 20 };

Remote *remote_open(pid_t pid)
{
    const pid_t tid = procfs_living_thread(pid);
    const int memory = procfs_open_memory(tid, O_RDWR);
    if (memory < 0)
        return NULL;
    Remote *remote = g_new(Remote, 1);
    *remote = (Remote){pid, tid, memory, g_array_new(false, false, sizeof(RemoteModule))};
    return remote;
}

void remote_free(Remote *remote)
{
    close(remote->memory);
    g_array_unref(remote->modules);
    g_free(remote);
}

bool remote_read(const Remote *remote, uint64_t address, void *to, size_t bytes)
{
    return pread(remote->memory, to, bytes, (off_t)address) == (ssize_t)bytes;
}

bool remote_write(const Remote *remote, uint64_t address, const void *from, size_t bytes)
{
    return pwrite(remote->memory, from, bytes, (off_t)address) == (ssize_t)bytes;
}

uint64_t remote_word(const Remote *remote, uint64_t address)
{
    uint64_t word = 0;
    return remote_read(remote, address, &word, sizeof word) ? word : 0;
}

char *remote_text(const Remote *remote, uint64_t address, char *to, size_t room)
{
    const ssize_t length = pread(remote->memory, to, room - 1, (off_t)address);
    to[MAX(length, 0)] = '\0';
    return to;
}

/* The first mapping that holds `address`, or whose line ends in `suffix`, if that is given. */
static RemoteTable find_mapping(const Remote *remote, uint64_t address, const char *suffix)
{
    g_autofree char *maps = procfs_read("%d/maps", remote->tid);
    char *rest = maps;
    for (char *line; (line = strsep(&rest, "\n")) && *line;) {
        char *dash = NULL;
        const uint64_t start = g_ascii_strtoull(line, &dash, 16);
        const uint64_t end = g_ascii_strtoull(dash + 1, NULL, 16);
        if (suffix ? g_str_has_suffix(line, suffix) && !strchr(line, '/')
                   : address >= start && address < end)
            return (RemoteTable){start, end - start};
    }
    return (RemoteTable){0};
}

RemoteTable remote_mapping(const Remote *remote, uint64_t address)
{
    return find_mapping(remote, address, NULL);
}

RemoteTable remote_main_stack(const Remote *remote)
{
    return find_mapping(remote, 0, " [stack]");
}

static RemoteModule read_module(const Remote *remote, uint64_t bias, uint64_t dynamic)
{
    uint64_t values[DT_NUM] = {0}, gnu_hash = 0, relative_count = 0;
    Elf64_Dyn entry;
    for (uint64_t i = 0; i < MAX_ENTRIES; i++) {
        if (!remote_read(remote, dynamic + i * sizeof entry, &entry, sizeof entry) || !entry.d_tag)
            break;
        if (entry.d_tag > 0 && entry.d_tag < DT_NUM)
            values[entry.d_tag] = entry.d_un.d_val;
        else if (entry.d_tag == DT_GNU_HASH)
            gnu_hash = entry.d_un.d_val;
        else if (entry.d_tag == DT_RELACOUNT)
            relative_count = entry.d_un.d_val;
    }
/* The loader adds the load bias to only some of the dynamic entries. */
#define PLACED(value) ((value) && (value) < bias ? (value) + bias : (value))
    const uint64_t skipped = MIN(relative_count * sizeof(Elf64_Rela), values[DT_RELASZ]);
    RemoteModule module = {
        .bias = bias,
        .strings = PLACED(values[DT_STRTAB]),
        .symbols = PLACED(values[DT_SYMTAB]),
        .gnu_hash = PLACED(gnu_hash),
        .hash = PLACED(values[DT_HASH]),
        .relocations = {{PLACED(values[DT_RELA]) + skipped, values[DT_RELASZ] - skipped},
                        {PLACED(values[DT_JMPREL]), values[DT_PLTRELSZ]}}};
#undef PLACED
    if (values[DT_SONAME])
        remote_text(remote, module.strings + values[DT_SONAME], module.soname,
                    sizeof module.soname);
    return module;
}

static RemoteModule read_loader(const Remote *remote, uint64_t base)
{
    Elf64_Ehdr header = {0};
    Elf64_Phdr segment;
    remote_read(remote, base, &header, sizeof header);
    for (uint64_t i = 0; header.e_type == ET_DYN && i < header.e_phnum; i++)
        if (remote_read(remote, base + header.e_phoff + i * sizeof segment, &segment,
                        sizeof segment) &&
            segment.p_type == PT_DYNAMIC)
            return read_module(remote, base, base + segment.p_vaddr);
    return (RemoteModule){0};
}

Listing remote_list_modules(Remote *remote)
{
    if (procfs_auxiliary_value(remote->tid, AT_PHENT) != sizeof(Elf64_Phdr))
        return LISTING_FOREIGN;
    /* With no interpreter, the program may be the loader itself, given another to run. */
    const uint64_t interpreter = procfs_auxiliary_value(remote->tid, AT_BASE);
    const RemoteModule loader = read_loader(
        remote,
        interpreter ?: procfs_auxiliary_value(remote->tid, AT_PHDR) & ~(uint64_t)(PAGE_BYTES - 1));
    if (!g_str_equal(loader.soname, LOADER_SONAME))
        return interpreter ? LISTING_FOREIGN : LISTING_STATIC;
    struct r_debug debug;
    if (!remote_read(remote, remote_symbol(remote, &loader, "_r_debug"), &debug, sizeof debug) ||
        !debug.r_map || debug.r_state != RT_CONSISTENT)
        return LISTING_CHANGING;
    g_array_set_size(remote->modules, 0);
    for (struct link_map link = {.l_next = debug.r_map}; link.l_next;) {
        if (remote->modules->len == MAX_MODULES ||
            !remote_read(remote, (uint64_t)link.l_next, &link, sizeof link))
            return LISTING_CHANGING;
        const RemoteModule module = read_module(remote, link.l_addr, (uint64_t)link.l_ld);
        g_array_append_val(remote->modules, module);
    }
    return LISTING_DONE;
}

const RemoteModule *remote_module(const Remote *remote, const char *soname)
{
    for (guint i = 0; i < remote->modules->len; i++)
        if (g_str_equal(g_array_index(remote->modules, RemoteModule, i).soname, soname))
            return &g_array_index(remote->modules, RemoteModule, i);
    return NULL;
}

static Elf64_Sym read_symbol(const Remote *remote, const RemoteModule *module, uint64_t index)
{
    Elf64_Sym symbol = {0};
    remote_read(remote, module->symbols + index * sizeof symbol, &symbol, sizeof symbol);
    return symbol;
}

char *remote_symbol_name(const Remote *remote, const RemoteModule *module, uint64_t index, char *to,
                         size_t room)
{
    return remote_text(remote, module->strings + read_symbol(remote, module, index).st_name, to,
                       room);
}

static uint64_t address_if_named(const Remote *remote, const RemoteModule *module, uint64_t index,
                                 const char *name)
{
    char own[64];
    const Elf64_Sym symbol = read_symbol(remote, module, index);
    remote_text(remote, module->strings + symbol.st_name, own, sizeof own);
    return symbol.st_shndx != SHN_UNDEF && g_str_equal(own, name) ? module->bias + symbol.st_value
                                                                  : 0;
}

static uint32_t read_item(const Remote *remote, uint64_t table, uint64_t index)
{
    uint32_t item = 0;
    remote_read(remote, table + index * sizeof item, &item, sizeof item);
    return item;
}

uint64_t remote_symbol(const Remote *remote, const RemoteModule *module, const char *name)
{
    struct {
        uint32_t bucket_count, first, filter_words, shift;
    } header = {0};
    uint64_t address = 0;
    if (!remote_read(remote, module->gnu_hash, &header, sizeof header) || !header.bucket_count) {
        for (uint32_t index = read_item(remote, module->hash, 1); !address && index-- > 0;)
            address = address_if_named(remote, module, index, name);
        return address;
    }
    const uint64_t buckets = module->gnu_hash + sizeof header + header.filter_words * 8UL;
    /* GLib's string hash is the GNU one. */
    const uint64_t start = read_item(remote, buckets, g_str_hash(name) % header.bucket_count);
    for (uint64_t index = start; index && !address && index < start + MAX_ENTRIES; index++) {
        address = address_if_named(remote, module, index, name);
        if (read_item(remote, buckets, header.bucket_count + index - header.first) & 1)
            break;
    }
    return address;
}

GArray *remote_relocations(const Remote *remote, const RemoteModule *module)
{
    GArray *all = g_array_new(false, false, sizeof(Elf64_Rela));
    for (size_t i = 0; i < G_N_ELEMENTS(module->relocations); i++) {
        const RemoteTable table = module->relocations[i];
        const guint before = all->len;
        const guint count = (guint)(MIN(table.bytes, MAX_RELOCATION_BYTES) / sizeof(Elf64_Rela));
        g_array_set_size(all, before + count);
        if (count && !remote_read(remote, table.address, &g_array_index(all, Elf64_Rela, before),
                                  count * sizeof(Elf64_Rela)))
            g_array_set_size(all, before);
    }
    return all;
}
