#include "graphsh/view/network.h"

#include "graphsh/view/levels.h"

/* Layout time grows steeply with the arrows. The first arrow to each box is always drawn. */
enum { MAX_OTHER_ARROWS = 200 };

typedef struct {
    uint64_t key; /* first, for g_int64_equal */
    uint32_t index;
    NetworkNode shown;
    GPtrArray *calls;              /* that it makes; NULL if none */
    const NetworkCall *reached_by; /* on a shortest way from a root */
    uint32_t size;                 /* the nodes first reached through it, itself included */
    BoxId box;
} Vertex;

typedef struct {
    const CallTree *tree;
    const NetworkStyle *style;
    const void *data;
    GPtrArray *nodes, *calls; /* own their items, in order of first occurrence */
    GHashTable *node_set, *call_set;
    Vertex top; /* makes the root calls */
} Network;

static void free_node(void *data)
{
    Vertex *node = data;
    g_clear_pointer(&node->calls, g_ptr_array_unref);
    g_free(node);
}

/* g_int64_hash ignores the upper half. */
static guint hash_key(const void *key)
{
    return (guint)((*(const uint64_t *)key * UINT64_C(0x9E3779B97F4A7C15)) >> 32);
}

static guint hash_arrow(const void *data)
{
    const NetworkCall *call = data;
    return hash_key(&(uint64_t){(uint64_t)call->from << 32 | call->to}) + call->edge;
}

static gboolean same_arrow(const void *first, const void *second)
{
    const NetworkCall *a = first, *b = second;
    return a->from == b->from && a->to == b->to && a->edge == b->edge;
}

static guint hash_call(const void *call)
{
    return hash_arrow(call) + 31 * ((const NetworkCall *)call)->function;
}

static gboolean same_call(const void *a, const void *b)
{
    return same_arrow(a, b) &&
           ((const NetworkCall *)a)->function == ((const NetworkCall *)b)->function;
}

static Vertex *node_at(Network *network, uint32_t index)
{
    return index == NO_ID ? &network->top : network->nodes->pdata[index];
}

static Vertex *node_of(Network *network, InvocationId id)
{
    if (id == NO_ID)
        return &network->top;
    uint64_t key = network->style->key_of(network->tree, id, network->data);
    Vertex *node = g_hash_table_lookup(network->node_set, &key);
    if (node)
        return node;
    node = g_new(Vertex, 1);
    *node = (Vertex){.key = key, .index = network->nodes->len, .size = 1, .box = NO_ID};
    node->shown.first = id;
    node->shown.function = tree_function_of(network->tree, id);
    g_ptr_array_add(network->nodes, node);
    g_hash_table_add(network->node_set, node);
    return node;
}

static void count_invocation(NetworkNode *node, TreeThreadId thread)
{
    node->invocations++;
    if (node->thread_count > NETWORK_KEPT)
        return;
    for (uint32_t i = 0; i < node->thread_count; i++)
        if (node->threads[i] == thread)
            return;
    if (node->thread_count < NETWORK_KEPT)
        node->threads[node->thread_count] = thread;
    node->thread_count++;
}

static void count_call(Network *network, const NetworkCall *key, uint32_t number)
{
    NetworkCall *call = g_hash_table_lookup(network->call_set, key);
    if (!call) {
        call = g_memdup2(key, sizeof *key);
        g_ptr_array_add(network->calls, call);
        g_hash_table_add(network->call_set, call);
        Vertex *from = node_at(network, call->from);
        if (!from->calls)
            from->calls = g_ptr_array_new();
        g_ptr_array_add(from->calls, call);
    }
    if (call->count < NETWORK_KEPT)
        call->numbers[call->count] = number;
    call->count++;
    MarkCounts marks = label_marks(network->tree, key->site);
    for (Mark mark = 0; mark < MARK_KINDS; mark++)
        call->marks.of[mark] += marks.of[mark];
}

static NetworkCall call_key(Network *network, const Forest *forest, InvocationId id)
{
    const uint32_t from = node_of(network, forest_caller(forest, id))->index;
    return (NetworkCall){from, node_of(network, id)->index, tree_function_of(network->tree, id),
                         .edge = forest_edge(forest, id), .site = tree_site_of(network->tree, id)};
}

static void merge_members(Network *network, const Graph *graph, const Forest *forest)
{
    uint32_t number = 0;
    BITSET_FOR_EACH(id, graph->members) {
        const NetworkCall key = call_key(network, forest, id);
        count_invocation(&node_at(network, key.to)->shown, tree_thread_of(graph->tree, id));
        count_call(network, &key, ++number);
    }
}

/* A total is the sum so far where the outermost invocation ends, less that where it began. */
static void close_weights(GPtrArray *open, guint kept, uint64_t so_far)
{
    while (open->len > kept) {
        NetworkWeight *weight = g_ptr_array_steal_index_fast(open, open->len - 1);
        weight->total += --weight->open == 0 ? so_far : 0;
    }
}

/* Returns the graph's total. */
static uint64_t weigh(Network *network, const Graph *graph, const Forest *forest,
                      const Weights *weights)
{
    g_autofree uint64_t *self = weights_self(weights, graph);
    g_autoptr(Graph) cut = weights_cut_links(graph);
    g_autoptr(Forest) cut_forest = cut ? forest_new(cut) : NULL;
    const Forest *summed = cut_forest ?: forest;
    NetworkWeight undrawn = {0}; /* of the calls whose arrows are links that carry no weight */
    g_autoptr(GPtrArray) open = g_ptr_array_new(); /* a node's and a call's for each level */
    uint64_t so_far = 0;
    uint32_t depth = 0;
    for (InvocationId id = forest_first_root(summed); id != NO_ID;
         id = forest_next(summed, id, &depth)) {
        const NetworkCall key = call_key(network, forest, id);
        NetworkCall *call = g_hash_table_lookup(network->call_set, &key);
        const bool is_drawn = forest_caller(summed, id) == forest_caller(forest, id);
        NetworkWeight *pair[] = {&node_at(network, key.to)->shown.weight,
                                 is_drawn ? &call->weight : &undrawn};
        close_weights(open, depth * G_N_ELEMENTS(pair), so_far);
        for (size_t i = 0; i < G_N_ELEMENTS(pair); i++) {
            pair[i]->weights = weights;
            pair[i]->self += self[id];
            pair[i]->total -= pair[i]->open++ == 0 ? so_far : 0;
            g_ptr_array_add(open, pair[i]);
        }
        so_far += self[id];
    }
    close_weights(open, 0, so_far);
    return so_far;
}

void network_add_node_weight(const NetworkNode *node, GPtrArray *lines)
{
    const NetworkWeight *weight = &node->weight;
    if (weight->total == 0)
        return;
    g_autofree char *self = weights_format(weight->weights, weight->self);
    g_ptr_array_add(lines, weights_format(weight->weights, weight->total));
    if (weight->self > 0 && weight->self < weight->total)
        g_ptr_array_add(lines, g_strconcat("self ", self, NULL));
}

void network_add_call_weight(const NetworkCall *call, GString *line)
{
    if (call->weight.total == 0)
        return;
    g_autofree char *total = weights_format(call->weight.weights, call->weight.total);
    g_string_append_printf(line, " (%s)", total);
}

static void explain_weights(Picture *picture, const Weights *weights, uint64_t total)
{
    g_autofree char *whole = weights_format(weights, total);
    picture_append(
        picture, "notes",
        json_sprintf(
            "The figures in boxes and brackets are weights that include callees, by %s: %s in all.",
            weights_title(weights), whole));
}

/* A breadth-first search gives the nodes levels, so that they can be cut like a tree. */
static void find_levels(Network *network)
{
    g_autoptr(GPtrArray) order = g_ptr_array_new();
    g_ptr_array_add(order, &network->top);
    for (guint i = 0; i < order->len; i++) {
        const GPtrArray *calls = ((const Vertex *)order->pdata[i])->calls;
        for (guint c = 0; calls && c < calls->len; c++) {
            const NetworkCall *call = calls->pdata[c];
            Vertex *to = node_at(network, call->to);
            if (!to->reached_by) {
                to->reached_by = call;
                g_ptr_array_add(order, to);
            }
        }
    }
    for (guint i = order->len - 1; i > 0; i--) {
        const Vertex *node = order->pdata[i];
        node_at(network, node->reached_by->from)->size += node->size;
    }
}

static void list_first_reached(void *network, uint32_t item, GArray *children)
{
    const GPtrArray *calls = node_at(network, item)->calls;
    for (guint i = 0; calls && i < calls->len; i++) {
        const NetworkCall *call = calls->pdata[i];
        if (node_at(network, call->to)->reached_by == call)
            g_array_append_val(children, call->to);
    }
}

static void draw_node(Picture *picture, Network *network, Vertex *node)
{
    g_autoptr(GPtrArray) roots = g_ptr_array_new();
    for (guint i = 0; i < network->top.calls->len; i++) {
        NetworkCall *call = network->top.calls->pdata[i];
        if (call->to == node->index)
            g_ptr_array_add(roots, call);
    }
    node->box = network->style->draw_node(picture, network->tree, &node->shown, roots);
}

static void draw_nodes(Picture *picture, Network *network)
{
    g_autoptr(GArray) branches = levels_choose(list_first_reached, network);
    for (guint i = 0; i < branches->len; i++) {
        const LevelItem *branch = &g_array_index(branches, LevelItem, i);
        Vertex *node = node_at(network, branch->item);
        if (node != &network->top)
            draw_node(picture, network, node);
        uint32_t left_out = 0;
        for (guint c = branch->chosen->len; c < branch->children->len; c++)
            left_out += node_at(network, g_array_index(branch->children, uint32_t, c))->size;
        if (left_out > 0)
            picture_add_stub(picture, node->box, left_out);
    }
    picture_explain_stubs(picture, network->nodes->len, network->style->things);
}

/* An array of arrays of NetworkCall: those that leave drawn boxes, by arrow. */
static GPtrArray *group_by_arrow(Network *network)
{
    GPtrArray *arrows = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GHashTable) by_call = g_hash_table_new(hash_arrow, same_arrow);
    for (guint i = 0; i < network->calls->len; i++) {
        NetworkCall *call = network->calls->pdata[i];
        if (node_at(network, call->from)->box == NO_ID)
            continue;
        GPtrArray *calls = g_hash_table_lookup(by_call, call);
        if (!calls) {
            calls = g_ptr_array_new();
            g_hash_table_insert(by_call, call, calls);
            g_ptr_array_add(arrows, calls);
        }
        g_ptr_array_add(calls, call);
    }
    return arrows;
}

static void draw_arrows(Picture *picture, Network *network)
{
    g_autoptr(GPtrArray) arrows = group_by_arrow(network);
    uint32_t others = 0, missing = 0;
    for (guint i = 0; i < arrows->len; i++) {
        const GPtrArray *calls = arrows->pdata[i];
        const NetworkCall *call = calls->pdata[0];
        const Vertex *to = node_at(network, call->to);
        bool reaches = to->reached_by == call;
        if (to->box != NO_ID && (reaches || others++ < MAX_OTHER_ARROWS)) {
            PictureArrow arrow = {node_at(network, call->from)->box, to->box, .edge = call->edge};
            network->style->draw_arrow(picture, network->tree, arrow, calls);
        } else if (!reaches) { /* otherwise a stub stands for it */
            missing++;
        }
    }
    picture_explain_missing_arrows(picture, missing);
}

void network_draw(Picture *picture, const Graph *graph, const Weights *weights,
                  const NetworkStyle *style, const void *data)
{
    g_autoptr(GPtrArray) nodes = g_ptr_array_new_with_free_func(free_node);
    g_autoptr(GPtrArray) calls = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) roots = g_ptr_array_new();
    g_autoptr(GHashTable) node_set = g_hash_table_new(hash_key, g_int64_equal);
    g_autoptr(GHashTable) call_set = g_hash_table_new(hash_call, same_call);
    Network network = {
        graph->tree, style,    data,     nodes,
        calls,       node_set, call_set, .top = {.index = NO_ID, .calls = roots, .box = NO_ID}};
    g_autoptr(Forest) forest = forest_new(graph);
    merge_members(&network, graph, forest);
    if (weights)
        explain_weights(picture, weights, weigh(&network, graph, forest, weights));
    find_levels(&network);
    draw_nodes(picture, &network);
    draw_arrows(picture, &network);
}
