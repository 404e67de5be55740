#include "collector/runtimes/python_memory.h"

static uint64_t load(CPythonMemory *memory, uint64_t address, size_t bytes)
{
    PagedMemory *pages = &((PythonMemory *)memory)->pages;
    const uint64_t value = paged_memory_load(pages, address, bytes);
    memory->failed = pages->failed;
    return value;
}

PythonMemory *python_memory_new(const Module *interpreter, uint64_t bias, pid_t tid)
{
    const uint64_t version = module_export(interpreter, "Py_Version");
    if (!version)
        return NULL;
    g_autofree PythonMemory *process = g_new0(PythonMemory, 1);
    CPythonMemory *memory = &process->memory;
    process->pages.tid = tid;
    process->runtime = bias + module_export(interpreter, "_PyRuntime");
    memory->load = load;
    memory->code_type = bias + module_export(interpreter, "PyCode_Type");
    memory->layout = cpython_layout(cpython_word(memory, bias + version),
                                    cpython_word(memory, memory->code_type + PY_TYPE_BASIC_SIZE));
    return memory->layout ? g_steal_pointer(&process) : NULL;
}

CPythonThreads python_memory_threads(PythonMemory *process)
{
    CPythonMemory *memory = &process->memory;
    uint64_t interpreters = memory->layout->runtime_interpreters;
    uint64_t threads = memory->layout->interpreter_threads;
    if (memory->layout->has_debug_offsets) {
        interpreters = cpython_word(memory, process->runtime + interpreters);
        threads = cpython_word(memory, process->runtime + threads);
    }
    /* The main interpreter comes after the head of the list of all. */
    return (CPythonThreads){process->runtime + interpreters + sizeof(uint64_t), threads};
}
