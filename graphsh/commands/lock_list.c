#include "graphsh/commands/lock_list.h"

#include "common/fail.h"
#include "graphsh/commands/lock_report.h"

typedef struct {
    Context *context;
    const char *path;
    Bitset *locks;
    uint32_t rows;
} Reader;

/* `name` may be NULL. */
static bool add_lock(Reader *reader, uint64_t id, const char *name, GError **error)
{
    const Objects *objects = context_objects(reader->context);
    const bool is_lock =
        id < objects_count(objects) && objects_get(objects, (ObjectId)id)->kind == OBJECT_LOCK;
    g_autofree char *own_name = is_lock ? lock_name(objects, (ObjectId)id) : NULL;
    if (!is_lock || (name && !g_str_equal(name, own_name)))
        return fail(error, "%s is not from this trace, which has no such lock %" G_GUINT64_FORMAT,
                    reader->path, id);
    bitset_add(reader->locks, (ObjectId)id);
    reader->rows++;
    return true;
}

static bool read_json(Reader *reader, const json_t *list, GError **error)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        json_int_t id, acquired;
        const char *name;
        if (json_unpack(json_array_get(list, i), "{sI sI ss}", "id", &id, "acquired", &acquired,
                        "name", &name) == 0 &&
            !add_lock(reader, (uint64_t)id, name, error))
            return false;
    }
    return true;
}

/* A row with × gives only its first lock's id, so it stands for all that are named alike. */
static bool read_text(Reader *reader, const char *line, GError **error)
{
    if (strstr(line, "--all lists each"))
        return fail(error, "%s has only the first rows of its table; write it with `locks R --all`",
                    reader->path);
    if (!g_regex_match_simple("^ *\\d+ +\\d+ +\\d+ ", line, G_REGEX_RAW, 0))
        return true;
    const uint64_t id = g_ascii_strtoull(line, NULL, 10);
    if (!add_lock(reader, id, NULL, error))
        return false;
    g_autofree uint32_t *groups = strstr(line, " ×") ? lock_groups_alike(reader->context) : NULL;
    const Objects *objects = context_objects(reader->context);
    for (ObjectId other = 0; groups && other < objects_count(objects); other++)
        if (objects_get(objects, other)->kind == OBJECT_LOCK && groups[other] == groups[id])
            bitset_add(reader->locks, other);
    return true;
}

Bitset *lock_list_read(Context *context, const char *path, GError **error)
{
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, error))
        return NULL;
    g_autoptr(Bitset) locks = bitset_new(objects_count(context_objects(context)));
    Reader reader = {context, path, locks, 0};
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        json_auto_t *json = json_loads(line, 0, NULL);
        if (!(json ? read_json(&reader, json, error) : read_text(&reader, line, error)))
            return NULL;
    }
    if (reader.rows > 0)
        return g_steal_pointer(&locks);
    fail(error, "%s lists no lock; write it with `locks R > FILE`, as text or JSON", path);
    return NULL;
}
