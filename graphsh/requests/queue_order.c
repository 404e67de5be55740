#include "graphsh/requests/queue_order.h"

#include "common/order.h"

static int compare_holds(const void *left, const void *right)
{
    const QueueHold *a = left, *b = right;
    return COMPARE(a->mutex, b->mutex) ?: COMPARE(a->release, b->release);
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

void queue_order_play(Segments *segments, GArray *holds, const Loops *loops)
{
    g_array_sort(holds, compare_holds);
    g_autofree InvocationId *queue = g_new(InvocationId, holds->len);
    g_autofree InvocationId *stack = g_new(InvocationId, holds->len);
    QueueModel model = {queue, stack, 0, 0, false};
    ObjectId mutex = NO_ID;
    FOR_EACH(QueueHold, hold, holds) {
        if (hold->mutex != mutex || hold->kind == HOLD_FOUND_EMPTY)
            model = (QueueModel){queue, stack, 0, 0, false};
        mutex = hold->mutex;
        Segment *segment = &segments->all[segments_holding(segments, hold->release)];
        if (hold->kind == HOLD_ADDED) {
            add(&model, hold->release);
        } else if (hold->kind == HOLD_TOOK) {
            Segment directed = *segment;
            if (model.length > 0)
                take(&model, segment);
            if (bitset_has(loops->directed, mutex) && take_directed(segments, &directed))
                *segment = directed;
        }
    }
}
