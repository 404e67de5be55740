/* The one thread that serves every Region: when its shim calls, and in regular rounds. A thread for
 * each would come out of the program's own limit on processes. */
#pragma once

#include "collector/os/yielding_lock.h"
#include "collector/shim/shared_memory.h"

typedef struct Server Server;

/* Called with the lock held, after every client has been served since `start_ns`, a time of
 * CLOCK_MONOTONIC. */
typedef void (*RoundHook)(void *context, uint64_t start_ns);

typedef struct {
    SharedMemory *memory;
    /* Called on the server's thread, with the lock held. It may remove its own client. */
    void (*serve)(void *context, bool was_called);
    void *context;
    uint32_t doorbell; /* the value that the server last saw */
} ServerClient;

/* `lock` guards the server and its clients. Do not hold it for these two. */
Server *server_new(YieldingLock *lock, RoundHook after_round, void *context, GError **error);
void server_free(Server *server);

/* The rest need the lock held. */

/* From now until its removal, Region.collector says that the collector lives. */
void server_add(Server *server, ServerClient *client);
void server_remove(Server *server, ServerClient *client);

/* Repairs Region.collector, and returns whether it was intact. */
bool server_check_client(const Server *server, const ServerClient *client);
