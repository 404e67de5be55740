#include "graphsh/shell/script.h"

#include "common/fail.h"
#include "graphsh/shell/dispatch.h"
#include "graphsh/shell/protected_files.h"
#include "graphsh/shell/text.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

enum { MAX_NESTING = 64 };

typedef struct {
    const char *path; /* NULL for standard input */
    FILE *stream;
    WordContext context;
    unsigned long line;
    bool after_return; /* the last line ended with CR, so a line feed next belongs to it */
} Script;

static bool run_words(void *shell, const void *words, GError **error)
{
    return dispatch_command(shell, words, error);
}

static bool run_line(Shell *shell, const char *line, const WordContext *context, GError **error)
{
    while (*line && !shell_has_quit(shell)) {
        const char *start = line;
        g_autoptr(GArray) words = words_read_command(&line, context, error);
        if (!words)
            return false;
        if (words->len > 0)
            command_claim_comparison(words);
        g_autofree char *title = g_strndup(start, (size_t)(line - start) - (line[-1] == ';'));
        if (words->len > 0 && !transactions_run(shell_transactions(shell), g_strstrip(title),
                                                run_words, shell, words, error))
            return false;
    }
    return true;
}

InputNeed script_find_need(const char *text)
{
    InputNeed need = NEEDS_NO_INPUT;
    g_auto(GStrv) lines = g_strsplit_set(text, "\r\n", -1);
    for (guint i = 0; lines[i]; i++) {
        for (const char *line = lines[i]; *line;) {
            g_autoptr(GArray) words =
                words_read_command(&line, &(WordContext){.scope = GLOBAL_SCOPE}, NULL);
            if (!words)
                return need;
            if (words->len == 0)
                continue;
            command_claim_comparison(words);
            const InputNeed own = dispatch_find_need(words);
            need = MAX(need, own);
        }
    }
    return need;
}

bool script_run_text(Shell *shell, const char *text, GError **error)
{
    const WordContext context = {.scope = GLOBAL_SCOPE};
    g_autoptr(GString) plain = g_string_new(text);
    g_string_replace(plain, "\r\n", "\n", 0);
    g_auto(GStrv) lines = g_strsplit_set(plain->str, "\r\n", -1);
    for (guint i = 0; lines[i]; i++) {
        if (run_line(shell, lines[i], &context, error))
            continue;
        if (lines[1])
            g_prefix_error(error, "line %u: ", i + 1);
        return false;
    }
    return true;
}

/* Reads no further than the line's end, so that a program can feed commands through a pipe. */
static bool read_line(Script *script, GString *line, GError **error)
{
    g_string_truncate(line, 0);
    script->line++;
    int byte = getc(script->stream);
    if (byte == '\n' && script->after_return)
        byte = getc(script->stream);
    for (; byte != EOF && byte != '\n' && byte != '\r'; byte = getc(script->stream)) {
        if (byte == '\0')
            return fail(error, "this is binary data or UTF-16; a script is UTF-8 text");
        if (line->len == MAX_LINE_BYTES)
            return fail(error, "the line is longer than %d bytes", MAX_LINE_BYTES);
        g_string_append_c(line, (char)byte);
    }
    script->after_return = byte == '\r';
    if (g_str_has_prefix(line->str, BYTE_ORDER_MARK))
        g_string_erase(line, 0, strlen(BYTE_ORDER_MARK));
    return !ferror(script->stream) || fail(error, "cannot read: %s", g_strerror(errno));
}

static void close_scope(Shell *shell, ScopeId scope)
{
    g_autofree const char **names = variables_names(shell_variables(shell), scope);
    for (const char **name = names; *name; name++)
        journal_add_end_of_local(shell_journal(shell), scope, *name);
    variables_close_scope(shell_variables(shell));
}

static bool run_script(Shell *shell, Script *script, GError **error)
{
    RunningScript *running = shell_script(shell), caller = *running;
    script->context.scope = variables_open_scope(shell_variables(shell));
    *running = (RunningScript){.path = script->path, .scope = script->context.scope};

    g_autoptr(GString) line = g_string_new(NULL);
    bool succeeded = true;
    while (succeeded && !feof(script->stream) && !shell_has_quit(shell))
        succeeded =
            read_line(script, line, error) && run_line(shell, line->str, &script->context, error);
    if (!succeeded && !running->error_has_location)
        g_prefix_error(error, "%s:%lu: ", script->path ?: "<stdin>", script->line);

    close_scope(shell, script->context.scope);
    *running = caller;
    running->error_has_location |= !succeeded;
    return succeeded;
}

bool script_run_stdin(Shell *shell, GError **error)
{
    Script script = {.stream = stdin};
    protected_files_add("/dev/stdin");
    return run_script(shell, &script, error);
}

bool script_run_file(Shell *shell, const char *path, const Word *arguments, size_t count,
                     GError **error)
{
    if (shell_script(shell)->scope >= MAX_NESTING)
        return fail(error, "scripts are nested more than %d deep; does %s source itself?",
                    MAX_NESTING, path);
    g_autofree bool *used = g_new0(bool, count);
    Script script = {
        .path = path,
        .stream = fopen(path, "re"),
        .context = {.has_arguments = true,
                    .arguments = arguments,
                    .argument_count = count,
                    .used = used},
    };
    if (!script.stream)
        return fail(error, "cannot read %s: %s", path, g_strerror(errno));
    protected_files_add(path);
    bool succeeded = run_script(shell, &script, error);
    (void)fclose(script.stream);
    for (size_t i = 0; succeeded && i < count; i++)
        if (!used[i])
            text_note("graphsh: warning: %s did not use its argument $%zu, %s", path, i + 1,
                      arguments[i].text);
    return succeeded;
}

static bool run_path(void *shell, const void *path, GError **error)
{
    return script_run_file(shell, path, NULL, 0, error);
}

bool script_run_as_transaction(Shell *shell, const char *path, GError **error)
{
    return transactions_run(shell_transactions(shell), path, run_path, shell, path, error);
}
