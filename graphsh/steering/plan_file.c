#include "graphsh/steering/plan_file.h"

PlanFile *plan_file_new(const Trace *trace)
{
    PlanFile *file = g_new0(PlanFile, 1);
    file->header.magic = STEERING_MAGIC;
    file->header.end_ns = trace_summary(trace)->end_ns;
    file->trace = trace;
    file->images = ARRAY_OF(SteeredImage);
    file->threads = ARRAY_OF(SteeredThread);
    file->objects = ARRAY_OF(SteeredObject);
    file->stacks = ARRAY_OF(SteeredStack);
    file->steps = ARRAY_OF(Step);
    file->edges = ARRAY_OF(CycleEdge);
    file->stack_of_frame = no_ids_new(trace_summary(trace)->frames);
    file->stack_ids =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    return file;
}

void plan_file_free(PlanFile *file)
{
    g_array_unref(file->images);
    g_array_unref(file->threads);
    g_array_unref(file->objects);
    g_array_unref(file->stacks);
    g_array_unref(file->steps);
    g_array_unref(file->edges);
    g_free(file->stack_of_frame);
    g_hash_table_unref(file->stack_ids);
    g_free(file);
}

/* It ends below the frames that Heddle names itself, which need not be those of the real stack. */
static SteeredStack describe_stack(const Trace *trace, FrameId id)
{
    SteeredStack stack = {0};
    for (const TraceFrame *frame = trace_frame(trace, id);
         frame->parent != NO_ID && stack.depth < STEERED_DEPTH;
         frame = trace_frame(trace, frame->parent)) {
        const FunctionId caller = trace_frame(trace, frame->parent)->function;
        if (trace_function(trace, caller)->source == NAMED_BY_HEDDLE)
            break;
        if (frame->call_address)
            stack.places[stack.depth++] = place_of(frame->call_address);
    }
    return stack;
}

uint32_t plan_file_stack(PlanFile *file, FrameId frame)
{
    if (file->stack_of_frame[frame] != NO_ID)
        return file->stack_of_frame[frame];
    const SteeredStack stack = describe_stack(file->trace, frame);
    g_autoptr(GBytes) key = g_bytes_new(&stack, sizeof stack);
    void *index;
    if (!g_hash_table_lookup_extended(file->stack_ids, key, NULL, &index)) {
        index = GUINT_TO_POINTER(file->stacks->len);
        g_hash_table_insert(file->stack_ids, g_steal_pointer(&key), index);
        g_array_append_val(file->stacks, stack);
    }
    return file->stack_of_frame[frame] = GPOINTER_TO_UINT(index);
}

enum { ALIGNMENT = sizeof(SteeredThread) };

static size_t padded(size_t bytes)
{
    return (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

static size_t size_of(GArray *array)
{
    return (size_t)array->len * g_array_get_element_size(array);
}

static void write_padded(const void *data, size_t bytes, FILE *stream)
{
    static const char zeros[ALIGNMENT];
    (void)fwrite(data ?: zeros, 1, bytes, stream);
    (void)fwrite(zeros, 1, padded(bytes) - bytes, stream);
}

void plan_file_write(PlanFile *file, FILE *stream)
{
    Plan *plan = &file->header;
    const struct {
        PlanTable *table;
        GArray *array;
    } parts[] = {{&plan->images, file->images},   {&plan->threads, file->threads},
                 {&plan->objects, file->objects}, {&plan->stacks, file->stacks},
                 {&plan->steps, file->steps},     {&plan->edges, file->edges}};
    plan->bytes = padded(sizeof *plan);
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        *parts[i].table = (PlanTable){plan->bytes, parts[i].array->len};
        plan->bytes += padded(size_of(parts[i].array));
    }
    write_padded(plan, sizeof *plan, stream);
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        write_padded(parts[i].array->data, size_of(parts[i].array), stream);
}
