#include "collector/shim/fork_tree.h"

#include "collector/os/procfs.h"
#include "collector/shim/drain.h"
#include "collector/shim/drain_lifetime.h"
#include "collector/shim/ring_reading.h"
#include "common/fail.h"

#include <errno.h>
#include <sys/random.h>

#define REAP_NS (100 * NS_PER_MS)

/* Each reaping reads some threads, so that each is read every second unless there are very many. */
enum { MAX_SAMPLED_THREADS = 50, REAPINGS_PER_SAMPLE = 10 };
/* This few are read every time, as a thread that ends with its process gets no last reading. */
enum { FEW_THREADS = 16 };

struct ForkTree {
    Drain drain;
    Gate gate;
    Server *server;
    ServerClient client;
    GHookFunc on_end;
    void *context;
    uint32_t next_sampled;
    uint64_t next_reap_ns;
    bool ended;
};

/* Repairs the Region's header, where a stray write could silently turn recording off. */
static void guard_header(ForkTree *tree)
{
    const bool was_served = server_check_client(tree->server, &tree->client);
    if (!recording_check_gate(tree->drain.recording, &tree->gate) || !was_served)
        drain_report_damage(&tree->drain);
}

static void sample_threads(ForkTree *tree)
{
    const GPtrArray *readers = tree->drain.readers;
    const guint reapings = readers->len <= FEW_THREADS ? 1 : REAPINGS_PER_SAMPLE;
    const guint cycle = MAX(readers->len, MAX_SAMPLED_THREADS * reapings);
    for (int i = 0; i < MAX_SAMPLED_THREADS; i++) {
        const guint index = tree->next_sampled++ % cycle;
        const RingReader *reader = index < readers->len ? readers->pdata[index] : NULL;
        if (reader && reader->thread)
            traced_thread_sample(reader->thread);
    }
}

static void end(ForkTree *tree)
{
    Drain *drain = &tree->drain;
    recording_remove_gate(drain->recording, &tree->gate);
    server_remove(tree->server, &tree->client);
    drain_finish(drain, !shared_memory_is_in_use(&drain->memory));
    tree->ended = true;
}

static void serve(void *context, bool was_called)
{
    ForkTree *tree = context;
    Drain *drain = &tree->drain;
    guard_header(tree);
    if (!was_called && !shared_memory_is_in_use(&drain->memory)) {
        end(tree);
        tree->on_end(tree->context);
        return;
    }
    drain_all(drain);
    drain->memory.region->heartbeat++;
    const uint64_t now_ns = clock_now_ns(&drain->recording->clock);
    if (now_ns >= tree->next_reap_ns) {
        drain_reap(drain);
        sample_threads(tree);
        tree->next_reap_ns = now_ns + REAP_NS;
    }
}

static bool start_serving(ForkTree *tree, Recording *recording, bool knows_filters, GError **error)
{
    Region *region = tree->drain.memory.region;
    uint64_t seed = 0;
    CipherBlock key = {0};
    if (getrandom(&seed, sizeof seed, 0) != sizeof seed ||
        (recording->frames_protocols && getrandom(&key, sizeof key, 0) != sizeof key))
        return fail(error, "cannot get random bytes: %s", g_strerror(errno));
    tree->drain.keys = payload_keys_new(&key);
    region->first_key = key;
    region->uses_tsc = recording->clock.uses_tsc;
    region->may_read_cpu = knows_filters;
    region->ring_limit = tree->drain.memory.ring_limit;
    region->heartbeat = 1;
    region->next_stack = STACK_FIRST_REMEMBERED;
    /* Far from 0, which means none, and from wrapping. */
    region->next_token = seed >> 2 | UINT64_C(1) << 62;
    tree->client = (ServerClient){.memory = &tree->drain.memory, .serve = serve, .context = tree};
    server_add(tree->server, &tree->client);
    recording_add_gate(recording, &tree->gate, region);
    return true;
}

ForkTree *fork_tree_new(Server *server, GuestListeners *guests, Tracee *root, bool is_attached,
                        GHookFunc ended, void *context, int *shared_fd, GError **error)
{
    ForkTree *tree = g_new0(ForkTree, 1);
    tree->server = server;
    tree->on_end = ended;
    tree->context = context;
    Drain *drain = &tree->drain;
    drain_start(drain, root);
    drain->guests = guests;
    *shared_fd = -1;
    if (shared_memory_create(&drain->memory, error) &&
        ((*shared_fd = shared_memory_share(&drain->memory)) >= 0 ||
         fail(error, "cannot share memory through /proc: %s", g_strerror(errno))) &&
        start_serving(tree, root->recording,
                      is_attached || !procfs_has_own_seccomp_filter(root->pid), error))
        return tree;
    drain_finish(drain, false);
    shared_memory_clear(&drain->memory);
    g_free(tree);
    return NULL;
}

void fork_tree_drain(ForkTree *tree)
{
    if (tree->ended)
        return;
    guard_header(tree);
    drain_all(&tree->drain);
}

void fork_tree_restate(ForkTree *tree)
{
    tree->next_reap_ns = 0;
    if (!tree->ended)
        drain_restate(&tree->drain);
}

bool fork_tree_has_ended(const ForkTree *tree)
{
    RECORDING_LOCKED(tree->drain.recording);
    return tree->ended;
}

bool fork_tree_is_mapped_in(const ForkTree *tree, const char *maps)
{
    return procfs_maps_have_memfd(maps, tree->drain.memory.inode);
}

void fork_tree_free(ForkTree *tree)
{
    RECORDING_LOCKED(tree->drain.recording);
    if (!tree->ended) {
        guard_header(tree);
        end(tree);
    }
    shared_memory_clear(&tree->drain.memory);
    g_free(tree);
}
