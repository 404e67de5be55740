#include "collector/symbols/source_names.h"

#include "common/function_name.h"

#include <dwarf.h>
#include <glib.h>
#include <string.h>

enum { MAX_HOPS = 8, MAX_SCOPES = 64 };

static const char *string_of(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute));
}

/* In C a linkage name is an assembler label, such as __GI_memcpy, which nobody calls it by. */
static const char *mangled_name(Dwarf_Die *entry)
{
    const char *name = string_of(entry, DW_AT_linkage_name);
    name = name ? name : string_of(entry, DW_AT_MIPS_linkage_name);
    return name && (g_str_has_prefix(name, "_Z") || g_str_has_prefix(name, "_R")) ? name : NULL;
}

Dwarf_Die source_names_declaration(Dwarf_Die entry)
{
    Dwarf_Attribute link;
    for (int hops = 0; hops < MAX_HOPS && (dwarf_attr(&entry, DW_AT_abstract_origin, &link) ||
                                           dwarf_attr(&entry, DW_AT_specification, &link));
         hops++) {
        Dwarf_Die target;
        if (!dwarf_formref_die(&link, &target))
            break;
        entry = target;
    }
    return entry;
}

/* Entries have no link to their parent, but lie between it and its next sibling. False for a child
 * of the unit. */
static bool find_parent(Dwarf_Die *entry, Dwarf_Die *parent)
{
    Dwarf_Die child;
    if (!dwarf_diecu(entry, parent, NULL, NULL))
        return false;
    for (bool nested = false; dwarf_child(parent, &child) == 0; nested = true) {
        for (Dwarf_Die next; child.addr < entry->addr && dwarf_siblingof(&child, &next) == 0 &&
                             next.addr <= entry->addr;)
            child = next;
        if (child.addr >= entry->addr)
            return nested && child.addr == entry->addr;
        *parent = child;
    }
    return false;
}

static const char *scope_name(Dwarf_Die *scope, const char *inner)
{
    const char *name = dwarf_diename(scope);
    if (name || dwarf_tag(scope) == DW_TAG_lexical_block)
        return name;
    if (dwarf_tag(scope) == DW_TAG_namespace)
        return "(anonymous namespace)";
    return g_str_has_prefix(inner, "operator()") ? "{lambda}" : "{unnamed type}";
}

static void prepend_scope(GString *name, const char *scope)
{
    g_string_prepend(name, "::");
    g_string_prepend(name, g_str_has_prefix(scope, "::") ? scope + strlen("::") : scope);
}

/* GCC gives no linkage name to what is local to a source file, so its scopes are spelled out. */
static void qualify(GString *name, Dwarf_Die entry)
{
    Dwarf_Die scope;
    for (int depth = 0; depth < MAX_SCOPES; depth++, entry = scope) {
        entry = source_names_declaration(entry);
        if (!find_parent(&entry, &scope))
            break;
        const char *mangled = dwarf_tag(&scope) == DW_TAG_subprogram ? mangled_name(&scope) : NULL;
        g_autofree char *whole = mangled ? function_name(mangled) : NULL;
        const char *part = whole ? whole : scope_name(&scope, name->str);
        if (part)
            prepend_scope(name, part);
        if (whole)
            break;
    }
}

char *source_names_function(Dwarf_Die *function)
{
    const char *mangled = mangled_name(function);
    if (mangled)
        return function_name(mangled);
    const char *plain = dwarf_diename(function);
    if (!plain)
        return NULL;
    g_autoptr(GString) name = g_string_new(plain);
    qualify(name, *function);
    return function_name(name->str);
}

char *source_names_path(Dwarf_Die *unit, const char *file)
{
    /* A relative folder, as in distributions' builds, is already part of the file's name. */
    const char *folder = string_of(unit, DW_AT_comp_dir);
    if (g_path_is_absolute(file))
        return g_canonicalize_filename(file, "/");
    return folder && g_path_is_absolute(folder) ? g_canonicalize_filename(file, folder)
                                                : g_strdup(file);
}

/* dwarf_decl_file() would take file 0 of DWARF 5 for none. */
char *source_names_file(Dwarf_Attribute *attribute)
{
    Dwarf_Word index = 0;
    Dwarf_Half version = 0;
    Dwarf_Die unit;
    Dwarf_Files *files = NULL;
    if (dwarf_formudata(attribute, &index) != 0 ||
        !dwarf_cu_die(attribute->cu, &unit, &version, NULL, NULL, NULL, NULL, NULL) ||
        (index == 0 && version < 5) || dwarf_getsrcfiles(&unit, &files, NULL) != 0)
        return NULL;
    const char *file = dwarf_filesrc(files, index, NULL, NULL);
    return file && strcmp(file, "???") != 0 ? source_names_path(&unit, file) : NULL;
}
