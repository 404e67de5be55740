#include "collector/symbols/source_map.h"

#include "collector/symbols/sorted.h"
#include "collector/symbols/source_names.h"
#include "common/function_name.h"

#include <dwarf.h>

/* Linkers give the code that they discard the address 0 or 1, and keep its size. */
enum { LAST_DISCARDED_START = 1, MAX_FRAMES = 256 };

typedef struct {
    uint64_t start, end;
    Dwarf_Die entry;
} DieRange;

typedef struct {
    GArray *functions;        /* DieRange */
    uint64_t discarded_until; /* below this, rows of the line table may be of discarded code */
} Unit;

struct SourceMap {
    SymbolTable *symbols;
    GArray *unit_ranges;
    GHashTable *units; /* by entry */
    GHashTable *names; /* by the entry that declares an inlined function */
    GStringChunk *strings;
};

/* Returns how far the entry's discarded code seems to reach. */
static uint64_t add_ranges(GArray *ranges, Dwarf_Die *entry)
{
    uint64_t discarded_until = 0;
    DieRange range = {.entry = *entry};
    Dwarf_Addr base = 0;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(entry, at, &base, &range.start, &range.end)) > 0;) {
        if (range.start <= LAST_DISCARDED_START)
            discarded_until = MAX(discarded_until, range.end);
        else if (range.start < range.end)
            g_array_append_val(ranges, range);
    }
    return discarded_until;
}

static DieRange *range_at(GArray *ranges, uint64_t address)
{
    DieRange *range = sorted_floor(ranges, address);
    return range && address < range->end ? range : NULL;
}

/* Every unit that uses an inline function describes the one copy that the linker has kept. Of
 * ranges that overlap, the first stays. */
static void sort_without_overlaps(GArray *ranges)
{
    sorted_sort(ranges);
    DieRange *all = (DieRange *)(void *)ranges->data;
    guint kept = 0;
    for (guint i = 0; i < ranges->len; i++) {
        const uint64_t reach = kept ? all[kept - 1].end : 0;
        if (all[i].end <= reach)
            continue;
        all[kept] = all[i];
        all[kept].start = MAX(all[kept].start, reach);
        kept++;
    }
    g_array_set_size(ranges, kept);
}

static void free_unit(void *data)
{
    Unit *unit = data;
    g_array_unref(unit->functions);
    g_free(unit);
}

/* Clang leaves out .debug_aranges, so it is unused. */
SourceMap *source_map_new(Dwarf *dwarf, SymbolTable *symbols)
{
    SourceMap *map = g_new(SourceMap, 1);
    *map =
        (SourceMap){symbols, ARRAY_OF(DieRange), g_hash_table_new_full(NULL, NULL, NULL, free_unit),
                    g_hash_table_new(NULL, NULL), g_string_chunk_new(1 << 12)};
    Dwarf_Die entry;
    uint8_t type = 0;
    for (Dwarf_CU *unit = NULL;
         dwarf_get_units(dwarf, unit, &unit, NULL, &type, &entry, NULL) == 0;)
        if (type == DW_UT_compile || type == DW_UT_skeleton)
            add_ranges(map->unit_ranges, &entry);
    sort_without_overlaps(map->unit_ranges);
    return map;
}

void source_map_free(SourceMap *map)
{
    g_array_unref(map->unit_ranges);
    g_hash_table_unref(map->units);
    g_hash_table_unref(map->names);
    g_string_chunk_free(map->strings);
    g_free(map);
}

static bool may_hold_functions(int tag)
{
    return tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_subprogram ||
           tag == DW_TAG_lexical_block || tag == DW_TAG_class_type ||
           tag == DW_TAG_structure_type || tag == DW_TAG_union_type;
}

static Dwarf_Die pop(GArray *pending)
{
    const Dwarf_Die last = g_array_index(pending, Dwarf_Die, pending->len - 1);
    g_array_set_size(pending, pending->len - 1);
    return last;
}

static Unit *read_unit(Dwarf_Die *entry)
{
    Unit *unit = g_new(Unit, 1);
    *unit = (Unit){ARRAY_OF(DieRange), 0};
    /* With -gsplit-dwarf the entries are in a .dwo file, which libdw finds and checks. */
    Dwarf_Die split = {0};
    dwarf_cu_info(entry->cu, NULL, NULL, NULL, &split, NULL, NULL, NULL);
    g_autoptr(GArray) pending = ARRAY_OF(Dwarf_Die);
    g_array_append_vals(pending, split.addr ? &split : entry, 1);
    while (pending->len > 0) {
        Dwarf_Die scope = pop(pending);
        Dwarf_Die child;
        for (int end = dwarf_child(&scope, &child); !end; end = dwarf_siblingof(&child, &child)) {
            const int tag = dwarf_tag(&child);
            const uint64_t reach =
                tag == DW_TAG_subprogram ? add_ranges(unit->functions, &child) : 0;
            unit->discarded_until = MAX(unit->discarded_until, reach);
            if (may_hold_functions(tag) && dwarf_haschildren(&child) > 0)
                g_array_append_val(pending, child);
        }
    }
    sort_without_overlaps(unit->functions);
    return unit;
}

/* GCC records no mangled name for a function that is local to its source file, and DWARF spells
 * types and lambdas its own way. Where a copy has a symbol, the inlined ones take that name. */
static void name_by_symbols(SourceMap *map, const Unit *unit)
{
    FOR_EACH(DieRange, range, unit->functions) {
        Dwarf_Attribute attribute;
        Dwarf_Die origin;
        if (!dwarf_formref_die(dwarf_attr(&range->entry, DW_AT_abstract_origin, &attribute),
                               &origin) ||
            dwarf_hasattr_integrate(&origin, DW_AT_linkage_name))
            continue;
        const Symbol *symbol = symbol_table_find(map->symbols, range->start);
        if (!symbol || !g_str_has_prefix(symbol->name, "_Z") ||
            symbol_table_is_merged(map->symbols, symbol))
            continue;
        g_autofree char *name = function_name(symbol->name);
        g_hash_table_insert(map->names, origin.addr,
                            g_string_chunk_insert_const(map->strings, name));
    }
}

static const Unit *unit_of(SourceMap *map, Dwarf_Die *entry)
{
    Unit *unit = g_hash_table_lookup(map->units, entry->addr);
    if (!unit) {
        unit = read_unit(entry);
        g_hash_table_insert(map->units, entry->addr, unit);
        name_by_symbols(map, unit);
    }
    return unit;
}

/* Moves `scope` to the call inlined directly into it that covers `address`, if there is one. */
static bool enter_call(Dwarf_Die *scope, uint64_t address)
{
    g_autoptr(GArray) pending = ARRAY_OF(Dwarf_Die);
    g_array_append_vals(pending, scope, 1);
    while (pending->len > 0) {
        Dwarf_Die block = pop(pending);
        Dwarf_Die child;
        for (int end = dwarf_child(&block, &child); !end; end = dwarf_siblingof(&child, &child)) {
            const int tag = dwarf_tag(&child);
            if (tag == DW_TAG_inlined_subroutine && dwarf_haspc(&child, address) > 0) {
                *scope = child;
                return true;
            }
            if (tag == DW_TAG_lexical_block)
                g_array_append_val(pending, child);
        }
    }
    return false;
}

/* Takes over `text`, and gives "" for NULL. */
static const char *keep(SourceMap *map, char *text)
{
    g_autofree char *owned = text;
    return owned ? g_string_chunk_insert_const(map->strings, owned) : "";
}

static const char *name_of(SourceMap *map, Dwarf_Die *function)
{
    Dwarf_Attribute attribute;
    Dwarf_Die origin;
    if (!dwarf_formref_die(dwarf_attr(function, DW_AT_abstract_origin, &attribute), &origin))
        origin = *function;
    if (!g_hash_table_contains(map->names, origin.addr))
        g_hash_table_insert(map->names, origin.addr,
                            (char *)keep(map, source_names_function(&origin)));
    return g_hash_table_lookup(map->names, origin.addr);
}

static const char *file_of(SourceMap *map, Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    return keep(map, source_names_file(dwarf_attr_integrate(entry, name, &attribute)));
}

static NamedFrame *innermost(GArray *frames)
{
    return &g_array_index(frames, NamedFrame, frames->len - 1);
}

static void describe_function(SourceMap *map, Dwarf_Die *function, NamedFrame *frame)
{
    frame->function_file = file_of(map, function, DW_AT_decl_file);
    Dwarf_Addr base = 0;
    Dwarf_Addr start = 0;
    Dwarf_Addr end = 0;
    if (names_is_symbol(frame->source) || !*name_of(map, function) ||
        dwarf_ranges(function, 0, &base, &start, &end) <= 0)
        return;
    frame->name = name_of(map, function);
    frame->source = NAMED_BY_SYMBOL;
    frame->function_start = start;
}

static Dwarf_Word number_of(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;
    dwarf_formudata(dwarf_attr_integrate(entry, name, &attribute), &number);
    return number;
}

/* GCC splits a function in two and may then inline one part into the other. It describes that as a
 * call of the function to itself, made where the function's name stands. */
static bool is_rejoined_part(Dwarf_Die *call, Dwarf_Die caller)
{
    return number_of(call, DW_AT_call_line) == number_of(call, DW_AT_decl_line) &&
           number_of(call, DW_AT_call_column) == number_of(call, DW_AT_decl_column) &&
           source_names_declaration(*call).addr == source_names_declaration(caller).addr;
}

/* Returns whether the last frame is the innermost, to which the line table applies. */
static bool add_calls(SourceMap *map, Dwarf_Die scope, uint64_t address, bool wanted,
                      GArray *frames)
{
    for (Dwarf_Die caller = scope; enter_call(&scope, address); caller = scope) {
        if (is_rejoined_part(&scope, caller))
            continue;
        innermost(frames)->file = file_of(map, &scope, DW_AT_call_file);
        innermost(frames)->line = (uint32_t)number_of(&scope, DW_AT_call_line);
        if (!wanted || frames->len == MAX_FRAMES || !*name_of(map, &scope))
            return false;
        const NamedFrame frame = {.name = name_of(map, &scope),
                                  .source = NAMED_BY_SYMBOL,
                                  .function_file = file_of(map, &scope, DW_AT_decl_file),
                                  .flags = FRAME_INLINED,
                                  .instance = dwarf_dieoffset(&scope),
                                  .file = ""};
        g_array_append_val(frames, frame);
    }
    return true;
}

static void add_line(SourceMap *map, Dwarf_Die *unit, uint64_t address, NamedFrame *frame)
{
    Dwarf_Line *row = dwarf_getsrc_die(unit, address);
    const char *file = dwarf_linesrc(row, NULL, NULL);
    int line = 0;
    if (!file || dwarf_lineno(row, &line) != 0 || line <= 0)
        return;
    frame->file = keep(map, source_names_path(unit, file));
    frame->line = (uint32_t)line;
}

void source_map_describe(SourceMap *map, uint64_t address, bool inlined, GArray *frames)
{
    DieRange *in_unit = range_at(map->unit_ranges, address);
    if (!in_unit)
        return;
    const Unit *unit = unit_of(map, &in_unit->entry);
    DieRange *in_function = range_at(unit->functions, address);
    if (in_function)
        describe_function(map, &in_function->entry, innermost(frames));
    /* Without its .dwo file, a line might be that of an inlined function. */
    const bool is_innermost = in_function
                                  ? add_calls(map, in_function->entry, address, inlined, frames)
                                  : dwarf_hasattr(&in_unit->entry, DW_AT_name);
    if (is_innermost && address >= unit->discarded_until)
        add_line(map, &in_unit->entry, address, innermost(frames));
}

Dwarf_Die *source_map_function(SourceMap *map, uint64_t address)
{
    DieRange *in_unit = range_at(map->unit_ranges, address);
    DieRange *found = in_unit ? range_at(unit_of(map, &in_unit->entry)->functions, address) : NULL;
    return found && found->start == address ? &found->entry : NULL;
}
