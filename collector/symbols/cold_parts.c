#include "collector/symbols/cold_parts.h"

#include "collector/symbols/code_scan.h"
#include "collector/symbols/sorted.h"

struct ColdParts {
    Binary *binary;
    const GArray *entries; /* or NULL */
    GArray *crossings;     /* FarJump, by target: what seems to lead from one entry into another */
    GHashTable *owners;    /* by start, for those that were asked about */
};

/* How one unwind entry's code jumps into another's. */
typedef struct {
    bool to_start;
    bool with_frame; /* a tail call pops its frame first */
} JumpKind;

static uint64_t entry_of(const ColdParts *parts, uint64_t address)
{
    return functions_entry_of(binary_functions(parts->binary), address);
}

/* From one unwind entry's start up to the next one's. */
typedef struct {
    uint64_t start, end;
} Span;

static Span span_around(const GArray *entries, uint64_t address)
{
    const guint next = sorted_from(entries, address + 1);
    return (Span){next > 0 ? g_array_index(entries, uint64_t, next - 1) : 0,
                  next < entries->len ? g_array_index(entries, uint64_t, next) : UINT64_MAX};
}

static bool is_in(Span span, uint64_t address)
{
    return address >= span.start && address < span.end;
}

ColdParts *cold_parts_find(Binary *binary)
{
    ColdParts *parts = g_new(ColdParts, 1);
    *parts = (ColdParts){binary, functions_entries(binary_functions(binary)), ARRAY_OF(FarJump),
                         g_hash_table_new(NULL, NULL)};
    g_autoptr(GArray) jumps = parts->entries ? code_scan_jumps(binary_image(binary)) : NULL;
    Span from = {0}; /* most jumps are in the same entry as the one before */
    for (guint i = 0; jumps && i < jumps->len; i++) {
        const FarJump *jump = &g_array_index(jumps, FarJump, i);
        if (!is_in(from, jump->next - 1))
            from = span_around(parts->entries, jump->next - 1);
        if (!is_in(from, jump->target) && image_is_code(binary_image(binary), jump->target))
            g_array_append_val(parts->crossings, *jump);
    }
    sorted_sort(parts->crossings);
    return parts;
}

void cold_parts_free(ColdParts *parts)
{
    g_array_unref(parts->crossings);
    g_hash_table_unref(parts->owners);
    g_free(parts);
}

static bool keeps_frame(const Functions *functions, uint64_t from, uint64_t to)
{
    Rule before = functions_rule(functions, from);
    Rule after = functions_rule(functions, to);
    return !functions_is_frameless(functions, from) &&
           (before.kind == RULE_OFFSET || before.kind == RULE_INDIRECT) &&
           before.kind == after.kind && before.base == after.base && before.offset == after.offset;
}

/* This decodes, to tell jumps from bytes that only look like them. */
static JumpKind jump_between(const ColdParts *parts, uint64_t from, uint64_t to)
{
    const Functions *functions = binary_functions(parts->binary);
    g_autoptr(CodeScan) scan = code_scan_read(binary_image(parts->binary), from,
                                              functions_end(functions, from), SCAN_WHOLE);
    JumpKind kind = {0};
    FOR_EACH(const ControlTransfer, jump, scan->transfers) {
        if (jump->is_call || entry_of(parts, jump->address) != to)
            continue;
        kind.to_start |= jump->address == to;
        kind.with_frame |= keeps_frame(functions, jump->next - 1, jump->address);
    }
    return kind;
}

/* Jumps run both ways between a function and its part, and a part too may begin with no frame. */
static bool owns(const ColdParts *parts, uint64_t function, uint64_t part)
{
    const Functions *functions = binary_functions(parts->binary);
    const JumpKind out = jump_between(parts, function, part);
    if (!out.with_frame || !functions_is_start(functions, function))
        return false;
    return !functions_is_frameless(functions, part) ||
           (out.to_start && !jump_between(parts, part, function).to_start);
}

static uint64_t find_owner(const ColdParts *parts, uint64_t start)
{
    const Functions *functions = binary_functions(parts->binary);
    g_autoptr(GHashTable) tried = g_hash_table_new(NULL, NULL);
    guint end = sorted_from(parts->crossings, functions_end(functions, start));
    uint64_t owner = 0;
    for (guint i = sorted_from(parts->crossings, start); i < end; i++) {
        const FarJump *jump = &g_array_index(parts->crossings, FarJump, i);
        uint64_t function = entry_of(parts, jump->next - 1);
        if (!keeps_frame(functions, jump->next - 1, jump->target) ||
            !g_hash_table_add(tried, GSIZE_TO_POINTER(function)) || !owns(parts, function, start))
            continue;
        if (owner)
            return 0;
        owner = function;
    }
    return owner;
}

uint64_t cold_parts_owner(ColdParts *parts, uint64_t start)
{
    if (!parts->entries || entry_of(parts, start) != start)
        return 0;
    void *key = GSIZE_TO_POINTER(start);
    if (!g_hash_table_contains(parts->owners, key))
        g_hash_table_insert(parts->owners, key, GSIZE_TO_POINTER(find_owner(parts, start)));
    return GPOINTER_TO_SIZE(g_hash_table_lookup(parts->owners, key));
}
