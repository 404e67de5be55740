#include "graphsh/view/label.h"

#include <stdbool.h>

enum { MAX_TEMPLATE_BYTES = 14, KEPT_HEAD = 22, KEPT_TAIL = 44 };

static bool is_word_byte(char byte)
{
    return g_ascii_isalnum(byte) || byte == '_' || (byte & 0x80);
}

static bool starts_operator(const char *name, const char *at)
{
    return g_str_has_prefix(at, "operator") && !is_word_byte(at[strlen("operator")]) &&
           (at == name || !is_word_byte(at[-1]));
}

/* Past the bracket that closes the one at `open`, or NULL. */
static const char *skip_brackets(const char *open)
{
    int depth = 0;
    for (const char *at = open; *at; at++) {
        if (strchr("<({[", *at))
            depth++;
        else if (strchr(">)}]", *at) && !(*at == '>' && at[-1] == '-') && --depth == 0)
            return at + 1;
    }
    return NULL;
}

/* Past one piece of a name: a bracketed part, an operator with its symbol, or else one byte.
 * After a bracket that is never closed, all the rest is one piece. */
static const char *skip_piece(const char *name, const char *at)
{
    if (starts_operator(name, at)) {
        at += strlen("operator");
        return at + strspn(at, "<>=-");
    }
    if (!strchr("<({[", *at))
        return at + 1;
    const char *end = skip_brackets(at);
    return end ? end : at + strlen(at);
}

char *label_shorten(const char *name)
{
    g_autoptr(GString) label = g_string_new(NULL);
    for (const char *at = name, *end = NULL; *at; at = end) {
        end = skip_piece(name, at);
        if (*at == '<' && at > name && end[-1] == '>' && end - at > MAX_TEMPLATE_BYTES)
            g_string_append(label, "<…>");
        else
            g_string_append_len(label, at, end - at);
    }
    glong length = g_utf8_strlen(label->str, -1);
    if (length <= KEPT_HEAD + 1 + KEPT_TAIL)
        return g_strdup(label->str);
    g_autofree char *head = g_utf8_substring(label->str, 0, KEPT_HEAD);
    return g_strconcat(head, "…", g_utf8_offset_to_pointer(label->str, length - KEPT_TAIL), NULL);
}

NameParts label_split(const char *name)
{
    const char *separator = strstr(name, "::") ? "::" : ".";
    const char *last = name;
    for (const char *at = name; *at; at = skip_piece(name, at)) {
        /* The type in "operator std::string" is part of the method's name. */
        if (starts_operator(name, at) && at[strlen("operator")] == ' ')
            break;
        if (g_str_has_prefix(at, separator))
            last = at;
    }
    if (last == name)
        return (NameParts){NULL, g_strdup(name)};
    return (NameParts){g_strndup(name, (gsize)(last - name)), g_strdup(last + strlen(separator))};
}

void name_parts_clear(NameParts *parts)
{
    g_free(parts->scope);
    g_free(parts->method);
}
