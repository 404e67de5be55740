#include "collector/symbols/name_tables.h"

#include "collector/symbols/sorted.h"
#include "common/hash_table.h"

enum {
    WORD = sizeof(uint64_t),
    MIN_ROWS = 3,
    MAX_ROW_BYTES = 64 * WORD,
    MAX_NAME_OFFSET = 2 * WORD, /* a row's name is its first pointer, perhaps after a number */
    MAX_NAME_LENGTH = 48,
};

struct NameTables {
    GHashTable *entries; /* TableEntry, by function; with no word if it has several */
    GStringChunk *words;
};

typedef enum { CELL_OTHER, CELL_DATA, CELL_TEXT, CELL_NAME, CELL_FUNCTION } CellKind;

/* A pointer in the module's data. */
typedef struct {
    uint64_t at;
    uint64_t target;
    CellKind kind;
    const char *name;
} Cell;

typedef struct {
    NameTables *tables;
    Binary *binary;
    GArray *cells;
    GArray *starts;      /* uint64_t: the addresses that code or data refers to */
    GHashTable *by_word; /* the function, or NULL if it goes with several */
} TableSearch;

/* The offsets count from the name. */
typedef struct {
    uint64_t first_name;
    uint64_t function_offset, row_bytes;
} TableLayout;

static bool is_word(const char *text)
{
    const size_t length = strspn(text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-./:<");
    return !text[length] && length <= MAX_NAME_LENGTH && strpbrk(text, G_CSET_a_2_z G_CSET_A_2_Z);
}

static Cell read_cell(TableSearch *search, const Pointer *pointer)
{
    Cell cell = {pointer->at, linkage_own_target(binary_linkage(search->binary), pointer),
                 CELL_DATA, NULL};
    const bool is_function = cell.target ? functions_entry_of(binary_functions(search->binary),
                                                              cell.target) == cell.target
                                         : !pointer->to_data;
    if (is_function) {
        cell.kind = CELL_FUNCTION;
        return cell;
    }
    g_autofree char *text = literals_read_text(search->binary, cell.target);
    if (text && is_word(text))
        cell.name = g_string_chunk_insert_const(search->tables->words, text);
    cell.kind = cell.name ? CELL_NAME : text ? CELL_TEXT : CELL_DATA;
    return cell;
}

static const Cell *cell_at(const TableSearch *search, uint64_t address)
{
    static const Cell other = {.kind = CELL_OTHER};
    return sorted_find(search->cells, address) ?: &other;
}

static bool is_null(const TableSearch *search, uint64_t address)
{
    uint64_t value = 1;
    return cell_at(search, address)->kind == CELL_OTHER &&
           image_read(binary_image(search->binary), address, &value, WORD) && value == 0;
}

/* The first function at or after `address` and within the length of a row, or NULL. */
static const Cell *next_function(const TableSearch *search, uint64_t address)
{
    for (guint i = sorted_from(search->cells, address); i < search->cells->len; i++) {
        const Cell *cell = &g_array_index(search->cells, Cell, i);
        if (cell->at - address >= MAX_ROW_BYTES)
            break;
        if (cell->kind == CELL_FUNCTION)
            return cell;
    }
    return NULL;
}

static bool is_full_row(const TableSearch *search, const TableLayout *layout, uint64_t name)
{
    return cell_at(search, name)->kind == CELL_NAME &&
           next_function(search, name) == cell_at(search, name + layout->function_offset);
}

static bool is_row(const TableSearch *search, const TableLayout *layout, uint64_t name)
{
    return is_full_row(search, layout, name) || (cell_at(search, name)->kind == CELL_NAME &&
                                                 is_null(search, name + layout->function_offset));
}

static bool has_first_rows(const TableSearch *search, const TableLayout *layout)
{
    for (uint64_t row = 1; row < MIN_ROWS; row++)
        if (!is_full_row(search, layout, layout->first_name + row * layout->row_bytes))
            return false;
    return true;
}

static bool find_layout(const TableSearch *search, uint64_t start, TableLayout *layout)
{
    const Cell *end = (const Cell *)search->cells->data + search->cells->len;
    const Cell *name = (const Cell *)search->cells->data + sorted_from(search->cells, start);
    if (name == end || name->at - start > MAX_NAME_OFFSET || name->kind != CELL_NAME)
        return false;
    const Cell *function = next_function(search, name->at);
    if (!function)
        return false;
    for (const Cell *next = function + 1; next < end && next->at - name->at <= MAX_ROW_BYTES;
         next++) {
        *layout = (TableLayout){name->at, function->at - name->at, next->at - name->at};
        if (next->kind == CELL_NAME && has_first_rows(search, layout))
            return true;
    }
    return false;
}

static void pair(TableSearch *search, const char *word, uint64_t function)
{
    void *key = GSIZE_TO_POINTER(function), *other = NULL;
    TableEntry *entry = g_hash_table_lookup(search->tables->entries, key);
    if (!entry)
        g_hash_table_insert(search->tables->entries, key,
                            g_memdup2(&(TableEntry){.word = word}, sizeof *entry));
    else if (entry->word != word)
        entry->word = NULL;
    const bool is_known = g_hash_table_lookup_extended(search->by_word, word, NULL, &other);
    g_hash_table_insert(search->by_word, (char *)word, is_known && other != key ? NULL : key);
}

/* Returns the end of the table at `start`, or 0 if there is none. */
static uint64_t read_table(TableSearch *search, uint64_t start, uint64_t previous_end)
{
    TableLayout layout;
    if (!find_layout(search, start, &layout))
        return 0;
    /* If the function comes first in its row, each name would be paired with the next row's. */
    const uint64_t before = layout.first_name + layout.function_offset - layout.row_bytes;
    if (before >= previous_end && cell_at(search, before)->kind == CELL_FUNCTION)
        return 0;
    /* A loop may begin at the second row. What is referred to one by one is no array. */
    if (sorted_find(search->starts, start + 2 * layout.row_bytes))
        return 0;
    uint64_t row = start;
    for (uint64_t name = layout.first_name;
         is_row(search, &layout, name) &&
         (row < start + MIN_ROWS * layout.row_bytes || !sorted_find(search->starts, row));
         name += layout.row_bytes, row += layout.row_bytes) {
        const uint64_t function = cell_at(search, name + layout.function_offset)->target;
        if (function)
            pair(search, cell_at(search, name)->name, function);
    }
    return row;
}

NameTables *name_tables_find(Binary *binary, const Literals *literals)
{
    NameTables *tables = g_new(NameTables, 1);
    *tables =
        (NameTables){g_hash_table_new_full(NULL, NULL, NULL, g_free), g_string_chunk_new(1 << 12)};
    g_autoptr(GArray) cells = ARRAY_OF(Cell);
    g_autoptr(GArray) starts = g_array_copy((GArray *)linkage_object_edges(binary_linkage(binary)));
    g_autoptr(GHashTable) by_word = g_hash_table_new(NULL, NULL);
    TableSearch search = {tables, binary, cells, starts, by_word};
    FOR_EACH(const Pointer, pointer, linkage_pointers(binary_linkage(binary))) {
        const Cell cell = read_cell(&search, pointer);
        if (!pointer->in_got)
            g_array_append_val(cells, cell);
        if (cell.kind == CELL_DATA)
            g_array_append_val(starts, cell.target);
    }
    FOR_EACH(const AddressUse, load, literals->loads)
        g_array_append_val(starts, load->target);
    sorted_make_unique(starts);
    uint64_t end = 0;
    FOR_EACH(const uint64_t, start, starts)
        if (*start >= end)
            end = read_table(&search, *start, end) ?: end;
    HASH_TABLE_FOR_EACH(tables->entries, function, value) {
        TableEntry *entry = value;
        entry->is_unique = g_hash_table_lookup(by_word, entry->word) == function;
    }
    return tables;
}

void name_tables_free(NameTables *tables)
{
    g_hash_table_unref(tables->entries);
    g_string_chunk_free(tables->words);
    g_free(tables);
}

const TableEntry *name_tables_entry(const NameTables *tables, uint64_t function)
{
    const TableEntry *entry = g_hash_table_lookup(tables->entries, GSIZE_TO_POINTER(function));
    return entry && entry->word ? entry : NULL;
}
