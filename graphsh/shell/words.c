#include "graphsh/shell/words.h"

#include "collector/trace/fail.h"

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

static bool read_word(const char **line, const WordContext *context, Word *word, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    const Word *argument = NULL;
    const char *at = *line;
    bool in_quotes = false;
    *word = (Word){.scope = context->scope};
    while (in_quotes ? *at != '\0' : !ends_word(at)) {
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
    if (in_quotes)
        return fail(error, "a double quote is not closed");
    if (argument && strcmp(argument->text, text->str) == 0)
        word->scope = argument->scope;
    word->text = g_string_free(g_steal_pointer(&text), false);
    *line = at;
    return true;
}

GArray *words_read_command(const char **line, const WordContext *context, GError **error)
{
    g_autoptr(GArray) words = g_array_new(false, false, sizeof(Word));
    g_array_set_clear_func(words, word_clear);
    const char *at = *line;
    while (*at != '\0' && *at != ';') {
        if (blank_length(at) > 0) {
            at += blank_length(at);
        } else if (at[0] == '#' || (at[0] == '/' && at[1] == '/')) {
            at += strlen(at);
        } else {
            Word word;
            if (!read_word(&at, context, &word, error))
                return NULL;
            g_array_append_val(words, word);
        }
    }
    *line = *at == ';' ? at + 1 : at;
    return g_steal_pointer(&words);
}
