#include "graphsh/commands/lock_list.h"

#include "common/fail.h"
#include "graphsh/commands/lock_report.h"
#include "graphsh/shell/words.h"

typedef struct {
    Context *context;
    const char *path;
    Bitset *locks;
    uint32_t rows;
} Reader;

static bool is_lock(const Objects *objects, uint64_t id)
{
    return id < objects_count(objects) && objects_get(objects, (ObjectId)id)->kind == OBJECT_LOCK;
}

/* Another run of the same program may number its locks otherwise, so a row's name must fit too. */
static bool add_lock(Reader *reader, uint64_t id, bool name_fits, GError **error)
{
    if (!name_fits)
        return fail(error, "%s is not from this trace, which has no such lock %" G_GUINT64_FORMAT,
                    reader->path, id);
    bitset_add(reader->locks, (ObjectId)id);
    reader->rows++;
    return true;
}

static bool read_object(Reader *reader, json_t *row, GError **error)
{
    /* The file may have the output of other commands too. */
    if (!json_object_get(row, "acquired"))
        return true;
    json_int_t id;
    const char *name;
    if (json_unpack(row, "{sI ss}", "id", &id, "name", &name) != 0)
        return fail(error, "%s has a lock without a whole number for \"id\" and text for \"name\"",
                    reader->path);
    const Objects *objects = context_objects(reader->context);
    g_autofree char *own = is_lock(objects, (uint64_t)id) ? lock_name(objects, (ObjectId)id) : NULL;
    return add_lock(reader, (uint64_t)id, g_strcmp0(name, own) == 0, error);
}

/* Moves `*text` past one list or object, which may be on several lines. */
static bool read_json(Reader *reader, char **text, GError **error)
{
    json_error_t parsed;
    json_auto_t *json = json_loads(*text, JSON_DISABLE_EOF_CHECK, &parsed);
    if (!json)
        return fail(error, "%s has invalid JSON: %s", reader->path, parsed.text);
    *text += parsed.position;
    for (size_t i = 0; i < json_array_size(json); i++)
        if (!read_object(reader, json_array_get(json, i), error))
            return false;
    return read_object(reader, json, error);
}

/* A name that was shortened to fit, escaped or summed with others cannot be compared. */
static bool row_may_name(const char *line, const Objects *objects, ObjectId lock)
{
    g_autofree char *name = lock_brief_name(objects, lock);
    return strstr(line, name) || strstr(line, "…") || strstr(line, " ×") || strchr(line, '\\');
}

/* A row with × gives only its first lock's id, so it stands for all that are named alike. */
static bool read_text(Reader *reader, const char *line, GError **error)
{
    if (strstr(line, "--all lists each"))
        return fail(error, "%s has only the first rows of its table; write it with `locks R --all`",
                    reader->path);
    if (!g_regex_match_simple("^\\d+\\s+\\d+\\s+\\d+\\s", line, G_REGEX_RAW, 0))
        return true;
    const uint64_t id = g_ascii_strtoull(line, NULL, 10);
    const Objects *objects = context_objects(reader->context);
    if (!add_lock(reader, id, is_lock(objects, id) && row_may_name(line, objects, (ObjectId)id),
                  error))
        return false;
    g_autofree uint32_t *groups = strstr(line, " ×") ? lock_groups_alike(reader->context) : NULL;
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
    for (char *rest = text; rest;) {
        rest += g_str_has_prefix(rest, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
        rest += strspn(rest, " \t\r\n");
        if (!(*rest == '[' || *rest == '{' ? read_json(&reader, &rest, error)
                                           : read_text(&reader, strsep(&rest, "\r\n"), error)))
            return NULL;
    }
    if (reader.rows > 0)
        return g_steal_pointer(&locks);
    fail(error, "%s lists no lock; write it with `locks R > FILE`, as text or JSON", path);
    return NULL;
}
