#include "collector/sampling/python_samples.h"

#include "collector/bpf/loader.h"
#include "collector/runtimes/python_memory.h"
#include "collector/runtimes/python_names.h"
#include "collector/sampling/python_frames.h"
#include "common/arrays.h"

#include <bpf/bpf.h>
#include <unistd.h>

/* The linker makes these of python_frames.bpf.c. */
extern const char _binary_python_frames_bpf_start[], _binary_python_frames_bpf_end[];

/* The second is the site of a frame that Python's tracebacks leave out. */
enum { MAX_KNOWN_PLACES = 1 << 20, SITE_LEFT_OUT = UINT32_MAX };

struct PythonSamples {
    Code *code;
    struct bpf_object *object;
    GArray *outputs;   /* int: an event for each processor */
    GHashTable *sites; /* by the digest of a function and an instruction */
    GArray *items;     /* CPythonItem, of the last sample */
};

static void open_outputs(PythonSamples *samples, const GArray *rings)
{
    const int map = bpf_object__find_map_fd_by_name(samples->object, "outputs");
    FOR_EACH(const SampleRing, ring, rings) {
        const int fd = counters_open_output(ring);
        if (fd < 0)
            continue;
        g_array_append_val(samples->outputs, fd);
        bpf_map_update_elem(map, &ring->cpu, &fd, BPF_ANY);
    }
}

PythonSamples *python_samples_new(Code *code, Counters *counters)
{
    struct bpf_object *object =
        bpf_loader_open(_binary_python_frames_bpf_start, _binary_python_frames_bpf_end);
    if (!object || !bpf_loader_load(object)) {
        bpf_object__close(object);
        return NULL;
    }
    PythonSamples *samples = g_new(PythonSamples, 1);
    *samples = (PythonSamples){code, object, ARRAY_OF(int), g_hash_table_new(NULL, NULL),
                               ARRAY_OF(CPythonItem)};
    open_outputs(samples, counters_rings(counters));
    counters_set_program(counters,
                         bpf_program__fd(bpf_object__find_program_by_name(object, "on_sample")));
    return samples;
}

void python_samples_free(PythonSamples *samples)
{
    FOR_EACH(const int, fd, samples->outputs)
        close(*fd);
    bpf_object__close(samples->object);
    g_array_unref(samples->outputs);
    g_hash_table_unref(samples->sites);
    g_array_unref(samples->items);
    g_free(samples);
}

static void announce(const PythonSamples *samples, Location at, pid_t pid)
{
    g_autofree PythonMemory *process = python_memory_new(at.module->module, at.bias, pid);
    if (!process)
        return;
    const SampledInterpreter interpreter = {*process->memory.layout, python_memory_threads(process),
                                            process->memory.code_type};
    bpf_map_update_elem(bpf_object__find_map_fd_by_name(samples->object, "interpreters"), &pid,
                        &interpreter, BPF_ANY);
}

/* A freed object's count of references is 0, or has become an allocator's pointer. */
static bool is_unchanged(Location at, pid_t pid, const SampledStep *step)
{
    g_autofree PythonMemory *process = python_memory_new(at.module->module, at.bias, pid);
    const uint64_t references =
        process ? cpython_load(&process->memory, step->frame.code, PY_OBJECT_COUNT_BYTES) : 0;
    return references > 0 && references <= UINT32_MAX &&
           cpython_digest_function(&process->memory, &step->frame) == step->function &&
           !process->memory.failed;
}

/* The names are read after the sample, so they count only if the function is still there once they
 * have been. Otherwise it returns 0. */
static uint32_t define_site(const PythonSamples *samples, Location at, pid_t pid,
                            const SampledStep *step)
{
    g_autofree PythonMemory *process = python_memory_new(at.module->module, at.bias, pid);
    CPythonPlace place;
    const size_t bytes = process ? cpython_describe(&process->memory, &step->frame, &place) : 0;
    if (!process || process->memory.failed || !is_unchanged(at, pid, step))
        return 0;
    return bytes ? code_runtime_site(samples->code, python_name_place(&place, bytes))
                 : SITE_LEFT_OUT;
}

static uint32_t site_of(PythonSamples *samples, Location at, pid_t pid, const SampledStep *step)
{
    void *key = GSIZE_TO_POINTER(digest_add(step->function, step->frame.instruction));
    uint32_t site = GPOINTER_TO_UINT(g_hash_table_lookup(samples->sites, key));
    if (site || !step->function)
        return site;
    if (g_hash_table_size(samples->sites) == MAX_KNOWN_PLACES)
        g_hash_table_remove_all(samples->sites);
    site = define_site(samples, at, pid, step);
    if (site)
        g_hash_table_insert(samples->sites, key, GUINT_TO_POINTER(site));
    return site;
}

static CPythonGroups name_frames(PythonSamples *samples, Location at, pid_t pid,
                                 const SampledFrames *frames)
{
    GArray *items = g_array_set_size(samples->items, 0);
    uint64_t first_anchor = 0;
    for (const SampledStep *step = frames->steps; step < frames->steps + frames->count; step++) {
        first_anchor = first_anchor ?: step->anchor;
        const CPythonItem item = {step->anchor ? 0 : site_of(samples, at, pid, step),
                                  (uint32_t)(step->anchor - first_anchor)};
        if (!step->anchor && !item.site)
            return (CPythonGroups){0};
        if (item.site != SITE_LEFT_OUT)
            g_array_append_val(items, item);
    }
    const CPythonItem *first = (const CPythonItem *)(void *)items->data;
    return (CPythonGroups){first, first + items->len, first_anchor};
}

CPythonGroups python_samples_read(PythonSamples *samples, const AddressSpace *space, pid_t pid,
                                  GBytes *output)
{
    const Location at = address_space_find_runtime(space, RUNTIME_PYTHON);
    if (!at.module)
        return (CPythonGroups){0};
    const SampledFrames *frames = output ? g_bytes_get_data(output, NULL) : NULL;
    if (frames && frames->code_type == at.bias + module_export(at.module->module, "PyCode_Type"))
        return name_frames(samples, at, pid, frames);
    announce(samples, at, pid);
    return (CPythonGroups){0};
}
