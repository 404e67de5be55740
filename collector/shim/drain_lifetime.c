#include "collector/shim/drain_lifetime.h"

#include "collector/shim/drain.h"
#include "collector/shim/ring_notes.h"
#include "collector/shim/verifier.h"

#include <sys/mman.h>

/* Keeps a ring from being taken while the collector frees it. */
#define OWNER_COLLECTOR UINT64_MAX

void drain_start(Drain *drain, Tracee *root)
{
    drain->recording = root->recording;
    drain->tasks = root->tasks;
    drain->probes = code_probes(root->tasks->code);
    drain->root = root;
    drain->verifiers = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)verifier_free);
    drain->ringless_thread = NO_ID;
    drain->ringless_read_ns = clock_now_ns(&drain->recording->clock);
    drain->tracees = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    drain->readers = g_ptr_array_new_with_free_func(g_free);
    remembered_stacks_init(&drain->stacks);
    drain->own_sites = g_hash_table_new(NULL, NULL);
}

static void reap_ring(Drain *drain, uint32_t index)
{
    RingReader *reader = drain->readers->pdata[index];
    if (!reader->thread || traced_thread_is_alive(reader->thread))
        return;
    /* Either no new thread has inherited the ring and none now can, or draining will meet it. */
    _Atomic uint64_t *owner = &drain->memory.region->owners[index];
    uint64_t dead = reader->owner;
    const bool is_ours = atomic_compare_exchange_strong(owner, &dead, OWNER_COLLECTOR);
    drain_ring(drain, reader);
    if (is_ours) {
        reader_end_thread(reader, true);
        /* The next thread finds the pages there, or ring_use_review() frees them in a while. It
         * cannot if this one died in the middle of an append. */
        if (reader->ring->state == RING_WRITING || reader->ring->claimed > reader->tail)
            shared_memory_release_slots(&drain->memory, index);
        *owner = 0;
    }
}

void drain_reap(Drain *drain)
{
    for (guint i = 0; i < drain->readers->len; i++) {
        RingReader *reader = drain->readers->pdata[i];
        reap_ring(drain, i);
        ring_use_review(&reader->use, reader->ring, reader->tail, &drain->memory, i);
    }
    tracee_reap_found_threads(drain->root);
    /* A dead process's last threads, and its children, may still be unread. */
    g_autoptr(GPtrArray) dead = g_ptr_array_new();
    HASH_TABLE_FOR_EACH(drain->tracees, token, tracee)
        if (tracee != drain->root && !((Tracee *)tracee)->thread_count && !tracee_is_alive(tracee))
            g_ptr_array_add(dead, token);
    if (dead->len)
        drain_all(drain);
    for (guint i = 0; i < dead->len; i++) {
        Tracee *tracee = g_hash_table_lookup(drain->tracees, dead->pdata[i]);
        if (!tracee->thread_count) {
            payload_keys_end_process(drain->keys, *(const uint64_t *)dead->pdata[i]);
            g_hash_table_remove(drain->tracees, dead->pdata[i]);
            g_hash_table_remove(drain->verifiers, tracee);
            tracee_end(tracee);
            tracee_free(tracee);
        }
    }
    if (!drain->root->thread_count && !tracee_is_alive(drain->root))
        tracee_end(drain->root);
}

void drain_restate(Drain *drain)
{
    drain->ringless_thread = NO_ID;
    drain->ringless_read_ns = 0;
    drain->memory.region->trace_number++;
    for (size_t i = 0; i < UNWANTED_STREAMS; i++)
        drain->memory.region->unwanted[i] = 0;
    remembered_stacks_restart(&drain->stacks);
    tracee_restate(drain->root);
    HASH_TABLE_FOR_EACH(drain->tracees, key, tracee)
        if (tracee != drain->root)
            tracee_restate(tracee);
    for (guint i = 0; i < drain->readers->len; i++) {
        RingReader *reader = drain->readers->pdata[i];
        reader->last_ns = 0;
        g_clear_pointer(&reader->probed, probed_calls_free);
        memset(reader->passing, 0, sizeof reader->passing);
        reader->ring->last_address_key = 0;
        if (reader->thread)
            traced_thread_restate(reader->thread);
    }
}

void drain_finish(Drain *drain, bool ended)
{
    if (drain->memory.region)
        drain_all(drain);
    for (guint i = 0; i < drain->readers->len; i++) {
        RingReader *reader = drain->readers->pdata[i];
        if (reader->thread && !ended)
            traced_thread_sample(reader->thread);
        reader_end_thread(reader,
                          ended || (reader->thread && !traced_thread_is_alive(reader->thread)));
        munmap(reader->ring, sizeof(Ring));
        g_free(reader->context);
    }
    if (!ended && drain->memory.region)
        shared_memory_release_rings(drain->memory.fd);
    g_hash_table_unref(drain->verifiers);
    g_autoptr(GList) tracees = g_hash_table_get_values(drain->tracees);
    tracees = g_list_prepend(g_list_remove_all(tracees, drain->root), drain->root);
    for (const GList *item = tracees; item; item = item->next) {
        if (ended || !tracee_is_alive(item->data))
            tracee_end(item->data);
        tracee_free(item->data);
    }
    g_hash_table_unref(drain->tracees);
    g_ptr_array_unref(drain->readers);
    remembered_stacks_clear(&drain->stacks);
    g_hash_table_unref(drain->own_sites);
    g_clear_pointer(&drain->keys, payload_keys_free);
}
