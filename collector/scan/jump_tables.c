#include "collector/scan/jump_tables.h"

#include "collector/symbols/sorted.h"

enum { MAX_ENTRIES = 1 << 16 };

/* Returns 0 if there is none. A relative entry counts from `base`. */
static uint64_t read_entry(const ModuleCode *code, bool is_relative, uint64_t base, uint64_t at)
{
    Binary *binary = module_code_binary(code);
    if (!image_is_constant(binary_image(binary), at))
        return 0;
    int32_t offset = 0;
    if (is_relative)
        return image_read(binary_image(binary), at, &offset, sizeof offset)
                   ? base + (uint64_t)offset
                   : 0;
    const Pointer *pointer = linkage_pointer_at(binary_linkage(binary), at);
    return pointer && !pointer->symbol ? pointer->target : 0;
}

/* Nothing marks a table's end. It lasts at least until the next address that anything refers to,
 * which may be `array - 1` and so lie within it; then for as long as its entries fit the function.
 */
GArray *jump_table_read(const ModuleCode *code, uint64_t jump, RegisterValue target)
{
    const bool is_relative = target.kind == VALUE_TABLE_RELATIVE;
    const UnwindExtent *own = module_code_extent(code, jump);
    if (!own || (!is_relative && target.kind != VALUE_TABLE_WORD))
        return NULL;
    g_autoptr(GArray) labels = ARRAY_OF(uint64_t);
    bool has_label = false, may_have_ended = false;
    for (uint64_t i = 0; i < MAX_ENTRIES; i++) {
        const uint64_t at = target.source + i * (is_relative ? sizeof(int32_t) : sizeof(uint64_t));
        if (i > 0 && sorted_find(module_code_data_references(code), at)) {
            if (is_relative && module_code_is_instruction(code, read_entry(code, true, at, at)))
                break;
            may_have_ended = true;
        }
        const uint64_t label = read_entry(code, is_relative, target.source, at);
        const bool is_inside = label > own->start && label < own->end;
        /* Compilers send a case that cannot happen to the function's end. */
        if (label == own->end && (is_relative || !module_code_is_function(code, label)))
            continue;
        if (!module_code_is_instruction(code, label) || (may_have_ended && !is_inside))
            break;
        has_label |= is_inside || is_relative;
        g_array_append_val(labels, label);
    }
    sorted_make_unique(labels);
    return has_label ? g_steal_pointer(&labels) : NULL;
}
