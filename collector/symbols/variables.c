#include "collector/symbols/variables.h"

#include "collector/symbols/elf_file.h"
#include "collector/symbols/members.h"
#include "collector/symbols/sorted.h"
#include "common/function_name.h"

#include <inttypes.h>

typedef struct {
    uint64_t address, size;
    const char *name; /* mangled */
} Variable;

struct Variables {
    DebugFiles *files;
    GArray *symbols; /* Variable, by address */
    GArray *pointers;
    Members *members; /* NULL until needed, and without debug information */
};

static bool is_writable_object(Elf *elf, const GElf_Sym *symbol)
{
    if (GELF_ST_TYPE(symbol->st_info) != STT_OBJECT || symbol->st_size == 0)
        return false;
    const Elf64_Shdr *section = elf64_getshdr(elf_getscn(elf, symbol->st_shndx));
    return section && section->sh_flags & SHF_WRITE;
}

static void add_table(Variables *variables, const char *table_name)
{
    Elf *elf = debug_files_elf(variables->files);
    Elf_Scn *table = elf ? elf_file_section(elf, table_name) : NULL;
    Elf_Data *data = elf_getdata(table, NULL);
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
        const char *name = is_writable_object(elf, &symbol)
                               ? elf_strptr(elf, elf64_getshdr(table)->sh_link, symbol.st_name)
                               : NULL;
        if (name && *name)
            g_array_append_vals(variables->symbols,
                                &(Variable){symbol.st_value, symbol.st_size, name}, 1);
    }
}

Variables *variables_open(DebugFiles *files)
{
    Variables *variables = g_new(Variables, 1);
    *variables =
        (Variables){.files = files, .symbols = ARRAY_OF(Variable), .pointers = ARRAY_OF(uint64_t)};
    DEBUG_FILES_LOCKED(files);
    /* Of several names for one address the first is kept, so the exported ones go first. */
    add_table(variables, ".dynsym");
    add_table(variables, ".symtab");
    sorted_make_unique(variables->symbols);
    FOR_EACH(const Variable, variable, variables->symbols)
        if (variable->size == sizeof(uint64_t) && variable->address % sizeof(uint64_t) == 0)
            g_array_append_val(variables->pointers, variable->address);
    return variables;
}

void variables_close(Variables *variables)
{
    g_clear_pointer(&variables->members, members_free);
    g_array_unref(variables->symbols);
    g_array_unref(variables->pointers);
    g_free(variables);
}

static Members *members_of(Variables *variables)
{
    if (!variables->members && debug_files_dwarf(variables->files))
        variables->members = members_new(debug_files_dwarf(variables->files));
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
    g_autofree char *demangled = function_name(variable->name);
    GString *name = g_string_new(demangled + (g_str_has_prefix(demangled, "::") ? 2 : 0));
    const char *dot = strrchr(name->str, '.');
    if (dot && dot > name->str && dot[1 + strspn(dot + 1, "0123456789")] == '\0')
        g_string_truncate(name, (size_t)(dot - name->str));
    return name;
}

char *variables_name(Variables *variables, uint64_t address)
{
    const Variable *variable = sorted_floor(variables->symbols, address);
    if (!variable || address - variable->address >= variable->size)
        return NULL;
    g_autoptr(GString) name = plain_name(variable);
    uint64_t offset = address - variable->address;
    DEBUG_FILES_LOCKED(variables->files);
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
    DEBUG_FILES_LOCKED(variables->files);
    return members_of(variables) ? members_pointee_size(variables->members, place_of(variable)) : 0;
}

char *variables_name_pointee(Variables *variables, uint64_t pointer, uint64_t offset)
{
    const Variable *variable = sorted_find(variables->symbols, pointer);
    g_autoptr(GString) name = plain_name(variable);
    DEBUG_FILES_LOCKED(variables->files);
    if (members_of(variables))
        offset = members_append_pointee_path(variables->members, place_of(variable), offset, name);
    return offset ? NULL : g_utf8_make_valid(name->str, -1);
}
