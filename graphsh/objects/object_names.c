#include "graphsh/objects/object_names.h"
#include "common/id_table.h"

/* One trace's part of the work. */
typedef struct {
    GHashTable *pointers; /* the index of the last TracePointer, by process and address */
    uint32_t *earlier;    /* by that index: the one before it with the same key, or NO_ID */
    ProcessId *ancestors; /* by process: the image that it was in the end forked from */
    GHashTable *ordinals; /* the last one given, by process and stem */
} TraceNames;

const char *object_kind_name(ObjectKind kind)
{
    static const char *const names[OBJECT_KINDS] = {"lock",    "condition", "semaphore",
                                                    "barrier", "futex",     "channel"};
    return names[kind];
}

const char *object_naming_name(ObjectNaming naming)
{
    static const char *const names[] = {"symbol",    "pointer", "function",
                                        "endpoints", "program", "class"};
    return names[naming];
}

static TraceNames *new_input(const Trace *trace)
{
    const TraceSummary *summary = trace_summary(trace);
    TraceNames *input = g_new(TraceNames, 1);
    *input = (TraceNames){id_table_new(), g_new(uint32_t, summary->pointers + 1),
                          g_new(ProcessId, summary->processes + 1), id_table_new()};
    for (uint32_t i = 0; i < summary->pointers; i++) {
        const TracePointer *pointer = trace_pointer(trace, i);
        input->earlier[i] = id_table_get(input->pointers, pointer->process, pointer->address);
        id_table_set(input->pointers, pointer->process, pointer->address, i);
    }
    for (ProcessId id = 0; id < summary->processes; id++) {
        const TraceProcess *process = trace_process(trace, id);
        const bool forked = process->origin == ORIGIN_FORK && process->parent != NO_ID;
        input->ancestors[id] = forked ? input->ancestors[process->parent] : id;
    }
    return input;
}

static void free_input(void *data)
{
    TraceNames *input = data;
    g_hash_table_unref(input->pointers);
    g_hash_table_unref(input->ordinals);
    g_free(input->earlier);
    g_free(input->ancestors);
    g_free(input);
}

static const char *find_symbol(const Life *life)
{
    if (life->mapping == NO_ID)
        return "";
    const TraceMapping *mapping = trace_mapping(life->trace, life->mapping);
    return trace_find_variable(life->trace, mapping->module, life->object.address - mapping->bias);
}

/* Of several, the first in alphabetical order, so that every run gives the same. */
static const char *find_pointer(const TraceNames *input, const GArray *lives, const Life *life)
{
    const Life *former = life->former == NO_ID ? NULL : &g_array_index(lives, Life, life->former);
    const uint64_t born_ns = life->initialised                        ? life->first_ns
                             : former && former->trace == life->trace ? former->end_ns
                                                                      : 0;
    const char *name = NULL;
    for (uint32_t i = id_table_get(input->pointers, life->process, life->object.address);
         i != NO_ID; i = input->earlier[i]) {
        const TracePointer *pointer = trace_pointer(life->trace, i);
        const bool led_here = pointer->last_ns >= born_ns && pointer->first_ns < life->end_ns;
        if (led_here && !pointer->is_class && *pointer->name &&
            (!name || strcmp(pointer->name, name) < 0))
            name = pointer->name;
    }
    return name;
}

/* A lock that no call made has no call to end it either, so the memory that was read may have been
 * another object's, unless the lock was used again afterwards. */
static const char *find_class(const CallTree *tree, const TraceNames *input, const Life *life)
{
    const uint64_t end_ns = life->initialised || life->destroyed
                                ? life->end_ns
                                : tree_start_ns(tree, life->last) - life->origin_ns;
    for (uint32_t i = id_table_get(input->pointers, life->process, life->object.address);
         i != NO_ID; i = input->earlier[i]) {
        const TracePointer *seen = trace_pointer(life->trace, i);
        if (seen->is_class && seen->first_ns >= life->first_ns && seen->last_ns < end_ns)
            return seen->name;
    }
    return NULL;
}

static void describe_channel(const Life *life, GString *text)
{
    static const char *const kinds[] = {"descriptor", "file", "pipe",          "eventfd", "tcp",
                                        "udp",        "unix", "unix datagram", "socket",  "epoll"};
    const TraceDescriptor *descriptor = trace_descriptor(
        life->trace, trace_find_descriptor(life->trace, life->process, life->object.address));
    g_string_assign(text, kinds[descriptor->kind < G_N_ELEMENTS(kinds) ? descriptor->kind : 0]);
    if (*descriptor->local)
        g_string_append_printf(text, " %s", descriptor->local);
    else
        g_string_append_printf(text, " fd %u", (uint32_t)descriptor->handle);
    if (*descriptor->remote)
        g_string_append_printf(text, " to %s", descriptor->remote);
}

static ObjectNaming find_stem(const CallTree *tree, const TraceNames *input, const GArray *lives,
                              const Life *life, GString *stem)
{
    if (life->object.kind == OBJECT_CHANNEL) {
        describe_channel(life, stem);
        return OBJECT_BY_ENDPOINTS;
    }
    if (life->own_name) {
        g_string_assign(stem, life->own_name);
        return OBJECT_BY_PROGRAM;
    }
    const char *symbol = find_symbol(life);
    const char *name = *symbol ? symbol : find_pointer(input, lives, life);
    if (name) {
        g_string_assign(stem, name);
        return *symbol ? OBJECT_BY_SYMBOL : OBJECT_BY_POINTER;
    }
    const char *class = find_class(tree, input, life);
    g_string_assign(stem, class ?: "");
    return class ? OBJECT_BY_CLASS : OBJECT_BY_FUNCTION;
}

/* With a stem, the keys of the highest ordinals given in any process. */
enum { HIGHEST_OF_ALL, HIGHEST_OF_SHARED };

static uint32_t next_ordinal(GHashTable *ordinals, uint32_t scope, uintptr_t stem)
{
    const uint32_t last = id_table_get(ordinals, scope, stem);
    return last == NO_ID ? 1 : last + 1;
}

/* A fork's copy keeps its number, so such objects are counted across all of a process's forks.
 * Symbols are not, since each child must give a static lock the same name. An object in shared
 * memory may be used by any process, so no other has its number. */
static void give_ordinal(TraceNames *input, GHashTable *highest, Life *life)
{
    const ObjectNaming naming = life->object.naming;
    const ProcessId scope =
        naming == OBJECT_BY_FUNCTION || naming == OBJECT_BY_POINTER || naming == OBJECT_BY_CLASS
            ? input->ancestors[life->process]
            : life->process;
    const uintptr_t stem = (uintptr_t)life->object.stem;
    const bool is_shared = object_is_in_shared_memory(&life->object);
    const uint32_t next_of_all = next_ordinal(highest, HIGHEST_OF_ALL, stem);
    const uint32_t next_of_shared = next_ordinal(highest, HIGHEST_OF_SHARED, stem);
    const uint32_t next_of_own = next_ordinal(input->ordinals, scope, stem);
    const uint32_t ordinal = is_shared ? next_of_all : MAX(next_of_own, next_of_shared);
    life->object.ordinal = ordinal;
    id_table_set(input->ordinals, scope, stem, ordinal);
    if (ordinal == next_of_all)
        id_table_set(highest, HIGHEST_OF_ALL, stem, ordinal);
    if (is_shared)
        id_table_set(highest, HIGHEST_OF_SHARED, stem, ordinal);
}

void object_names_give(const CallTree *tree, Wrappers *wrappers, GArray *lives,
                       GStringChunk *strings)
{
    g_autoptr(GHashTable) inputs = g_hash_table_new_full(NULL, NULL, NULL, free_input);
    g_autoptr(GHashTable) highest = id_table_new();
    g_autoptr(GString) stem = g_string_new(NULL);
    for (guint i = 0; i < lives->len; i++) {
        Life *life = &g_array_index(lives, Life, i);
        Object *object = &life->object;
        TraceNames *input = g_hash_table_lookup(inputs, life->trace);
        if (!input)
            g_hash_table_insert(inputs, (void *)life->trace, input = new_input(life->trace));

        object->naming = find_stem(tree, input, lives, life, stem);
        const Object *original =
            life->original == NO_ID ? NULL : &g_array_index(lives, Life, life->original).object;
        if (original && original->naming != OBJECT_BY_SYMBOL &&
            object->naming != OBJECT_BY_SYMBOL) {
            object->naming = original->naming;
            object->stem = original->stem;
            object->ordinal = original->ordinal;
            continue;
        }
        if (object->naming == OBJECT_BY_FUNCTION) {
            const char *user =
                tree_function(tree, wrappers_find_user(wrappers, object->first))->name;
            g_string_append(g_string_assign(stem, object_kind_name(object->kind)), " in ");
            g_string_append(stem, g_str_has_prefix(user, "::") ? user + 2 : user);
        }
        object->stem = g_string_chunk_insert_const(strings, stem->str);
        give_ordinal(input, highest, life);
    }
}
