#include "collector/runtimes/python_memory.h"

#include <sys/uio.h>

static uint8_t load_byte(PythonMemory *process, uint64_t address)
{
    const uint64_t number = address / PAGE_BYTES, index = number % PYTHON_KEPT_PAGES;
    if (!number || process->page_numbers[index] != number) {
        const struct iovec here = {process->pages[index], PAGE_BYTES},
                           there = {(void *)(number * PAGE_BYTES), PAGE_BYTES};
        const bool is_read = process_vm_readv(process->tid, &here, 1, &there, 1, 0) == PAGE_BYTES;
        process->page_numbers[index] = is_read ? number : 0;
        process->memory.failed |= !is_read;
    }
    return process->pages[index][address % PAGE_BYTES];
}

static uint64_t load(CPythonMemory *memory, uint64_t address, size_t bytes)
{
    uint64_t value = 0;
    while (bytes-- > 0 && !memory->failed)
        value = value << 8 | load_byte((PythonMemory *)memory, address + bytes);
    return memory->failed ? 0 : value;
}

PythonMemory *python_memory_new(const Module *interpreter, uint64_t bias, pid_t tid)
{
    const uint64_t version = module_export(interpreter, "Py_Version");
    if (!version)
        return NULL;
    g_autofree PythonMemory *process = g_new0(PythonMemory, 1);
    CPythonMemory *memory = &process->memory;
    process->tid = tid;
    process->runtime = bias + module_export(interpreter, "_PyRuntime");
    memory->load = load;
    memory->code_type = bias + module_export(interpreter, "PyCode_Type");
    memory->layout = cpython_layout(cpython_word(memory, bias + version),
                                    cpython_word(memory, memory->code_type + PY_TYPE_BASIC_SIZE));
    return memory->layout ? g_steal_pointer(&process) : NULL;
}

uint64_t python_memory_first_thread(PythonMemory *process)
{
    CPythonMemory *memory = &process->memory;
    uint64_t interpreters = memory->layout->runtime_interpreters;
    uint64_t threads = memory->layout->interpreter_threads;
    if (memory->layout->has_debug_offsets) {
        interpreters = cpython_word(memory, process->runtime + interpreters);
        threads = cpython_word(memory, process->runtime + threads);
    }
    /* The main interpreter comes after the head of the list of all. */
    const uint64_t main = cpython_word(memory, process->runtime + interpreters + sizeof(uint64_t));
    return main ? cpython_word(memory, main + threads) : 0;
}
