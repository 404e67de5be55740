#include "graphsh/view/lock_table.h"

#include "common/id_table.h"
#include "common/parallel.h"
#include "graphsh/format/words.h"
#include "graphsh/locks/identities.h"

enum { MAX_NAMED_THREADS = 3 };

static uint32_t row_of(const LockTable *table, ObjectId lock)
{
    for (uint32_t row = 0; row < table->count; row++)
        if (table->rows[row].lock == lock)
            return row;
    return NO_ID;
}

uint32_t lock_table_row(const LockTable *table, const Timeline *timeline, const LaneStep *step)
{
    return step->hold == NO_ID ? NO_ID : row_of(table, holds_get(timeline->holds, step->hold).lock);
}

const char *lock_table_key(uint32_t row)
{
    static const char KEYS[LOCK_TABLE_MAX][2] = {"A", "B", "C", "D", "E", "F", "G", "H", "J", "K",
                                                 "L", "M", "N", "P", "Q", "R", "S", "T", "U", "V"};
    return row == NO_ID ? "" : KEYS[row];
}

/* `takers` has each row's threads so far. */
static bool is_new_taker(GHashTable *takers, uint32_t row, TreeThreadId thread)
{
    if (id_table_get(takers, row, thread) != NO_ID)
        return false;
    id_table_set(takers, row, thread, 0);
    return true;
}

/* The locks that long steps take, which have rows however many others come before them. */
static GHashTable *find_long_locks(const Timeline *timeline)
{
    GHashTable *locks = g_hash_table_new(NULL, NULL);
    FOR_EACH(LongStep, found, timeline->long_steps) {
        const HoldId hold = timeline_step(timeline, found->step)->hold;
        if (hold != NO_ID)
            g_hash_table_add(locks, GUINT_TO_POINTER(holds_get(timeline->holds, hold).lock));
    }
    return locks;
}

uint32_t lock_table_most_rows(const Timeline *timeline)
{
    g_autoptr(GHashTable) locks = g_hash_table_new(NULL, NULL);
    FOR_EACH(LaneStep, step, timeline->steps)
        if (step->hold != NO_ID && g_hash_table_size(locks) < LOCK_TABLE_MAX)
            g_hash_table_add(locks, GUINT_TO_POINTER(holds_get(timeline->holds, step->hold).lock));
    return g_hash_table_size(locks);
}

static void choose_rows(LockTable *table, const Timeline *timeline, const Grid *grid)
{
    g_autoptr(GHashTable) reserved = find_long_locks(timeline);
    for (StepId id = 0; id < timeline->steps->len && table->count < LOCK_TABLE_MAX; id++) {
        if (timeline_step(timeline, id)->hold == NO_ID)
            continue;
        const Hold hold = holds_get(timeline->holds, timeline_step(timeline, id)->hold);
        if ((grid->cells[id].row == NO_ID && hold.wait_ns == 0) ||
            row_of(table, hold.lock) != NO_ID)
            continue;
        if (g_hash_table_remove(reserved, GUINT_TO_POINTER(hold.lock)) ||
            table->count + g_hash_table_size(reserved) < LOCK_TABLE_MAX)
            table->rows[table->count++] =
                (LockRow){.lock = hold.lock, .threads = ARRAY_OF(TreeThreadId)};
    }
}

/* Of HoldId. */
static Bitset *find_members_holds(const Holds *holds, const Graph *graph)
{
    Bitset *found = bitset_new(holds_count(holds));
    BITSET_FOR_EACH(id, graph->members)
        if (holds_begun_by(holds, id) != NO_ID)
            bitset_add(found, holds_begun_by(holds, id));
    return found;
}

typedef struct {
    const Holds *holds;
    const LockIdentities *identities;
    const Bitset *taken;  /* the identities of the rows' locks */
    const uint32_t *rows; /* by lock, or NO_ID */
    /* By thread: a bit for each row whose lock it took. */
    _Atomic uint32_t *used;
} TakerSearch;

static void find_takers(void *data, ParallelPart part)
{
    G_STATIC_ASSERT(LOCK_TABLE_MAX <= 32);
    const TakerSearch search = *(const TakerSearch *)data;
    for (HoldId id = part.first; id < part.end; id++) {
        const Hold hold = holds_get(search.holds, id);
        const uint32_t row = search.rows[hold.lock];
        if (row != NO_ID && !(search.used[hold.thread] >> row & 1) &&
            bitset_has(search.taken, lock_identity_of_hold(search.identities, &hold)))
            search.used[hold.thread] |= UINT32_C(1) << row;
    }
}

static void count_other_threads(LockTable *table, const Timeline *timeline, const Bitset *taken,
                                GHashTable *takers)
{
    enum { LEAST_PART_HOLDS = 1 << 16 };
    const uint32_t threads = tree_summary(timeline->tree)->threads;
    g_autofree uint32_t *rows = no_ids_new(objects_count(timeline->objects));
    for (uint32_t row = 0; row < table->count; row++)
        rows[table->rows[row].lock] = row;
    TakerSearch search = {timeline->holds, context_lock_identities(timeline->context), taken, rows,
                          g_new0(_Atomic uint32_t, threads + 1)};
    parallel_divide(holds_count(timeline->holds), LEAST_PART_HOLDS, find_takers, &search);
    for (TreeThreadId thread = 0; thread < threads; thread++)
        for (uint32_t row = 0; row < table->count; row++)
            table->rows[row].other_threads +=
                search.used[thread] >> row & 1 && is_new_taker(takers, row, thread);
    g_free((void *)search.used);
}

LockTable lock_table_find(const Timeline *timeline, const Graph *graph, const Grid *grid)
{
    const Holds *holds = timeline->holds;
    LockTable table = {0};
    choose_rows(&table, timeline, grid);
    g_autoptr(GHashTable) others = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) takers = id_table_new();
    const LockIdentities *identities = context_lock_identities(timeline->context);
    g_autoptr(Bitset) taken = bitset_new(identities->count);
    g_autoptr(Bitset) own = find_members_holds(holds, graph);
    BITSET_FOR_EACH(id, own) {
        const Hold hold = holds_get(holds, id);
        uint32_t index = row_of(&table, hold.lock);
        if (index == NO_ID) {
            g_hash_table_add(others, GUINT_TO_POINTER(hold.lock));
            continue;
        }
        LockRow *row = &table.rows[index];
        if (is_new_taker(takers, index, hold.thread))
            g_array_append_val(row->threads, hold.thread);
        bitset_add(taken, lock_identity_of_hold(identities, &hold));
        row->taken++;
        row->hold_ns += hold.flags & HOLD_NESTED ? 0 : holds_duration_ns(holds, &hold);
        row->wait_ns += hold.wait_ns;
        const TreeCall call = tree_call(timeline->tree, hold.acquire);
        if (call.flags & CALL_WAITED && !(hold.flags & HOLD_RETAKEN))
            row->stalled_ns += MAX(call.end_ns - call.start_ns, hold.wait_ns) - hold.wait_ns;
    }
    count_other_threads(&table, timeline, taken, takers);
    table.left_out = g_hash_table_size(others);
    return table;
}

void lock_table_clear(LockTable *table)
{
    for (uint32_t row = 0; row < table->count; row++)
        g_array_unref(table->rows[row].threads);
}

static GString *describe_use(const LockRow *row, const Timeline *timeline)
{
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%u× by", row->taken);
    if (row->threads->len > MAX_NAMED_THREADS)
        g_string_append_printf(text, " %u threads", row->threads->len);
    else
        for (guint i = 0; i < row->threads->len; i++)
            g_string_append_printf(
                text, " t%u",
                tree_thread(timeline->tree, g_array_index(row->threads, TreeThreadId, i))->number);
    g_autofree char *held = label_duration(row->hold_ns), *waited = label_duration(row->wait_ns);
    g_string_append_printf(text, ", held %s", held);
    if (row->wait_ns + row->stalled_ns > 0)
        g_string_append_printf(text, ", waited %s", waited);
    g_autofree char *stalled = label_duration(row->stalled_ns);
    if (10 * row->stalled_ns > row->wait_ns)
        g_string_append_printf(text, ", and %s for the recorder", stalled);
    if (row->other_threads > 0)
        g_string_append_printf(text, "; shared with %u other thread%s", row->other_threads,
                               plural(row->other_threads));
    return text;
}

/* That of the function which it is named after. */
static void append_hint(const Timeline *timeline, ObjectId id, GString *text)
{
    const Object *lock = objects_get(timeline->objects, id);
    if (lock->naming != OBJECT_BY_FUNCTION)
        return;
    const TreeFunctionId user = objects_user_of(timeline->objects, lock->first);
    const TreeFunction *function = tree_function(timeline->tree, user);
    g_autofree char *hint = label_hint(function, function->hint);
    if (hint && g_str_has_suffix(lock->stem, function->name))
        g_string_append_printf(text, "; %s: %s", strrchr(function->name, ':') + 1, hint);
}

void lock_table_draw(const LockTable *table, const Timeline *timeline, Picture *picture)
{
    for (uint32_t index = 0; index < table->count; index++) {
        const LockRow *row = &table->rows[index];
        g_autoptr(GString) name = g_string_new(NULL);
        objects_append_name(timeline->objects, row->lock, name);
        g_autofree char *label = label_shorten(name->str);
        g_autoptr(GString) detail = describe_use(row, timeline);
        append_hint(timeline, row->lock, detail);
        picture_append(picture, "locks",
                       json_pack("{s:s, s:s, s:s, s:s, s:I, s:I, s:I}", "key",
                                 lock_table_key(index), "label", label, "detail", detail->str,
                                 "tooltip", name->str, "acquired", (json_int_t)row->taken,
                                 "hold_ns", (json_int_t)row->hold_ns, "wait_ns",
                                 (json_int_t)row->wait_ns));
    }
}

bool lock_table_has_nameless(const LockTable *table, const Timeline *timeline)
{
    for (uint32_t row = 0; row < table->count; row++)
        if (objects_get(timeline->objects, table->rows[row].lock)->naming == OBJECT_BY_FUNCTION)
            return true;
    return false;
}
