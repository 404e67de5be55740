#include "graphsh/objects/objects.h"
#include "graphsh/shell/command.h"
#include "graphsh/shell/table.h"

typedef struct {
    const CallTree *tree;
    const Objects *objects;
    const ObjectId *order; /* by row */
    const uint32_t *calls; /* by object */
    GString *name;
} ObjectRows;

static void fill_object(const void *data, size_t row, Cell *cells)
{
    const ObjectRows *listing = data;
    const ObjectId id = listing->order[row];
    const Object *object = objects_get(listing->objects, id);
    objects_append_name(listing->objects, id, g_string_truncate(listing->name, 0));
    *cells++ = INTEGER_CELL(id);
    *cells++ = TEXT_CELL(object_kind_name(object->kind));
    *cells++ =
        INTEGER_CELL(tree_thread(listing->tree, tree_thread_of(listing->tree, object->first))->pid);
    *cells++ = INTEGER_CELL(listing->calls[id]);
    *cells++ = INTEGER_CELL(object->first);
    *cells++ = TEXT_CELL(object_naming_name(object->naming));
    *cells++ = TEXT_CELL(listing->name->str);
    *cells++ = object->kind == OBJECT_CHANNEL ? NULL_CELL : INTEGER_CELL(object->address);
    const bool is_shared = object_is_in_shared_memory(object);
    *cells++ = is_shared ? TEXT_CELL(object->shared.path) : NULL_CELL;
    *cells = is_shared ? INTEGER_CELL(object->shared.offset) : NULL_CELL;
}

static bool run_objects(Shell *shell, const Arguments *arguments, GError **error G_GNUC_UNUSED)
{
    const Objects *objects = context_objects(shell_context(shell));
    const uint32_t count = objects_count(objects);
    g_autofree uint32_t *calls = g_new0(uint32_t, count + 1);
    BITSET_FOR_EACH(id, arguments->at[0].graph->members) {
        calls[MIN(objects_of(objects, id), count)]++;
        calls[MIN(objects_mutex_of(objects, id), count)]++;
    }
    g_autofree ObjectId *order = g_new(ObjectId, count + 1);
    size_t rows = 0;
    for (ObjectId id = 0; id < count; id++)
        if (calls[id])
            order[rows++] = id;
    g_autoptr(GString) name = g_string_new(NULL);
    const Table table = {
        .columns = {{"id", COLUMN_NUMERIC},
                    {"kind", 0},
                    {"pid", COLUMN_NUMERIC},
                    {"calls", COLUMN_NUMERIC},
                    {"first", COLUMN_NUMERIC},
                    {"named_by", 0},
                    {"name", 0},
                    {"address", COLUMN_JSON_ONLY},
                    {"file", COLUMN_JSON_ONLY},
                    {"offset", COLUMN_JSON_ONLY}},
        .rows = rows,
        .fill = fill_object,
        .data = &(ObjectRows){shell_tree(shell), objects, order, calls, name},
    };
    table_print(&table);
    return true;
}

static const Command commands[] = {
    {.name = "objects",
     .parameters = {GRAPH_OR_G},
     .run = run_objects,
     .help = "List the locks, conditions and sockets that the members act on",
     .example = "objects G"},
};
COMMAND_TOPIC("Reports", commands)
