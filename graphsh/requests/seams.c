#include "graphsh/requests/seams.h"

#define FOR_EACH_BETWEEN(id, seams, earlier, later)                             \
    for (InvocationId id = (seams)->stints->next_call[earlier]; (id) < (later); \
         (id) = (seams)->stints->next_call[id])

void seams_init(Seams *seams, const Stints *stints)
{
    *seams = (Seams){stints, bitset_new(stints->places), bitset_new(stints->places)};
}

void seams_clear(Seams *seams)
{
    g_free(seams->opening);
    g_free(seams->closing);
}

void seams_learn_opening(Seams *seams, InvocationId wait, InvocationId read)
{
    FOR_EACH_BETWEEN(id, seams, wait, read)
        bitset_add(seams->opening, stints_place_of(seams->stints, id));
}

void seams_learn_closing(Seams *seams, InvocationId reply, InvocationId wait)
{
    FOR_EACH_BETWEEN(id, seams, reply, wait)
        bitset_add(seams->closing, stints_place_of(seams->stints, id));
}

InvocationId seams_find_opening(const Seams *seams, InvocationId earlier, InvocationId later)
{
    InvocationId first = later;
    FOR_EACH_BETWEEN(id, seams, earlier, later)
        first =
            bitset_has(seams->opening, stints_place_of(seams->stints, id)) ? MIN(first, id) : later;
    return first;
}

InvocationId seams_find_branch(const Seams *seams, InvocationId earlier, InvocationId later)
{
    /* The outermost caller of `later` that began after `earlier`. */
    InvocationId branch = later;
    for (InvocationId id = later; id != NO_ID && id > earlier;
         id = tree_parent_of(seams->stints->tree, id))
        branch = id;
    InvocationId first = branch == later ? later : seams->stints->next_call[branch];
    return MIN(first, seams_find_opening(seams, earlier, later));
}

InvocationId seams_find_end(const Seams *seams, InvocationId reply, InvocationId later)
{
    FOR_EACH_BETWEEN(id, seams, reply, later)
        if (!bitset_has(seams->closing, stints_place_of(seams->stints, id)))
            return id;
    return later;
}
