/* The search backtracks, and goes on from the choices for the path so far. */
#include "graphsh/locks/assignment.h"

typedef struct {
    LockEdge edge;
    uint32_t choice;
} EdgeChoice;

struct Assignment {
    const Orders *orders;
    int64_t *budget;
    GArray *parts;
    uint32_t chosen;  /* how many of the parts have a choice in force */
    bool backtracked; /* so a shorter path may have a choice that was passed over */
    bool ignores_unproven;
    bool *is_busy;              /* by thread */
    int32_t *readers, *writers; /* by lock: how many of the choices hold it so */
};

Assignment *assignment_new(Context *context, const Orders *orders, int64_t *budget)
{
    Assignment *assignment = g_new0(Assignment, 1);
    assignment->orders = orders;
    assignment->budget = budget;
    assignment->parts = ARRAY_OF(EdgeChoice);
    assignment->is_busy = g_new0(bool, tree_summary(context->tree)->threads + 1);
    assignment->readers = g_new0(int32_t, objects_count(context_objects(context)) + 1);
    assignment->writers = g_new0(int32_t, objects_count(context_objects(context)) + 1);
    return assignment;
}

void assignment_free(Assignment *assignment)
{
    g_array_unref(assignment->parts);
    g_free(assignment->is_busy);
    g_free(assignment->readers);
    g_free(assignment->writers);
    g_free(assignment);
}

static EdgeChoice *part_at(const Assignment *assignment, uint32_t index)
{
    return &g_array_index(assignment->parts, EdgeChoice, index);
}

const LockOrder *assignment_get(const Assignment *assignment, uint32_t index)
{
    return &g_array_index(assignment->orders->list, LockOrder, part_at(assignment, index)->choice);
}

static const HeldLock *held_of(const Assignment *assignment, const LockOrder *order)
{
    return &g_array_index(assignment->orders->held, HeldLock, order->held);
}

static bool blocks(const LockOrder *holder, const LockOrder *asker)
{
    return !holder->from_shared || !asker->to_shared;
}

static bool next_fits(const Assignment *assignment, bool closes)
{
    const LockOrder *order = assignment_get(assignment, assignment->chosen);
    *assignment->budget -= order->held_count;
    if (assignment->is_busy[order->thread] ||
        (assignment->chosen > 0 &&
         !blocks(order, assignment_get(assignment, assignment->chosen - 1))) ||
        (closes && !blocks(assignment_get(assignment, 0), order)))
        return false;
    const HeldLock *held = held_of(assignment, order);
    for (uint32_t i = 0; i < order->held_count; i++) {
        const ObjectId lock = held[i].lock;
        if ((assignment->writers[lock] > 0 || (assignment->readers[lock] > 0 && !held[i].shared)) &&
            !(assignment->ignores_unproven && bitset_has(assignment->orders->unproven, lock)))
            return false;
    }
    return true;
}

/* `sign` is 1 to put a choice in force, and -1 to take it back. */
static void apply(Assignment *assignment, uint32_t index, int32_t sign)
{
    const LockOrder *order = assignment_get(assignment, index);
    const HeldLock *held = held_of(assignment, order);
    assignment->is_busy[order->thread] = sign > 0;
    for (uint32_t i = 0; i < order->held_count; i++)
        (held[i].shared ? assignment->readers : assignment->writers)[held[i].lock] += sign;
}

void assignment_ignore_unproven(Assignment *assignment)
{
    assignment->ignores_unproven = true;
}

ObjectId assignment_find_ignored_gate(const Assignment *assignment)
{
    for (uint32_t part = 0; assignment->ignores_unproven && part < assignment->chosen; part++) {
        const LockOrder *order = assignment_get(assignment, part);
        const HeldLock *held = held_of(assignment, order);
        for (uint32_t i = 0; i < order->held_count; i++)
            if (!held[i].shared &&
                assignment->writers[held[i].lock] + assignment->readers[held[i].lock] > 1)
                return held[i].lock;
    }
    return NO_ID;
}

bool assignment_push(Assignment *assignment, LockEdge edge, bool closes)
{
    const EdgeChoice added = {edge, edge.first};
    const uint32_t count = g_array_append_val(assignment->parts, added)->len;
    for (bool is_fresh = true; assignment->chosen < count;) {
        EdgeChoice *part = part_at(assignment, assignment->chosen);
        part->choice = is_fresh ? part->edge.first : part->choice + 1;
        is_fresh = false;
        if (*assignment->budget < 0 ||
            (part->choice == part->edge.end && assignment->chosen == 0)) {
            assignment_pop(assignment);
            return false;
        }
        if (part->choice == part->edge.end) {
            apply(assignment, --assignment->chosen, -1);
            assignment->backtracked = true;
        } else if (next_fits(assignment, closes && assignment->chosen == count - 1)) {
            apply(assignment, assignment->chosen++, 1);
            is_fresh = true;
        }
    }
    return true;
}

void assignment_pop(Assignment *assignment)
{
    const uint32_t kept = assignment->backtracked ? 0 : assignment->parts->len - 1;
    while (assignment->chosen > kept)
        apply(assignment, --assignment->chosen, -1);
    assignment->backtracked = false;
    g_array_set_size(assignment->parts, assignment->parts->len - 1);
}
