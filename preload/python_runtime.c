#include "preload/python_runtime.h"

#include "preload/symbols.h"

HOT_DATA PythonRuntime python_runtime;

static const CPythonLayout *layout_of(const DynamicSymbols *table)
{
    const uint64_t *version = symbols_address(table, "Py_Version");
    const char *code_type = symbols_address(table, "PyCode_Type");
    /* A build with Py_STACKREF_DEBUG has the usual sizes, but indexes in place of pointers. */
    const bool has_pointers = !symbols_find(table, "_Py_stackref_get_object");
    return version && code_type && has_pointers
               ? cpython_layout(*version, *(const uint64_t *)(code_type + PY_TYPE_BASIC_SIZE))
               : NULL;
}

bool python_runtime_is_in(const struct link_map *module)
{
    const struct link_map *known = python_runtime.module;
    if (known)
        return module == known;
    const DynamicSymbols table = symbols_read(module);
    const Elf64_Sym *state = symbols_find(&table, "_PyRuntime");
    if (!state)
        return false;
    const CPythonLayout *layout = layout_of(&table);
    void *own_thread_state = symbols_address(&table, "PyGILState_GetThisThreadState");
    void *is_finalizing =
        symbols_address(&table, "Py_IsFinalizing") ?: symbols_address(&table, "_Py_IsFinalizing");
    if (!layout || !own_thread_state || !is_finalizing ||
        !atomic_compare_exchange_strong(&python_runtime.module, &known, module))
        return module == known;
    python_runtime.start = table.bias + state->st_value;
    python_runtime.layout = layout;
    python_runtime.code_type = (uintptr_t)symbols_address(&table, "PyCode_Type");
    python_runtime.own_thread_state = own_thread_state;
    python_runtime.is_finalizing = is_finalizing;
    python_runtime.bytes = state->st_size;
    return true;
}

void python_runtime_seek(void)
{
    python_runtime_forget();
    const struct link_map *module = _r_debug.r_map;
    while (module && !python_runtime_is_in(module))
        module = module->l_next;
}

void python_runtime_forget(void)
{
    python_runtime.bytes = 0;
    python_runtime.gil = 0;
    python_runtime.module = NULL;
}
