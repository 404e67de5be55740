#include "collector/capture/boundaries.h"

#include "common/fail.h"

G_STATIC_ASSERT((int)WATCH_LOCK == GROUP_LOCK && (int)WATCH_THREAD == GROUP_THREAD &&
                (int)WATCH_SOCKET == GROUP_SOCKET && (int)WATCH_MEMORY == GROUP_MEMORY &&
                (int)WATCH_FILE == GROUP_FILE);

static const BoundaryRow rows[ROW_COUNT] = {
#define ROW(id, symbol, name, groups, role, form, traits, detail) \
    {ID_##id, #id, "::" name, FORM_##form, WATCH_##groups, traits, detail, ROLE_##role},
    BOUNDARIES HOOKS
#undef ROW
};

const BoundaryRow *boundaries_row(RowId id)
{
    return &rows[id];
}

const BoundaryRow *boundaries_find(const char *symbol)
{
#define ROW(id, ...) ID_##id,
    static const RowId wrapped[] = {WRAPPED_CALLS HOOKS ID_vfork};
#undef ROW
    for (size_t i = 0; i < G_N_ELEMENTS(wrapped); i++)
        if (g_str_equal(rows[wrapped[i]].symbol, symbol) && !g_str_has_prefix(symbol, "old_"))
            return &rows[wrapped[i]];
    return NULL;
}

static bool is_of_gil(size_t id)
{
    return id == ID_take_gil || id == ID_yield_gil || id == ID_drop_gil;
}

ModuleId boundaries_write(TraceWriter *writer, FunctionId functions[BOUNDARY_COUNT])
{
    const ModuleId libc = trace_writer_add_module(writer, &(TraceModule){"libc", "libc.so.6", ""});
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t id = 0; id < BOUNDARY_COUNT; id++) {
        const NameSource source = rows[id].form == FORM_none ? NAMED_BY_HEDDLE : NAMED_BY_SYMBOL;
        const ModuleId module = is_of_gil(id) ? NO_ID : libc;
        const FunctionId *same = g_hash_table_lookup(by_name, rows[id].name);
        functions[id] =
            same ? *same
                 : trace_writer_add_function(
                       writer, &(TraceFunction){rows[id].name, source, module, .file = ""});
        g_hash_table_insert(by_name, (char *)rows[id].name, &functions[id]);
        const uint32_t flags = (rows[id].traits & TRIES ? BOUNDARY_TRY : 0) |
                               (rows[id].traits & TIMED ? BOUNDARY_TIMED : 0);
        trace_writer_add_boundary(
            writer, &(TraceBoundary){functions[id], rows[id].role, rows[id].groups, flags});
        if (is_of_gil(id))
            trace_writer_name_lock(writer, (BoundaryId)id, 0, "GIL");
    }
    return libc;
}

BoundaryId boundaries_add_sample(TraceWriter *writer)
{
    return trace_writer_add_boundary(writer,
                                     &(TraceBoundary){.function = NO_ID, .role = ROLE_SAMPLE});
}

Role boundaries_role(BoundaryId id)
{
    return id < BOUNDARY_COUNT ? rows[id].role : ROLE_OTHER;
}

BoundaryId boundaries_find_wrapper(const char *function_name)
{
    const char *name = function_name + strspn(function_name, ":");
    if (g_str_has_prefix(name, "wrap_"))
        name += strlen("wrap_");
    /* syscall stands for a boundary only when its number is futex's. */
    for (BoundaryId id = 0; id < BOUNDARY_COUNT; id++)
        if (id != ID_syscall && g_str_equal(name, rows[id].symbol))
            return id;
    return NO_ID;
}

bool boundaries_match(const Pattern *pattern, uint32_t groups, uint64_t *bits)
{
    bool any = false;
    for (size_t id = 0; id < BOUNDARY_COUNT; id++) {
        if (id != ID_pthread_start_thread && (rows[id].groups & groups) &&
            pattern_matches_function(pattern, rows[id].name, "libc")) {
            bits[id / 64] |= UINT64_C(1) << id % 64;
            any = true;
        }
    }
    return any;
}

bool boundaries_parse_groups(const char *list, uint32_t *groups, GError **error)
{
    g_auto(GStrv) words = g_strsplit_set(list, ", ", -1);
    *groups = 0;
    for (char **word = words; *word; word++) {
        size_t bit = 0;
        while (GROUP_NAMES[bit] && g_ascii_strcasecmp(*word, GROUP_NAMES[bit]) != 0)
            bit++;
        if (GROUP_NAMES[bit])
            *groups |= 1U << bit;
        else if (**word)
            return fail(error,
                        "--watch: no group is called '%s'; there are lock, thread, socket, "
                        "memory and file",
                        *word);
    }
    return *groups || fail(error, "--watch needs at least one group");
}
