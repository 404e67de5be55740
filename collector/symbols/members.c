#include "collector/symbols/members.h"

#include "collector/symbols/sorted.h"

#include <dwarf.h>
#include <inttypes.h>

/* Damaged debug information can have a type contain itself. */
enum { MAX_STEPS = 32 };

typedef struct {
    uint64_t address;
    Dwarf_Die die;
} VariableDie;

struct Members {
    Dwarf *dwarf;
    GArray *entries; /* by address; NULL until needed */
    bool has_locals;
};

Members *members_new(Dwarf *dwarf)
{
    return g_memdup2(&(Members){.dwarf = dwarf}, sizeof(Members));
}

void members_free(Members *members)
{
    g_clear_pointer(&members->entries, g_array_unref);
    g_free(members);
}

static bool fixed_address(Dwarf_Die *variable, uint64_t *address)
{
    Dwarf_Attribute location, indexed;
    Dwarf_Op *operation = NULL;
    size_t count = 0;
    if (!dwarf_attr(variable, DW_AT_location, &location) ||
        dwarf_getlocation(&location, &operation, &count) != 0 || count != 1)
        return false;
    *address = operation->number;
    return operation->atom == DW_OP_addr ||
           (operation->atom == DW_OP_addrx &&
            dwarf_getlocation_attr(&location, operation, &indexed) == 0 &&
            dwarf_formaddr(&indexed, address) == 0);
}

static bool may_hold_variables(int tag, bool locals)
{
    return tag == DW_TAG_namespace ||
           (locals && (tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block));
}

static GArray *list_variables(Dwarf *dwarf, bool locals)
{
    GArray *entries = ARRAY_OF(VariableDie);
    g_autoptr(GArray) scopes = ARRAY_OF(Dwarf_Die);
    Dwarf_Die die;
    for (Dwarf_CU *unit = NULL; dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;)
        g_array_append_val(scopes, die);
    while (scopes->len > 0) {
        Dwarf_Die scope = g_array_index(scopes, Dwarf_Die, scopes->len - 1);
        g_array_set_size(scopes, scopes->len - 1);
        for (int end = dwarf_child(&scope, &die); !end; end = dwarf_siblingof(&die, &die)) {
            VariableDie entry = {.die = die};
            if (dwarf_tag(&die) == DW_TAG_variable && fixed_address(&die, &entry.address))
                g_array_append_val(entries, entry);
            else if (may_hold_variables(dwarf_tag(&die), locals))
                g_array_append_val(scopes, die);
        }
    }
    sorted_sort(entries);
    return entries;
}

/* Without typedefs and qualifiers. `type` may be `die`. */
static bool type_of(Dwarf_Die *die, Dwarf_Die *type)
{
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &attribute), type) &&
           dwarf_peel_type(type, type) == 0 &&
           (!dwarf_attr(type, DW_AT_signature, &attribute) || dwarf_formref_die(&attribute, type));
}

static uint64_t size_of(Dwarf_Die *type)
{
    Dwarf_Word size = 0;
    return dwarf_aggregate_size(type, &size) == 0 ? size : 0;
}

static bool number_of(Dwarf_Die *die, unsigned name, Dwarf_Word *number)
{
    Dwarf_Attribute attribute;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), number) == 0;
}

static bool variable_type(Members *members, VariablePlace variable, Dwarf_Die *type)
{
    if (!members->entries || (variable.is_local && !members->has_locals)) {
        g_clear_pointer(&members->entries, g_array_unref);
        members->entries = list_variables(members->dwarf, variable.is_local);
        members->has_locals = variable.is_local;
    }
    VariableDie *entry = (VariableDie *)sorted_find(members->entries, variable.address);
    return entry && type_of(&entry->die, type);
}

/* Of the parts that hold the offset, the largest: an empty base shares its place with another. */
static bool enter_member(Dwarf_Die *type, uint64_t *offset, GString *path)
{
    Dwarf_Die member, inner, best_type;
    uint64_t best_size = 0, best_start = 0;
    const char *name = NULL;
    for (int end = dwarf_child(type, &member); !end; end = dwarf_siblingof(&member, &member)) {
        Dwarf_Word start = 0;
        if (!number_of(&member, DW_AT_data_member_location, &start) || start > *offset ||
            !type_of(&member, &inner))
            continue;
        /* A base's padding may hold members of the class, which come after it. */
        const uint64_t size = size_of(&inner);
        if (*offset - start < size && (start > best_start || size > best_size)) {
            best_size = size;
            best_start = start;
            best_type = inner;
            name = dwarf_diename(&member);
        }
    }
    if (best_size == 0)
        return false;
    if (name)
        g_string_append_printf(path, ".%s", name);
    *offset -= best_start;
    *type = best_type;
    return true;
}

static bool enter_element(Dwarf_Die *type, uint64_t *offset, GString *path)
{
    Dwarf_Die range, element;
    uint64_t stride = size_of(type);
    if (*offset >= stride || !type_of(type, &element))
        return false;
    bool entered = false;
    for (int end = dwarf_child(type, &range); !end; end = dwarf_siblingof(&range, &range)) {
        Dwarf_Word count = 0;
        if (!number_of(&range, DW_AT_count, &count) && number_of(&range, DW_AT_upper_bound, &count))
            count++;
        if (count == 0 || count > stride)
            return false;
        stride /= count;
        g_string_append_printf(path, "[%" PRIu64 "]", *offset / stride);
        *offset %= stride;
        entered = true;
    }
    *type = element;
    return entered;
}

static uint64_t descend(Dwarf_Die type, uint64_t offset, GString *path)
{
    size_t kept_length = path->len;
    uint64_t kept_offset = offset, kept_size = size_of(&type);
    for (int step = 0; step < MAX_STEPS; step++) {
        const int tag = dwarf_tag(&type);
        const bool entered = tag == DW_TAG_array_type
                                 ? enter_element(&type, &offset, path)
                                 : (tag == DW_TAG_structure_type || tag == DW_TAG_class_type) &&
                                       enter_member(&type, &offset, path);
        if (!entered)
            break;
        if (path->len > kept_length && size_of(&type) < kept_size) {
            kept_size = size_of(&type);
            kept_length = path->len;
            kept_offset = offset;
        }
    }
    g_string_truncate(path, kept_length);
    return kept_offset;
}

uint64_t members_append_path(Members *members, VariablePlace variable, uint64_t offset,
                             GString *path)
{
    Dwarf_Die type;
    return variable_type(members, variable, &type) ? descend(type, offset, path) : offset;
}

static bool pointee_type(Members *members, VariablePlace pointer, Dwarf_Die *type)
{
    return variable_type(members, pointer, type) &&
           (dwarf_tag(type) == DW_TAG_pointer_type || dwarf_tag(type) == DW_TAG_reference_type) &&
           type_of(type, type);
}

uint64_t members_append_pointee_path(Members *members, VariablePlace pointer, uint64_t offset,
                                     GString *path)
{
    Dwarf_Die type;
    const size_t start = path->len;
    if (pointee_type(members, pointer, &type))
        offset = descend(type, offset, path);
    if (path->str[start] == '.')
        g_string_insert(g_string_erase(path, (gssize)start, 1), (gssize)start, "->");
    else if (path->str[start] == '[')
        g_string_insert(path, (gssize)start, "[0]");
    return offset;
}

uint64_t members_pointee_size(Members *members, VariablePlace pointer)
{
    Dwarf_Die type;
    return pointee_type(members, pointer, &type) ? size_of(&type) : 0;
}
