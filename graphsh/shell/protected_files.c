#include "graphsh/shell/protected_files.h"

#include "common/fail.h"
#include "common/files.h"
#include "graphsh/shell/words.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

/* Real paths, which outlast an editor's replacing of a file, and identities, which outlast its
 * renaming. */
static GHashTable *inputs;

/* It includes the modification time, since a new file may be given the inode of one that has gone.
 */
static char *identity_of(const char *path)
{
    struct stat file;
    return stat(path, &file) == 0 && S_ISREG(file.st_mode)
               ? g_strdup_printf("%lx %lx %lx.%lx", file.st_dev, file.st_ino, file.st_mtime,
                                 file.st_mtim.tv_nsec)
               : NULL;
}

void protected_files_add(const char *path)
{
    if (!inputs)
        inputs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    char *identity = identity_of(path);
    char *real = identity ? realpath(path, NULL) : NULL;
    if (identity)
        g_hash_table_add(inputs, identity);
    if (real)
        g_hash_table_add(inputs, real);
}

static bool is_input(const char *path)
{
    g_autofree char *identity = identity_of(path);
    g_autofree char *real = realpath(path, NULL);
    return inputs && identity &&
           (g_hash_table_contains(inputs, identity) ||
            (real && g_hash_table_contains(inputs, real)));
}

/* The trace may be gzipped. */
static bool is_trace(const char *path)
{
    gzFile file = g_file_test(path, G_FILE_TEST_IS_REGULAR) ? gzopen(path, "rbe") : NULL;
    if (!file)
        return false;
    char start[sizeof FORMAT_MAGIC] = {0};
    gzread(file, start, sizeof start - 1);
    gzclose(file);
    return g_str_equal(start, FORMAT_MAGIC);
}

bool protected_files_check(const char *path, GError **error)
{
    if (is_input(path))
        return fail(error, "%s is an input of this session, so it is left alone", path);
    if (is_trace(path))
        return fail(error, "%s is a Heddle trace, so it is left alone", path);
    /* Programs and libraries are read for their symbols, though no command names them. */
    return !file_begins_with(path, ELFMAG) ||
           fail(error, "%s is a program or a library, so it is left alone", path);
}

static bool check_lines(const char *path, const char *text, const char *revisable, GError **error)
{
    g_autofree char *old = NULL;
    gsize size = 0;
    if (!g_file_get_contents(path, &old, &size, error))
        return false;
    if (strlen(old) != size)
        return protected_files_check(path, error);
    g_auto(GStrv) new_lines = g_strsplit(text, "\n", -1);
    g_autoptr(GHashTable) kept = g_hash_table_new(g_str_hash, g_str_equal);
    for (char **line = new_lines; *line; line++)
        g_hash_table_add(kept, *line);
    const size_t mark = g_str_has_prefix(old, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    g_auto(GStrv) old_lines = g_strsplit_set(old + mark, "\r\n", -1);
    for (char **line = old_lines; *line; line++)
        if (*g_strstrip(*line) && !g_hash_table_contains(kept, *line) &&
            !(revisable && g_str_has_prefix(*line, revisable)))
            return fail(error,
                        "%s is an input of this session, and would lose its line '%.60s', so it is "
                        "left alone",
                        path, *line);
    return true;
}

bool protected_files_check_script(const char *path, const char *text, const char *revisable,
                                  GError **error)
{
    if (is_input(path) && !is_trace(path))
        return check_lines(path, text, revisable, error);
    return protected_files_check(path, error);
}
