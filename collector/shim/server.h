/* The one thread that serves every Region: when its shim calls, and in regular rounds. A thread for
 * each would come out of the program's own limit on processes. */
#pragma once

#include "collector/os/yielding_lock.h"
#include "collector/shim/shared_memory.h"

typedef struct Server Server;

typedef struct {
    SharedMemory *memory;
    /* Called on the server's thread, with the lock held. It may remove its own client. */
    void (*serve)(void *context, bool was_called);
    void *context;
    uint32_t doorbell; /* the server's; as it was last seen */
} ServerClient;

/* `lock` guards the server and its clients. Do not hold it for these two. */
Server *server_new(YieldingLock *lock, GError **error);
void server_free(Server *server);

/* The rest need the lock held. */

/* From now until its removal, Region.collector says that the collector lives. */
void server_add(Server *server, ServerClient *client);
void server_remove(Server *server, ServerClient *client);

/* Puts Region.collector right, and returns whether it was so already. */
bool server_check_client(const Server *server, const ServerClient *client);
