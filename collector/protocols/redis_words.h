/* The words of Redis and Valkey that may reach a trace. */
#pragma once

#include "collector/protocols/framer.h"

/* The commands that change how a connection is framed, and all the others. */
typedef enum {
    REDIS_UNKNOWN,
    REDIS_ORDINARY,
    REDIS_HANDSHAKE,
    REDIS_CLIENT,
    REDIS_PING,
    REDIS_PUBLISH,
    REDIS_REPLCONF,
    REDIS_RESET,
    REDIS_SUBSCRIPTION, /* subscribes or unsubscribes, and is confirmed once for each channel */
    REDIS_SYNC,
} RedisCommand;

enum { MAX_REDIS_COMMAND_BYTES = 32 };

/* Sets `*name` to the command in capitals with a NUL after it, or to nothing if it is unknown. The
 * name of a module's command is put in `buffer`. */
RedisCommand redis_command(Word word, Word *name, char buffer[MAX_REDIS_COMMAND_BYTES + 1]);

/* The code that an error begins with. A script can choose any text, so others become "ERR". */
const char *redis_error_code(Word text);
