#include "graphsh/view/page_view.h"

#include "common/fail.h"
#include "common/id_table.h"
#include "graphsh/compaction/compaction.h"
#include "graphsh/format/label.h"
#include "graphsh/model/names.h"
#include "graphsh/objects/objects.h"
#include "graphsh/view/picture.h"

enum { MAX_PLACES = 500000, MAX_PROGRAMS_IN_TITLE = 4, MAX_LOCKS_OF_PLACE = 100 };

static json_int_t index_or_none(uint32_t id)
{
    return id == NO_ID ? -1 : (json_int_t)id;
}

static json_t *list_prefixes(const Compaction *compaction)
{
    json_t *list = json_array();
    for (PrefixId id = 0; id < prefixes_count(compaction->prefixes); id++) {
        const Prefix *prefix = prefixes_get(compaction->prefixes, id);
        g_autofree char *brief = name_shorten(prefix->name);
        json_t *json = json_pack("{s:I, s:s, s:s, s:s}", "outer", index_or_none(prefix->outer),
                                 "name", prefix->name, "brief", brief, "module", prefix->module);
        json_array_append_new(list, json);
        if (!prefix->function)
            continue;
        g_autoptr(GString) text = g_string_new(NULL);
        label_append_marks(text, label_name_marks(prefix->function), 1);
        json_object_set_new(json, "marks", json_string(text->str));
        label_append_origin(g_string_truncate(text, 0), prefix->function, NULL);
        json_object_set_new(json, "origin", json_string(text->str));
    }
    return list;
}

static json_t *list_places(const Compaction *compaction)
{
    static const char *const names[] = {"caller", "prefix",      "level", "first",
                                        "thread", "invocations", "edge"};
    const CallTree *tree = compaction->graph->tree;
    g_autofree uint8_t *edges = compaction_edges(compaction);
    g_autofree InvocationId *firsts = g_new0(InvocationId, compaction->profile->count);
    g_autofree uint32_t *invocations = g_new0(uint32_t, compaction->profile->count);
    BITSET_FOR_EACH(id, compaction->graph->members)
        if (invocations[compaction->profile->path_of[id]]++ == 0)
            firsts[compaction->profile->path_of[id]] = id;
    json_t *table = json_object(), *columns[G_N_ELEMENTS(names)];
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        json_object_set_new(table, names[i], columns[i] = json_array());
    for (PathId id = 0; id < compaction->profile->count; id++) {
        const CallPath *path = &compaction->profile->paths[id];
        const CompactPlace *place = &compaction->places[id];
        const json_int_t cells[G_N_ELEMENTS(names)] = {
            index_or_none(path->caller),
            prefixes_of_function(compaction->prefixes, path->function),
            place->level,
            firsts[id],
            tree_thread(tree, tree_thread_of(tree, firsts[id]))->number,
            invocations[id],
            edges[id],
        };
        for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
            json_array_append_new(columns[i], json_integer(cells[i]));
    }
    return table;
}

/* NULL if nothing weighs anything, unless it `is_wanted`. */
static json_t *weigh_places(const Compaction *compaction, const Weights *weights, bool is_wanted)
{
    g_autofree uint64_t *sums = profile_weigh(compaction->profile, weights);
    for (PathId id = 0; id < compaction->profile->count; id++)
        is_wanted |= sums[id] > 0;
    if (!is_wanted)
        return NULL;
    json_t *self = json_array();
    for (PathId id = 0; id < compaction->profile->count; id++)
        json_array_append_new(self, weights_exponent(weights)
                                        ? json_real(weights_amount(weights, (double)sums[id]))
                                        : json_integer((json_int_t)sums[id]));
    return json_pack("{s:s, s:s, s:s, s:o}", "name", weights_name(weights), "title",
                     weights_title(weights), "unit",
                     weights_cost_unit(weights) ?: weights_unit(weights).unit, "self", self);
}

static json_t *list_weights(const Compaction *compaction, const Weights *first)
{
    json_t *list = json_array();
    json_array_append_new(list, weigh_places(compaction, first, true));
    const char *name;
    for (size_t i = 0; (name = weights_metric_name(i)); i++) {
        if (g_str_equal(name, weights_name(first)))
            continue;
        g_autoptr(Weights) weights = weights_new(compaction->graph->tree, name, NULL, NULL);
        json_t *json = weights ? weigh_places(compaction, weights, false) : NULL;
        if (json)
            json_array_append_new(list, json);
    }
    return list;
}

/* Each is a name, and the places at which it is used. */
static json_t *list_locks(const Compaction *compaction, Context *context)
{
    json_t *list = json_array();
    if (tree_trace_count(context->tree) == 0)
        return list;
    const Objects *objects = context_objects(context);
    g_autoptr(GHashTable) known = id_table_new(); /* by lock and place; with NO_ID, its index */
    g_autofree uint32_t *counts = g_new0(uint32_t, compaction->profile->count);
    g_autofree ObjectId *latest = no_ids_new(compaction->profile->count);
    g_autoptr(GString) name = g_string_new(NULL);
    BITSET_FOR_EACH(id, compaction->graph->members) {
        const ObjectId lock = objects_lock_of(objects, id);
        const PathId place = compaction->profile->path_of[id];
        if (lock == NO_ID || lock == latest[place] || counts[place] == MAX_LOCKS_OF_PLACE)
            continue;
        latest[place] = lock;
        if (id_table_get(known, lock, place) != NO_ID)
            continue;
        id_table_set(known, lock, place, counts[place]++);
        if (id_table_get(known, lock, NO_ID) == NO_ID) {
            id_table_set(known, lock, NO_ID, (uint32_t)json_array_size(list));
            objects_append_name(objects, lock, g_string_truncate(name, 0));
            json_array_append_new(list, json_pack("{s:s, s:[]}", "name", name->str, "places"));
        }
        const json_t *entry = json_array_get(list, id_table_get(known, lock, NO_ID));
        json_array_append_new(json_object_get(entry, "places"), json_integer(place));
    }
    return list;
}

/* Gives each box of several threads the place at which they made the most recorded calls. */
static void place_thread_boxes(const Compaction *compaction, const json_t *boxes)
{
    const CallTree *tree = compaction->graph->tree;
    g_autofree BoxId *box_of = no_ids_new(tree_summary(tree)->threads);
    bool has_any = false;
    for (BoxId box = 0; box < json_array_size(boxes); box++) {
        const json_t *threads = json_object_get(json_array_get(boxes, box), "thread_ids");
        for (size_t i = 0; i < json_array_size(threads); i++)
            box_of[json_integer_value(json_array_get(threads, i))] = box;
        has_any |= threads != NULL;
    }
    if (!has_any)
        return;
    g_autoptr(GHashTable) counts = id_table_new();
    g_autofree uint32_t *most = g_new0(uint32_t, json_array_size(boxes));
    g_autofree PathId *busiest = no_ids_new((uint32_t)json_array_size(boxes));
    BITSET_FOR_EACH(id, compaction->graph->members) {
        const BoxId box = box_of[tree_thread_of(tree, id)];
        if (box == NO_ID || !tree_ends_stack(tree, id))
            continue;
        const PathId place = compaction->profile->path_of[id];
        const uint32_t before = id_table_get(counts, box, place);
        const uint32_t count = before == NO_ID ? 1 : before + 1;
        id_table_set(counts, box, place, count);
        busiest[box] = count > most[box] ? place : busiest[box];
        most[box] = MAX(most[box], count);
    }
    for (BoxId box = 0; box < json_array_size(boxes); box++)
        if (busiest[box] != NO_ID)
            json_object_set_new(json_array_get(boxes, box), "place", json_integer(busiest[box]));
}

static void place_boxes(const Compaction *compaction, const json_t *view)
{
    const json_t *boxes = json_object_get(view, "boxes");
    place_thread_boxes(compaction, boxes);
    for (size_t i = 0; i < json_array_size(boxes); i++) {
        json_t *box = json_array_get(boxes, i);
        const json_t *invocation = json_object_get(box, "invocation");
        const PathId place =
            invocation ? compaction->profile->path_of[json_integer_value(invocation)] : NO_ID;
        if (place != NO_ID)
            json_object_set_new(box, "place", json_integer(place));
    }
}

/* "G of server, client", unless the user has chosen one. */
static char *choose_title(const PageRequest *request)
{
    if (request->title)
        return g_utf8_make_valid(request->title, -1);
    const CallTree *tree = request->graph->tree;
    g_autoptr(GHashTable) named = g_hash_table_new(g_str_hash, g_str_equal);
    GString *title = g_string_new(request->variable);
    for (TreeThreadId id = 0; id < tree_summary(tree)->threads; id++) {
        const TreeThread *thread = tree_thread(tree, id);
        const char *name = *thread->program ? label_process(tree, thread) : NULL;
        if (!name || !g_hash_table_add(named, (char *)name))
            continue;
        if (g_hash_table_size(named) > MAX_PROGRAMS_IN_TITLE)
            return g_string_free(g_string_append(title, " and others"), false);
        g_string_append_printf(title, g_hash_table_size(named) == 1 ? " of %s" : ", %s", name);
    }
    return g_string_free(title, false);
}

bool page_add_profile(json_t *view, const PageRequest *request, GError **error)
{
    const Graph *graph = request->graph;
    g_autoptr(Compaction) compaction = compaction_new(graph, NULL);
    if (compaction->profile->count > MAX_PLACES)
        return fail(error,
                    "%s has %u call paths, and a page holds at most %d; narrow it first, or "
                    "draw it compacted as .svg",
                    request->variable, compaction->profile->count, MAX_PLACES);
    json_t *notes = json_array();
    picture_list_missing_events(notes, graph->tree);
    if (compaction->count == 0)
        json_array_append_new(notes, json_string("The graph is empty."));
    place_boxes(compaction, view);
    const json_t *others = json_object_get(view, "views");
    for (size_t i = 0; i < json_array_size(others); i++)
        place_boxes(compaction, json_array_get(others, i));
    g_autofree char *setup = g_utf8_make_valid(request->setup, -1);
    g_autofree char *title = choose_title(request);
    json_object_set_new(view, "profile",
                        json_pack("{s:s, s:s, s:b, s:s, s:s, s:o, s:o, s:o, s:o, s:o}", "title",
                                  title, "graph", request->variable, "compacted",
                                  graph->levels != NULL, "first_tab", request->first_tab, "setup",
                                  setup, "locks", list_locks(compaction, request->context), "notes",
                                  notes, "prefixes", list_prefixes(compaction), "places",
                                  list_places(compaction), "weights",
                                  list_weights(compaction, request->weights)));
    return true;
}
