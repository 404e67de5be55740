/* Runs any bytes as a script, reads them as words and spells those again, and completes them. Only
 * commands that open no file are linked in. */
#include "graphsh/shell/script.h"
#include "graphsh/import/load.h"
#include "graphsh/shell/completion.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const Word ARGUMENTS[] = {{"G", GLOBAL_SCOPE, false}, {"a \"b\"; >$1", GLOBAL_SCOPE, true}};

static CallTree *tree;
static int script;
static char *script_path;

int LLVMFuzzerInitialize(G_GNUC_UNUSED int *count, G_GNUC_UNUSED char ***words)
{
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    tree = load_files((const char *[]){"tests/data/two-threads.gdb.txt", NULL}, &(LoadOptions){0},
                      warnings, NULL);
    script = memfd_create("script", 0);
    script_path = g_strdup_printf("/proc/self/fd/%d", script);
    g_assert(tree && script >= 0);
    return 0;
}

static void check_spelling(const Word *word, bool in_script)
{
    g_autoptr(GString) spelt = g_string_new(NULL);
    words_spell(spelt, word->text, word->quoted, in_script);
    const char *line = g_string_append(spelt, " next")->str;
    g_autoptr(GArray) words =
        words_read_command(&line, &(WordContext){.has_arguments = in_script}, NULL);
    g_assert(words && words->len == 2 && !words_is_redirection(&g_array_index(words, Word, 0)));
    g_assert(strcmp(g_array_index(words, Word, 0).text, word->text) == 0);
}

static void check_words(const char *line)
{
    bool used[G_N_ELEMENTS(ARGUMENTS)];
    const WordContext context = {GLOBAL_SCOPE, true, ARGUMENTS, G_N_ELEMENTS(ARGUMENTS), used};
    while (*line) {
        g_autoptr(GError) error = NULL;
        g_autoptr(GArray) words = words_read_command(&line, &context, &error);
        g_assert(!words != !error);
        if (!words)
            break;
        for (guint i = 0; i < words->len; i++) {
            const Word *word = &g_array_index(words, Word, i);
            check_spelling(word, true);
            check_spelling(word, false);
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(Shell) shell = shell_new(tree);
    g_autofree char *text = g_strndup((const char *)data, size);
    g_auto(GStrv) lines = g_strsplit_set(text, "\r\n", -1);
    for (char **line = lines; *line; line++)
        check_words(*line);
    g_auto(Completion) completion = completion_find(shell, lines[0] ?: "");

    /* With a redirection, it could write anywhere. */
    if (memchr(data, '>', size))
        return 0;
    g_assert(ftruncate(script, 0) == 0 && pwrite(script, data, size, 0) == (ssize_t)size);
    g_autoptr(GError) error = NULL;
    bool succeeded =
        script_run_file(shell, script_path, ARGUMENTS, G_N_ELEMENTS(ARGUMENTS), &error);
    g_assert(succeeded == !error);
    return 0;
}
