/* The formats are in the Linux Standard Base (Exception Frames) and in DWARF 5, section 6.4. */
#include "eh_frame.h"

#include "elf_abi.h"

#include <dwarf.h>

enum {
    RETURN_COLUMN = 16,
    WORD_BYTES = 8,
    RELATIVE_INT32 = DW_EH_PE_pcrel | DW_EH_PE_sdata4,
    /* The first four bytes of an index that has a sorted table, as linkers write it. */
    INDEX_FORM = 1 | RELATIVE_INT32 << 8 | DW_EH_PE_udata4 << 16 |
                 (DW_EH_PE_datarel | DW_EH_PE_sdata4) << 24,
    OPERAND_MASK = 0x3f,
    MOST_REMEMBERED_ROWS = 2,
    MOST_ENTRY_BYTES = 1 << 20,
};

/* A read that fails gives 0, and marks the cursor bad for good. */
typedef struct {
    uintptr_t at, readable_page;
    CanRead *can_read;
    bool bad;
} Cursor;

typedef struct {
    int32_t offset; /* of the frame address, from `base` */
    uint8_t base;
    /* By register: how many words below the frame address it is saved, 0 if it is not, or this. */
    uint8_t depths[RETURN_COLUMN + 1];
} Row;
enum { UNDEFINED = UINT8_MAX };

typedef struct {
    Row row, initial, remembered[MOST_REMEMBERED_ROWS];
    uint32_t remembered_count;
    uint64_t address; /* from which `row` holds */
} Rows;

static uint8_t take_byte(Cursor *cursor)
{
    const uintptr_t page = cursor->at / PAGE_BYTES;
    cursor->bad =
        cursor->bad || !page || (page != cursor->readable_page && !cursor->can_read(cursor->at));
    cursor->readable_page = page;
    return cursor->bad ? 0 : *(const uint8_t *)cursor->at++;
}

static uint32_t take_unsigned(Cursor *cursor, unsigned bytes)
{
    uint32_t number = 0;
    for (unsigned i = 0; i < bytes; i++)
        number |= (uint32_t)take_byte(cursor) << 8 * i;
    return number;
}

static uintptr_t take_address(Cursor *cursor, uintptr_t base)
{
    return base + (uintptr_t)(int32_t)take_unsigned(cursor, 4);
}

/* An unsigned LEB128 of up to 28 bits. */
static uint32_t take_number(Cursor *cursor)
{
    uint32_t number = 0;
    for (unsigned shift = 0; shift < 28; shift += 7) {
        const uint8_t byte = take_byte(cursor);
        number |= (uint32_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return number;
    }
    cursor->bad = true;
    return 0;
}

/* Returns where the entry ends. */
static uintptr_t take_length(Cursor *cursor)
{
    const uint32_t length = take_unsigned(cursor, 4);
    cursor->bad |= length > MOST_ENTRY_BYTES;
    return cursor->at + length;
}

/* The last entry that begins at or before `address`, or 0. */
static uintptr_t find_entry(Cursor *cursor, uintptr_t index, uint64_t address, uint64_t *start)
{
    cursor->at = index;
    cursor->bad |= take_unsigned(cursor, 4) != INDEX_FORM;
    cursor->at += 4;
    uintptr_t entry = 0;
    uint32_t low = 0, high = take_unsigned(cursor, 4);
    for (const uintptr_t table = cursor->at; low < high && !cursor->bad;) {
        const uint32_t middle = low + (high - low) / 2;
        cursor->at = table + middle * UINT64_C(8);
        const uint64_t own_start = take_address(cursor, index);
        if (own_start > address) {
            high = middle;
        } else {
            low = middle + 1;
            *start = own_start;
            entry = take_address(cursor, index);
        }
    }
    return entry;
}

static bool set_depth(Row *row, uint32_t column, uint32_t depth)
{
    if (column > RETURN_COLUMN || column == REGISTER_RSP || depth == 0 || depth >= UNDEFINED)
        return false;
    row->depths[column] = (uint8_t)depth;
    return true;
}

static bool set_base(Row *row, uint32_t number)
{
    row->base = (uint8_t)number;
    return number < REGISTER_COUNT;
}

/* False for an instruction that is not known here. */
static bool run_instruction(Cursor *cursor, Rows *rows)
{
    Row *row = &rows->row;
    const uint8_t code = take_byte(cursor), operand = code & OPERAND_MASK;
    switch (code > OPERAND_MASK ? code - operand : code) {
    case DW_CFA_nop:
        return true;
    case DW_CFA_GNU_args_size:
        take_number(cursor);
        return true;
    case DW_CFA_advance_loc:
        rows->address += operand;
        return true;
    case DW_CFA_advance_loc1:
    case DW_CFA_advance_loc2:
    case DW_CFA_advance_loc4:
        rows->address += take_unsigned(cursor, 1U << (code - DW_CFA_advance_loc1));
        return true;
    case DW_CFA_def_cfa:
        if (!set_base(row, take_number(cursor)))
            return false;
        __attribute__((fallthrough));
    case DW_CFA_def_cfa_offset:
        row->offset = (int32_t)take_number(cursor);
        return true;
    case DW_CFA_def_cfa_register:
        return set_base(row, take_number(cursor));
    case DW_CFA_offset:
        return set_depth(row, operand, take_number(cursor));
    case DW_CFA_restore:
        if (operand <= RETURN_COLUMN)
            row->depths[operand] = rows->initial.depths[operand];
        return true;
    case DW_CFA_undefined:
        row->depths[RETURN_COLUMN] = UNDEFINED;
        return take_number(cursor) == RETURN_COLUMN;
    case DW_CFA_remember_state:
        if (rows->remembered_count == MOST_REMEMBERED_ROWS)
            return false;
        rows->remembered[rows->remembered_count++] = *row;
        return true;
    case DW_CFA_restore_state:
        if (rows->remembered_count == 0)
            return false;
        *row = rows->remembered[--rows->remembered_count];
        return true;
    default:
        return false;
    }
}

static void run_until(Cursor *cursor, uintptr_t end, Rows *rows, uint64_t address)
{
    while (!cursor->bad && cursor->at < end && rows->address <= address)
        if (!run_instruction(cursor, rows))
            cursor->bad = true;
}

/* Runs a CIE. The augmentations that compilers write are "zR" and "zPLR", and a signal's frame has
 * another. In both, the last byte of data is the encoding of addresses. */
static void run_common_entry(Cursor *cursor, Rows *rows)
{
    enum { VERSION = 1, CODE_FACTOR = 1, DATA_FACTOR = 0x80 - WORD_BYTES /* as a signed LEB128 */ };
    const uintptr_t end = take_length(cursor);
    bool is_usual =
        take_unsigned(cursor, 4) == 0 && take_byte(cursor) == VERSION && take_byte(cursor) == 'z';
    uint8_t letter = take_byte(cursor);
    while (letter == 'P' || letter == 'L')
        letter = take_byte(cursor);
    is_usual = is_usual && letter == 'R' && take_byte(cursor) == '\0' &&
               take_byte(cursor) == CODE_FACTOR && take_byte(cursor) == DATA_FACTOR &&
               take_byte(cursor) == RETURN_COLUMN;
    const uint32_t data_bytes = take_number(cursor);
    cursor->at += data_bytes - 1;
    if (!is_usual || take_byte(cursor) != RELATIVE_INT32)
        cursor->bad = true;
    run_until(cursor, end, rows, UINT64_MAX);
    rows->initial = rows->row;
}

static SavedRegister saved_at_depth(uint8_t depth)
{
    return (SavedRegister){depth ? SAVED_AT_FRAME : SAVED_NOT, (int16_t)(-WORD_BYTES * depth)};
}

static Rule rule_of_row(const Row *row)
{
    static const uint8_t callee_saved[] = {CALLEE_SAVED_NUMBERS};
    if (row->depths[RETURN_COLUMN] == UNDEFINED)
        return (Rule){.kind = RULE_OUTERMOST};
    if (row->depths[RETURN_COLUMN] != 1 || row->base >= REGISTER_COUNT)
        return (Rule){.kind = RULE_CUT};
    Rule rule = {RULE_OFFSET, row->base, .offset = row->offset,
                 .rbp = saved_at_depth(row->depths[REGISTER_RBP]),
                 .rbx = saved_at_depth(row->depths[REGISTER_RBX])};
    for (unsigned i = 0; i < sizeof callee_saved; i++)
        rule_note_saved_word(&rule, -WORD_BYTES * row->depths[callee_saved[i]]);
    return rule;
}

/* makecontext gives a coroutine a return address at or near the start of a function whose unwind
 * entry is false for it. The collector knows that function by its code. */
static bool may_be_context_base(Cursor *cursor, uint64_t start)
{
    uint8_t code[CONTEXT_BASE_BYTES];
    cursor->at = start;
    for (unsigned i = 0; i < sizeof code; i++)
        code[i] = take_byte(cursor);
    return cursor->bad || code_is_context_base(code);
}

bool eh_frame_rule(uintptr_t index, uint64_t pc, CanRead *can_read, Rule *rule)
{
    Cursor cursor = {.can_read = can_read};
    uint64_t start = 0;
    /* A call that never returns may be its function's last instruction. */
    uintptr_t entry = find_entry(&cursor, index, pc, &start);
    if (may_be_context_base(&cursor, start))
        return false;
    if (start == pc)
        entry = find_entry(&cursor, index, pc - 1, &start);

    cursor.at = entry;
    const uintptr_t end = take_length(&cursor), common_field = cursor.at;
    const uintptr_t common = common_field - take_unsigned(&cursor, 4);
    if (take_address(&cursor, common_field + 4) != start ||
        pc - 1 - start >= take_unsigned(&cursor, 4))
        return false;
    const uint32_t data_bytes = take_number(&cursor);
    const uintptr_t instructions = cursor.at + data_bytes;

    Rows rows = {.row.base = REGISTER_COUNT};
    cursor.at = common;
    run_common_entry(&cursor, &rows);
    cursor.at = instructions;
    rows.address = start;
    run_until(&cursor, end, &rows, pc - 1);
    *rule = rule_of_row(&rows.row);
    return !cursor.bad && rule->kind != RULE_CUT;
}
