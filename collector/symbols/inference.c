#include "collector/symbols/inference.h"

#include "collector/symbols/code_scan.h"
#include "collector/symbols/hints.h"
#include "collector/symbols/name_strings.h"
#include "collector/symbols/name_tables.h"
#include "collector/symbols/own_names.h"
#include "collector/symbols/sorted.h"
#include "collector/symbols/source_files.h"
#include "common/function_name.h"

struct Inference {
    Binary *binary;
    ColdParts *cold_parts;
    Literals *literals;
    Contents *contents;
    SourceFiles *files;
    /* These three are made when first needed. */
    OwnNames *own_names;
    NameTables *tables;
    GArray *calls;     /* AddressUse, by target */
    GHashTable *hints; /* Hint, by the function's start */
    GStringChunk *strings;
};

Inference *inference_new(Binary *binary, ColdParts *cold_parts)
{
    Inference *inference = g_new0(Inference, 1);
    inference->binary = binary;
    inference->cold_parts = cold_parts;
    inference->literals = literals_find(binary);
    inference->contents = contents_new(binary, cold_parts, inference->literals);
    inference->files = source_files_new(binary, inference->literals, inference->contents);
    inference->hints = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    inference->strings = g_string_chunk_new(1 << 12);
    return inference;
}

void inference_free(Inference *inference)
{
    g_clear_pointer(&inference->own_names, own_names_free);
    g_clear_pointer(&inference->tables, name_tables_free);
    g_clear_pointer(&inference->calls, g_array_unref);
    source_files_free(inference->files);
    contents_free(inference->contents);
    literals_free(inference->literals);
    g_hash_table_unref(inference->hints);
    g_string_chunk_free(inference->strings);
    g_free(inference);
}

static const char *keep(Inference *inference, char *text)
{
    g_autofree char *owned = text;
    return owned ? g_string_chunk_insert_const(inference->strings, owned) : NULL;
}

/* Without an unwind entry, nothing tells where a function's code ends. */
static bool has_entry(const Inference *inference, uint64_t start)
{
    const Functions *functions = binary_functions(inference->binary);
    return start && functions_entry_of(functions, start) == start &&
           !functions_is_stub(functions, start);
}

void inference_add_file(Inference *inference, NamedFrame *frame)
{
    if (!*frame->function_file && has_entry(inference, frame->function_start))
        frame->function_file =
            source_files_find(inference->files, frame->function_start, &frame->file_source);
}

/* NULL if it has no name. */
static const char *callee_name(Inference *inference, const ControlTransfer *call)
{
    const Function *function = functions_at(binary_functions(inference->binary), call->address);
    if (function)
        return function->name;
    const Pointer *slot = linkage_pointer_at(binary_linkage(inference->binary), call->slot);
    if (slot && slot->in_got)
        return keep(inference, function_name(slot->symbol));
    if (!has_entry(inference, call->address))
        return NULL;
    const OwnName own = own_names_find(inference->own_names, call->address);
    return own.is_certain ? own.name : NULL;
}

/* Adds to `nameless` the callees that have no name, up to a limit. */
static void add_callees(Inference *inference, uint64_t start, GArray *named, GPtrArray *nameless)
{
    enum { MAX_NAMELESS = 24 };
    FOR_EACH(const ControlTransfer, call, contents_of(inference->contents, start)->transfers) {
        const NamedCallee callee = {callee_name(inference, call),
                                    sorted_from(inference->calls, call->address + 1) -
                                        sorted_from(inference->calls, call->address)};
        if (callee.name)
            g_array_append_val(named, callee);
        else if (nameless->len < MAX_NAMELESS && has_entry(inference, call->address) &&
                 !g_ptr_array_find(nameless, GSIZE_TO_POINTER(call->address), NULL))
            g_ptr_array_add(nameless, GSIZE_TO_POINTER(call->address));
    }
}

/* The nearest level of calls that has any telling names. */
static Hint hint_by_calls(Inference *inference, uint64_t start)
{
    if (!inference->calls)
        inference->calls = code_scan_calls(binary_image(inference->binary));
    g_autoptr(GArray) named = ARRAY_OF(NamedCallee);
    g_autoptr(GPtrArray) nameless = g_ptr_array_new();
    g_ptr_array_add(nameless, GSIZE_TO_POINTER(start));
    for (guint next = 0; next < nameless->len;) {
        const HintKind kind = next == 0 ? HINT_CALLS : HINT_REACHES;
        for (const guint level_end = nameless->len; next < level_end; next++)
            add_callees(inference, GPOINTER_TO_SIZE(nameless->pdata[next]), named, nameless);
        const char *calls = keep(inference, hints_choose_calls(named));
        if (calls)
            return (Hint){kind, calls};
    }
    return (Hint){0};
}

static Hint find_hint(Inference *inference, uint64_t start)
{
    const char *name = own_names_find(inference->own_names, start).name;
    if (name)
        return (Hint){HINT_NAME, name + (g_str_has_prefix(name, "::") ? 2 : 0)};
    const TableEntry *entry = name_tables_entry(inference->tables, start);
    if (entry)
        return (Hint){HINT_TABLE, entry->word};
    const FunctionContents *function = contents_of(inference->contents, start);
    const char *string = keep(inference, hints_choose_string(inference->contents, function));
    return string ? (Hint){HINT_STRING, string} : hint_by_calls(inference, start);
}

static Hint hint_of(Inference *inference, uint64_t start)
{
    Hint *hint = g_hash_table_lookup(inference->hints, GSIZE_TO_POINTER(start));
    if (!hint) {
        hint = g_new(Hint, 1);
        *hint = find_hint(inference, start);
        g_hash_table_insert(inference->hints, GSIZE_TO_POINTER(start), hint);
    }
    return *hint;
}

static bool give_name(Inference *inference, NamedFrame *frame)
{
    const OwnName own = own_names_find(inference->own_names, frame->function_start);
    const TableEntry *entry = name_tables_entry(inference->tables, frame->function_start);
    if (own.is_certain) {
        frame->name = own.name;
        frame->source = NAMED_BY_STRING;
    } else if (entry && entry->is_unique) {
        frame->name = keep(inference, g_strdup_printf("::handler[\"%s\"]", entry->word));
        frame->source = NAMED_BY_TABLE;
    }
    return frame->source != NAMED_BY_ADDRESS;
}

static void find_evidence(Inference *inference)
{
    if (inference->own_names)
        return;
    inference->own_names =
        own_names_new(inference->binary, inference->literals, inference->contents);
    inference->tables = name_tables_find(inference->binary, inference->literals);
}

void inference_add_name(Inference *inference, NamedFrame *frame)
{
    if (!has_entry(inference, frame->function_start))
        return;
    find_evidence(inference);
    if (frame->source != NAMED_BY_ADDRESS || !give_name(inference, frame))
        frame->hint = hint_of(inference, frame->function_start);
}

static uint64_t function_around(const Inference *inference, uint64_t address)
{
    const uint64_t entry = functions_entry_of(binary_functions(inference->binary), address);
    return cold_parts_owner(inference->cold_parts, entry) ?: entry;
}

/* Only functions that hold a matching string, or are in a table, need to be decoded. */
void inference_match(Inference *inference, const Pattern *pattern, GArray *frames)
{
    const Functions *functions = binary_functions(inference->binary);
    const char *module = module_name(binary_module(inference->binary));
    g_autoptr(GHashTable) holders = g_hash_table_new(NULL, NULL);
    FOR_EACH(const Literal, literal, inference->literals->literals) {
        g_autofree char *name = name_strings_may_be(literal) ? name_strings_spell(literal) : NULL;
        const bool matches = name && pattern_matches_function(pattern, name, module);
        for (guint i = 0; matches && i < literal->load_count; i++)
            g_hash_table_add(holders,
                             GSIZE_TO_POINTER(function_around(inference, literal->loads[i].at)));
    }
    find_evidence(inference);
    g_autoptr(GArray) unnamed = functions_unnamed(functions);
    FOR_EACH(const uint64_t, start, unnamed) {
        NamedFrame frame = {.function_start = *start, .source = NAMED_BY_ADDRESS};
        if ((g_hash_table_contains(holders, GSIZE_TO_POINTER(*start)) ||
             name_tables_entry(inference->tables, *start)) &&
            functions_is_start(functions, *start) && give_name(inference, &frame) &&
            pattern_matches_function(pattern, frame.name, module))
            g_array_append_val(frames, frame);
    }
}
