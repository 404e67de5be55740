#include "collector/capture/probe_table.h"

#include "collector/capture/boundaries.h"
#include "common/id_table.h"

typedef struct {
    TracedProbe traced;
    bool is_in_trace;
    ProbedFunction function; /* it owns the strings; the module is NULL while the number is free */
} Probe;

typedef struct {
    Role role;
    uint32_t groups;
} KindRow;

static const KindRow kind_rows[PROBE_KIND_COUNT] = {
#define KIND(name, role, groups, traits) {ROLE_##role, WATCH_##groups},
    PROBE_KINDS
#undef KIND
};

/* Boundaries from here on are left for lock functions, the shared one, samples and breakpoints. */
enum { FIRST_RESERVED_BOUNDARY = UINT16_MAX - 4096, LAST_LOCK_BOUNDARY = UINT16_MAX - 3072 };

struct ProbeTable {
    Recording *recording;
    ModuleTable *modules;
    GArray *probes;       /* Probe, by number. Number 0 is never used. */
    GArray *free_numbers; /* uint32_t */
    GHashTable *numbers;  /* by module and place_key() */
    /* The rest is of the present trace. */
    BoundaryId last_boundary;
    GByteArray *lock_roles; /* by boundary, up to the last of a lock function */
    BoundaryId shared_boundary;
};

static Probe *probe_at(const ProbeTable *table, uint32_t number)
{
    return &g_array_index(table->probes, Probe, number);
}

static uint64_t place_key(const ProbedFunction *function)
{
    return function->address << PROBE_KIND_BITS | function->kind;
}

static void clear_probe(void *data)
{
    Probe *probe = data;
    g_free((char *)probe->function.name);
    g_free((char *)probe->function.file);
    g_clear_pointer(&probe->function.lock_names, g_ptr_array_unref);
    *probe = (Probe){0};
}

ProbeTable *probe_table_new(Recording *recording, ModuleTable *modules)
{
    ProbeTable *table = g_new(ProbeTable, 1);
    *table = (ProbeTable){recording,
                          modules,
                          g_array_new(false, true, sizeof(Probe)),
                          g_array_new(false, false, sizeof(uint32_t)),
                          .numbers = id_table_new(),
                          .lock_roles = g_byte_array_new()};
    g_array_set_clear_func(table->probes, clear_probe);
    g_array_set_size(table->probes, 1);
    probe_table_restart(table);
    return table;
}

void probe_table_free(ProbeTable *table)
{
    g_array_unref(table->probes);
    g_array_unref(table->free_numbers);
    g_hash_table_unref(table->numbers);
    g_byte_array_unref(table->lock_roles);
    g_free(table);
}

void probe_table_restart(ProbeTable *table)
{
    table->last_boundary = 0;
    g_byte_array_set_size(table->lock_roles, 0);
    table->shared_boundary = NO_ID;
    for (uint32_t number = 0; number < table->probes->len; number++)
        probe_at(table, number)->is_in_trace = false;
}

void probe_table_forget(ProbeTable *table, const Module *module)
{
    for (uint32_t number = 1; number < table->probes->len; number++) {
        Probe *probe = probe_at(table, number);
        if (probe->function.module != module)
            continue;
        id_table_remove(table->numbers, (uintptr_t)module, place_key(&probe->function));
        clear_probe(probe);
        g_array_append_val(table->free_numbers, number);
    }
}

uint64_t probe_table_tag(const ProbeTable *table)
{
    return table->recording->probe_tag;
}

/* 0 if there is none left. */
static uint32_t take_number(ProbeTable *table)
{
    GArray *unused = table->free_numbers;
    if (unused->len == 0)
        return table->probes->len == MAX_PROBES
                   ? 0
                   : g_array_set_size(table->probes, table->probes->len + 1)->len - 1;
    const uint32_t number = g_array_index(unused, uint32_t, unused->len - 1);
    g_array_set_size(unused, unused->len - 1);
    return number;
}

static uint32_t probe_word(const ProbeTable *table, uint32_t number)
{
    const ProbedFunction *function = &probe_at(table, number)->function;
    const Pattern *start = table->recording->start.pattern;
    const bool starts =
        start && pattern_matches_function(start, function->name, module_name(function->module));
    return number << PROBE_NUMBER_SHIFT | function->kind << PROBE_KIND_SHIFT |
           (module_kind(function->module) == MODULE_LIBC ? PROBE_IN_LIBC : 0) |
           (starts ? PROBE_STARTS : 0);
}

uint32_t probe_table_add(ProbeTable *table, const ProbedFunction *function)
{
    g_autoptr(GPtrArray) lock_names = function->lock_names;
    uint32_t number =
        id_table_get(table->numbers, (uintptr_t)function->module, place_key(function));
    if (number != NO_ID)
        return probe_word(table, number);
    number = take_number(table);
    if (!number)
        return 0;
    id_table_set(table->numbers, (uintptr_t)function->module, place_key(function), number);
    Probe *probe = probe_at(table, number);
    probe->function = *function;
    probe->function.lock_names = g_steal_pointer(&lock_names);
    probe->function.name = g_strdup(function->name);
    probe->function.file = g_strdup(function->file ?: "");
    return probe_word(table, number);
}

static BoundaryId add_boundary(ProbeTable *table, FunctionId function, ProbeKind kind)
{
    const TraceBoundary boundary = {function, kind_rows[kind].role, kind_rows[kind].groups, 0};
    return table->last_boundary = trace_writer_add_boundary(table->recording->writer, &boundary);
}

static uint16_t add_lock_boundary(ProbeTable *table, const ProbedFunction *probed,
                                  FunctionId function, LockFunction lock)
{
    TraceWriter *writer = table->recording->writer;
    const Role role = lock.role;
    const BoundaryId id = table->last_boundary =
        trace_writer_add_boundary(writer, &(TraceBoundary){function, role, GROUP_LOCK, lock.flags});
    const Role naming = probed->lock_names || role == ROLE_UNLOCK ? ROLE_OTHER : role;
    while (table->lock_roles->len <= id) {
        const guint at = table->lock_roles->len;
        const uint8_t next = (uint8_t)(at == id ? naming : boundaries_role(at));
        g_byte_array_append(table->lock_roles, &next, 1);
    }
    for (guint number = 0; probed->lock_names && number < probed->lock_names->len; number++)
        if (probed->lock_names->pdata[number])
            trace_writer_name_lock(writer, id, number, probed->lock_names->pdata[number]);
    return (uint16_t)id;
}

static TracedProbe add_lock_function(ProbeTable *table, const ProbedFunction *probed,
                                     FunctionId function)
{
    TracedProbe traced = {add_lock_boundary(table, probed, function, *probed->lock),
                          (uint8_t)probed->kind, NO_ID, .lock = probed->lock};
    if (probed->lock->is_shared_by_argument)
        traced.shared_boundary =
            add_lock_boundary(table, probed, function, lock_function_shared(probed->lock));
    return traced;
}

static TracedProbe add_to_trace(ProbeTable *table, const ProbedFunction *probed)
{
    TraceWriter *writer = table->recording->writer;
    const ModuleId module = module_table_id(table->modules, probed->module);
    const FunctionId function =
        trace_writer_add_function(writer, &(TraceFunction){probed->name, probed->source, module,
                                                           probed->address, .file = probed->file});
    if (probed->lock && table->last_boundary < LAST_LOCK_BOUNDARY)
        return add_lock_function(table, probed, function);
    if (table->last_boundary < FIRST_RESERVED_BOUNDARY)
        return (TracedProbe){(uint16_t)add_boundary(table, function, probed->kind),
                             (uint8_t)probed->kind, .site = NO_ID};
    /* Even a lock function becomes a plain one: without its flags, its calls could be misread. */
    if (table->shared_boundary == NO_ID)
        table->shared_boundary = add_boundary(table, NO_ID, PROBE_plain);
    return (TracedProbe){
        (uint16_t)table->shared_boundary, (uint8_t)probed->kind,
        .site = trace_writer_add_site(writer, &(TraceSite){module, probed->address, function})};
}

const TracedProbe *probe_table_get(ProbeTable *table, uint32_t number)
{
    Probe *probe = number < table->probes->len ? probe_at(table, number) : NULL;
    if (!probe || !probe->function.module)
        return NULL;
    if (G_UNLIKELY(!probe->is_in_trace))
        probe->traced = add_to_trace(table, &probe->function);
    probe->is_in_trace = true;
    return &probe->traced;
}

Role probe_table_naming_role(const ProbeTable *table, BoundaryId boundary)
{
    return boundary < table->lock_roles->len ? table->lock_roles->data[boundary]
                                             : boundaries_role(boundary);
}
