#include "collector/shim/fork_tree.h"

#include "collector/os/procfs.h"
#include "collector/shim/drain.h"
#include "common/fail.h"

#include <errno.h>
#include <sys/random.h>

#define REAP_NS (100 * NS_PER_MS)

/* In each reaping, so that a thread is seen every second unless there are very many. */
enum { MAX_SAMPLED_THREADS = 50, REAPINGS_PER_SAMPLE = 10 };
/* These few are seen in every reaping: a thread that ends with its process gets no last reading. */
enum { FEW_THREADS = 16 };

struct Family {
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

/* Restores what the shim goes by, which a stray write could otherwise turn off in silence. */
static void guard_header(Family *family)
{
    const bool was_served = server_check_client(family->server, &family->client);
    if (!recording_check_gate(family->drain.recording, &family->gate) || !was_served)
        drain_report_damage(&family->drain);
}

static void sample_threads(Family *family)
{
    const GPtrArray *lanes = family->drain.lanes;
    const guint reapings = lanes->len <= FEW_THREADS ? 1 : REAPINGS_PER_SAMPLE;
    const guint cycle = MAX(lanes->len, MAX_SAMPLED_THREADS * reapings);
    for (int i = 0; i < MAX_SAMPLED_THREADS; i++) {
        const guint index = family->next_sampled++ % cycle;
        const Lane *lane = index < lanes->len ? lanes->pdata[index] : NULL;
        if (lane && lane->thread)
            traced_thread_sample(lane->thread);
    }
}

static void end(Family *family)
{
    Drain *drain = &family->drain;
    recording_remove_gate(drain->recording, &family->gate);
    server_remove(family->server, &family->client);
    drain_finish(drain, !shared_memory_is_in_use(&drain->memory));
    family->ended = true;
}

static void serve(void *context, bool was_called)
{
    Family *family = context;
    Drain *drain = &family->drain;
    guard_header(family);
    if (!was_called && !shared_memory_is_in_use(&drain->memory)) {
        end(family);
        family->on_end(family->context);
        return;
    }
    drain_all(drain);
    drain->memory.region->heartbeat++;
    const uint64_t now_ns = clock_now_ns(&drain->recording->clock);
    if (now_ns >= family->next_reap_ns) {
        drain_reap(drain);
        sample_threads(family);
        family->next_reap_ns = now_ns + REAP_NS;
    }
}

static bool start_serving(Family *family, Recording *recording, GError **error)
{
    Region *region = family->drain.memory.region;
    uint64_t seed = 0;
    if (getrandom(&seed, sizeof seed, 0) != sizeof seed)
        return fail(error, "cannot get random bytes: %s", g_strerror(errno));
    region->uses_tsc = recording->clock.uses_tsc;
    region->ring_limit = family->drain.memory.ring_limit;
    region->heartbeat = 1;
    region->next_stack = STACK_FIRST_REMEMBERED;
    /* Far from 0, which means none, and from wrapping. */
    region->next_token = seed >> 2 | UINT64_C(1) << 62;
    family->client =
        (ServerClient){.memory = &family->drain.memory, .serve = serve, .context = family};
    server_add(family->server, &family->client);
    recording_add_gate(recording, &family->gate, region);
    return true;
}

Family *family_new(Server *server, Tracee *founder, GHookFunc ended, void *context, int *shared_fd,
                   GError **error)
{
    Family *family = g_new0(Family, 1);
    family->server = server;
    family->on_end = ended;
    family->context = context;
    Drain *drain = &family->drain;
    drain_start(drain, founder);
    *shared_fd = -1;
    if (shared_memory_create(&drain->memory, error) &&
        ((*shared_fd = shared_memory_share(&drain->memory)) >= 0 ||
         fail(error, "cannot share memory through /proc: %s", g_strerror(errno))) &&
        start_serving(family, founder->recording, error))
        return family;
    drain_finish(drain, false);
    shared_memory_clear(&drain->memory);
    g_free(family);
    return NULL;
}

void family_drain(Family *family)
{
    if (family->ended)
        return;
    guard_header(family);
    drain_all(&family->drain);
}

void family_restate(Family *family)
{
    family->next_reap_ns = 0;
    if (!family->ended)
        drain_restate(&family->drain);
}

bool family_has_ended(const Family *family)
{
    RECORDING_LOCKED(family->drain.recording);
    return family->ended;
}

bool family_is_mapped_in(const Family *family, const char *maps)
{
    return procfs_maps_have_memfd(maps, family->drain.memory.inode);
}

void family_free(Family *family)
{
    RECORDING_LOCKED(family->drain.recording);
    if (!family->ended) {
        guard_header(family);
        end(family);
    }
    shared_memory_clear(&family->drain.memory);
    g_free(family);
}
