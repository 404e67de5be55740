#include "graphsh/shell/redirection.h"

#include "common/fail.h"

#include <string.h>

bool redirection_find(const GArray *words, guint *count, GError **error)
{
    const Word *all = &g_array_index(words, Word, 0);
    *count = 0;
    while (*count < words->len && !words_is_redirection(&all[*count]))
        ++*count;
    if (*count == words->len ||
        (*count > 0 && *count + 2 == words->len && !words_is_redirection(&all[*count + 1])))
        return true;
    return fail(error,
                "%s goes after a command, and before one file name; a name with spaces "
                "needs double quotes",
                all[*count].text);
}

static TextFormat format_for(const char *path)
{
    const char *extension = strrchr(path, '.') ?: "";
    if (g_ascii_strcasecmp(extension, ".csv") == 0)
        return FORMAT_CSV;
    return g_ascii_strcasecmp(extension, ".json") == 0 ? FORMAT_JSON : text_format();
}

bool redirection_begin(Redirection *redirection, const GArray *words, GError **error)
{
    const Word *last = &g_array_index(words, Word, words->len - 1);
    if (words->len == 1 || !words_is_redirection(last - 1))
        return true;
    redirection->file = strcmp(last[-1].text, ">>") == 0 ? output_file_extend(last->text, error)
                                                         : output_file_open(last->text, error);
    if (!redirection->file)
        return false;
    redirection->old_stdout = stdout;
    redirection->old_format = text_format();
    stdout = output_file_stream(redirection->file);
    text_set_format(format_for(last->text));
    return true;
}

static void restore_stdout(Redirection *redirection)
{
    if (!redirection->old_stdout)
        return;
    stdout = g_steal_pointer(&redirection->old_stdout);
    text_set_format(redirection->old_format);
}

bool redirection_commit(Redirection *redirection, GError **error)
{
    restore_stdout(redirection);
    return !redirection->file || output_file_commit(redirection->file, error);
}

void redirection_clear(Redirection *redirection)
{
    restore_stdout(redirection);
    g_clear_pointer(&redirection->file, output_file_free);
}
