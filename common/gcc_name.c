#include "common/gcc_name.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

typedef struct {
    bool is_lambda;
    const char *qualifiers; /* of the type being copied, to be written after it; or NULL */
} Bracket;

static bool take(const char **at, const char *text)
{
    const size_t length = strlen(text);
    if (strncmp(*at, text, length) != 0)
        return false;
    *at += length;
    return true;
}

/* Rewrites what a type begins with, which is at `at`. Returns where the text goes on. */
static const char *begin_type(GString *name, Bracket *bracket, const char *at)
{
    static const char *const integers[][2] = {
        {"long long unsigned int", "unsigned long long"}, {"long long int", "long long"},
        {"long unsigned int", "unsigned long"},           {"long int", "long"},
        {"short unsigned int", "unsigned short"},         {"short int", "short"},
        {"__int128 unsigned", "unsigned __int128"},
    };
    bracket->qualifiers = take(&at, "const volatile ") ? " const volatile"
                          : take(&at, "const ")        ? " const"
                          : take(&at, "volatile ")     ? " volatile"
                                                       : NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(integers); i++)
        if (take(&at, integers[i][0]))
            g_string_append(name, integers[i][1]);
    return at;
}

static bool ends_type(const char *at)
{
    return strchr(",>)*&", *at) || (at[0] == ' ' && at[1] && strchr("([>", at[1]));
}

static const char *write_next(GString *name, GArray *brackets, const char *at)
{
    Bracket *open = brackets->len > 0 ? &g_array_index(brackets, Bracket, brackets->len - 1) : NULL;
    if (open && open->qualifiers && ends_type(at))
        g_string_append(name, g_steal_pointer(&open->qualifiers));
    if (open && take(&at, ", "))
        return begin_type(g_string_append(name, ", "), open, at);
    /* Only two closing angle brackets are kept apart. */
    if (open && at[0] == ' ' && at[1] == '>' && at[-1] == '>' && name->str[name->len - 1] != '>')
        return at + 1;
    if (open && (*at == '>' || *at == ')')) {
        g_string_append_c(name, open->is_lambda ? '}' : *at);
        g_array_set_size(brackets, brackets->len - 1);
        return at + 1;
    }
    if (*at != '<' && (*at != '(' || !open)) {
        g_string_append_c(name, *at);
        return at + 1;
    }
    Bracket inner = {.is_lambda = strncmp(at, "<lambda(", strlen("<lambda(")) == 0};
    at = begin_type(g_string_append_c(name, inner.is_lambda ? '{' : *at), &inner, at + 1);
    g_array_append_val(brackets, inner);
    return at;
}

char *gcc_name_respell(const char *text)
{
    if (!strchr(text, '<'))
        return NULL;
    g_autoptr(GArray) brackets = g_array_new(FALSE, FALSE, sizeof(Bracket));
    GString *name = g_string_new(NULL);
    for (const char *at = text; *at;)
        at = write_next(name, brackets, at);
    return g_string_free(name, strcmp(name->str, text) == 0);
}
