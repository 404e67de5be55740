#include "collector/symbols/variables.h"

#include "collector/symbols/demangle.h"
#include "collector/symbols/elf_file.h"
#include "collector/symbols/members.h"
#include "collector/symbols/sorted.h"

#include <inttypes.h>
#include <unistd.h>

typedef struct {
    uint64_t address, size;
    const char *name; /* mangled */
} Variable;

enum { OWN_FILE, DEBUG_FILE, FILES };

struct Variables {
    GArray *symbols; /* Variable, by address */
    GArray *pointers;
    Elf *files[FILES]; /* each may be NULL */
    int debug_fd;
    Dwarf *dwarf;
    Members *members;
    bool dwarf_tried;
};

static void add_section(Variables *variables, Elf *elf, Elf_Scn *section, const Module *module)
{
    uint64_t start = 0, end = 0;
    module_data_extent(module, &start, &end);
    Elf_Data *data = elf_getdata(section, NULL);
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
        if (GELF_ST_TYPE(symbol.st_info) != STT_OBJECT || symbol.st_size == 0 ||
            symbol.st_value < start || symbol.st_value >= end)
            continue;
        const Variable variable = {
            symbol.st_value, symbol.st_size,
            elf_strptr(elf, elf64_getshdr(section)->sh_link, symbol.st_name)};
        if (variable.name && *variable.name)
            g_array_append_val(variables->symbols, variable);
    }
}

static void add_tables(Variables *variables, Elf *elf, uint32_t type, const Module *module)
{
    for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        if (header && header->sh_type == type)
            add_section(variables, elf, section, module);
    }
}

/* The build id is checked even for the module's own file, which may have been written over. */
static Elf *open_same_build(const Module *module, int fd)
{
    g_autoptr(Elf) elf = fd >= 0 ? elf_file_open(fd) : NULL;
    g_autofree char *build_id = elf ? elf_file_build_id(elf) : NULL;
    return g_strcmp0(build_id, module_build_id(module)) == 0 ? g_steal_pointer(&elf) : NULL;
}

Variables *variables_open(const Module *module)
{
    Variables *variables = g_new(Variables, 1);
    *variables = (Variables){.symbols = g_array_new(false, false, sizeof(Variable)),
                             .pointers = g_array_new(false, false, sizeof(uint64_t)),
                             .debug_fd = elf_file_open_debug(module_build_id(module))};
    variables->files[OWN_FILE] = open_same_build(module, module_fd(module));
    variables->files[DEBUG_FILE] = open_same_build(module, variables->debug_fd);
    /* Of several names for one address the first is kept, so the exported ones go first. */
    add_tables(variables, variables->files[OWN_FILE], SHT_DYNSYM, module);
    for (int file = 0; file < FILES; file++)
        add_tables(variables, variables->files[file], SHT_SYMTAB, module);
    sorted_make_unique(variables->symbols);
    for (guint i = 0; i < variables->symbols->len; i++) {
        const Variable *variable = &g_array_index(variables->symbols, Variable, i);
        if (variable->size == sizeof(uint64_t) && variable->address % sizeof(uint64_t) == 0)
            g_array_append_val(variables->pointers, variable->address);
    }
    return variables;
}

void variables_close(Variables *variables)
{
    g_clear_pointer(&variables->members, members_free);
    dwarf_end(variables->dwarf);
    for (int file = 0; file < FILES; file++)
        elf_end(variables->files[file]);
    if (variables->debug_fd >= 0)
        close(variables->debug_fd);
    g_array_unref(variables->symbols);
    g_array_unref(variables->pointers);
    g_free(variables);
}

/* NULL without debug information. */
static Members *members_of(Variables *variables)
{
    for (int file = 0; file < FILES && !variables->dwarf_tried && !variables->dwarf; file++)
        if (variables->files[file] && elf_file_section(variables->files[file], ".debug_info"))
            variables->dwarf = dwarf_begin_elf(variables->files[file], DWARF_C_READ, NULL);
    variables->dwarf_tried = true;
    if (variables->dwarf && !variables->members)
        variables->members = members_new(variables->dwarf);
    return variables->members;
}

/* A C function's static variable is "lock.0" to GCC, and "function.lock" to Clang. */
static VariablePlace place_of(const Variable *variable)
{
    return (VariablePlace){variable->address,
                           strchr(variable->name, '.') || g_str_has_prefix(variable->name, "_ZZ")};
}

static GString *plain_name(const Variable *variable)
{
    g_autofree char *demangled = demangle_function(variable->name);
    GString *name = g_string_new(demangled + (g_str_has_prefix(demangled, "::") ? 2 : 0));
    const char *dot = strrchr(name->str, '.');
    if (dot && dot > name->str && dot[1 + strspn(dot + 1, "0123456789")] == '\0')
        g_string_truncate(name, (size_t)(dot - name->str));
    return name;
}

char *variables_name(Variables *variables, uint64_t address)
{
    const guint after = sorted_from(variables->symbols, address + 1);
    const Variable *variable =
        after ? &g_array_index(variables->symbols, Variable, after - 1) : NULL;
    if (!variable || address - variable->address >= variable->size)
        return NULL;
    g_autoptr(GString) name = plain_name(variable);
    uint64_t offset = address - variable->address;
    if (members_of(variables))
        offset = members_append_path(variables->members, place_of(variable), offset, name);
    if (offset)
        g_string_append_printf(name, "+0x%" PRIx64, offset);
    return g_utf8_make_valid(name->str, -1);
}

const GArray *variables_pointers(const Variables *variables)
{
    return variables->pointers;
}

uint64_t variables_pointee_size(Variables *variables, uint64_t pointer)
{
    const Variable *variable = sorted_find(variables->symbols, pointer);
    return members_of(variables) ? members_pointee_size(variables->members, place_of(variable)) : 0;
}

char *variables_name_pointee(Variables *variables, uint64_t pointer, uint64_t offset)
{
    const Variable *variable = sorted_find(variables->symbols, pointer);
    g_autoptr(GString) name = plain_name(variable);
    if (members_of(variables))
        offset = members_append_pointee_path(variables->members, place_of(variable), offset, name);
    return offset ? NULL : g_utf8_make_valid(name->str, -1);
}
