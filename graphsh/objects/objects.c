#include "graphsh/objects/objects.h"

#include "common/cache_place.h"
#include "common/id_table.h"
#include "graphsh/model/instant_locks.h"
#include "graphsh/objects/layouts.h"
#include "graphsh/objects/object_names.h"

#include <linux/futex.h>

enum { RECENT_BITS = 12 };

/* What one thread's calls at an address act on, until its process's mappings next change. */
typedef struct {
    uint64_t address, until_ns; /* the time is as from tree_call() */
    TreeThreadId thread;
    ObjectId object;
} RecentObject;

typedef struct {
    Layouts *layouts;
    SharedRanges *shared;
    GHashTable *latest; /* ObjectId by process and kind, and address */
} TraceState;

typedef struct {
    Objects *objects;
    const CallTree *tree;
    GHashTable *pairs;
    GHashTable *inputs;        /* TraceState by Trace */
    GHashTable *latest_shared; /* ObjectId by file and kind, and offset */
    /* The current call. */
    InvocationId id;
    const Trace *trace;
    uint64_t origin_ns;
    TraceState *input;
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

static uint64_t owner_key(uint32_t process_or_file, ObjectKind kind)
{
    return (uint64_t)process_or_file * OBJECT_KINDS + kind;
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

/* The current call may be from another trace than the object's first. */
static void end_life(const Finder *finder, Life *life)
{
    life->end_ns = MIN(life->end_ns, finder->origin_ns + finder->call.start_ns - life->origin_ns);
}

static ObjectId begin_life(Finder *finder, ObjectKind kind, uint64_t address, ObjectId former)
{
    const Life life = {
        .object = {.kind = kind, .first = finder->id, .address = address, .shared.file = NO_ID},
        .trace = finder->trace,
        .process = finder->process,
        .former = former,
        .original = NO_ID,
        .mapping = NO_ID,
        .last = finder->id,
        .initialised = finder->role == ROLE_LOCK_INIT,
        .origin_ns = finder->origin_ns,
        .first_ns = finder->call.start_ns,
        .end_ns = UINT64_MAX,
    };
    if (former != NO_ID)
        end_life(finder, life_of(finder->objects, former));
    return g_array_append_val(finder->objects->lives, life)->len - 1;
}

static ObjectId begin_private_life(Finder *finder, ObjectKind kind, uint64_t address,
                                   ObjectId former, uint32_t layout)
{
    const ObjectId id = begin_life(finder, kind, address, former);
    Life *life = life_of(finder->objects, id);
    life->layout = layout;
    if (kind != OBJECT_CHANNEL) {
        life->mapping = layouts_find(finder->input->layouts, finder->process, address);
        if (former == NO_ID && !life->initialised)
            life->original = find_original(finder, kind, address);
    }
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

static ObjectId use_private(Finder *finder, ObjectKind kind, uint64_t address)
{
    const uint32_t layout = layouts_advance(finder->input->layouts, finder->call.start_ns);
    ObjectId id = id_table_get(finder->input->latest, owner_key(finder->process, kind), address);
    if (id == NO_ID || !goes_on(finder, life_of(finder->objects, id), layout))
        id = begin_private_life(finder, kind, address, id, layout);
    life_of(finder->objects, id)->last = finder->id;
    return id;
}

static ObjectId use_shared(Finder *finder, ObjectKind kind, uint64_t address, SharedPlace place)
{
    ObjectId id = id_table_get(finder->latest_shared, owner_key(place.file, kind), place.offset);
    if (id == NO_ID || !goes_on(finder, life_of(finder->objects, id), 0)) {
        id = begin_life(finder, kind, address, id);
        life_of(finder->objects, id)->object.shared = place;
        id_table_set(finder->latest_shared, owner_key(place.file, kind), place.offset, id);
    }
    return id;
}

/* The kernel knows a private futex by its process and address, wherever it lies. */
static bool can_be_shared(const Finder *finder, ObjectKind kind)
{
    return kind != OBJECT_CHANNEL &&
           (kind != OBJECT_FUTEX || !(finder->call.argument & FUTEX_PRIVATE_FLAG));
}

static void note_if_own_lock(const Finder *finder, Life *life)
{
    const TraceCall *call = &finder->call;
    life->is_own_lock |=
        life->object.first == finder->id && tree_is_inner_lock(finder->tree, life->object.address);
    if (!(trace_boundary(finder->trace, call->boundary)->flags & BOUNDARY_OWN_LOCK))
        return;
    life->is_own_lock = true;
    if (!life->own_name && role_takes_lock(finder->role))
        life->own_name = trace_find_lock_name(finder->trace, call->boundary, call->argument);
}

/* Python's GIL has boundaries of its own, each of which has its name. */
static void name_if_runtime_lock(const Finder *finder, Life *life)
{
    if (!(trace_boundary(finder->trace, finder->call.boundary)->flags & BOUNDARY_OWN_LOCK))
        life->own_name = trace_find_lock_name(finder->trace, finder->call.boundary, 0);
}

static ObjectId use(Finder *finder, ObjectKind kind, uint64_t address)
{
    SharedPlace place;
    const bool is_shared =
        can_be_shared(finder, kind) && shared_ranges_find(finder->input->shared, finder->process,
                                                          address, finder->call.start_ns, &place);
    const ObjectId id =
        is_shared ? use_shared(finder, kind, address, place) : use_private(finder, kind, address);
    if (finder->objects->has_own_locks && kind == OBJECT_LOCK)
        note_if_own_lock(finder, life_of(finder->objects, id));
    if (kind == OBJECT_LOCK && life_of(finder->objects, id)->object.first == finder->id)
        name_if_runtime_lock(finder, life_of(finder->objects, id));
    if (finder->role == ROLE_LOCK_DESTROY && finder->call.result == 0) {
        life_of(finder->objects, id)->destroyed = true;
        end_life(finder, life_of(finder->objects, id));
    }
    return id;
}

static uint32_t use_pair(Finder *finder)
{
    ObjectPair pair = {use(finder, OBJECT_CONDITION, finder->call.object), NO_ID};
    if (finder->call.argument)
        pair.mutex = use(finder, OBJECT_LOCK, finder->call.argument);
    uint32_t index = id_table_get(finder->pairs, pair.condition, pair.mutex);
    if (index == NO_ID) {
        index = g_array_append_val(finder->objects->pairs, pair)->len - 1;
        id_table_set(finder->pairs, pair.condition, pair.mutex, index);
    }
    return index;
}

static uint32_t find_entry(Finder *finder)
{
    const ObjectKind kind = kind_of(finder->role);
    if (finder->role == ROLE_COND_WAIT)
        return use_pair(finder);
    if (kind != OBJECT_CHANNEL)
        return use(finder, kind, finder->call.object);
    const uint64_t handle = finder->role == ROLE_OPEN ? finder->call.output : finder->call.object;
    const bool may_be_none =
        finder->role == ROLE_OPEN || finder->role == ROLE_POLL || finder->role == ROLE_SYNC;
    if ((may_be_none && !handle) ||
        trace_find_descriptor(finder->trace, finder->process, handle) == NO_ID)
        return NO_ID;
    return use(finder, kind, handle);
}

static void free_input(void *data)
{
    TraceState *input = data;
    layouts_free(input->layouts);
    shared_ranges_free(input->shared);
    g_hash_table_unref(input->latest);
    g_free(input);
}

static GHashTable *inputs_by_trace(const CallTree *tree, SharedFiles *files)
{
    GHashTable *inputs = g_hash_table_new_full(NULL, NULL, NULL, free_input);
    for (TreeThreadId id = 0; id < tree_summary(tree)->threads; id++) {
        const Trace *trace = tree_thread(tree, id)->trace;
        if (trace && !g_hash_table_contains(inputs, trace)) {
            const TraceState input = {layouts_new(trace), shared_ranges_new(trace, files),
                                      id_table_new()};
            g_hash_table_insert(inputs, (void *)trace, g_memdup2(&input, sizeof input));
        }
    }
    return inputs;
}

static uint32_t find_entry_of(Finder *finder, InvocationId id)
{
    const TreeThread *thread = tree_thread(finder->tree, tree_thread_of(finder->tree, id));
    if (!finder->input || thread->trace != finder->trace)
        finder->input = g_hash_table_lookup(finder->inputs, thread->trace);
    finder->id = id;
    finder->trace = thread->trace;
    finder->origin_ns = thread->origin_ns;
    finder->process = trace_thread(finder->trace, thread->trace_thread)->process;
    finder->call = trace_call(finder->trace, tree_call_of(finder->tree, id));
    finder->role = tree_role_of(finder->tree, id);
    return find_entry(finder);
}

/* When the current call's trace next maps or unmaps anything, as from tree_call(). */
static uint64_t next_change_ns(const Finder *finder)
{
    layouts_advance(finder->input->layouts, finder->call.start_ns);
    const uint64_t time_ns = MIN(layouts_next_change_ns(finder->input->layouts),
                                 shared_ranges_next_change_ns(finder->input->shared));
    return time_ns == UINT64_MAX ? time_ns : finder->origin_ns + time_ns;
}

/* False if the call acts on nothing. */
static bool refresh(Finder *finder, RecentObject *recent, InvocationId id, uint64_t address)
{
    const ObjectId object = find_entry_of(finder, id);
    if (object != NO_ID)
        *recent = (RecentObject){address, next_change_ns(finder), tree_thread_of(finder->tree, id),
                                 object};
    return object != NO_ID;
}

/* For a call that neither makes nor ends its object, which is at that address or has that handle.
 * It began no later than `latest_ns`. */
__attribute__((always_inline)) static inline ObjectId find_recent(Finder *finder,
                                                                  RecentObject *cache,
                                                                  InvocationId id, uint64_t address,
                                                                  uint64_t latest_ns)
{
    const TreeThreadId thread = tree_thread_of(finder->tree, id);
    RecentObject *recent = &cache[cache_place(address + thread, RECENT_BITS)];
    const bool is_valid =
        recent->address == address && recent->thread == thread &&
        (latest_ns < recent->until_ns || tree_start_ns(finder->tree, id) < recent->until_ns) &&
        life_of(finder->objects, recent->object)->end_ns == UINT64_MAX;
    if (G_UNLIKELY(!is_valid) && !refresh(finder, recent, id, address))
        return NO_ID;
    /* The next call's reads would wait for this write, so it is left out where it is of no use. */
    Life *life = life_of(finder->objects, recent->object);
    if (!life->initialised)
        life->last = id;
    return recent->object;
}

static inline ObjectId find_instant_lock(Finder *finder, RecentObject *cache, InvocationId id,
                                         uint64_t latest_ns)
{
    const WholeCall call = tree_instant_lock_call(finder->tree, id);
    if (G_UNLIKELY(call.result != 0))
        bitset_add(finder->objects->failed, id);
    return finder->objects->has_own_locks ? find_entry_of(finder, id)
                                          : find_recent(finder, cache, id, call.object, latest_ns);
}

static ObjectId find_other(Finder *finder, RecentObject *channels, InvocationId id)
{
    const Role role = tree_role_of(finder->tree, id);
    if (role != ROLE_SEND && role != ROLE_RECEIVE)
        return kind_of(role) == OBJECT_KINDS ? NO_ID : find_entry_of(finder, id);
    const TreeCall call = tree_call(finder->tree, id);
    return find_recent(finder, channels, id, call.object, call.start_ns);
}

static void find_lives(Objects *objects, const CallTree *tree)
{
    g_autoptr(SharedFiles) files = shared_files_new();
    g_autoptr(GHashTable) inputs = inputs_by_trace(tree, files);
    g_autoptr(GHashTable) latest_shared = id_table_new();
    g_autoptr(GHashTable) pairs = id_table_new();
    g_autofree RecentObject *locks = g_new0(RecentObject, 1 << RECENT_BITS);
    g_autofree RecentObject *channels = g_new0(RecentObject, 1 << RECENT_BITS);
    Finder finder = {.objects = objects,
                     .tree = tree,
                     .pairs = pairs,
                     .inputs = inputs,
                     .latest_shared = latest_shared};
    TimeBlock block = {0};
    BitsetWalk calls = bitset_walk(tree_recorded_calls(tree));
    for (InvocationId id; bitset_walk_next(&calls, &id);) {
        const uint64_t latest_ns = time_block_latest_ns(&block, tree, id);
        const uint32_t entry = tree_is_instant_lock_call(tree, id)
                                   ? find_instant_lock(&finder, locks, id, latest_ns)
                                   : find_other(&finder, channels, id);
        narrow_ids_set_last(&objects->entries, id, entry);
    }
}

static void *objects_new(Context *context)
{
    const CallTree *tree = context->tree;
    Objects *objects = g_new(Objects, 1);
    *objects = (Objects){.tree = tree,
                         .entries = narrow_ids_new(tree_summary(tree)->invocations),
                         .failed = bitset_new(tree_summary(tree)->invocations),
                         .wrappers = wrappers_new(tree),
                         .has_own_locks = tree_has_own_locks(tree),
                         .lives = ARRAY_OF(Life),
                         .pairs = ARRAY_OF(ObjectPair),
                         .strings = g_string_chunk_new(1 << 12)};
    find_lives(objects, tree);
    if (objects->lives->len > 0)
        object_names_give(tree, objects->wrappers, objects->lives, objects->strings);
    return objects;
}

static void objects_free(Objects *objects)
{
    narrow_ids_clear(&objects->entries);
    g_free(objects->failed);
    g_array_unref(objects->lives);
    g_array_unref(objects->pairs);
    g_string_chunk_free(objects->strings);
    wrappers_free(objects->wrappers);
    g_free(objects);
}

DEFINE_ANALYSIS(Objects, objects, "finding locks and sockets")

uint32_t objects_count(const Objects *objects)
{
    return objects->lives->len;
}

const Object *objects_get(const Objects *objects, ObjectId id)
{
    return &life_of(objects, id)->object;
}

TreeFunctionId objects_user_of(const Objects *objects, InvocationId id)
{
    return wrappers_find_user(objects->wrappers, id);
}

bool objects_have_own_locks(const Objects *objects)
{
    return objects->has_own_locks;
}

bool objects_is_own_lock(const Objects *objects, ObjectId id)
{
    return objects->has_own_locks && life_of(objects, id)->is_own_lock;
}

bool objects_is_static(const Objects *objects, ObjectId id)
{
    return life_of(objects, id)->mapping != NO_ID;
}

bool objects_may_be_several(const Objects *objects, ObjectId id)
{
    const Life *life = life_of(objects, id);
    while (!life->destroyed && life->original != NO_ID)
        life = life_of(objects, life->original);
    return life->mapping == NO_ID && !life->initialised && !life->destroyed &&
           !object_is_in_shared_memory(&life->object);
}

ObjectId objects_original(const Objects *objects, ObjectId id)
{
    return life_of(objects, id)->original;
}

uint64_t objects_end_ns(const Objects *objects, ObjectId id)
{
    const Life *life = life_of(objects, id);
    return life->end_ns == UINT64_MAX ? UINT64_MAX : life->origin_ns + life->end_ns;
}

void objects_append_name(const Objects *objects, ObjectId id, GString *text)
{
    const Object *object = objects_get(objects, id);
    g_string_append(text, object->stem);
    if (object->ordinal > 1)
        g_string_append_printf(text, " #%u", object->ordinal);
}
