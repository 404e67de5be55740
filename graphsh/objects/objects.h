/* The things that boundary calls act on, each with a dense id and a name. Finding them takes linear
 * time, and 1 to 4 bytes an invocation.
 *
 * An object belongs to one process image, unless it lies in shared memory: then it is known by file
 * and offset, in all the traces of its host. A lock ends when it is destroyed or initialised again,
 * or its module is unloaded; what then lies at its address is another. */
#pragma once

#include "graphsh/model/context.h"
#include "graphsh/model/narrow_ids.h"
#include "graphsh/objects/object.h"
#include "graphsh/objects/wrappers.h"

/* What a condition wait acts on. */
typedef struct {
    ObjectId condition, mutex;
} ObjectPair;

/* Only objects.c and the functions here use these fields. */
typedef struct {
    const CallTree *tree;
    NarrowIds entries; /* by invocation: its object or, for a condition wait, the index of a pair */
    GArray *lives, *pairs;
    GStringChunk *strings;
    Wrappers *wrappers;
    Bitset *failed; /* the instant lock calls whose result is not 0 */
    bool has_own_locks;
} Objects;

extern const Analysis objects_analysis;
const Objects *context_objects(Context *context);

uint32_t objects_count(const Objects *objects);
const Object *objects_get(const Objects *objects, ObjectId id);

static inline const ObjectPair *objects_pair_of(const Objects *objects, InvocationId wait)
{
    return &g_array_index(objects->pairs, ObjectPair, narrow_ids_get(&objects->entries, wait));
}

/* As objects_of(), for a call that is known to be no condition wait. It reads less memory. */
static inline ObjectId objects_of_non_wait(const Objects *objects, InvocationId id)
{
    return narrow_ids_get(&objects->entries, id);
}

/* What an invocation acts on, or NO_ID. For a condition wait, the condition. */
static inline ObjectId objects_of(const Objects *objects, InvocationId id)
{
    return tree_role_of(objects->tree, id) == ROLE_COND_WAIT
               ? objects_pair_of(objects, id)->condition
               : narrow_ids_get(&objects->entries, id);
}

/* The mutex that a condition wait gives up and takes again; NO_ID for any other invocation. */
static inline ObjectId objects_mutex_of(const Objects *objects, InvocationId id)
{
    return tree_role_of(objects->tree, id) == ROLE_COND_WAIT ? objects_pair_of(objects, id)->mutex
                                                             : NO_ID;
}

/* Whichever of those two is a lock, or NO_ID. */
static inline ObjectId objects_lock_of(const Objects *objects, InvocationId id)
{
    const Role role = tree_role_of(objects->tree, id);
    return role >= ROLE_LOCK && role <= ROLE_LOCK_DESTROY ? narrow_ids_get(&objects->entries, id)
                                                          : objects_mutex_of(objects, id);
}

/* Whether an instant lock call failed. It reads less memory than the call itself. */
static inline bool objects_instant_failed(const Objects *objects, InvocationId id)
{
    return bitset_has(objects->failed, id);
}

/* The function that a boundary call was made for: its nearest caller that is no mere wrapper.
 * No two threads may ask at once. */
TreeFunctionId objects_user_of(const Objects *objects, InvocationId id);

/* An own lock is one that the program's own lock functions act on, or use beneath them. Some of the
 * calls on it may be missing. */
bool objects_have_own_locks(const Objects *objects);
bool objects_is_own_lock(const Objects *objects, ObjectId id);

/* Whether it lies in a module's data. */
bool objects_is_static(const Objects *objects, ObjectId id);

/* Whether it may be several objects that followed each other at one address: it lies in no module
 * or shared memory, and no call made or ended it, as with a std::mutex. */
bool objects_may_be_several(const Objects *objects, ObjectId id);

/* The object that a fork copied it from, or NO_ID. */
ObjectId objects_original(const Objects *objects, ObjectId id);

/* When it was destroyed or replaced, as from tree_call(); UINT64_MAX if never. */
uint64_t objects_end_ns(const Objects *objects, ObjectId id);

/* "server.queue.mutex", "lock in Pool::Pool #2". No two objects of one process have the same name.
 * A forked child's copy of an object has the name of the original. */
void objects_append_name(const Objects *objects, ObjectId id, GString *text);

const char *object_kind_name(ObjectKind kind);
const char *object_naming_name(ObjectNaming naming);
