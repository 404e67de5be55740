#include "collector/symbols/go_table.h"

#include "collector/symbols/go_module_data.h"
#include "common/order.h"

/* The numbers that Go's internal/abi gives them. */
enum { PCDATA_INLINED_CALL = 2, FUNCDATA_INLINED_CALLS = 3, FLAG_WRITES_SP = 2 };
enum { MAX_INLINED_DEPTH = 256, BASE_CHECKS = 16 };

/* The 32-bit fields of runtime._func that follow its entry. Then come more, which differ. */
typedef enum {
    FIELD_NAME,
    FIELD_ARGUMENTS,
    FIELD_DEFER_RETURN,
    FIELD_FRAME_SIZES,
    FIELD_FILES,
    FIELD_LINES,
    FIELD_PCDATA_COUNT,
    FIELD_UNIT,
} Field;

typedef struct {
    size_t word;   /* the size of an entry address, and of a funcdata reference */
    size_t fields; /* before the four bytes of id, flags, padding and the count of funcdata */
    size_t call_bytes, call_name, call_parent_pc; /* of a runtime.inlinedCall */
} Layout;

static const Layout LAYOUTS[] = {
    [GO_1_16] = {8, 8, 20, 12, 16},
    [GO_1_18] = {4, 8, 20, 12, 16},
    [GO_1_20] = {4, 9, 16, 4, 8},
};

typedef struct {
    GMutex lock;
    ElfImage *image;
} SharedImage;

struct GoTable {
    GoModuleData data;
    const Layout *layout;
    SharedImage *file; /* inlined calls are read from it when they are needed */
    bool has_funcdata;
    uint64_t funcdata_base;
};

/* 0 if it is out of bounds. */
static uint64_t number_at(Bytes bytes, uint64_t offset, size_t size)
{
    uint64_t number = 0;
    if (offset <= bytes_left(&bytes) && size <= bytes_left(&bytes) - offset)
        memcpy(&number, bytes.at + offset, size);
    return number;
}

static const char *string_at(Bytes bytes, uint64_t offset)
{
    const bool starts = offset < bytes_left(&bytes) && (offset == 0 || !bytes.at[offset - 1]);
    return starts && memchr(bytes.at + offset, '\0', bytes_left(&bytes) - offset)
               ? (const char *)bytes.at + offset
               : "";
}

/* The pcdata tables follow as fields too. */
static uint64_t field_offset(const GoTable *table, const GoFunction *function, uint64_t field)
{
    return function->record + table->layout->word + field * sizeof(uint32_t);
}

static uint32_t field_of(const GoTable *table, const GoFunction *function, uint64_t field)
{
    return (uint32_t)number_at(table->data.functions, field_offset(table, function, field),
                               sizeof(uint32_t));
}

static uint64_t entry_word(const GoTable *table, uint64_t index)
{
    return number_at(table->data.functions, index * table->layout->word, table->layout->word);
}

static uint64_t start_of(const GoTable *table, uint64_t index)
{
    return entry_word(table, 2 * index) + (table->data.version == GO_1_16 ? 0 : table->data.text);
}

size_t go_table_count(const GoTable *table)
{
    return MIN(table->data.function_count,
               bytes_left(&table->data.functions) / (2 * table->layout->word));
}

bool go_table_get(const GoTable *table, size_t index, GoFunction *function)
{
    *function = (GoFunction){.start = start_of(table, index),
                             .end = start_of(table, index + 1),
                             .record = entry_word(table, 2 * index + 1)};
    function->name = string_at(table->data.names, field_of(table, function, FIELD_NAME));
    function->switches_stack =
        field_of(table, function, table->layout->fields) >> CHAR_BIT & FLAG_WRITES_SP;
    return function->start < function->end && *function->name &&
           field_of(table, function, FIELD_FRAME_SIZES) != 0;
}

bool go_table_find(const GoTable *table, uint64_t address, GoFunction *function)
{
    const guint after =
        BISECT(middle, 0, (guint)go_table_count(table), start_of(table, middle) <= address);
    return after > 0 && go_table_get(table, after - 1, function) && address < function->end;
}

bool go_table_find_name(const GoTable *table, const char *name, GoFunction *function)
{
    for (size_t i = 0; i < go_table_count(table); i++)
        if (go_table_get(table, i, function) && g_str_equal(function->name, name))
            return true;
    *function = (GoFunction){0};
    return false;
}

/* A table of values is pairs of a change of the value, in zigzag form, and the number of bytes of
 * code for which it then holds. Returns -1 if there is none. */
static int32_t value_at(const GoTable *table, const GoFunction *function, uint64_t field,
                        uint64_t address)
{
    const uint32_t offset = field_of(table, function, field);
    Bytes pairs = table->data.values;
    if (offset == 0 || offset >= bytes_left(&pairs))
        return -1;
    pairs.at += offset;
    uint32_t value = UINT32_MAX;
    for (uint64_t end = function->start; end <= address;) {
        const uint32_t change = bytes_u32(&pairs);
        const uint32_t length = bytes_u32(&pairs);
        if (pairs.bad || (change == 0 && end > function->start) || (change == 0 && length == 0))
            return -1;
        value += -(change & 1) ^ change >> 1;
        end += length;
    }
    return (int32_t)value;
}

bool go_table_frame_size(const GoTable *table, const GoFunction *function, uint64_t address,
                         uint32_t *size)
{
    const int32_t value = value_at(table, function, FIELD_FRAME_SIZES, address);
    *size = (uint32_t)value;
    return value >= 0 && value <= INT32_MAX / 2;
}

static int32_t inlined_call_at(const GoTable *table, const GoFunction *function, uint64_t address)
{
    return field_of(table, function, FIELD_PCDATA_COUNT) > PCDATA_INLINED_CALL
               ? value_at(table, function, table->layout->fields + 1 + PCDATA_INLINED_CALL, address)
               : -1;
}

/* Where the function's array of runtime.inlinedCall lies, counted from the base of funcdata. */
static bool find_inlined_calls(const GoTable *table, const GoFunction *function, uint64_t *offset)
{
    const Layout *layout = table->layout;
    if (field_of(table, function, layout->fields) >> 3 * CHAR_BIT <= FUNCDATA_INLINED_CALLS)
        return false;
    uint64_t first = field_offset(
        table, function, layout->fields + 1 + field_of(table, function, FIELD_PCDATA_COUNT));
    first += -first % layout->word;
    *offset = number_at(table->data.functions, first + FUNCDATA_INLINED_CALLS * layout->word,
                        layout->word);
    return *offset != (table->data.version == GO_1_16 ? 0 : UINT32_MAX);
}

typedef struct {
    const char *name;
    uint64_t site; /* an instruction that has the position of the call */
} InlinedCall;

static bool read_inlined_call(const GoTable *table, const GoFunction *function, int32_t index,
                              InlinedCall *call)
{
    const Layout *layout = table->layout;
    uint32_t words[5];
    uint64_t offset = 0;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&table->file->lock);
    if (!find_inlined_calls(table, function, &offset) ||
        !image_read(table->file->image,
                    table->funcdata_base + offset + (uint64_t)index * layout->call_bytes, words,
                    layout->call_bytes))
        return false;
    call->name = string_at(table->data.names, words[layout->call_name / sizeof *words]);
    call->site = function->start + words[layout->call_parent_pc / sizeof *words];
    /* A caller is always listed before what is inlined into it. */
    return *call->name && call->site < function->end &&
           inlined_call_at(table, function, call->site) < index;
}

static GoPosition position_at(const GoTable *table, const GoFunction *function, uint64_t address)
{
    const int32_t file = value_at(table, function, FIELD_FILES, address);
    const int32_t line = value_at(table, function, FIELD_LINES, address);
    const uint64_t index = (uint64_t)field_of(table, function, FIELD_UNIT) + (uint64_t)file;
    if (file < 0 || line <= 0 || index >= bytes_left(&table->data.units) / sizeof(uint32_t))
        return (GoPosition){function->name, "", 0, 0};
    const uint64_t name = number_at(table->data.units, index * sizeof(uint32_t), sizeof(uint32_t));
    return (GoPosition){function->name, string_at(table->data.files, name), (uint32_t)line, 0};
}

GArray *go_table_positions(const GoTable *table, const GoFunction *function, uint64_t address)
{
    GArray *positions = ARRAY_OF(GoPosition);
    for (;;) {
        GoPosition position = position_at(table, function, address);
        const int32_t index = inlined_call_at(table, function, address);
        InlinedCall call;
        if (index < 0)
            return g_array_prepend_val(positions, position);
        if (!table->has_funcdata || positions->len == MAX_INLINED_DEPTH ||
            !read_inlined_call(table, function, index, &call)) {
            /* The line is that of some other function. */
            position = (GoPosition){function->name, "", 0, 0};
            return g_array_append_val(g_array_set_size(positions, 0), position);
        }
        position.name = call.name;
        position.inlined_call = (uint32_t)index + 1;
        g_array_prepend_val(positions, position);
        address = call.site;
    }
}

static bool is_funcdata_base_right(const GoTable *table)
{
    size_t checks = 0;
    for (size_t i = 0; i < go_table_count(table) && checks < BASE_CHECKS; i++) {
        GoFunction function;
        InlinedCall call;
        uint64_t offset = 0;
        if (!go_table_get(table, i, &function) || !find_inlined_calls(table, &function, &offset))
            continue;
        if (!read_inlined_call(table, &function, 0, &call))
            return false;
        checks++;
    }
    return true;
}

GoTable *go_table_open(int fd, Elf *elf)
{
    ElfImage *image = image_open(fd);
    GoModuleData data;
    if (!go_module_data_is_expected(elf, image) || !go_module_data_read(image, &data)) {
        image_close(image);
        return NULL;
    }
    GoTable *table = g_new(GoTable, 1);
    *table = (GoTable){data, &LAYOUTS[data.version], g_new0(SharedImage, 1),
                       .has_funcdata = data.version == GO_1_16};
    g_mutex_init(&table->file->lock);
    table->file->image = image;
    for (size_t i = 0; !table->has_funcdata && i < GO_FUNCDATA_BASES; i++) {
        table->funcdata_base = data.funcdata_bases[i];
        table->has_funcdata = is_funcdata_base_right(table);
    }
    return table;
}

void go_table_close(GoTable *table)
{
    image_close(table->file->image);
    g_mutex_clear(&table->file->lock);
    g_free(table->file);
    g_array_unref(table->data.storage);
    g_free(table);
}
