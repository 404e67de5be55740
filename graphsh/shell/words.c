#include "graphsh/shell/words.h"

#include "common/fail.h"

#include <string.h>

/* Text pasted from a web page or a slide has these between its words. */
#define NO_BREAK_SPACE "\xc2\xa0"

static void word_clear(void *element)
{
    Word *word = element;
    g_free(word->text);
}

static size_t blank_length(const char *at)
{
    if (g_ascii_isspace(*at))
        return 1;
    return strncmp(at, NO_BREAK_SPACE, 2) == 0 ? 2 : 0;
}

static bool ends_word(const char *at)
{
    return *at == '\0' || *at == ';' || blank_length(at) > 0;
}

static bool begins_reference(const char *at)
{
    return at[0] == '$' && g_ascii_isdigit(at[at[1] == '{' ? 2 : 1]);
}

/* $1, ${1} or ${1:-DEFAULT}. *argument becomes the argument used, if one was. */
static bool read_reference(const char **line, const WordContext *context, GString *text,
                           const Word **argument, GError **error)
{
    bool braced = (*line)[1] == '{';
    char *end;
    guint64 number = g_ascii_strtoull(*line + (braced ? 2 : 1), &end, 10);
    bool has_fallback = braced && strncmp(end, ":-", 2) == 0;
    const char *close = end + (has_fallback ? strcspn(end, "}") : 0);
    if (braced && *close != '}')
        return fail(error, "an argument is written $1, ${1} or ${1:-DEFAULT}");
    *line = braced ? close + 1 : end;

    if (number >= 1 && number <= context->argument_count) {
        *argument = &context->arguments[number - 1];
        context->used[number - 1] = true;
        g_string_append(text, (*argument)->text);
    } else if (has_fallback) {
        const char *fallback = end + strlen(":-");
        g_string_append_len(text, fallback, close - fallback);
    } else {
        return fail(error, "the script needs argument $%" G_GUINT64_FORMAT ", but was given %zu",
                    number, context->argument_count);
    }
    return true;
}

static size_t redirection_length(const char *at)
{
    return at[0] != '>' || at[1] == '=' ? 0 : at[1] == '>' ? 2 : 1;
}

/* *room is how many more bytes the command may have. */
static bool read_word(const char **line, const WordContext *context, size_t *room, Word *word,
                      GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    const Word *argument = NULL;
    const char *at = *line;
    bool in_quotes = false;
    *word = (Word){.scope = context->scope};
    if (at[0] == '~' && at[1] == '/') {
        g_string_append(text, g_get_home_dir());
        at++;
    }
    while (text->len <= *room && (in_quotes ? *at != '\0' : !ends_word(at))) {
        if (*at == '"') {
            in_quotes = !in_quotes;
            word->quoted = true;
            at++;
        } else if (context->has_arguments && begins_reference(at)) {
            if (!read_reference(&at, context, text, &argument, error))
                return false;
        } else {
            if ((at[0] == '\\' && at[1] == '"') ||
                (context->has_arguments && at[0] == '$' && at[1] == '$'))
                at++;
            g_string_append_c(text, *at++);
        }
    }
    if (text->len > *room)
        return fail(error, "the command is longer than %d bytes", MAX_LINE_BYTES);
    if (in_quotes)
        return fail(error, "a double quote is not closed");
    if (argument && strcmp(argument->text, text->str) == 0)
        word->scope = argument->scope;
    *room -= text->len;
    word->quoted |= text->str[0] == '>';
    word->text = g_string_free(g_steal_pointer(&text), false);
    *line = at;
    return true;
}

GArray *words_read_command(const char **line, const WordContext *context, GError **error)
{
    g_autoptr(GArray) words = ARRAY_OF(Word);
    g_array_set_clear_func(words, word_clear);
    const char *at = *line;
    size_t room = MAX_LINE_BYTES;
    while (*at != '\0' && *at != ';') {
        if (blank_length(at) > 0) {
            at += blank_length(at);
        } else if (at[0] == '#' || (at[0] == '/' && at[1] == '/')) {
            at += strlen(at);
        } else if (redirection_length(at) > 0) {
            Word word = {g_strndup(at, redirection_length(at)), context->scope, false};
            g_array_append_val(words, word);
            at += redirection_length(at);
        } else {
            Word word;
            if (!read_word(&at, context, &room, &word, error))
                return NULL;
            g_array_append_val(words, word);
        }
    }
    *line = *at == ';' ? at + 1 : at;
    return g_steal_pointer(&words);
}

bool words_is_redirection(const Word *word)
{
    return !word->quoted && word->text[0] == '>';
}

size_t words_find_last(const char *line, bool *in_quotes)
{
    const char *start = line, *at = line;
    *in_quotes = false;
    while (*at) {
        if (!*in_quotes && (ends_word(at) || (at == start && *at == '>'))) {
            start = at += MAX(blank_length(at), 1);
        } else {
            *in_quotes ^= *at == '"';
            at += at[0] == '\\' && at[1] == '"' ? 2 : 1;
        }
    }
    return (size_t)(start - line);
}

static bool needs_quotes(const char *text)
{
    for (const char *at = text; *at; at++)
        if (ends_word(at))
            return true;
    return !*text || *text == '#' || *text == '>' || g_str_has_prefix(text, "//") ||
           g_str_has_prefix(text, "~/");
}

void words_spell(GString *line, const char *text, bool quoted, bool in_script)
{
    const char *quote = quoted || needs_quotes(text) ? "\"" : "";
    /* Backslashes at the end go after the closing quote, which they would escape. */
    const char *end = text + strlen(text);
    while (end > text && end[-1] == '\\')
        end--;
    g_string_append(line, quote);
    for (const char *at = text; at < end; at++) {
        if (*at == '"')
            g_string_append_c(line, '\\');
        else if (in_script && at[0] == '$' && (at[1] == '$' || begins_reference(at)))
            g_string_append_c(line, '$');
        g_string_append_c(line, *at);
    }
    g_string_append(g_string_append(line, quote), end);
}
