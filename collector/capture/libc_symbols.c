#include "collector/capture/libc_symbols.h"

#include "collector/capture/boundaries.h"
#include "collector/symbols/elf_file.h"
#include "preload/probe_orders.h"

static const char *const start_names[] = {"__libc_start_main",
                                          "__libc_start_call_main",
                                          "call_init",
                                          "call_fini",
                                          "exit",
                                          "__run_exit_handlers",
                                          "start_thread",
                                          "__clone",
                                          "__clone3",
                                          "libc_start_main_stage2",
                                          NULL};

/* The loader's and the unwinder's locks, which the shim does not see either. */
static const char *const private_names[] = {"_rtld_global",        "_dl_load_lock",
                                            "_dl_load_write_lock", "_dl_load_tls_lock",
                                            "object_mutex",        NULL};

/* Every way that libc has to set a signal's action, a mask or a program goes through these. */
static const char *const hooked_names[] = {"__sigaction", "pthread_sigmask", "execve",
                                           "execveat",    "fexecve",         NULL};

static bool is_static_program(Elf *elf)
{
    size_t count = 0;
    elf_getphdrnum(elf, &count);
    const Elf64_Phdr *segments = elf64_getphdr(elf);
    for (size_t i = 0; segments && i < count; i++)
        if (segments[i].p_type == PT_INTERP)
            return false;
    Elf_Data *dynamic = elf_getdata(elf_file_section(elf, ".dynamic"), NULL);
    GElf_Dyn entry;
    for (int i = 0; gelf_getdyn(dynamic, i, &entry); i++)
        if (entry.d_tag == DT_FLAGS_1 && (entry.d_un.d_val & DF_1_PIE))
            return true;
    const Elf64_Ehdr *header = elf64_getehdr(elf);
    return header && header->e_type == ET_EXEC;
}

static void add_row(LibcSymbols *libc, const char *name, uint64_t address, uint64_t size)
{
    const BoundaryRow *row = boundaries_find(name);
    const BoundaryRow *alias = g_hash_table_lookup(libc->rows, (void *)address);
    if (row)
        g_hash_table_insert(libc->row_ends, (void *)address, (void *)(address + size));
    if (row && (!alias || row < alias))
        g_hash_table_insert(libc->rows, (void *)address, (void *)row);
}

static void add_symbol(LibcSymbols *libc, const char *name, const GElf_Sym *symbol, bool is_own)
{
    const uint64_t address = symbol->st_value;
    if (g_str_equal(name, "_r_debug") && !libc->loader_list)
        libc->loader_list = address;
    if (g_strv_contains(private_names, name))
        g_array_append_vals(libc->private_locks, &(Extent){address, address + symbol->st_size}, 1);
    if (GELF_ST_TYPE(symbol->st_info) != STT_FUNC)
        return;
    libc->has_symbols = true;
    libc->has_musl |= g_str_equal(name, "__init_libc");
    if (g_str_equal(name, "_dl_debug_state"))
        libc->loader_hook = address;
    if (g_str_equal(name, "__errno_location"))
        libc->errno_location = address;
    if (libc->is_static && g_strv_contains(start_names, name))
        g_array_append_vals(libc->start_code, &(Extent){address, address + symbol->st_size}, 1);
    /* Only a libc without _Fork makes the call in fork itself. */
    if (!is_own && (g_str_equal(name, "_Fork") || (!libc->fork && g_str_equal(name, "fork"))))
        libc->fork = address;
    if (!is_own && g_strv_contains(hooked_names, name))
        g_array_append_val(libc->hooked, address);
    if (!is_own)
        add_row(libc, name, address, symbol->st_size);
}

LibcSymbols *libc_symbols_find(const Module *module)
{
    LibcSymbols *libc = g_new0(LibcSymbols, 1);
    libc->rows = g_hash_table_new(NULL, NULL);
    libc->row_ends = g_hash_table_new(NULL, NULL);
    libc->hooked = g_array_new(false, false, sizeof(uint64_t));
    libc->start_code = g_array_new(false, false, sizeof(Extent));
    libc->private_locks = g_array_new(false, false, sizeof(Extent));
    g_autoptr(Elf) elf = elf_file_open(module_fd(module));
    libc->is_static = elf && is_static_program(elf);
    if (!elf || (!libc->is_static && module_kind(module) == MODULE_OTHER))
        return libc;
    Elf_Scn *section = elf_file_section(elf, libc->is_static ? ".symtab" : ".dynsym");
    Elf_Data *data = elf_getdata(section, NULL);
    GElf_Sym symbol;
    bool in_source_file = false;
    for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
        const char *name = elf_strptr(elf, elf64_getshdr(section)->sh_link, symbol.st_name);
        /* A program's own static function may be called read. Linking makes some of libc's local
         * too, but files those under no source file. */
        if (GELF_ST_TYPE(symbol.st_info) == STT_FILE)
            in_source_file = name && *name;
        if (name && g_str_equal(name, MODULES_SETTLED_SYMBOL))
            libc->loader_hook = symbol.st_value;
        else if (name && symbol.st_shndx != SHN_UNDEF && module_kind(module) != MODULE_SHIM)
            add_symbol(libc, name, &symbol,
                       in_source_file && GELF_ST_BIND(symbol.st_info) == STB_LOCAL &&
                           GELF_ST_VISIBILITY(symbol.st_other) != STV_HIDDEN);
    }
    return libc;
}

void libc_symbols_free(LibcSymbols *libc)
{
    g_hash_table_unref(libc->rows);
    g_hash_table_unref(libc->row_ends);
    g_array_unref(libc->hooked);
    g_array_unref(libc->start_code);
    g_array_unref(libc->private_locks);
    g_free(libc);
}
