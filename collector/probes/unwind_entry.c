#include "collector/probes/unwind_entry.h"

#include <dwarf.h>

enum { FORMAT_MASK = 0x0f, BASE_MASK = 0x70, MAX_AUGMENTATION = 8 };

/* After a failure it reads zeros. */
typedef struct {
    ElfImage *image;
    uint64_t at;
    bool failed;
} ImageCursor;

static uint64_t take(ImageCursor *cursor, size_t size)
{
    uint64_t value = 0;
    cursor->failed = cursor->failed || !image_read(cursor->image, cursor->at, &value, size);
    cursor->at += size;
    return value;
}

static uint64_t take_leb128(ImageCursor *cursor)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        const uint64_t byte = take(cursor, 1);
        value |= (byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    cursor->failed = true;
    return 0;
}

static uint64_t take_number(ImageCursor *cursor, uint64_t encoding)
{
    switch (encoding & FORMAT_MASK) {
    case DW_EH_PE_uleb128:
        return take_leb128(cursor);
    case DW_EH_PE_udata4:
        return take(cursor, 4);
    case DW_EH_PE_sdata4:
        return (uint64_t)(int32_t)take(cursor, 4);
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return take(cursor, 8);
    default:
        cursor->failed = true;
        return 0;
    }
}

static uint64_t take_address(ImageCursor *cursor, uint64_t encoding)
{
    const uint64_t own = cursor->at, value = take_number(cursor, encoding);
    if ((encoding & BASE_MASK) == DW_EH_PE_pcrel)
        return value ? own + value : 0;
    cursor->failed |= (encoding & BASE_MASK) != DW_EH_PE_absptr;
    return value;
}

typedef struct {
    uint64_t code, exception_table;
} AddressEncodings;

static bool read_cie(ElfImage *image, uint64_t address, AddressEncodings *encodings)
{
    ImageCursor cursor = {image, address + 2 * sizeof(uint32_t) + 1, false};
    g_autofree char *augmentation = image_read_string(image, cursor.at, MAX_AUGMENTATION);
    if (!augmentation || augmentation[0] != 'z')
        return false;
    cursor.at += strlen(augmentation) + 1;
    /* Two alignments, the return address's column, and the size of the augmentation's data. */
    for (int i = 0; i < 4; i++)
        take_leb128(&cursor);
    *encodings = (AddressEncodings){DW_EH_PE_absptr, DW_EH_PE_omit};
    for (const char *letter = augmentation + 1; *letter; letter++) {
        if (*letter == 'R')
            encodings->code = take(&cursor, 1);
        else if (*letter == 'L')
            encodings->exception_table = take(&cursor, 1);
        else if (*letter == 'P')
            take_number(&cursor, take(&cursor, 1));
        else if (*letter != 'S')
            return false;
    }
    return !cursor.failed;
}

bool unwind_entry_read(ElfImage *image, uint64_t address, UnwindExtent *extent)
{
    ImageCursor cursor = {image, address + sizeof(uint32_t), address == 0};
    const uint64_t cie = address + sizeof(uint32_t) - take(&cursor, sizeof(uint32_t));
    AddressEncodings encodings;
    if (cursor.failed || !read_cie(image, cie, &encodings))
        return false;
    *extent = (UnwindExtent){.start = take_address(&cursor, encodings.code)};
    const uint64_t size = take_number(&cursor, encodings.code);
    extent->end = extent->start + size;
    if (take_leb128(&cursor) > 0 && encodings.exception_table != DW_EH_PE_omit)
        extent->exception_table = take_address(&cursor, encodings.exception_table);
    return !cursor.failed && image_is_code(image, extent->start) &&
           size <= image_available(image, extent->start);
}

bool unwind_entry_read_ranges(ElfImage *image, const UnwindExtent *extent, GArray *ranges)
{
    if (!extent->exception_table)
        return true;
    ImageCursor cursor = {image, extent->exception_table, false};
    const uint64_t base_encoding = take(&cursor, 1);
    const uint64_t base =
        base_encoding == DW_EH_PE_omit ? extent->start : take_address(&cursor, base_encoding);
    if (take(&cursor, 1) != DW_EH_PE_omit)
        take_leb128(&cursor); /* where the table of types is */
    const uint64_t encoding = take(&cursor, 1), size = take_leb128(&cursor);
    for (const uint64_t first = cursor.at; cursor.at - first < size && !cursor.failed;) {
        ExceptionRange range = {.start = extent->start + take_number(&cursor, encoding)};
        range.end = range.start + take_number(&cursor, encoding);
        const uint64_t pad = take_number(&cursor, encoding);
        range.landing_pad = pad ? base + pad : 0;
        range.action = take_leb128(&cursor);
        g_array_append_val(ranges, range);
    }
    return !cursor.failed;
}
