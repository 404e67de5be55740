/* Reads what `jcmd PID Thread.dump_to_file -format=json` writes:
 *
 *     {"threadDump": {"processId": "700", "threadContainers": [{"threads": [
 *         {"tid": "1", "name": "main", "stack": ["java.base\/java.lang.Thread.sleep(...)", ...
 */
#include "graphsh/import/importer.h"
#include "graphsh/import/java_frame.h"

#include <inttypes.h>
#include <jansson.h>

/* Gives the parser lines, so that encodings and a log's prefixes are as for any other text. */
typedef struct {
    Input *input;
    const char *rest; /* of the current line; NULL once its line break has been given */
    size_t bytes;
} JsonFeed;

static size_t feed_parser(void *buffer, size_t size, void *data)
{
    JsonFeed *feed = data;
    if (feed->bytes > MAX_UNPACKED_BYTES)
        input_fail(feed->input, "a dump is larger than the limit of %zu MiB; use -format=plain",
                   MAX_UNPACKED_BYTES >> 20);
    if (feed->input->failure || (!feed->rest && !(feed->rest = input_next_line(feed->input))))
        return 0;
    size_t length = strnlen(feed->rest, size - 1);
    memcpy(buffer, feed->rest, length);
    feed->rest += length;
    if (*feed->rest == '\0') {
        ((char *)buffer)[length++] = '\n';
        feed->rest = NULL;
    }
    feed->bytes += length;
    return length;
}

/* Ids are strings up to JDK 25. */
static uint64_t read_id(const json_t *object, const char *key)
{
    const json_t *id = json_object_get(object, key);
    return json_is_string(id) ? g_ascii_strtoull(json_string_value(id), NULL, 10)
                              : (uint64_t)json_integer_value(id);
}

/* JDK 21 does not say so, but every virtual thread starts in the same method. */
static bool is_virtual(const json_t *thread)
{
    const json_t *stack = json_object_get(thread, "stack");
    const char *outermost = json_string_value(json_array_get(stack, json_array_size(stack) - 1));
    return json_is_true(json_object_get(thread, "virtual")) ||
           (outermost && strstr(outermost, "/java.lang.VirtualThread.run("));
}

static void read_thread(Input *input, const json_t *thread, uint32_t pid)
{
    g_autoptr(GString) scratch = g_string_new(NULL);
    const json_t *stack = json_object_get(thread, "stack");
    uint64_t id = read_id(thread, "tid");
    for (size_t i = 0; i < json_array_size(stack) && !input->ended_early; i++) {
        const char *text = json_string_value(json_array_get(stack, i));
        TextFrame frame;
        if (text && java_frame_parse(input->symbols, text, scratch, &frame))
            input_add_frame(input, &frame);
        else
            input_fail(input, "cannot read frame %zu of thread %" PRIu64, i, id);
    }
    input->ended_early = input->frames->len == JVM_MAX_FRAMES;
    g_string_printf(scratch, "%" PRIu64, id);
    const char *name = json_string_value(json_object_get(thread, "name"));
    input_add_logged_thread(
        input, scratch->str,
        &(TreeThread){.pid = pid, .name = name, .is_virtual = is_virtual(thread)});
}

static void read_dump(Input *input, const json_t *dump)
{
    const json_t *containers = json_object_get(dump, "threadContainers");
    for (size_t i = 0; i < json_array_size(containers); i++) {
        const json_t *threads = json_object_get(json_array_get(containers, i), "threads");
        for (size_t j = 0; j < json_array_size(threads); j++)
            read_thread(input, json_array_get(threads, j), (uint32_t)read_id(dump, "processId"));
    }
}

static const char *find_dump(const char *line)
{
    line = skip_blanks(line);
    take_text(&line, "{");
    line = skip_blanks(line);
    return take_text(&line, "\"threadDump\"") && (line = strchr(line, ':')) ? line + 1 : NULL;
}

static void read_dumps(Input *input)
{
    for (const char *line; (line = input_next_line(input));) {
        JsonFeed feed = {.input = input, .rest = find_dump(line)};
        if (!feed.rest)
            continue;
        json_error_t error;
        json_auto_t *dump =
            json_load_callback(feed_parser, &feed, JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL, &error);
        if (!dump)
            input_fail(input, "line %" PRIu64 " is not valid JSON: %s", input->lines.number,
                       error.text);
        read_dump(input, dump);
    }
}

static bool claims_line(const char *line)
{
    return find_dump(line) != NULL;
}

const Importer jcmd_json_importer = {
    .name = "jcmd-json",
    .advice = "run `jcmd PID Thread.dump_to_file -format=json FILE`",
    .claims = claims_line,
    .read = read_dumps,
};
