#include "collector/runtimes/hotspot.h"

#include "collector/runtimes/paged_memory.h"

enum { MAX_ROWS = 1 << 14 };

typedef struct {
    const Module *libjvm;
    uint64_t bias;
    PagedMemory memory;
} Hotspot;

static uint64_t word_at(Hotspot *vm, uint64_t address)
{
    return paged_memory_load(&vm->memory, address, sizeof(uint64_t));
}

/* `table` is "Struct" or "Type". */
static uint64_t exported(Hotspot *vm, const char *table, const char *suffix)
{
    g_autofree char *symbol = g_strconcat("gHotSpotVM", table, suffix, NULL);
    const uint64_t address = module_export(vm->libjvm, symbol);
    return word_at(vm, address ? vm->bias + address : 0);
}

/* One column of the row for the type of a flag, or for its `field` unless that is NULL. */
static uint64_t describe_flags(Hotspot *vm, const char *field, const char *column)
{
    const char *table = field ? "Struct" : "Type";
    const uint64_t stride = exported(vm, table, "EntryArrayStride");
    const uint64_t type_at = exported(vm, table, "EntryTypeNameOffset");
    const uint64_t field_at = field ? exported(vm, table, "EntryFieldNameOffset") : 0;
    uint64_t row = exported(vm, table, "s");
    for (int i = 0; i < MAX_ROWS && word_at(vm, row + type_at); i++, row += stride) {
        const uint64_t type = word_at(vm, row + type_at);
        if ((paged_memory_has_text(&vm->memory, type, "JVMFlag") ||
             paged_memory_has_text(&vm->memory, type, "Flag")) &&
            (!field || paged_memory_has_text(&vm->memory, word_at(vm, row + field_at), field)))
            return word_at(vm, row + exported(vm, table, column));
    }
    vm->memory.failed = true;
    return 0;
}

bool hotspot_flag_is_set(const Module *libjvm, uint64_t bias, pid_t tid, const char *flag)
{
    g_autofree Hotspot *vm = g_new0(Hotspot, 1);
    vm->libjvm = libjvm;
    vm->bias = bias;
    vm->memory.tid = tid;
    const uint64_t size = describe_flags(vm, NULL, "EntrySizeOffset");
    const uint64_t name_at = describe_flags(vm, "_name", "EntryOffsetOffset");
    const uint64_t value_at = describe_flags(vm, "_addr", "EntryOffsetOffset");
    const uint64_t count = word_at(vm, describe_flags(vm, "numFlags", "EntryAddressOffset"));
    uint64_t row = word_at(vm, describe_flags(vm, "flags", "EntryAddressOffset"));
    for (uint64_t i = 0; i < MIN(count, MAX_ROWS); i++, row += size)
        if (paged_memory_has_text(&vm->memory, word_at(vm, row + name_at), flag))
            return paged_memory_load(&vm->memory, word_at(vm, row + value_at), 1) == 1;
    return false;
}
