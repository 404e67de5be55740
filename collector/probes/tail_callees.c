#include "collector/probes/tail_callees.h"

#include "collector/symbols/code_scan.h"
#include "collector/symbols/elf_file.h"
#include "collector/symbols/sorted.h"
#include "collector/symbols/unwind_table.h"
#include "common/arrays.h"

static void add_callees(ElfImage *image, UnwindTable *table, uint64_t start, GArray *callees)
{
    const GArray *starts = unwind_table_starts(table);
    const guint next = sorted_from(starts, start + 1);
    const uint64_t end = next < starts->len ? g_array_index(starts, uint64_t, next)
                                            : start + image_available(image, start);
    g_autoptr(CodeScan) scan = code_scan_read(image, start, end, SCAN_WHOLE);
    FOR_EACH(const ControlTransfer, jump, scan->transfers)
        if (!jump->is_call && !jump->slot && unwind_table_begins_function(table, jump->address))
            g_array_append_val(callees, jump->address);
}

GArray *tail_callees_find(Binary *binary, uint64_t start)
{
    GArray *callees = ARRAY_OF(uint64_t);
    Elf *elf = elf_file_open(module_fd(binary_module(binary)));
    UnwindTable *table = elf ? unwind_table_open_eh_frame(elf) : NULL;
    if (table) {
        add_callees(binary_image(binary), table, start, callees);
        unwind_table_close(table);
    }
    elf_end(elf);
    return callees;
}
