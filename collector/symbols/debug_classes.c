#include "collector/symbols/debug_classes.h"

#include "collector/symbols/debug_files.h"
#include "collector/symbols/method_names.h"
#include "collector/symbols/sorted.h"
#include "collector/symbols/source_names.h"
#include "common/arrays.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <string.h>

#define ANONYMOUS "(anonymous namespace)"
#define NO_CLASS G_MAXUINT

enum { MAX_NAME_BYTES = 1 << 16 };

/* Entries refer forward and across units, so references are followed at the end. An entry is known
 * by where libdw holds it. */
typedef struct {
    uint64_t entry;
    uint64_t value;
} DieLink;

typedef struct {
    Dwarf_Die entry;
    const char *name; /* qualified; NULL for a unit */
    guint class_index;
    bool first_definition;
} Scope;

typedef struct {
    DebugClasses *found;
    GStringChunk *scope_names;
    GHashTable *shared, *internal; /* name to index + 1: of the module, and of this unit */
    GArray *pending;               /* Scope */
    GHashTable *declared;          /* in this unit: a class's entry to its name */
    GArray *displaced; /* Dwarf_Die: classes defined outside the scope that declares them */
    GArray *owners;    /* DieLink: a class or a method's declaration, and the class */
    GArray *bases;     /* DieLink: a base, and the derived class */
    GArray *code;      /* DieLink: a function's declaration, and its address */
} ClassReader;

static void add_link(GArray *notes, const Dwarf_Die *entry, uint64_t value)
{
    g_array_append_val(notes, ((DieLink){(uintptr_t)entry->addr, value}));
}

static bool follow(Dwarf_Die *entry, unsigned name, Dwarf_Die *target)
{
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr(entry, name, &attribute), target) != NULL;
}

static const char *qualify(ClassReader *reader, const Scope *outer, const char *name)
{
    g_autofree char *joined = outer->name ? g_strjoin("::", outer->name, name, NULL) : NULL;
    const char *whole = joined ? joined : name;
    return strlen(whole) < MAX_NAME_BYTES ? g_string_chunk_insert_const(reader->scope_names, whole)
                                          : NULL;
}

/* DWARF has "Box<long int>" where symbols and RTTI have "Box<long>". */
static char *name_by_members(Dwarf_Die *class)
{
    Dwarf_Die member;
    for (int end = dwarf_child(class, &member); !end; end = dwarf_siblingof(&member, &member)) {
        Dwarf_Attribute attribute;
        const char *symbol = dwarf_formstring(dwarf_attr(&member, DW_AT_linkage_name, &attribute));
        if (symbol && dwarf_tag(&member) == DW_TAG_subprogram) {
            g_autofree char *name = method_name(symbol);
            return method_scope(symbol, name);
        }
    }
    return NULL;
}

static guint class_named(ClassReader *reader, const char *name)
{
    bool internal = strstr(name, ANONYMOUS) != NULL;
    GHashTable *known = internal ? reader->internal : reader->shared;
    GArray *classes = reader->found->classes;
    if (!g_hash_table_contains(known, name)) {
        g_autofree char *text = g_utf8_make_valid(name, -1);
        DebugClass class = {g_string_chunk_insert(reader->found->strings, text), internal, false};
        g_array_append_val(classes, class);
        g_hash_table_insert(known, (char *)name, GUINT_TO_POINTER(classes->len));
    }
    return GPOINTER_TO_UINT(g_hash_table_lookup(known, name)) - 1;
}

static void add_class(ClassReader *reader, Dwarf_Die *entry, const char *name)
{
    Scope scope = {*entry, name, NO_CLASS, false};
    if (!scope.name)
        return;
    scope.class_index = class_named(reader, scope.name);
    DebugClass *class = &g_array_index(reader->found->classes, DebugClass, scope.class_index);
    if (!class->defined) {
        class->defined = scope.first_definition = !dwarf_hasattr(entry, DW_AT_declaration);
        g_autofree char *usual = strchr(scope.name, '<') ? name_by_members(entry) : NULL;
        if (usual)
            class->name = g_string_chunk_insert_const(reader->found->strings, usual);
    }
    add_link(reader->owners, entry, scope.class_index);
    g_array_append_val(reader->pending, scope);
    g_hash_table_insert(reader->declared, entry->addr, (char *)name);
    /* An internal class's declaration has no name that would link it to its type unit. */
    Dwarf_Die definition;
    if (class->internal && follow(entry, DW_AT_signature, &definition))
        add_link(reader->bases, &definition, scope.class_index);
}

static void visit_class(ClassReader *reader, const Scope *outer, Dwarf_Die *entry)
{
    if (dwarf_hasattr(entry, DW_AT_specification))
        g_array_append_val(reader->displaced, *entry);
    else if (dwarf_diename(entry))
        add_class(reader, entry, qualify(reader, outer, dwarf_diename(entry)));
}

static void add_function(ClassReader *reader, const Scope *outer, Dwarf_Die *entry)
{
    if (outer->class_index != NO_CLASS)
        add_link(reader->owners, entry, outer->class_index);
    /* A split function is entered in its first range. */
    Dwarf_Addr base = 0;
    Dwarf_Addr start = 0;
    Dwarf_Addr end = 0;
    if (dwarf_hasattr(entry, DW_AT_declaration) || dwarf_ranges(entry, 0, &base, &start, &end) <= 0)
        return;
    const Dwarf_Die origin = source_names_declaration(*entry);
    add_link(reader->code, &origin, start);
}

static void add_base(ClassReader *reader, const Scope *outer, Dwarf_Die *entry)
{
    Dwarf_Die type;
    Dwarf_Die base;
    if (!outer->first_definition || !follow(entry, DW_AT_type, &type) ||
        dwarf_peel_type(&type, &base) != 0)
        return;
    add_link(reader->bases, follow(&base, DW_AT_signature, &type) ? &type : &base,
             outer->class_index);
}

static void add_namespace(ClassReader *reader, const Scope *outer, Dwarf_Die *entry)
{
    const char *name = dwarf_diename(entry);
    Scope scope = {*entry, qualify(reader, outer, name ? name : ANONYMOUS), NO_CLASS, false};
    if (scope.name)
        g_array_append_val(reader->pending, scope);
}

static void read_scope(ClassReader *reader, Scope *scope)
{
    Dwarf_Die child;
    for (int end = dwarf_child(&scope->entry, &child); !end;
         end = dwarf_siblingof(&child, &child)) {
        switch (dwarf_tag(&child)) {
        case DW_TAG_namespace:
            add_namespace(reader, scope, &child);
            break;
        case DW_TAG_class_type:
        case DW_TAG_structure_type:
        case DW_TAG_union_type:
            visit_class(reader, scope, &child);
            break;
        case DW_TAG_subprogram:
            add_function(reader, scope, &child);
            break;
        case DW_TAG_inheritance:
            add_base(reader, scope, &child);
            break;
        default:
            break;
        }
    }
}

static bool may_be_cplusplus(Dwarf_Die *unit)
{
    int language = dwarf_srclang(unit);
    return language != DW_LANG_C89 && language != DW_LANG_C && language != DW_LANG_C99 &&
           language != DW_LANG_C11 && language != DW_LANG_Rust && language != DW_LANG_Go;
}

static void read_pending(ClassReader *reader)
{
    while (reader->pending->len > 0) {
        Scope scope = g_array_index(reader->pending, Scope, reader->pending->len - 1);
        g_array_set_size(reader->pending, reader->pending->len - 1);
        read_scope(reader, &scope);
    }
}

static void finish_unit(ClassReader *reader)
{
    read_pending(reader);
    for (guint i = 0; i < reader->displaced->len; i++) {
        Dwarf_Die entry = g_array_index(reader->displaced, Dwarf_Die, i);
        Dwarf_Die declaration;
        if (follow(&entry, DW_AT_specification, &declaration))
            add_class(reader, &entry, g_hash_table_lookup(reader->declared, declaration.addr));
        read_pending(reader);
    }
    g_array_set_size(reader->displaced, 0);
    g_hash_table_remove_all(reader->declared);
    g_hash_table_remove_all(reader->internal);
}

static void read_units(ClassReader *reader, Dwarf *dwarf)
{
    Dwarf_CU *unit = NULL;
    uint8_t type = 0;
    Dwarf_Die top;
    Dwarf_Die split;
    while (dwarf_get_units(dwarf, unit, &unit, NULL, &type, &top, &split) == 0) {
        Scope scope = {type == DW_UT_skeleton ? split : top, NULL, NO_CLASS, false};
        if (scope.entry.addr && may_be_cplusplus(&scope.entry))
            g_array_append_val(reader->pending, scope);
        finish_unit(reader);
    }
}

static void follow_links(ClassReader *reader)
{
    sorted_sort(reader->owners);
    FOR_EACH(const DieLink, use, reader->bases) {
        const DieLink *base = sorted_find(reader->owners, use->entry);
        if (base)
            g_array_append_val(reader->found->bases,
                               ((DebugBase){(guint)use->value, (guint)base->value}));
    }
    FOR_EACH(const DieLink, code, reader->code) {
        const DieLink *owner = sorted_find(reader->owners, code->entry);
        if (owner)
            g_array_append_val(reader->found->methods,
                               ((DebugMethod){code->value, (guint)owner->value}));
    }
}

static DebugClasses *read_dwarf(Dwarf *dwarf)
{
    DebugClasses *found = g_new(DebugClasses, 1);
    *found = (DebugClasses){ARRAY_OF(DebugClass), ARRAY_OF(DebugBase), ARRAY_OF(DebugMethod),
                            g_string_chunk_new(1 << 12)};
    g_autoptr(GStringChunk) scope_names = g_string_chunk_new(1 << 16);
    g_autoptr(GHashTable) shared = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) internal = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GArray) pending = ARRAY_OF(Scope);
    g_autoptr(GHashTable) declared = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) displaced = ARRAY_OF(Dwarf_Die);
    g_autoptr(GArray) owners = ARRAY_OF(DieLink);
    g_autoptr(GArray) bases = ARRAY_OF(DieLink);
    g_autoptr(GArray) code = ARRAY_OF(DieLink);
    ClassReader reader = {found,    scope_names, shared, internal, pending,
                          declared, displaced,   owners, bases,    code};
    read_units(&reader, dwarf);
    follow_links(&reader);
    return found;
}

DebugClasses *debug_classes_read(const Module *module)
{
    g_autoptr(DebugFiles) files = debug_files_open(module);
    Dwarf *dwarf = debug_files_dwarf(files);
    return dwarf ? read_dwarf(dwarf) : NULL;
}

void debug_classes_free(DebugClasses *classes)
{
    g_array_unref(classes->classes);
    g_array_unref(classes->bases);
    g_array_unref(classes->methods);
    g_string_chunk_free(classes->strings);
    g_free(classes);
}
