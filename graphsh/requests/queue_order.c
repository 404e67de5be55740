#include "graphsh/requests/queue_order.h"

#include "common/column.h"
#include "common/keyed_ids.h"

/* By mutex and release. The ids are indexes of `holds`. */
static KeyedId *sort_holds(const GArray *holds)
{
    KeyedId *order = column_new(KeyedId, holds->len + 1);
    for (guint i = 0; i < holds->len; i++) {
        const QueueHold *hold = &g_array_index(holds, QueueHold, i);
        order[i] = (KeyedId){hold->release, hold->mutex, i};
    }
    keyed_ids_sort(order, holds->len);
    return order;
}

/* The same entries, as each order would have left them. */
typedef struct {
    InvocationId *queue, *stack;
    uint32_t oldest, length;
    bool is_mixed; /* there was a choice since it was last empty */
} QueueModel;

static void add(QueueModel *model, InvocationId release)
{
    model->queue[model->oldest + model->length] = release;
    model->stack[model->length++] = release;
}

static void take(QueueModel *model, Segment *taker)
{
    model->is_mixed |= model->length > 1;
    taker->entries[QUEUE_OLDEST_FIRST] = model->queue[model->oldest++];
    taker->entries[QUEUE_NEWEST_FIRST] = model->stack[--model->length];
    taker->had_choice = model->is_mixed;
    model->is_mixed &= model->length > 0;
}

/* Where each taker waits on a condition of its own, it gets what its waker added. */
static bool take_directed(const Segments *segments, Segment *taker)
{
    if (taker->origin.kind != EDGE_WAKE)
        return false;
    const InvocationId added =
        segments->all[segments_holding(segments, taker->origin.cause)].last_add;
    taker->entries[QUEUE_OLDEST_FIRST] = taker->entries[QUEUE_NEWEST_FIRST] = added;
    taker->had_choice = false;
    return added != NO_ID;
}

void queue_order_play(Segments *segments, const GArray *holds, const Loops *loops)
{
    g_autofree KeyedId *order = sort_holds(holds);
    g_autofree InvocationId *queue = g_new(InvocationId, holds->len);
    g_autofree InvocationId *stack = g_new(InvocationId, holds->len);
    QueueModel model = {queue, stack, 0, 0, false};
    ObjectId mutex = NO_ID;
    for (guint i = 0; i < holds->len; i++) {
        const QueueHold *hold = &g_array_index(holds, QueueHold, order[i].id);
        if (hold->mutex != mutex || hold->kind == HOLD_FOUND_EMPTY)
            model = (QueueModel){queue, stack, 0, 0, false};
        mutex = hold->mutex;
        if (hold->kind == HOLD_ADDED) {
            add(&model, hold->release);
        } else if (hold->kind == HOLD_TOOK) {
            Segment *segment = &segments->all[segments_holding(segments, hold->release)];
            Segment directed = *segment;
            if (model.length > 0)
                take(&model, segment);
            if (bitset_has(loops->directed, mutex) && take_directed(segments, &directed))
                *segment = directed;
        }
    }
}
