#include "graphsh/view/lock_table.h"

uint32_t lock_table_row(const LockTable *table, const Timeline *timeline, const Step *step)
{
    for (uint32_t row = 0; row < table->count && step->hold != NO_ID; row++)
        if (table->rows[row].lock == holds_get(timeline->facts->holds, step->hold)->lock)
            return row;
    return NO_ID;
}

const char *lock_table_key(uint32_t row)
{
    static const char KEYS[LOCK_TABLE_MAX][2] = {"A", "B", "C", "D", "E", "F", "G", "H", "J", "K",
                                                 "L", "M", "N", "P", "Q", "R", "S", "T", "U", "V"};
    return row == NO_ID ? "" : KEYS[row];
}

LockTable lock_table_find(const Timeline *timeline)
{
    LockTable table = {0};
    g_autoptr(GHashTable) others = g_hash_table_new(NULL, NULL);
    for (StepId id = 0; id < timeline->steps->len; id++) {
        const Step *step = timeline_step(timeline, id);
        if (step->hold == NO_ID)
            continue;
        const Hold *hold = holds_get(timeline->facts->holds, step->hold);
        uint32_t index = lock_table_row(&table, timeline, step);
        if (index == NO_ID && table.count == LOCK_TABLE_MAX) {
            g_hash_table_add(others, GUINT_TO_POINTER(hold->lock));
            continue;
        }
        if (index == NO_ID) {
            index = table.count++;
            table.rows[index] = (LockRow){.lock = hold->lock, .thread = hold->thread};
        }
        LockRow *row = &table.rows[index];
        row->lanes |= 1U << step->lane;
        row->taken++;
        row->hold_ns += hold->flags & HOLD_NESTED ? 0 : hold->end_ns - hold->start_ns;
        row->wait_ns += hold->wait_ns;
    }
    table.left_out = g_hash_table_size(others);
    return table;
}

static GString *describe_use(const LockRow *row, const Timeline *timeline)
{
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%u× by", row->taken);
    for (LaneId lane = 0; lane < timeline->lanes->len; lane++)
        if (row->lanes & 1U << lane)
            g_string_append_printf(
                text, " t%u",
                tree_thread(timeline->tree, timeline_lane(timeline, lane)->thread)->number);
    g_autofree char *held = label_duration(row->hold_ns), *waited = label_duration(row->wait_ns);
    g_string_append_printf(text, ", held %s", held);
    if (row->wait_ns > 0)
        g_string_append_printf(text, ", waited %s", waited);
    return text;
}

void lock_table_draw(const LockTable *table, const Timeline *timeline, Picture *picture)
{
    for (uint32_t index = 0; index < table->count; index++) {
        const LockRow *row = &table->rows[index];
        g_autoptr(GString) name = g_string_new(NULL);
        objects_append_name(timeline->facts->objects, row->lock, name);
        g_autofree char *label = label_shorten(name->str);
        g_autoptr(GString) detail = describe_use(row, timeline);
        picture_append(picture, "locks",
                       json_pack("{s:s, s:s, s:s, s:s, s:I, s:I, s:I}", "key",
                                 lock_table_key(index), "label", label, "detail", detail->str,
                                 "tooltip", name->str, "acquired", (json_int_t)row->taken,
                                 "hold_ns", (json_int_t)row->hold_ns, "wait_ns",
                                 (json_int_t)row->wait_ns));
    }
}
