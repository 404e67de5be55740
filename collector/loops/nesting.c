#include "collector/loops/nesting.h"

#include "trace/summary.h"

void nesting_free(Nesting *nesting)
{
    g_free(nesting->block_at);
    g_free(nesting->position_of);
    g_free(nesting->first_predecessor);
    g_free(nesting->predecessors);
    g_array_unref(nesting->loops);
    g_free(nesting);
}

static bool order_in_reverse_postorder(Nesting *nesting)
{
    const FlowGraph *graph = nesting->graph;
    g_autofree uint32_t *path = g_new0(uint32_t, graph->block_count);
    g_autofree uint32_t *followed = no_ids_new(graph->block_count);
    uint32_t depth = 1, left = graph->block_count;
    followed[0] = 0;
    while (depth > 0) {
        const uint32_t index = path[depth - 1];
        const FlowBlock *block = &graph->blocks[index];
        if (block->how_it_ends == BLOCK_UNRESOLVED)
            return false;
        if (followed[index] == block->successor_count) {
            nesting->position_of[index] = --left;
            nesting->block_at[left] = index;
            depth--;
            continue;
        }
        const uint32_t next = graph->successors[block->first_successor + followed[index]++];
        if (followed[next] == NO_ID) {
            followed[next] = 0;
            path[depth++] = next;
        }
    }
    return left == 0;
}

static void list_predecessors(Nesting *nesting)
{
    const uint32_t count = nesting->graph->block_count;
    g_free(nesting->first_predecessor);
    uint32_t *first = nesting->first_predecessor = g_new0(uint32_t, count + 1);
    for (uint32_t at = 0; at < count; at++)
        for (uint32_t i = 0; i < nesting_block(nesting, at)->successor_count; i++)
            first[nesting_successor(nesting, at, i)]++;
    for (uint32_t at = 0; at < count; at++)
        first[at + 1] += first[at];
    nesting->predecessors = g_renew(uint32_t, nesting->predecessors, first[count] + 1);
    for (uint32_t at = count; at-- > 0;)
        for (uint32_t i = 0; i < nesting_block(nesting, at)->successor_count; i++)
            nesting->predecessors[--first[nesting_successor(nesting, at, i)]] = at;
}

/* By position. A head belongs to the loop around its own. */
typedef struct {
    uint32_t enclosing; /* the head of the innermost loop, or NO_ID */
    uint32_t size;      /* in blocks: 1, or for a head all of its loop's */
    uint32_t height;    /* for a head, how deeply loops are nested from it down; else 0 */
    uint32_t next_free; /* for a head, where the next member goes in the new order */
} Member;

static uint32_t outermost(const Member *members, uint32_t at)
{
    while (members[at].enclosing != NO_ID)
        at = members[at].enclosing;
    return at;
}

static void push_predecessors(const Nesting *nesting, uint32_t at, uint32_t least, GArray *pending)
{
    for (uint32_t i = nesting->first_predecessor[at]; i < nesting->first_predecessor[at + 1]; i++)
        if (nesting->predecessors[i] >= least)
            g_array_append_val(pending, nesting->predecessors[i]);
}

/* Walks back from the jumps to `head`. To get above it, the walk must have found another way in. */
static bool gather_loop(const Nesting *nesting, Member *members, uint32_t head, GArray *pending)
{
    push_predecessors(nesting, head, head, pending);
    members[head].height = pending->len > 0;
    while (pending->len > 0) {
        const uint32_t at = outermost(members, g_array_index(pending, uint32_t, pending->len - 1));
        g_array_set_size(pending, pending->len - 1);
        if (at < head)
            return false;
        if (at == head)
            continue;
        members[at].enclosing = head;
        members[head].size += members[at].size;
        members[head].height = MAX(members[head].height, members[at].height + 1);
        push_predecessors(nesting, at, 0, pending);
    }
    return members[head].height <= SUMMARY_MAX_DEPTH;
}

static int compare_heads(const void *left, const void *right)
{
    return ((const NestedLoop *)left)->head < ((const NestedLoop *)right)->head ? -1 : 1;
}

static void keep_loops_together(Nesting *nesting, Member *members)
{
    const uint32_t count = nesting->graph->block_count;
    uint32_t outside = 0;
    for (uint32_t at = 0; at < count; at++) {
        Member *member = &members[at];
        uint32_t *next =
            member->enclosing == NO_ID ? &outside : &members[member->enclosing].next_free;
        const NestedLoop span = {*next, *next + member->size};
        nesting->position_of[nesting->block_at[at]] = span.head;
        member->next_free = span.head + 1;
        *next = span.end;
        if (member->height > 0)
            g_array_append_val(nesting->loops, span);
    }
    for (uint32_t index = 0; index < count; index++)
        nesting->block_at[nesting->position_of[index]] = index;
    g_array_sort(nesting->loops, compare_heads);
}

Nesting *nesting_find(const FlowGraph *graph)
{
    const uint32_t count = graph->block_count;
    g_autoptr(Nesting) nesting = g_new(Nesting, 1);
    *nesting =
        (Nesting){graph, no_ids_new(count), no_ids_new(count), .loops = ARRAY_OF(NestedLoop)};
    if (!order_in_reverse_postorder(nesting))
        return NULL;
    list_predecessors(nesting);
    g_autofree Member *members = g_new(Member, count);
    g_autoptr(GArray) pending = ARRAY_OF(uint32_t);
    for (uint32_t at = 0; at < count; at++)
        members[at] = (Member){.enclosing = NO_ID, .size = 1};
    for (uint32_t at = count; at-- > 0;)
        if (!gather_loop(nesting, members, at, pending))
            return NULL;
    keep_loops_together(nesting, members);
    list_predecessors(nesting);
    return g_steal_pointer(&nesting);
}
