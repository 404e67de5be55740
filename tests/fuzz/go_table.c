/* Reads any bytes as a Go program, and asks its table about the first bytes of its functions. */
#include "collector/symbols/module.h"
#include "common/go_name.h"

enum { MAX_FUNCTIONS = 16, BYTES_ASKED = 24 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void ask(Module *module, uint64_t address)
{
    const GoTable *table = module_go_table(module);
    GoFunction function;
    if (!go_table_find(table, address, &function))
        return;
    g_assert_true(function.start <= address && address < function.end);
    const Rule rule = module_place(module, address, address & 1).rule;
    g_assert_true(rule.kind != RULE_OFFSET || rule.offset > 0);
    g_autoptr(GArray) positions = go_table_positions(table, &function, address);
    g_assert_cmpstr(g_array_index(positions, GoPosition, 0).name, ==, function.name);
    for (guint i = 0; i < positions->len; i++) {
        const GoPosition *position = &g_array_index(positions, GoPosition, i);
        g_autofree char *name = go_name(position->name);
        g_assert_true(*name && strlen(position->file) < 1 << 20);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(Module) module = module_open_memory(data, size, "program", NULL);
    const GoTable *table = module ? module_go_table(module) : NULL;
    for (size_t i = 0; table && i < MIN(go_table_count(table), MAX_FUNCTIONS); i++) {
        GoFunction function;
        go_table_get(table, i, &function);
        for (uint64_t offset = 0; offset < BYTES_ASKED; offset++)
            ask(module, function.start + offset);
    }
    return 0;
}
