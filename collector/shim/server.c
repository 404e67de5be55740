#include "collector/shim/server.h"

#include "collector/os/clock.h"
#include "collector/shim/stall_limit.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ROUND_NS (20 * NS_PER_MS)

/* The server sleeps on the doorbells of the clients that called last, and polls the others. */
enum { MAX_WATCHED = 64 };
#define POLL_NS (2 * NS_PER_MS)

struct Server {
    YieldingLock *lock;
    RoundHook after_round;
    void *context;
    GThread *thread;
    _Atomic uint32_t tid;
    _Atomic uint32_t doorbell; /* for while it has no client */
    GPtrArray *clients;        /* the latest caller first */
    guint most_watched;
    /* A robust pthread mutex would keep this list in memory that the program can overwrite. */
    struct robust_list_head robust;
    uint64_t next_round_ns;
    StallLimit limit;
    bool stopping;
};

static ServerClient *client_at(const Server *server, guint index)
{
    return server->clients->pdata[index];
}

static Region *region_at(const Server *server, guint index)
{
    return client_at(server, index)->memory->region;
}

static void serve_clients(Server *server)
{
    const uint64_t now_ns = clock_system_ns(CLOCK_MONOTONIC);
    const bool is_round = now_ns >= server->next_round_ns;
    if (is_round) {
        server->next_round_ns = now_ns + ROUND_NS;
        stall_limit_note_round(&server->limit, ROUND_NS, now_ns, stall_limit_read_runnable_ns);
    }
    bool serves_all = true;
    for (guint i = 0; i < server->clients->len; i++) {
        ServerClient *client = client_at(server, i);
        const uint32_t doorbell = client->memory->region->doorbell;
        const bool was_called = doorbell != client->doorbell;
        serves_all &= was_called;
        if (!was_called && !is_round)
            continue;
        client->doorbell = doorbell;
        client->memory->region->patience_ms = stall_limit_ms(&server->limit);
        if (was_called && i > 0)
            g_ptr_array_insert(server->clients, 0, g_ptr_array_steal_index(server->clients, i));
        const guint count = server->clients->len;
        client->serve(client->context, was_called);
        i -= count - server->clients->len;
        /* A program that has just been launched waits for the main thread to admit it. */
        yielding_lock_yield(server->lock);
    }
    /* What has just been read is still in the cache. */
    if (is_round || serves_all)
        server->after_round(server->context, now_ns);
}

/* False if the kernel cannot, as before Linux 5.16. */
static bool wait_for_any(struct futex_waitv *words, guint count, uint64_t deadline_ns)
{
    const struct timespec deadline = {(time_t)(deadline_ns / NS_PER_S),
                                      (long)(deadline_ns % NS_PER_S)};
    return syscall(SYS_futex_waitv, words, count, 0, &deadline, CLOCK_MONOTONIC) >= 0 ||
           (errno != ENOSYS && errno != EPERM);
}

static void set_sleeping(const Server *server, bool sleeping)
{
    for (guint i = 0; i < MIN(server->clients->len, server->most_watched); i++)
        region_at(server, i)->sleeping = sleeping;
}

static _Atomic uint32_t *first_doorbell(Server *server)
{
    return server->clients->len ? &region_at(server, 0)->doorbell : &server->doorbell;
}

/* A Region may be unmapped while the lock is not held, so only the kernel looks at one then. */
static void await_call(Server *server)
{
    const guint count = MIN(server->clients->len, server->most_watched);
    struct futex_waitv words[MAX_WATCHED];
    for (guint i = 0; i < count; i++) {
        words[i] = (struct futex_waitv){.val = client_at(server, i)->doorbell,
                                        .uaddr = (uintptr_t)&region_at(server, i)->doorbell,
                                        .flags = FUTEX_32};
        if (region_at(server, i)->doorbell != words[i].val)
            return;
    }
    _Atomic uint32_t *first = first_doorbell(server);
    const uint32_t first_value = count ? (uint32_t)words[0].val : *first;
    const uint64_t now_ns = clock_system_ns(CLOCK_MONOTONIC);
    const uint64_t deadline_ns =
        count < server->clients->len ? now_ns + POLL_NS : MAX(server->next_round_ns, now_ns);
    set_sleeping(server, true);
    g_mutex_unlock(&server->lock->mutex);
    const bool refused = count > 1 && !wait_for_any(words, count, deadline_ns);
    if (count <= 1)
        futex_wait(first, first_value, deadline_ns - now_ns);
    yielding_lock_take(server->lock);
    set_sleeping(server, false);
    if (refused)
        server->most_watched = 1;
}

static void *run(void *data)
{
    Server *server = data;
    syscall(SYS_set_robust_list, &server->robust, sizeof server->robust);
    server->tid = (uint32_t)gettid();
    futex_wake(&server->tid);
    yielding_lock_take(server->lock);
    for (; !server->stopping; serve_clients(server))
        await_call(server);
    g_mutex_unlock(&server->lock->mutex);
    return NULL;
}

/* Call it before changing the list of clients. */
static void wake(Server *server)
{
    _Atomic uint32_t *doorbell = first_doorbell(server);
    ++*doorbell;
    futex_wake(doorbell);
}

Server *server_new(YieldingLock *lock, RoundHook after_round, void *context, GError **error)
{
    Server *server = g_new(Server, 1);
    *server = (Server){.lock = lock,
                       .after_round = after_round,
                       .context = context,
                       .clients = g_ptr_array_new(),
                       .most_watched = MAX_WATCHED,
                       .robust = {.list.next = &server->robust.list,
                                  .futex_offset = PAGE_BYTES + offsetof(Region, collector)}};
    server->thread = g_thread_try_new("heddle-server", run, server, error);
    while (server->thread && !server->tid)
        futex_wait(&server->tid, 0, ROUND_NS);
    if (!server->thread)
        g_clear_pointer(&server, server_free);
    return server;
}

void server_free(Server *server)
{
    yielding_lock_take(server->lock);
    server->stopping = true;
    wake(server);
    g_mutex_unlock(&server->lock->mutex);
    if (server->thread)
        g_thread_join(server->thread);
    g_ptr_array_unref(server->clients);
    g_free(server);
}

/* The kernel clears only 2,048 robust futexes. Other shims take a dead collector for stopped. */
void server_add(Server *server, ServerClient *client)
{
    struct robust_list *entry = client->memory->page_before;
    entry->next = server->robust.list.next;
    atomic_thread_fence(memory_order_release);
    server->robust.list.next = entry;
    client->memory->region->collector = server->tid;
    client->memory->region->patience_ms = stall_limit_ms(&server->limit);
    wake(server);
    g_ptr_array_insert(server->clients, 0, client);
}

void server_remove(Server *server, ServerClient *client)
{
    const struct robust_list *entry = client->memory->page_before;
    client->memory->region->collector = 0;
    struct robust_list *before = &server->robust.list;
    while (before->next != entry)
        before = before->next;
    before->next = entry->next;
    wake(server);
    g_ptr_array_remove(server->clients, client);
}

bool server_check_client(const Server *server, const ServerClient *client)
{
    Region *region = client->memory->region;
    const bool was_right = region->collector == server->tid;
    if (!was_right)
        region->collector = server->tid;
    return was_right;
}
