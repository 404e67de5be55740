/* One lock, condition or other thing that boundary calls act on. */
#pragma once

#include "graphsh/model/tree.h"
#include "graphsh/objects/shared_memory.h"

typedef uint32_t ObjectId; /* from 0, in order of first use */

typedef enum {
    OBJECT_LOCK, /* a mutex, rwlock or spinlock */
    OBJECT_CONDITION,
    OBJECT_SEMAPHORE,
    OBJECT_BARRIER,
    OBJECT_FUTEX,
    OBJECT_CHANNEL, /* one descriptor of a socket, pipe, eventfd or file */
    OBJECT_KINDS
} ObjectKind;

typedef enum {
    OBJECT_BY_SYMBOL,
    OBJECT_BY_POINTER,
    OBJECT_BY_FUNCTION,
    OBJECT_BY_ENDPOINTS,
    OBJECT_BY_PROGRAM,
    OBJECT_BY_CLASS,
} ObjectNaming;

typedef struct {
    ObjectKind kind;
    ObjectNaming naming;
    const char *stem;   /* its name, but for the ordinal */
    uint32_t ordinal;   /* from 1, among those of one stem */
    InvocationId first; /* the first call on it, whose thread gives its trace and process */
    uint64_t address;   /* in that process; or a channel's handle */
    SharedPlace shared;
} Object;

static inline bool object_is_in_shared_memory(const Object *object)
{
    return object->shared.file != NO_ID;
}
