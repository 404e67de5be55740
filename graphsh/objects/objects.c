#include "graphsh/objects/objects.h"

#include "collector/trace/id_table.h"
#include "graphsh/objects/layouts.h"
#include "graphsh/objects/object_lives.h"

/* Set in an invocation's entry if that is the index of a Pair. */
#define PAIR_BIT (UINT32_C(1) << 31)
/* Or if it is a lock's id, which spares most readers a cache miss on the lock itself. */
#define LOCK_BIT (UINT32_C(1) << 30)

enum { RECENT_BITS = 10 };

typedef struct {
    ObjectId condition, mutex;
} Pair;

struct Objects {
    const CallTree *tree;
    uint32_t *entries; /* by invocation; NULL if no input is a trace */
    GArray *lives, *pairs;
    GStringChunk *strings;
    Wrappers *wrappers;
};

typedef struct {
    Layouts *layouts;
    GHashTable *latest; /* ObjectId by process and kind, and address */
} Input;

typedef struct {
    Objects *objects;
    GHashTable *pairs;
    ObjectId recent[1 << RECENT_BITS]; /* spares most calls the look in `latest` */
    /* The call in hand. */
    InvocationId id;
    const Trace *trace;
    Input *input;
    ProcessId process;
    TraceCall call;
    Role role;
} Finder;

static Life *life_of(const Objects *objects, ObjectId id)
{
    return &g_array_index(objects->lives, Life, id);
}

/* OBJECT_KINDS if the call acts on none. */
static ObjectKind kind_of(Role role)
{
    switch (role) {
    case ROLE_LOCK ... ROLE_LOCK_DESTROY:
        return OBJECT_LOCK;
    case ROLE_COND_WAIT ... ROLE_COND_BROADCAST:
        return OBJECT_CONDITION;
    case ROLE_SEM_WAIT ... ROLE_SEM_POST:
        return OBJECT_SEMAPHORE;
    case ROLE_BARRIER:
        return OBJECT_BARRIER;
    case ROLE_FUTEX_WAIT ... ROLE_FUTEX_WAKE:
        return OBJECT_FUTEX;
    case ROLE_OPEN ... ROLE_SYNC:
        return OBJECT_CHANNEL;
    default:
        return OBJECT_KINDS;
    }
}

static uint64_t owner_key(ProcessId process, ObjectKind kind)
{
    return (uint64_t)process * OBJECT_KINDS + kind;
}

static ObjectId find_original(const Finder *finder, ObjectKind kind, uint64_t address)
{
    for (const TraceProcess *child = trace_process(finder->trace, finder->process);
         child->origin == ORIGIN_FORK && child->parent != NO_ID;
         child = trace_process(finder->trace, child->parent)) {
        ObjectId id = id_table_get(finder->input->latest, owner_key(child->parent, kind), address);
        while (id != NO_ID && life_of(finder->objects, id)->first_ns > child->start_ns)
            id = life_of(finder->objects, id)->former;
        if (id != NO_ID)
            return life_of(finder->objects, id)->end_ns > child->start_ns ? id : NO_ID;
    }
    return NO_ID;
}

static ObjectId begin_life(Finder *finder, ObjectKind kind, uint64_t address, ObjectId former,
                           uint32_t layout)
{
    const bool initialised = finder->role == ROLE_LOCK_INIT, in_memory = kind != OBJECT_CHANNEL;
    const Life life = {
        .object = {.kind = kind, .first = finder->id, .address = address},
        .trace = finder->trace,
        .process = finder->process,
        .former = former,
        .original = former == NO_ID && !initialised && in_memory
                        ? find_original(finder, kind, address)
                        : NO_ID,
        .mapping =
            in_memory ? layouts_find(finder->input->layouts, finder->process, address) : NO_ID,
        .layout = layout,
        .initialised = initialised,
        .first_ns = finder->call.start_ns,
        .end_ns = UINT64_MAX,
    };
    if (former != NO_ID) {
        Life *old = life_of(finder->objects, former);
        old->end_ns = MIN(old->end_ns, life.first_ns);
    }
    const ObjectId id = g_array_append_val(finder->objects->lives, life)->len - 1;
    id_table_set(finder->input->latest, owner_key(finder->process, kind), address, id);
    return id;
}

static bool goes_on(const Finder *finder, Life *life, uint32_t layout)
{
    if (life->end_ns != UINT64_MAX || (finder->role == ROLE_LOCK_INIT && finder->call.result == 0))
        return false;
    if (life->mapping != NO_ID && life->layout != layout &&
        life->mapping != layouts_find(finder->input->layouts, life->process, life->object.address))
        return false;
    life->layout = layout;
    return true;
}

static bool is_living_at(const Finder *finder, ObjectId id, ObjectKind kind, uint64_t address)
{
    const Life *life = id < finder->objects->lives->len ? life_of(finder->objects, id) : NULL;
    return life && life->object.address == address && life->object.kind == kind &&
           life->process == finder->process && life->trace == finder->trace &&
           life->end_ns == UINT64_MAX;
}

static ObjectId use(Finder *finder, ObjectKind kind, uint64_t address)
{
    const uint64_t time_ns = finder->call.start_ns;
    const uint32_t layout = layouts_advance(finder->input->layouts, time_ns);
    ObjectId *id = &finder->recent[address * UINT64_C(0x9E3779B97F4A7C15) >> (64 - RECENT_BITS)];
    if (!is_living_at(finder, *id, kind, address))
        *id = id_table_get(finder->input->latest, owner_key(finder->process, kind), address);
    if (*id == NO_ID || !goes_on(finder, life_of(finder->objects, *id), layout))
        *id = begin_life(finder, kind, address, *id, layout);

    Life *life = life_of(finder->objects, *id);
    if (finder->role == ROLE_LOCK_DESTROY && finder->call.result == 0)
        life->end_ns = time_ns;
    return *id;
}

static uint32_t use_pair(Finder *finder)
{
    Pair pair = {.condition = use(finder, OBJECT_CONDITION, finder->call.object)};
    pair.mutex = use(finder, OBJECT_LOCK, finder->call.argument);
    uint32_t index = id_table_get(finder->pairs, pair.condition, pair.mutex);
    if (index == NO_ID) {
        index = g_array_append_val(finder->objects->pairs, pair)->len - 1;
        id_table_set(finder->pairs, pair.condition, pair.mutex, index);
    }
    return PAIR_BIT | index;
}

static uint32_t find_entry(Finder *finder)
{
    const ObjectKind kind = kind_of(finder->role);
    if (kind == OBJECT_KINDS)
        return NO_ID;
    if (finder->role == ROLE_COND_WAIT && finder->call.argument)
        return use_pair(finder);
    if (kind != OBJECT_CHANNEL)
        return use(finder, kind, finder->call.object) | (kind == OBJECT_LOCK ? LOCK_BIT : 0);
    const uint64_t handle = finder->role == ROLE_OPEN ? finder->call.output : finder->call.object;
    const bool may_be_none = finder->role == ROLE_OPEN || finder->role == ROLE_POLL;
    if ((may_be_none && !handle) ||
        trace_find_descriptor(finder->trace, finder->process, handle) == NO_ID)
        return NO_ID;
    return use(finder, kind, handle);
}

static void free_input(void *data)
{
    Input *input = data;
    layouts_free(input->layouts);
    g_hash_table_unref(input->latest);
    g_free(input);
}

static GHashTable *inputs_by_trace(const CallTree *tree)
{
    GHashTable *inputs = g_hash_table_new_full(NULL, NULL, NULL, free_input);
    for (TreeThreadId id = 0; id < tree_summary(tree)->threads; id++) {
        const Trace *trace = tree_thread(tree, id)->trace;
        if (trace && !g_hash_table_contains(inputs, trace)) {
            const Input input = {layouts_new(trace), id_table_new()};
            g_hash_table_insert(inputs, (void *)trace, g_memdup2(&input, sizeof input));
        }
    }
    return inputs;
}

static void find_lives(Objects *objects, const CallTree *tree)
{
    g_autoptr(GHashTable) inputs = inputs_by_trace(tree);
    g_autoptr(GHashTable) pairs = id_table_new();
    if (g_hash_table_size(inputs) == 0)
        return;
    const uint32_t count = tree_summary(tree)->invocations;
    objects->entries = g_new(uint32_t, count);
    Finder finder = {.objects = objects, .pairs = pairs};
    for (; finder.id < count; finder.id++) {
        const CallId call = tree_call_of(tree, finder.id);
        objects->entries[finder.id] = NO_ID;
        if (call == NO_ID)
            continue;
        const TreeThread *thread = tree_thread(tree, tree_thread_of(tree, finder.id));
        if (!finder.input || thread->trace != finder.trace)
            finder.input = g_hash_table_lookup(inputs, thread->trace);
        finder.trace = thread->trace;
        finder.process = trace_thread(finder.trace, thread->trace_thread)->process;
        finder.call = trace_call(finder.trace, call);
        finder.role = trace_boundary(finder.trace, finder.call.boundary)->role;
        objects->entries[finder.id] = find_entry(&finder);
    }
}

Objects *objects_new(const CallTree *tree)
{
    Objects *objects = g_new(Objects, 1);
    *objects = (Objects){.tree = tree,
                         .wrappers = wrappers_new(tree),
                         .lives = g_array_new(false, false, sizeof(Life)),
                         .pairs = g_array_new(false, false, sizeof(Pair)),
                         .strings = g_string_chunk_new(1 << 12)};
    find_lives(objects, tree);
    if (objects->lives->len > 0)
        object_names_give(tree, objects->wrappers, objects->lives, objects->strings);
    return objects;
}

void objects_free(Objects *objects)
{
    g_free(objects->entries);
    g_array_unref(objects->lives);
    g_array_unref(objects->pairs);
    g_string_chunk_free(objects->strings);
    wrappers_free(objects->wrappers);
    g_free(objects);
}

uint32_t objects_count(const Objects *objects)
{
    return objects->lives->len;
}

const Object *objects_get(const Objects *objects, ObjectId id)
{
    return &life_of(objects, id)->object;
}

static uint32_t entry_of(const Objects *objects, InvocationId id)
{
    return objects->entries ? objects->entries[id] : NO_ID;
}

static Pair pair_of(const Objects *objects, InvocationId id)
{
    const uint32_t entry = entry_of(objects, id);
    if (entry == NO_ID)
        return (Pair){NO_ID, NO_ID};
    return entry & PAIR_BIT ? g_array_index(objects->pairs, Pair, entry & ~PAIR_BIT)
                            : (Pair){entry & ~LOCK_BIT, NO_ID};
}

ObjectId objects_of(const Objects *objects, InvocationId id)
{
    return pair_of(objects, id).condition;
}

ObjectId objects_mutex_of(const Objects *objects, InvocationId id)
{
    return pair_of(objects, id).mutex;
}

ObjectId objects_lock_of(const Objects *objects, InvocationId id)
{
    const uint32_t entry = entry_of(objects, id);
    return (entry & (PAIR_BIT | LOCK_BIT)) == LOCK_BIT ? entry & ~LOCK_BIT
                                                       : pair_of(objects, id).mutex;
}

TreeFunctionId objects_user_of(const Objects *objects, InvocationId id)
{
    return wrappers_find_user(objects->wrappers, id);
}

bool objects_may_be_several(const Objects *objects, ObjectId id)
{
    const Life *life = life_of(objects, id);
    return life->mapping == NO_ID && !life->initialised && life->end_ns == UINT64_MAX &&
           life->object.naming == OBJECT_BY_FUNCTION;
}

ObjectId objects_original(const Objects *objects, ObjectId id)
{
    return life_of(objects, id)->original;
}

uint64_t objects_end_ns(const Objects *objects, ObjectId id)
{
    const Life *life = life_of(objects, id);
    if (life->end_ns == UINT64_MAX)
        return UINT64_MAX;
    const TreeThreadId thread = tree_thread_of(objects->tree, life->object.first);
    return tree_thread(objects->tree, thread)->origin_ns + life->end_ns;
}

void objects_append_name(const Objects *objects, ObjectId id, GString *text)
{
    const Object *object = objects_get(objects, id);
    g_string_append(text, object->stem);
    if (object->ordinal > 1)
        g_string_append_printf(text, " #%u", object->ordinal);
}
