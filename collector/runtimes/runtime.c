#include "collector/runtimes/runtime.h"

Runtime runtime_of(const Module *module)
{
    static const char *const exports[] = {[RUNTIME_PYTHON] = "PyGILState_GetThisThreadState",
                                          [RUNTIME_GREENLET] = "PyInit__greenlet",
                                          [RUNTIME_JVM] = "gHotSpotVMStructs",
                                          [RUNTIME_V8] = "_ZN2v82V810GetVersionEv"};
    for (Runtime runtime = RUNTIME_PYTHON; runtime < G_N_ELEMENTS(exports); runtime++)
        if (module_export(module, exports[runtime]))
            return runtime;
    return RUNTIME_NONE;
}

bool runtime_is_only_python(const Module *module)
{
    g_autofree char *file = g_path_get_basename(module_path(module));
    return g_str_has_prefix(file, "python") || g_str_has_prefix(file, "libpython");
}

RuntimeFrame *runtime_frame_new(const char *name, const char *package, const char *file,
                                uint32_t line)
{
    const RuntimeFrame frame = {g_utf8_make_valid(name, -1), g_utf8_make_valid(package, -1),
                                g_utf8_make_valid(file, -1), line};
    return g_memdup2(&frame, sizeof frame);
}

void runtime_frame_free(RuntimeFrame *frame)
{
    g_free(frame->name);
    g_free(frame->package);
    g_free(frame->file);
    g_free(frame);
}
