#include "graphsh/requests/queues.h"

typedef uint32_t EntryId;

typedef struct {
    QueueEntry entry;
    ObjectId mutex;
    EntryId next; /* in its queue, or NO_ID */
    bool is_gone;
} Stored;

typedef struct {
    ObjectId mutex;
    TreeThreadId thread; /* NO_ID when there is no such hold */
    Place place;
    InvocationId release;
    bool is_taking, has_added;
} Hold;

typedef struct {
    Hold hold;
    EntryId head, tail; /* NO_ID if it is empty */
    ObjectId condition; /* the last that idle threads waited on, or NO_ID */
    bool has_many_conditions;
    bool allows_guesses;
    bool has_adder;
} Queue;

struct Queues {
    const CallTree *tree;
    const Bitset *answered;
    Queue *by_mutex;
    ObjectId *mutex_of;      /* by condition or semaphore that idle threads wait on; else NO_ID */
    Hold *last_hold;         /* by thread: the one that it ended last */
    EntryId *latest;         /* by request, or NO_ID */
    GArray *entries;         /* Stored */
    Bitset *taking, *adding; /* places */
};

Queues *queues_new(const Stints *stints, const Objects *objects, const Bitset *answered)
{
    uint32_t count = objects_count(objects), threads = tree_summary(stints->tree)->threads;
    Queues *queues = g_new(Queues, 1);
    *queues = (Queues){.tree = stints->tree,
                       .answered = answered,
                       .by_mutex = g_new(Queue, count),
                       .mutex_of = g_new(ObjectId, count),
                       .last_hold = g_new(Hold, threads),
                       .latest = g_new(EntryId, answered->size),
                       .entries = g_array_new(false, false, sizeof(Stored)),
                       .taking = bitset_new(stints->places),
                       .adding = bitset_new(stints->places)};
    for (ObjectId id = 0; id < count; id++) {
        queues->by_mutex[id] = (Queue){.hold.thread = NO_ID, .head = NO_ID, .condition = NO_ID};
        queues->mutex_of[id] = NO_ID;
    }
    for (TreeThreadId thread = 0; thread < threads; thread++)
        queues->last_hold[thread] = (Hold){.thread = NO_ID};
    for (RequestId request = 0; request < answered->size; request++)
        queues->latest[request] = NO_ID;
    return queues;
}

void queues_free(Queues *queues)
{
    g_free(queues->by_mutex);
    g_free(queues->mutex_of);
    g_free(queues->last_hold);
    g_free(queues->latest);
    g_array_unref(queues->entries);
    g_free(queues->taking);
    g_free(queues->adding);
    g_free(queues);
}

static Stored *stored(const Queues *queues, EntryId id)
{
    return &g_array_index(queues->entries, Stored, id);
}

static void add_entry(Queues *queues, Hold *hold, RequestId request)
{
    Queue *queue = &queues->by_mutex[hold->mutex];
    Stored row = {{request, hold->release, !queue->has_adder}, hold->mutex, NO_ID, false};
    EntryId id = g_array_append_val(queues->entries, row)->len - 1;
    *(queue->head == NO_ID ? &queue->head : &stored(queues, queue->tail)->next) = id;
    queue->tail = id;
    if (request != NO_ID)
        queues->latest[request] = id;
    hold->has_added = true;
}

void queues_note_lock(Queues *queues, ObjectId mutex, InvocationId lock, Place place)
{
    queues->by_mutex[mutex].hold =
        (Hold){.mutex = mutex, .thread = tree_thread_of(queues->tree, lock), .place = place};
}

bool queues_note_release(Queues *queues, ObjectId mutex, InvocationId release, const Stint *stint)
{
    Queue *queue = &queues->by_mutex[mutex];
    TreeThreadId thread = tree_thread_of(queues->tree, release);
    if (queue->hold.thread != thread)
        return false;
    Hold *hold = &queues->last_hold[thread];
    *hold = queue->hold;
    hold->release = release;
    queue->hold.thread = NO_ID;
    bool may_add = queue->allows_guesses && stint->request != NO_ID && stint->queue != mutex;
    if (!hold->is_taking && (queue->has_adder ? bitset_has(queues->adding, hold->place) : may_add))
        add_entry(queues, hold, stint->request);
    return hold->has_added;
}

bool queues_note_signal(Queues *queues, ObjectId signalled, InvocationId signal, const Stint *stint)
{
    ObjectId mutex = queues->mutex_of[signalled];
    if (mutex == NO_ID)
        return false;
    Queue *queue = &queues->by_mutex[mutex];
    TreeThreadId thread = tree_thread_of(queues->tree, signal);
    Hold *hold = queue->hold.thread == thread ? &queue->hold : &queues->last_hold[thread];
    /* A taker that signals only passes the turn on. */
    if (hold->thread != thread || hold->mutex != mutex || hold->is_taking)
        return false;
    queue->has_adder = true;
    bitset_add(queues->adding, hold->place);
    if (hold == &queue->hold || hold->has_added)
        return false;
    add_entry(queues, hold, stint->request);
    return true;
}

void queues_note_taker(Queues *queues, ObjectId mutex, ObjectId semaphore)
{
    Queue *queue = &queues->by_mutex[mutex];
    if (queue->hold.thread != NO_ID)
        bitset_add(queues->taking, queue->hold.place);
    queue->hold.is_taking = true;
    if (semaphore == NO_ID)
        queue->allows_guesses = true;
    else
        queues->mutex_of[semaphore] = mutex;
}

void queues_foresee_taker(Queues *queues, ObjectId mutex, Place place)
{
    bitset_add(queues->taking, place);
    queues->by_mutex[mutex].allows_guesses = true;
}

void queues_note_empty(Queues *queues, ObjectId mutex, ObjectId condition)
{
    queues_note_taker(queues, mutex, NO_ID);
    Queue *queue = &queues->by_mutex[mutex];
    queue->has_many_conditions |= queue->condition != NO_ID && queue->condition != condition;
    queue->condition = condition;
    queues->mutex_of[condition] = mutex;
    for (; queue->head != NO_ID; queue->head = stored(queues, queue->head)->next)
        stored(queues, queue->head)->is_gone = true;
}

bool queues_are_taken_at(const Queues *queues, Place place)
{
    return bitset_has(queues->taking, place);
}

bool queues_use_condition(const Queues *queues, ObjectId condition)
{
    return queues->mutex_of[condition] != NO_ID;
}

static Stored *find_entry(const Queues *queues, ObjectId mutex, RequestId request)
{
    EntryId id = request == NO_ID ? NO_ID : queues->latest[request];
    return id != NO_ID && stored(queues, id)->mutex == mutex ? stored(queues, id) : NULL;
}

static Stored *first_entry(const Queues *queues, Queue *queue)
{
    for (; queue->head != NO_ID; queue->head = stored(queues, queue->head)->next) {
        Stored *row = stored(queues, queue->head);
        RequestId request = row->entry.request;
        if (!row->is_gone && (request == NO_ID || !bitset_has(queues->answered, request)))
            return row;
    }
    return NULL;
}

bool queues_take(Queues *queues, ObjectId mutex, RequestId waker, QueueEntry *entry)
{
    Queue *queue = &queues->by_mutex[mutex];
    queue->hold.is_taking = true;
    /* Where each worker has a condition of its own, work is given to the one that is woken. */
    Stored *row = queue->has_many_conditions && waker != NO_ID ? find_entry(queues, mutex, waker)
                                                               : first_entry(queues, queue);
    if (!row)
        return false;
    row->is_gone = true;
    *entry = row->entry;
    return true;
}

bool queues_correct(Queues *queues, ObjectId mutex, const QueueEntry *mistaken, RequestId actual,
                    QueueEntry *entry)
{
    Stored *row = find_entry(queues, mutex, actual);
    if (!row)
        return false;
    *entry = row->entry;
    if (row->is_gone || mistaken->release == NO_ID) {
        row->is_gone = true;
        return true;
    }
    row->entry = *mistaken;
    if (mistaken->request != NO_ID)
        queues->latest[mistaken->request] = queues->latest[actual];
    queues->latest[actual] = NO_ID;
    return true;
}
