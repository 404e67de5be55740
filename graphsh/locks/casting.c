/* Backtracking, which goes on from the choice for the path so far. */
#include "graphsh/locks/casting.h"

typedef struct {
    Edge edge;
    uint32_t choice;
} Part;

struct Casting {
    const Orders *orders;
    int64_t *budget;
    GArray *parts;
    uint32_t cast;    /* how many of the parts have a choice in force */
    bool backtracked; /* so a shorter path may have a choice that was passed over */
    bool ignores_unproven;
    bool *is_busy;              /* by thread */
    int32_t *readers, *writers; /* by lock: how many of the choices hold it so */
};

Casting *casting_new(Context *context, const Orders *orders, int64_t *budget)
{
    Casting *casting = g_new0(Casting, 1);
    casting->orders = orders;
    casting->budget = budget;
    casting->parts = g_array_new(false, false, sizeof(Part));
    casting->is_busy = g_new0(bool, tree_summary(context->tree)->threads + 1);
    casting->readers = g_new0(int32_t, objects_count(context_objects(context)) + 1);
    casting->writers = g_new0(int32_t, objects_count(context_objects(context)) + 1);
    return casting;
}

void casting_free(Casting *casting)
{
    g_array_unref(casting->parts);
    g_free(casting->is_busy);
    g_free(casting->readers);
    g_free(casting->writers);
    g_free(casting);
}

static Part *part_at(const Casting *casting, uint32_t index)
{
    return &g_array_index(casting->parts, Part, index);
}

const Order *casting_get(const Casting *casting, uint32_t index)
{
    return &g_array_index(casting->orders->list, Order, part_at(casting, index)->choice);
}

static const Held *held_of(const Casting *casting, const Order *order)
{
    return &g_array_index(casting->orders->held, Held, order->held);
}

static bool blocks(const Order *holder, const Order *asker)
{
    return !holder->from_shared || !asker->to_shared;
}

static bool next_fits(const Casting *casting, bool closes)
{
    const Order *order = casting_get(casting, casting->cast);
    *casting->budget -= order->held_count;
    if (casting->is_busy[order->thread] ||
        (casting->cast > 0 && !blocks(order, casting_get(casting, casting->cast - 1))) ||
        (closes && !blocks(casting_get(casting, 0), order)))
        return false;
    const Held *held = held_of(casting, order);
    for (uint32_t i = 0; i < order->held_count; i++) {
        const ObjectId lock = held[i].lock;
        if ((casting->writers[lock] > 0 || (casting->readers[lock] > 0 && !held[i].shared)) &&
            !(casting->ignores_unproven && bitset_has(casting->orders->unproven, lock)))
            return false;
    }
    return true;
}

/* `sign` is 1 to put a choice in force, and -1 to take it back. */
static void apply(Casting *casting, uint32_t index, int32_t sign)
{
    const Order *order = casting_get(casting, index);
    const Held *held = held_of(casting, order);
    casting->is_busy[order->thread] = sign > 0;
    for (uint32_t i = 0; i < order->held_count; i++)
        (held[i].shared ? casting->readers : casting->writers)[held[i].lock] += sign;
}

void casting_ignore_unproven(Casting *casting)
{
    casting->ignores_unproven = true;
}

ObjectId casting_find_ignored_gate(const Casting *casting)
{
    for (uint32_t part = 0; casting->ignores_unproven && part < casting->cast; part++) {
        const Order *order = casting_get(casting, part);
        const Held *held = held_of(casting, order);
        for (uint32_t i = 0; i < order->held_count; i++)
            if (!held[i].shared &&
                casting->writers[held[i].lock] + casting->readers[held[i].lock] > 1)
                return held[i].lock;
    }
    return NO_ID;
}

bool casting_push(Casting *casting, Edge edge, bool closes)
{
    const Part added = {edge, edge.first};
    const uint32_t count = g_array_append_val(casting->parts, added)->len;
    for (bool is_fresh = true; casting->cast < count;) {
        Part *part = part_at(casting, casting->cast);
        part->choice = is_fresh ? part->edge.first : part->choice + 1;
        is_fresh = false;
        if (*casting->budget < 0 || (part->choice == part->edge.end && casting->cast == 0)) {
            casting_pop(casting);
            return false;
        }
        if (part->choice == part->edge.end) {
            apply(casting, --casting->cast, -1);
            casting->backtracked = true;
        } else if (next_fits(casting, closes && casting->cast == count - 1)) {
            apply(casting, casting->cast++, 1);
            is_fresh = true;
        }
    }
    return true;
}

void casting_pop(Casting *casting)
{
    const uint32_t kept = casting->backtracked ? 0 : casting->parts->len - 1;
    while (casting->cast > kept)
        apply(casting, --casting->cast, -1);
    casting->backtracked = false;
    g_array_set_size(casting->parts, casting->parts->len - 1);
}
