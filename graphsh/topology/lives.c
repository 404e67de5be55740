#include "graphsh/topology/lives.h"

#include "common/id_table.h"
#include "graphsh/causes/channels.h"
#include "graphsh/profile/threads.h"
#include "graphsh/profile/waiting.h"

#include <string.h>
#include <sys/wait.h>

/* What is needed of a life only while they are linked. */
typedef struct {
    uint32_t pid;
    CallId birth;  /* the call that began it, or NO_ID */
    bool is_busy;  /* its image made a thread or process, or moved bytes */
    LifeId before; /* for a leader: the latest earlier one with its pid, or NO_ID */
} Extra;

typedef struct {
    Lives *lives;
    Extra *extras;
    GHashTable *creations; /* InvocationId by trace and CallId */
    GHashTable *by_pid;    /* the latest leader, by trace and pid */
    GArray *reapings;      /* of InvocationId: waits that saw a child end */
} Linker;

static const char *without_folder(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* Finds the traces, and where each one's lives begin. Returns the number of lives. */
static uint32_t number_lives(Lives *lives)
{
    g_autoptr(GHashTable) firsts = id_table_new();
    uint32_t count = 0;
    for (TreeThreadId id = 0; id < tree_summary(lives->tree)->threads; id++) {
        const TreeThread *thread = tree_thread(lives->tree, id);
        if (!thread->trace)
            continue;
        if (id_table_get(firsts, (uintptr_t)thread->trace, 0) == NO_ID) {
            id_table_set(firsts, (uintptr_t)thread->trace, 0, count);
            g_ptr_array_add(lives->traces, (void *)thread->trace);
            count += trace_summary(thread->trace)->threads;
        }
        lives->of_thread[id] =
            id_table_get(firsts, (uintptr_t)thread->trace, 0) + thread->trace_thread;
    }
    for (TreeThreadId id = 0; id < tree_summary(lives->tree)->threads; id++)
        if (!tree_thread(lives->tree, id)->trace)
            lives->of_thread[id] = count++;
    return count;
}

static LifeId *find_leaders(const Trace *trace, LifeId first)
{
    LifeId *leaders = g_new(LifeId, trace_summary(trace)->processes);
    for (ProcessId id = 0; id < trace_summary(trace)->processes; id++)
        leaders[id] = NO_ID;
    for (ThreadId id = trace_summary(trace)->threads; id-- > 0;)
        leaders[trace_thread(trace, id)->process] = first + id;
    for (ThreadId id = trace_summary(trace)->threads; id-- > 0;) {
        const TraceThread *thread = trace_thread(trace, id);
        if (thread->tid == trace_process(trace, thread->process)->pid)
            leaders[thread->process] = first + id;
    }
    return leaders;
}

/* `known` is any thread of the trace. */
static void add_trace(const Linker *linker, const TreeThread *known, LifeId first)
{
    const Trace *trace = known->trace;
    g_autofree LifeId *leaders = find_leaders(trace, first);
    for (ThreadId id = 0; id < trace_summary(trace)->threads; id++) {
        const TraceThread *thread = trace_thread(trace, id);
        const TraceProcess *process = trace_process(trace, thread->process);
        const TraceThreadState *state = trace_thread_state(trace, id);
        const TreeThread timed = {
            .trace = trace, .trace_thread = id, .origin_ns = known->origin_ns};
        Life *life = &linker->lives->all[first + id];
        Extra *extra = &linker->extras[first + id];
        life->trace = trace;
        life->trace_thread = id;
        life->leader = leaders[thread->process];
        life->is_main = life->leader == first + id;
        life->program = without_folder(process->program);
        life->name = state->name ? state->name : "";
        life->start_ns = known->origin_ns + thread->start_ns;
        life->end_ns = waiting_thread_end_ns(&timed);
        life->cpu_ns = state->cpu_ns;
        life->has_all_cpu = state->has_all_cpu;
        life->has_exited = state->exited;
        extra->pid = process->pid;
        extra->birth = trace_thread_creator(trace, id);
        if (!life->is_main)
            linker->extras[life->leader].is_busy = true;
        else if (process->origin == ORIGIN_FORK && process->parent != NO_ID)
            life->creator = leaders[process->parent];
    }
}

static void add_lives(const Linker *linker)
{
    Lives *lives = linker->lives;
    for (LifeId id = 0; id < lives->count; id++) {
        lives->all[id] = (Life){.thread = NO_ID,
                                .leader = id,
                                .becomes = id,
                                .creator = NO_ID,
                                .creation = NO_ID,
                                .entry = NO_ID};
        linker->extras[id] = (Extra){.birth = NO_ID, .before = NO_ID};
    }
    for (TreeThreadId id = 0; id < tree_summary(lives->tree)->threads; id++) {
        const TreeThread *thread = tree_thread(lives->tree, id);
        Life *life = &lives->all[lives->of_thread[id]];
        life->thread = id;
        if (!thread->trace) {
            life->is_main = thread->pid && thread->tid == thread->pid && *thread->name;
            life->program = life->is_main ? thread->name : without_folder(thread->program);
            life->name = thread->name;
        } else if (!life->trace) {
            add_trace(linker, thread, lives->of_thread[id] - thread->trace_thread);
        }
    }
}

static void find_entries(Lives *lives)
{
    g_autofree TreeFunctionId *entries = threads_find_entries(lives->tree);
    for (TreeThreadId id = 0; id < tree_summary(lives->tree)->threads; id++)
        lives->all[lives->of_thread[id]].entry = entries[id];
}

static void see_call(const Linker *linker, InvocationId id, Role role)
{
    const Lives *lives = linker->lives;
    const Life *life = &lives->all[lives_of_invocation(lives, id)];
    bool *is_busy = &linker->extras[life->leader].is_busy;
    if (role == ROLE_WAIT_CHILD) {
        g_array_append_val(linker->reapings, id);
    } else if (role != ROLE_SEND && role != ROLE_RECEIVE) {
        id_table_set(linker->creations, (uintptr_t)life->trace, tree_call_of(lives->tree, id), id);
        *is_busy |= role != ROLE_EXEC;
    } else if (!*is_busy) {
        const TreeCall call = tree_call(lives->tree, id);
        *is_busy = call_moves_bytes(&call);
    }
}

static void find_creators(const Linker *linker)
{
    const Lives *lives = linker->lives;
    for (InvocationId id = 0; id < tree_summary(lives->tree)->invocations; id++) {
        const Role role = tree_role_of(lives->tree, id);
        if (role == ROLE_THREAD_CREATE || (role >= ROLE_FORK && role <= ROLE_WAIT_CHILD) ||
            role == ROLE_SEND || role == ROLE_RECEIVE)
            see_call(linker, id, role);
    }
    for (LifeId id = 0; id < lives->count; id++) {
        Life *life = &lives->all[id];
        life->creation =
            id_table_get(linker->creations, (uintptr_t)life->trace, linker->extras[id].birth);
        if (life->creation == NO_ID)
            continue;
        life->creator = lives_of_invocation(lives, life->creation);
        life->start_ns = MIN(life->start_ns, tree_call(lives->tree, life->creation).start_ns);
    }
}

static int compare_starts(const void *left, const void *right, void *all)
{
    const uint64_t a = ((const Life *)all)[*(const LifeId *)left].start_ns;
    const uint64_t b = ((const Life *)all)[*(const LifeId *)right].start_ns;
    return (a > b) - (a < b);
}

static void end_by(Life *life, uint64_t time_ns)
{
    life->end_ns = MAX(life->start_ns, MIN(life->end_ns, time_ns));
}

static void end_by_successors(const Linker *linker)
{
    const Lives *lives = linker->lives;
    g_autoptr(GArray) leaders = g_array_new(false, false, sizeof(LifeId));
    for (LifeId id = 0; id < lives->count; id++)
        if (lives->all[id].trace && lives->all[id].leader == id)
            g_array_append_val(leaders, id);
    g_array_sort_with_data(leaders, compare_starts, lives->all);
    for (guint i = 0; i < leaders->len; i++) {
        const LifeId id = g_array_index(leaders, LifeId, i);
        const Life *life = &lives->all[id];
        Extra *extra = &linker->extras[id];
        extra->before = id_table_get(linker->by_pid, (uintptr_t)life->trace, extra->pid);
        id_table_set(linker->by_pid, (uintptr_t)life->trace, extra->pid, id);
        if (extra->before != NO_ID)
            end_by(&lives->all[extra->before], life->start_ns);
    }
}

static void end_by_wait(const Linker *linker, InvocationId wait)
{
    const Lives *lives = linker->lives;
    const TreeCall call = tree_call(lives->tree, wait);
    const Trace *trace = lives->all[lives_of_invocation(lives, wait)].trace;
    LifeId id = id_table_get(linker->by_pid, (uintptr_t)trace, (uint64_t)call.result);
    while (id != NO_ID && lives->all[id].start_ns > call.end_ns)
        id = linker->extras[id].before;
    if (id != NO_ID && !WIFSTOPPED((int)call.output) && !WIFCONTINUED((int)call.output))
        end_by(&lives->all[id], call.end_ns);
}

static void end_by_system(const CallTree *tree, Life *life)
{
    const TreeCall call = tree_call(tree, life->creation);
    const TreeFunction *function = tree_function(tree, tree_function_of(tree, life->creation));
    if (call.flags & CALL_RETURNED && g_str_equal(function->original, "::system"))
        end_by(life, call.end_ns);
}

/* The recorder notices the end of a process some time later. The start of the next image with its
 * pid, its parent's wait or the return of system() is closer. */
static void tighten_ends(const Linker *linker)
{
    const Lives *lives = linker->lives;
    end_by_successors(linker);
    for (guint i = 0; i < linker->reapings->len; i++)
        end_by_wait(linker, g_array_index(linker->reapings, InvocationId, i));
    for (LifeId id = 0; id < lives->count; id++)
        if (lives->all[id].is_main && lives->all[id].creation != NO_ID)
            end_by_system(lives->tree, &lives->all[id]);
    for (LifeId id = 0; id < lives->count; id++) {
        const Life *leader = &lives->all[lives->all[id].leader];
        /* A main thread that left by pthread_exit is outlived by the others. */
        if (!leader->has_exited)
            end_by(&lives->all[id], leader->end_ns);
    }
}

/* The thread whose exec began this image, or NO_ID. */
static LifeId predecessor_of(const Linker *linker, LifeId id)
{
    const Life *life = &linker->lives->all[id];
    return life->leader == id && life->creator != NO_ID && life->creator != id &&
                   linker->extras[life->creator].pid == linker->extras[id].pid
               ? life->creator
               : NO_ID;
}

static void join_images(const Linker *linker)
{
    const Lives *lives = linker->lives;
    g_autofree uint64_t *inherited_ns = g_new0(uint64_t, lives->count);
    g_autoptr(Bitset) replaced = bitset_new(lives->count);
    for (LifeId id = 0; id < lives->count; id++) {
        const LifeId former = predecessor_of(linker, id);
        if (former != NO_ID && !linker->extras[lives->all[former].leader].is_busy)
            bitset_add(replaced, former);
    }
    for (LifeId id = 0; id < lives->count; id++) {
        Life *life = &lives->all[id];
        if (bitset_has(replaced, id))
            continue;
        LifeId former = predecessor_of(linker, id);
        for (; former != NO_ID && bitset_has(replaced, former) &&
               lives->all[former].becomes == former;
             former = predecessor_of(linker, id)) {
            Life *first = &lives->all[former];
            first->becomes = id;
            life->creator = first->creator;
            life->creation = first->creation;
            life->start_ns = first->start_ns;
            life->cpu_ns = MAX(life->cpu_ns, first->cpu_ns);
        }
        /* A thread's CPU clock runs on through an exec. */
        if (former != NO_ID)
            inherited_ns[id] = MIN(life->cpu_ns, lives->all[former].cpu_ns);
    }
    for (LifeId id = 0; id < lives->count; id++) {
        Life *life = &lives->all[id];
        life->cpu_ns -= inherited_ns[id];
        if (life->creator != NO_ID)
            life->creator = lives->all[life->creator].becomes;
    }
}

Lives *lives_new(const CallTree *tree)
{
    Lives *lives = g_new(Lives, 1);
    *lives = (Lives){.tree = tree,
                     .of_thread = g_new0(LifeId, tree_summary(tree)->threads),
                     .traces = g_ptr_array_new()};
    lives->count = number_lives(lives);
    lives->all = g_new0(Life, lives->count);
    g_autofree Extra *extras = g_new(Extra, lives->count);
    g_autoptr(GHashTable) creations = id_table_new();
    g_autoptr(GHashTable) by_pid = id_table_new();
    g_autoptr(GArray) reapings = g_array_new(false, false, sizeof(InvocationId));
    const Linker linker = {lives, extras, creations, by_pid, reapings};
    add_lives(&linker);
    find_entries(lives);
    find_creators(&linker);
    tighten_ends(&linker);
    join_images(&linker);
    return lives;
}

void lives_free(Lives *lives)
{
    g_free(lives->all);
    g_free(lives->of_thread);
    g_ptr_array_unref(lives->traces);
    g_free(lives);
}

Bitset *lives_within(const Lives *lives, const Bitset *invocations)
{
    Bitset *inside = bitset_new(lives->count);
    g_autoptr(Bitset) with_calls = bitset_new(lives->count);
    for (TreeThreadId id = 0; id < tree_summary(lives->tree)->threads; id++)
        bitset_add(with_calls, lives->all[lives->of_thread[id]].becomes);
    BITSET_FOR_EACH(id, invocations)
        bitset_add(inside, lives_of_invocation(lives, id));
    const bool is_whole = bitset_count(invocations) == invocations->size;
    for (LifeId id = 0; id < lives->count; id++) {
        const Life *life = &lives->all[id];
        if (life->becomes == id && !bitset_has(with_calls, id) &&
            (life->creation == NO_ID ? is_whole : bitset_has(invocations, life->creation)))
            bitset_add(inside, id);
    }
    return inside;
}
