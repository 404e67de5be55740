#include "graphsh/requests/contacts.h"

/* Filled only for the threads that are asked about, and only as far as they have come. */
typedef struct {
    GHashTable *last_taken; /* by contact: the last call that locked or read it */
    InvocationId next;      /* the first call that is not in it yet */
} Index;

struct Contacts {
    const Stints *stints;
    const Channels *channels;
    const Objects *objects;
    Index *by_thread;
};

Contacts *contacts_new(const Stints *stints, const Channels *channels, const Objects *objects)
{
    Contacts *contacts = g_new(Contacts, 1);
    *contacts =
        (Contacts){stints, channels, objects, g_new0(Index, tree_summary(stints->tree)->threads)};
    return contacts;
}

void contacts_free(Contacts *contacts)
{
    for (TreeThreadId thread = 0; thread < tree_summary(contacts->stints->tree)->threads; thread++)
        g_clear_pointer(&contacts->by_thread[thread].last_taken, g_hash_table_unref);
    g_free(contacts->by_thread);
    g_free(contacts);
}

typedef struct {
    void *key; /* NULL if the call is no contact */
    ObjectId mutex;
    bool takes, gives;
} Contact;

static Contact contact_of(const Contacts *contacts, InvocationId id)
{
    TreeCall call = tree_call(contacts->stints->tree, id);
    if (call.role == ROLE_LOCK || call.role == ROLE_UNLOCK || call.role == ROLE_COND_WAIT) {
        ObjectId mutex = call.role == ROLE_COND_WAIT ? objects_mutex_of(contacts->objects, id)
                                                     : objects_of(contacts->objects, id);
        if (mutex != NO_ID && (call.result == 0 || call.role == ROLE_COND_WAIT))
            return (Contact){GSIZE_TO_POINTER(2 * (gsize)mutex + 1), mutex,
                             call.role != ROLE_UNLOCK, call.role != ROLE_LOCK};
    }
    EndId end = call_moves_bytes(&call) ? channels_end_of(contacts->channels, id) : NO_ID;
    if (end == NO_ID || end_is_connection(channels_end(contacts->channels, end)))
        return (Contact){0};
    bool reads = call.role == ROLE_RECEIVE;
    EndId read_end = reads ? end : channels_end(contacts->channels, end)->peer;
    return (Contact){GSIZE_TO_POINTER(2 * (gsize)read_end + 2), NO_ID, reads, !reads};
}

static GHashTable *index_through(Contacts *contacts, const Stint *stint)
{
    const Stints *stints = contacts->stints;
    TreeThreadId thread = tree_thread_of(stints->tree, stint->first);
    Index *index = &contacts->by_thread[thread];
    if (!index->last_taken)
        *index = (Index){g_hash_table_new(NULL, NULL), stints->first_call[thread]};
    for (; index->next <= stint->last; index->next = stints->next_call[index->next]) {
        Contact contact = contact_of(contacts, index->next);
        if (contact.takes)
            g_hash_table_insert(index->last_taken, contact.key, GUINT_TO_POINTER(index->next));
    }
    return index->last_taken;
}

/* From the giver's last contact that the stint's thread took up afterwards. */
static Link find_contact(Contacts *contacts, const Stint *giver, const Stint *stint)
{
    const CallTree *tree = contacts->stints->tree;
    GHashTable *last_taken = index_through(contacts, stint);
    Link link = NO_LINK;
    STINT_FOR_EACH(id, contacts->stints, giver) {
        Contact contact = contact_of(contacts, id);
        void *found = NULL;
        if (!contact.gives || bitset_has(contacts->stints->repeats, id) ||
            (contact.mutex != NO_ID && contact.mutex == giver->queue) ||
            !g_hash_table_lookup_extended(last_taken, contact.key, NULL, &found))
            continue;
        InvocationId taken = GPOINTER_TO_UINT(found);
        if (tree_call(tree, taken).end_ns >= tree_call(tree, id).start_ns)
            link = (Link){taken < stint->first || taken > stint->last ? stint->first : taken, id,
                          LINK_INFERRED};
    }
    return link;
}

static InvocationId first_after(const Stints *stints, const Stint *stint, InvocationId cause)
{
    STINT_FOR_EACH(id, stints, stint) {
        TreeCall call = tree_call(stints->tree, id);
        /* This neither started a thread that was slow to start, nor ended a wait that ran out. */
        if (call.role != ROLE_THREAD_START && !wait_timed_out(stints->tree, id) &&
            call.end_ns >= tree_call(stints->tree, cause).start_ns)
            return id;
    }
    return stint->last;
}

Link contacts_find_origin(Contacts *contacts, const Stint *stint)
{
    const Stints *stints = contacts->stints;
    TreeThreadId thread = tree_thread_of(stints->tree, stint->first);
    for (StintId id = stint->earlier; id != NO_ID; id = stints_get(stints, id)->earlier) {
        const Stint *giver = stints_get(stints, id);
        if (giver->first == NO_ID)
            continue;
        bool is_own = tree_thread_of(stints->tree, giver->first) == thread;
        Link link = is_own ? NO_LINK : find_contact(contacts, giver, stint);
        if (link.cause != NO_ID || (is_own && giver->is_certain))
            return link;
        /* It went by a way that leaves no trace, such as a queue without a lock. */
        if (giver->is_certain)
            return (Link){first_after(stints, stint, giver->anchor), giver->anchor, LINK_INFERRED};
    }
    return NO_LINK;
}
