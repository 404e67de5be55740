#include "common/llvm_name.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

/* A lambda whose parameters are being copied. */
typedef struct {
    int depth; /* of parentheses, outside them */
    guint64 number;
} Lambda;

typedef struct {
    GString *name;
    GArray *lambdas;
    int depth;
} Respeller;

static bool has_written(const Respeller *out, const char *suffix)
{
    const GString *name = out->name;
    return name->len >= strlen(suffix) &&
           strcmp(name->str + name->len - strlen(suffix), suffix) == 0;
}

/* 'lambda' is the first, and 'lambda0' the second. Gives 0 for other text. */
static guint64 take_numbered(const char **at, const char *word)
{
    if (strncmp(*at, word, strlen(word)) != 0)
        return 0;
    const char *digits = *at + strlen(word), *end = digits + strspn(digits, G_CSET_DIGITS);
    if (*end != '\'')
        return 0;
    *at = end + 1;
    return end == digits ? 1 : g_ascii_strtoull(digits, NULL, 10) + 2;
}

static bool write_unnamed_type(Respeller *out, const char **at)
{
    guint64 number = take_numbered(at, "'unnamed");
    if (number > 0) {
        g_string_append_printf(out->name, "{unnamed type#%" G_GUINT64_FORMAT "}", number);
    } else if ((number = take_numbered(at, "'lambda")) > 0) {
        g_array_append_vals(out->lambdas, &(Lambda){out->depth, number}, 1);
        g_string_append(out->name, "{lambda");
    }
    return number > 0;
}

static void close_parenthesis(Respeller *out)
{
    GArray *lambdas = out->lambdas;
    out->depth--;
    if (lambdas->len == 0)
        return;
    const Lambda last = g_array_index(lambdas, Lambda, lambdas->len - 1);
    if (last.depth != out->depth)
        return;
    g_string_append_printf(out->name, "#%" G_GUINT64_FORMAT "}", last.number);
    g_array_set_size(lambdas, lambdas->len - 1);
}

/* Whether libiberty puts a space between what is written and the angle bracket at `at`. */
static bool needs_space(const Respeller *out, const char *at)
{
    if (*at == '>')
        return has_written(out, ">") && !has_written(out, "operator>");
    return *at == '<' && (has_written(out, "operator<<") ||
                          (has_written(out, "operator<") && !strchr("<(=", at[1])));
}

/* Rust's names have no parameters, and no space between angle brackets. A clone has " (.cold)". */
static bool is_signature(const char *text)
{
    const char *suffix = strstr(text, " (."), *end = suffix ? suffix : text + strlen(text);
    while (end > text && (g_ascii_islower(end[-1]) || strchr(" &", end[-1])))
        end--;
    return end > text && end[-1] == ')';
}

char *llvm_name_respell(const char *text)
{
    static const char null_type[] = "std::nullptr_t";
    if (strstr(text, "> >") || !is_signature(text))
        return g_strdup(text);
    g_autoptr(GArray) lambdas = g_array_new(FALSE, FALSE, sizeof(Lambda));
    Respeller out = {.name = g_string_new(NULL), .lambdas = lambdas};
    for (const char *at = text; *at;) {
        if (*at == '\'' && write_unnamed_type(&out, &at))
            continue;
        if (strncmp(at, null_type, strlen(null_type)) == 0) {
            g_string_append(out.name, "decltype(nullptr)");
            at += strlen(null_type);
            continue;
        }
        if (needs_space(&out, at))
            g_string_append_c(out.name, ' ');
        g_string_append_c(out.name, *at);
        out.depth += *at == '(';
        if (*at++ == ')')
            close_parenthesis(&out);
    }
    return g_string_free(out.name, FALSE);
}
