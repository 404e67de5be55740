#include "collector/symbols/contents.h"

#include "collector/symbols/code_scan.h"
#include "collector/symbols/sorted.h"

struct Contents {
    Binary *binary;
    ColdParts *cold_parts;
    const Literals *literals;
    GHashTable *functions; /* FunctionContents, by start */
};

static void free_function(void *data)
{
    FunctionContents *function = data;
    g_array_unref(function->parts);
    g_ptr_array_unref(function->literals);
    g_array_unref(function->transfers);
    g_free(function);
}

Contents *contents_new(Binary *binary, ColdParts *cold_parts, const Literals *literals)
{
    Contents *contents = g_new(Contents, 1);
    *contents = (Contents){binary, cold_parts, literals,
                           g_hash_table_new_full(NULL, NULL, NULL, free_function)};
    return contents;
}

void contents_free(Contents *contents)
{
    g_hash_table_unref(contents->functions);
    g_free(contents);
}

/* Whether `address` is in the function or its cold parts. */
static bool contents_cover(const Contents *contents, const FunctionContents *function,
                           uint64_t address)
{
    const uint64_t entry = functions_entry_of(binary_functions(contents->binary), address);
    FOR_EACH(const uint64_t, part, function->parts)
        if (*part == entry)
            return true;
    return false;
}

/* A jump leads to a cold part, back from one, or to another function. */
static void add_transfer(Contents *contents, FunctionContents *function,
                         const ControlTransfer *transfer)
{
    if (!transfer->is_call && transfer->address && !transfer->slot) {
        if (contents_cover(contents, function, transfer->address))
            return;
        const uint64_t entry =
            functions_entry_of(binary_functions(contents->binary), transfer->address);
        if (cold_parts_owner(contents->cold_parts, entry) ==
            g_array_index(function->parts, uint64_t, 0)) {
            g_array_append_val(function->parts, entry);
            return;
        }
    }
    g_array_append_vals(function->transfers, transfer, 1);
}

static FunctionContents *read_function(Contents *contents, uint64_t start)
{
    FunctionContents *function = g_new(FunctionContents, 1);
    *function =
        (FunctionContents){ARRAY_OF(uint64_t), g_ptr_array_new(), ARRAY_OF(ControlTransfer), 0};
    g_array_append_val(function->parts, start);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < function->parts->len; i++) {
        const uint64_t part = g_array_index(function->parts, uint64_t, i);
        const uint64_t end = functions_end(binary_functions(contents->binary), part);
        g_autoptr(CodeScan) scan =
            code_scan_read(binary_image(contents->binary), part, end, SCAN_WHOLE);
        function->bytes += scan->end - part;
        FOR_EACH(const ControlTransfer, transfer, scan->transfers)
            add_transfer(contents, function, transfer);
        FOR_EACH(const uint64_t, address, scan->addresses) {
            Literal *literal = (Literal *)sorted_find(contents->literals->literals, *address);
            if (literal && g_hash_table_add(seen, literal))
                g_ptr_array_add(function->literals, literal);
        }
    }
    return function;
}

const FunctionContents *contents_of(Contents *contents, uint64_t start)
{
    FunctionContents *function = g_hash_table_lookup(contents->functions, GSIZE_TO_POINTER(start));
    if (!function) {
        function = read_function(contents, start);
        g_hash_table_insert(contents->functions, GSIZE_TO_POINTER(start), function);
    }
    return function;
}

bool contents_is_sole_user(const Contents *contents, const FunctionContents *function,
                           const Literal *literal)
{
    for (guint i = 0; i < literal->load_count; i++)
        if (!contents_cover(contents, function, literal->loads[i].at))
            return false;
    return true;
}
