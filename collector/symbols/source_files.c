#include "collector/symbols/source_files.h"

#include "collector/symbols/sorted.h"

/* How many functions on each side are searched for one that has a file. */
enum { MAX_DISTANCE = 48 };

struct SourceFiles {
    const Functions *functions;
    Contents *contents;
    bool are_in_order;
};

typedef struct {
    uint64_t at;
    const Literal *file;
} FileUse;

/* A linker keeps each file's code together: one run, and perhaps another for its cold or its
 * start-up code. Link-time optimisation mixes the files, and inlines across them. */
static bool are_in_order(const Literals *literals)
{
    enum { MAX_RUNS = 2 };
    g_autoptr(GArray) uses = ARRAY_OF(FileUse);
    guint files = 0, runs = 0;
    FOR_EACH(const Literal, literal, literals->literals) {
        if (literal->kind != LITERAL_SOURCE_FILE)
            continue;
        files++;
        for (guint i = 0; i < literal->load_count; i++)
            g_array_append_val(uses, ((FileUse){literal->loads[i].at, literal}));
    }
    sorted_sort(uses);
    const Literal *last = NULL;
    FOR_EACH(const FileUse, use, uses) {
        runs += use->file != last;
        last = use->file;
    }
    return files > 0 && runs <= MAX_RUNS * files;
}

SourceFiles *source_files_new(Binary *binary, const Literals *literals, Contents *contents)
{
    SourceFiles *files = g_new(SourceFiles, 1);
    *files = (SourceFiles){binary_functions(binary), contents, are_in_order(literals)};
    return files;
}

void source_files_free(SourceFiles *files)
{
    g_free(files);
}

/* NULL if the function uses no source file's name, and "" if it uses several. */
static const char *own_file(SourceFiles *files, uint64_t start)
{
    const GPtrArray *literals = contents_of(files->contents, start)->literals;
    const char *file = NULL;
    for (guint i = 0; i < literals->len; i++) {
        const Literal *literal = literals->pdata[i];
        if (literal->kind == LITERAL_SOURCE_FILE)
            file = !file || g_str_equal(file, literal->text) ? literal->text : "";
    }
    return file;
}

/* The nearest function on one side that uses a source file's name, or 0. Cold parts lie in a
 * section of their own, and so end the search. */
static uint64_t find_neighbour(SourceFiles *files, uint64_t start, int direction)
{
    const GArray *entries = functions_entries(files->functions);
    guint index = sorted_from(entries, start);
    for (int distance = 0; distance < MAX_DISTANCE && (index += (guint)direction) < entries->len;
         distance++) {
        const uint64_t other = g_array_index(entries, uint64_t, index);
        if (!functions_is_start(files->functions, other))
            break;
        if (own_file(files, other))
            return other;
    }
    return 0;
}

/* A source file that several others include leaves a copy of its functions in each, and what lies
 * between two copies is not its own. Copies have the same calls and messages, but may differ in
 * name. */
static bool may_be_copies(SourceFiles *files, uint64_t first, uint64_t second)
{
    const FunctionContents *one = contents_of(files->contents, first),
                           *other = contents_of(files->contents, second);
    if (one->transfers->len != other->transfers->len)
        return false;
    const GPtrArray *left = one->literals;
    const GPtrArray *right = other->literals;
    guint messages = 0;
    for (guint i = 0; left->len == right->len && i < left->len; i++) {
        const Literal *literal = left->pdata[i];
        if (literal->kind == LITERAL_TEXT && literal != right->pdata[i])
            return false;
        messages += literal->kind == LITERAL_TEXT;
    }
    return messages > 0;
}

const char *source_files_find(SourceFiles *files, uint64_t start, FileSource *source)
{
    if (!files->are_in_order)
        return "";
    const char *own = own_file(files, start);
    if (own) {
        *source = FILE_BY_STRING;
        return own;
    }
    const uint64_t before = find_neighbour(files, start, -1);
    const uint64_t after = before ? find_neighbour(files, start, 1) : 0;
    if (!after || !g_str_equal(own_file(files, before), own_file(files, after)) ||
        may_be_copies(files, before, after))
        return "";
    *source = FILE_BY_NEIGHBOURS;
    return own_file(files, before);
}
