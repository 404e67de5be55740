#include "graphsh/topology/naming.h"

#include "graphsh/model/names.h"
#include "graphsh/model/thread_names.h"
#include "graphsh/topology/creation_contexts.h"
#include "graphsh/topology/dominant_frames.h"
#include "graphsh/topology/keys.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
    GString *name;
    TaskId first;
    const TreeFunction *entry;    /* or NULL */
    char *process_name;           /* what its processes' names have in common, or NULL */
    char *thread_name;            /* what its threads' own names have in common, or NULL */
    size_t first_clue, last_clue; /* where those begin in `name`; 0 if none was added */
    bool is_process;
    bool is_wrapped; /* it is named after a library's start routine, which says little */
} NameDraft;

typedef struct {
    const Nodes *nodes;
    const Tasks *tasks;
    const TierRank *ranks;
    NameDraft *drafts;
    uint32_t count;                /* of nodes */
    GPtrArray *dominant, *waiting; /* found when first needed */
    GStringChunk *strings;
    uint32_t generation; /* 0 for a node's own creation, 1 for its creator's, and so on */
    bool is_unwrapping;
} NodeNamer;

/* Adds the texts that might tell a node from its namesakes, the best first. */
typedef void (*Clues)(NodeNamer *naming, NodeId node, GPtrArray *texts);

/* A slot's number says nothing, nor does an address's module, and of a long name the last two parts
 * say enough. */
static const char *plain(NodeNamer *naming, const TreeFunction *function)
{
    enum { LONG_NAME = 24 };
    g_autofree char *name = g_strdup(function->brief);
    char *last = (char *)name_last_separator(name, "::");
    const bool is_nameless = function_needs_hint(function);
    if (is_nameless && function->source == NAMED_BY_VTABLE)
        *last = '\0';
    const char *start = name;
    if (is_nameless) {
        start = name_last_separator(name, "::");
    } else if (strlen(name) > LONG_NAME) {
        g_autofree char *scope = g_strndup(name, (gsize)(last - name));
        start = name + (name_last_separator(scope, "::") - scope);
    }
    return g_string_chunk_insert_const(naming->strings,
                                       start + (g_str_has_prefix(start, "::") ? 2 : 0));
}

static const Task *first_task(const NodeNamer *naming, NodeId node)
{
    return &naming->tasks->all[naming->drafts[node].first];
}

static GArray *creating_stack(const NodeNamer *naming, NodeId node)
{
    const Task *task = first_task(naming, node);
    for (uint32_t i = 0; task && i < naming->generation; i++)
        task = task->creator == NO_ID ? NULL : &naming->tasks->all[task->creator];
    return creation_stack(naming->tasks->tree, task ? task->creation : NO_ID);
}

static void by_host(NodeNamer *naming, NodeId node, GPtrArray *texts)
{
    if (naming->drafts[node].is_process)
        g_ptr_array_add(texts, g_strconcat(" on ", nodes_get(naming->nodes, node)->host, NULL));
}

static void by_tier(NodeNamer *naming, NodeId node, GPtrArray *texts)
{
    const NameDraft *draft = &naming->drafts[node];
    if (draft->is_process)
        g_ptr_array_add(texts, g_strdup_printf(" (tier %u)", naming->ranks[draft->first].tier + 1));
}

static void by_creator(NodeNamer *naming, NodeId node, GPtrArray *texts)
{
    g_autoptr(GArray) frames = creating_stack(naming, node);
    for (guint i = 0; i < frames->len; i++) {
        const TreeFunction *function = g_array_index(frames, CreatingFrame, i).function;
        if (function_has_name(function))
            g_ptr_array_add(texts, g_strconcat(" from ", plain(naming, function), NULL));
    }
}

static void by_call_site(NodeNamer *naming, NodeId node, GPtrArray *texts)
{
    g_autoptr(GArray) frames = creating_stack(naming, node);
    for (guint i = 0; i < frames->len; i++) {
        const CreatingFrame *frame = &g_array_index(frames, CreatingFrame, i);
        if (!function_has_name(frame->function))
            g_ptr_array_add(texts, g_strconcat(" from ", plain(naming, frame->function), NULL));
    }
    for (guint i = 0; i < frames->len; i++) {
        const CreatingFrame *frame = &g_array_index(frames, CreatingFrame, i);
        const char *function = plain(naming, frame->function);
        g_ptr_array_add(
            texts, frame->line ? g_strdup_printf(" from %s:%u", function, frame->line)
                               : g_strdup_printf(" from %s+0x%" PRIx64, function, frame->offset));
    }
}

static const GPtrArray *dominant_frames_of(NodeNamer *naming, NodeId node)
{
    if (!naming->dominant)
        naming->dominant = dominant_frames_find(naming->nodes);
    return naming->dominant->pdata[node];
}

/* A text that begins with no space replaces the name. */
static void by_work(NodeNamer *naming, NodeId node, GPtrArray *texts)
{
    const NameDraft *draft = &naming->drafts[node];
    if (draft->is_process && first_task(naming, node)->creator == NO_ID)
        return;
    const GPtrArray *frames = dominant_frames_of(naming, node);
    for (guint i = 0; i < frames->len; i++)
        if (function_has_name(frames->pdata[i]) && frames->pdata[i] != draft->entry)
            g_ptr_array_add(texts, g_strconcat(draft->is_wrapped ? "" : " in ",
                                               plain(naming, frames->pdata[i]), NULL));
}

/* The children of a forking server are made in much the same way, and differ in what they do. */
static void by_forked_work(NodeNamer *naming, NodeId node, GPtrArray *texts)
{
    const Task *task = first_task(naming, node);
    const CallTree *tree = naming->tasks->tree;
    if (task->creation == NO_ID || task->creator == NO_ID ||
        tree_role_of(tree, task->creation) != ROLE_FORK ||
        !g_str_equal(task->program, naming->tasks->all[task->creator].program))
        return;
    g_autoptr(GHashTable) inherited = g_hash_table_new(NULL, NULL);
    for (InvocationId at = task->creation; at != NO_ID; at = tree_parent_of(tree, at))
        g_hash_table_add(inherited, (void *)tree_function(tree, tree_function_of(tree, at)));
    const GPtrArray *frames = dominant_frames_of(naming, node);
    for (guint i = 0; i < frames->len; i++)
        if (function_has_name(frames->pdata[i]) &&
            !g_hash_table_contains(inherited, frames->pdata[i]))
            g_ptr_array_add(texts, g_strconcat(" in ", plain(naming, frames->pdata[i]), NULL));
    by_creator(naming, node, texts);
}

/* A pool's threads may make most of their calls as they start and end, but they wait for work. */
static void by_waiting(NodeNamer *naming, NodeId node, GPtrArray *texts)
{
    if (!naming->waiting)
        naming->waiting = dominant_frames_find_waiting(naming->nodes);
    if (naming->waiting->pdata[node])
        g_ptr_array_add(texts, g_strdup(plain(naming, naming->waiting->pdata[node])));
}

static void by_wrapped_work(NodeNamer *naming, NodeId node, GPtrArray *texts)
{
    if (naming->drafts[node].is_wrapped)
        by_work(naming, node, texts);
}

static void by_routine(NodeNamer *naming, NodeId node, GPtrArray *texts)
{
    const NameDraft *draft = &naming->drafts[node];
    if (!draft->is_process && draft->thread_name && draft->entry &&
        function_has_name(draft->entry) && draft->entry->source != NAMED_BY_THREAD)
        g_ptr_array_add(texts, g_strconcat(" in ", plain(naming, draft->entry), NULL));
}

static void by_thread_name(NodeNamer *naming, NodeId node, GPtrArray *texts)
{
    const NameDraft *draft = &naming->drafts[node];
    if (draft->is_process && draft->thread_name)
        g_ptr_array_add(texts, g_strdup_printf(" (%s)", draft->thread_name));
}

/* A thread's name must differ only within its process, unless it is a library's routine. */
static uint64_t group_of(const NodeNamer *naming, NodeId node)
{
    const NodeId process = nodes_get(naming->nodes, node)->process;
    const bool is_global =
        process == node || (naming->drafts[node].is_wrapped && naming->is_unwrapping);
    return key_add_text(is_global ? NO_ID : process, naming->drafts[node].name->str);
}

static void count_clues(GHashTable *counts, uint64_t group, const GPtrArray *texts)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < texts->len; i++) {
        const uint64_t clue = key_add_text(0, texts->pdata[i]);
        if (g_hash_table_add(seen, texts->pdata[i]))
            key_count_up(counts, group, clue);
    }
}

static void add_clue(NameDraft *draft, const char *text)
{
    if (*text != ' ')
        g_string_truncate(draft->name, 0);
    draft->last_clue = draft->name->len;
    draft->first_clue =
        draft->first_clue && draft->last_clue ? draft->first_clue : draft->last_clue;
    g_string_append(draft->name, text);
    draft->is_wrapped = false;
}

/* Chooses the first clue that the fewest nodes of this name share, unless all share it. */
static void take_clue(NameDraft *draft, GHashTable *counts, uint64_t group, const GPtrArray *texts)
{
    const char *chosen = NULL;
    uint32_t fewest = key_count(counts, group, 0);
    for (guint i = 0; i < texts->len; i++) {
        const uint32_t count = key_count(counts, group, key_add_text(0, texts->pdata[i]));
        if (count < fewest) {
            chosen = texts->pdata[i];
            fewest = count;
        }
    }
    if (chosen)
        add_clue(draft, chosen);
}

static void tell_apart(NodeNamer *naming, Clues clues)
{
    const uint32_t count = naming->count;
    g_autoptr(GHashTable) counts = id_table_new(); /* by group and clue; with 0, of its nodes */
    g_autofree uint64_t *groups = g_new(uint64_t, count);
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    for (NodeId node = 0; node < count; node++) {
        groups[node] = group_of(naming, node);
        key_count_up(counts, groups[node], 0);
    }
    for (NodeId node = 0; node < count; node++) {
        g_ptr_array_add(texts, g_ptr_array_new_with_free_func(g_free));
        if (key_count(counts, groups[node], 0) > 1) {
            clues(naming, node, texts->pdata[node]);
            count_clues(counts, groups[node], texts->pdata[node]);
        }
    }
    for (NodeId node = 0; node < count; node++)
        take_clue(&naming->drafts[node], counts, groups[node], texts->pdata[node]);
}

static void gather(const NodeNamer *naming)
{
    const Tasks *tasks = naming->tasks;
    for (NodeId node = 0; node < naming->count; node++)
        naming->drafts[node] = (NameDraft){g_string_new(NULL), .first = NO_ID};
    for (TaskId id = 0; id < tasks->count; id++) {
        const Task *task = &tasks->all[id];
        NameDraft *draft = &naming->drafts[naming->nodes->of_task[id]];
        if (task->becomes != id)
            continue;
        if (draft->first == NO_ID) {
            draft->first = id;
            draft->is_process = task->is_main;
        }
        if (!draft->entry && task->entry != NO_ID)
            draft->entry = tree_function(tasks->tree, task->entry);
        if (task->is_main)
            thread_name_merge(&draft->process_name, task->process_name);
        /* A thread that nobody named has its creator's name, at first the program's. */
        const bool is_inherited =
            g_str_has_prefix(task->program, task->name) ||
            (task->trace && g_str_equal(task->name, tasks->all[task->leader].name));
        if (!is_inherited)
            thread_name_merge(&draft->thread_name, task->name);
    }
}

static void begin_name(NodeNamer *naming, NodeId node)
{
    NameDraft *draft = &naming->drafts[node];
    const Task *task = first_task(naming, node);
    if (draft->thread_name && g_str_equal(draft->thread_name, "*"))
        g_clear_pointer(&draft->thread_name, g_free);
    const bool is_in_library = draft->entry && g_str_has_prefix(draft->entry->module, "lib");
    const bool has_named_entry = draft->entry && function_has_name(draft->entry);
    /* In imported text, a name that the first thread has too may be only the program's. */
    if (has_named_entry &&
        g_strcmp0(draft->thread_name, naming->tasks->all[task->leader].name) == 0 &&
        !draft->is_process)
        g_clear_pointer(&draft->thread_name, g_free);
    if (draft->is_process) {
        const char *name =
            g_str_equal(draft->process_name, "*") ? task->program : draft->process_name;
        g_string_assign(draft->name, *name ? name : "process");
    } else if (draft->thread_name) {
        g_string_assign(draft->name, draft->thread_name);
    } else if (has_named_entry) {
        g_string_assign(draft->name, plain(naming, draft->entry));
        draft->is_wrapped = is_in_library;
    } else {
        g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
        draft->is_wrapped = draft->entry != NULL;
        if (draft->entry)
            by_waiting(naming, node, texts);
        by_work(naming, node, texts);
        by_creator(naming, node, texts);
        g_string_assign(draft->name, draft->entry ? plain(naming, draft->entry) : "thread");
        if (texts->len > 0)
            add_clue(draft, texts->pdata[0]);
    }
}

static bool is_anothers_name(const NodeNamer *naming, NodeId node, const char *name)
{
    for (NodeId other = 0; other < naming->count; other++)
        if (other != node && g_str_equal(naming->drafts[other].name->str, name))
            return true;
    return false;
}

/* A name that clues have made long loses its scope, and then all clues but the last, which is the
 * one that told it from its last namesakes. */
static void shorten(NodeNamer *naming, NodeId node)
{
    enum { LONGEST_NAME = 50 };
    NameDraft *draft = &naming->drafts[node];
    if (!draft->first_clue || draft->name->len <= LONGEST_NAME)
        return;
    g_autofree char *stem = g_strndup(draft->name->str, draft->first_clue);
    const char *last = name_last_separator(stem, "::");
    last += g_str_has_prefix(last, "::") ? 2 : 0;
    const bool has_room = strlen(last) + draft->name->len - draft->first_clue <= LONGEST_NAME;
    g_autofree char *name = g_strconcat(
        last, draft->name->str + (has_room ? draft->first_clue : draft->last_clue), NULL);
    if (!is_anothers_name(naming, node, name))
        g_string_assign(draft->name, name);
}

GHashTable *naming_new_register(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

const char *naming_register(GHashTable *taken, const char *name)
{
    char *unique = g_strdup(name);
    /* A name's value is the last number that was tried with it. */
    uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(taken, name));
    while (g_hash_table_contains(taken, unique)) {
        g_free(unique);
        unique = g_strdup_printf("%s #%u", name, ++number);
    }
    if (number > 0)
        g_hash_table_insert(taken, g_strdup(name), GUINT_TO_POINTER(number));
    g_hash_table_insert(taken, unique, GUINT_TO_POINTER(1));
    return unique;
}

/* Puts its process before a thread's name if another process has that name too. */
static GPtrArray *finish_names(const NodeNamer *naming)
{
    const uint32_t count = naming->count;
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) shared = g_hash_table_new(g_str_hash, g_str_equal);
    for (NodeId node = 0; node < count; node++)
        if (!g_hash_table_add(seen, naming->drafts[node].name->str))
            g_hash_table_add(shared, naming->drafts[node].name->str);
    g_autoptr(GHashTable) taken = naming_new_register();
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    for (NodeId node = 0; node < count; node++) {
        const NodeId process = nodes_get(naming->nodes, node)->process;
        const char *own = naming->drafts[node].name->str;
        g_autofree char *name =
            process != node && g_hash_table_contains(shared, own)
                ? g_strconcat(naming->drafts[process].name->str, ": ", own, NULL)
                : g_strdup(own);
        g_ptr_array_add(names, g_strdup(naming_register(taken, name)));
    }
    return names;
}

GPtrArray *naming_name_nodes(const Nodes *nodes, const TierRank *ranks, uint32_t depth)
{
    static const Clues own_clues[] = {by_tier,        by_host,        by_routine,
                                      by_forked_work, by_creator,     by_creator,
                                      by_work,        by_thread_name, by_call_site};
    g_autofree NameDraft *drafts = g_new0(NameDraft, nodes_count(nodes));
    NodeNamer naming = {nodes,
                        nodes->tasks,
                        ranks,
                        drafts,
                        .count = nodes_count(nodes),
                        .strings = g_string_chunk_new(256)};
    gather(&naming);
    for (NodeId node = 0; node < naming.count; node++)
        begin_name(&naming, node);
    naming.is_unwrapping = true;
    tell_apart(&naming, by_wrapped_work);
    naming.is_unwrapping = false;
    for (size_t i = 0; i < G_N_ELEMENTS(own_clues); i++)
        tell_apart(&naming, own_clues[i]);
    for (naming.generation = 1; naming.generation < depth; naming.generation++) {
        tell_apart(&naming, by_creator);
        tell_apart(&naming, by_call_site);
    }
    for (NodeId node = 0; node < naming.count; node++)
        shorten(&naming, node);
    GPtrArray *names = finish_names(&naming);
    for (NodeId node = 0; node < naming.count; node++) {
        g_string_free(drafts[node].name, true);
        g_free(drafts[node].process_name);
        g_free(drafts[node].thread_name);
    }
    g_clear_pointer(&naming.dominant, g_ptr_array_unref);
    g_clear_pointer(&naming.waiting, g_ptr_array_unref);
    g_string_chunk_free(naming.strings);
    return names;
}
