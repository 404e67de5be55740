#include "graphsh/requests/rounds.h"

#include "common/id_table.h"

/* A thread's loop is taken to be the innermost caller of all its calls since the read. A branch is
 * an invocation directly beneath that. */
typedef struct {
    StintId stint;          /* or NO_ID */
    InvocationId last_call; /* noted so far */
    InvocationId asking;    /* the branch that holds the read */
    enum { ROUND_ASKING, ROUND_WORKING, ROUND_GIVEN, ROUND_OVER } phase;
    bool repeats; /* the branch that holds the last call does */
} Round;

struct Rounds {
    const CallTree *tree;
    Round *by_thread;
    GHashTable
        *branches; /* by thread and function: `asking` of the last round with such a branch */
};

Rounds *rounds_new(const CallTree *tree)
{
    Rounds *rounds = g_new(Rounds, 1);
    *rounds = (Rounds){tree, g_new(Round, tree_summary(tree)->threads), id_table_new()};
    for (TreeThreadId thread = 0; thread < tree_summary(tree)->threads; thread++)
        rounds->by_thread[thread] = (Round){.stint = NO_ID};
    return rounds;
}

void rounds_free(Rounds *rounds)
{
    g_free(rounds->by_thread);
    g_hash_table_unref(rounds->branches);
    g_free(rounds);
}

void rounds_begin(Rounds *rounds, StintId stint, InvocationId read)
{
    rounds->by_thread[tree_thread_of(rounds->tree, read)] =
        (Round){stint, read, read, ROUND_ASKING, false};
}

/* The outermost of `id` and its callers that began after `earlier`. */
static InvocationId outermost_after(const CallTree *tree, InvocationId id, InvocationId earlier)
{
    while (tree_parent_of(tree, id) != NO_ID && tree_parent_of(tree, id) > earlier)
        id = tree_parent_of(tree, id);
    return id;
}

static void enter_branch(Rounds *rounds, Round *round, InvocationId branch)
{
    const CallTree *tree = rounds->tree;
    InvocationId asking = outermost_after(tree, round->asking, tree_parent_of(tree, branch));
    if (asking != round->asking) /* the loop lies further out than was supposed */
        round->phase = ROUND_ASKING;
    round->asking = asking;

    TreeThreadId thread = tree_thread_of(tree, branch);
    TreeFunctionId function = tree_function_of(tree, branch);
    bool asks = function == tree_function_of(tree, asking);
    if (round->phase == ROUND_GIVEN && asks)
        round->phase = ROUND_OVER;
    else if (round->phase < ROUND_GIVEN)
        round->phase = asks ? ROUND_ASKING : ROUND_WORKING;
    if (round->phase != ROUND_OVER)
        id_table_set(rounds->branches, thread, function, asking);
    round->repeats = round->phase == ROUND_OVER &&
                     (asks || id_table_get(rounds->branches, thread, function) == asking);
}

bool rounds_note_call(Rounds *rounds, StintId stint, InvocationId id)
{
    Round *round = &rounds->by_thread[tree_thread_of(rounds->tree, id)];
    if (round->stint != stint)
        return false;
    InvocationId entered = outermost_after(rounds->tree, id, round->last_call);
    round->last_call = id;
    if (tree_parent_of(rounds->tree, entered) < round->asking)
        enter_branch(rounds, round, entered);
    Role role = tree_role_of(rounds->tree, id);
    if (round->phase == ROUND_WORKING && (role == ROLE_UNLOCK || role == ROLE_SEND))
        round->phase = ROUND_GIVEN;
    return round->repeats;
}
