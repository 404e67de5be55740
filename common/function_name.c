#include "common/function_name.h"

#include "common/cplusplus_name.h"
#include "common/demangle.h"
#include "common/go_name.h"
#include "common/rust_name.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

#define PLT_SUFFIX "@plt"

/* Go and Java have dots in their names too, so only what compilers append counts. */
static bool is_clone_suffix(const char *dot)
{
    static const struct {
        const char *text;
        bool is_numbered;
    } kinds[] = {{".cold", false},    {".localalias", false}, {".isra", true},
                 {".part", true},     {".constprop", true},   {".llvm", true},
                 {".lto_priv", true}, {".__uniq", true},      {".specialized", true}};
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        size_t length = strlen(kinds[i].text);
        if (strncmp(dot, kinds[i].text, length) != 0)
            continue;
        const char *next = dot + length;
        if (kinds[i].is_numbered)
            return next[0] == '.' && g_ascii_isdigit(next[1]);
        return next[0] == '\0' || next[0] == '.' || next[0] == '@';
    }
    return false;
}

/* As libiberty and LLVM print any suffix of a mangled symbol. */
static bool is_clone_note(const char *space)
{
    return strncmp(space, " [clone ", strlen(" [clone ")) == 0 ||
           (space[1] == '(' && space[2] == '.' && (g_ascii_isalnum(space[3]) || space[3] == '_') &&
            space[3 + strcspn(space + 3, " /:)")] == ')');
}

/* "@@ANY", "@GLIBC_2.2.5" or "@libnl_3", and not "@plt" or the rest of "user@host". */
static bool is_version(const char *sign)
{
    const char *end = sign + 1;
    while (g_ascii_isalnum(*end))
        end++;
    return sign[1] == '@' || g_ascii_isupper(sign[1]) || (*end == '_' && g_ascii_isdigit(end[1]));
}

char *function_name_bare_symbol(const char *symbol)
{
    const char *at = symbol;
    while (*at && (at = strpbrk(at + 1, ".@ "))) {
        /* Rust spells "::" as "..". */
        if (*at == '.'   ? at[-1] != '.' && is_clone_suffix(at)
            : *at == '@' ? is_version(at)
                         : is_clone_note(at))
            return g_strndup(symbol, (size_t)(at - symbol));
    }
    return g_strdup(symbol);
}

/* What lies in brackets, or in the type of a conversion operator, is no scope of the function's. */
static bool has_scope(const char *name)
{
    if (cplusplus_is_operator(name))
        return strstr(name, "::{") != NULL;
    const char *dot = NULL;
    int depth = 0;
    for (const char *at = name; *at; at++) {
        if (at[0] == '-' && at[1] == '>')
            at++;
        else if (depth <= 0 && at[0] == ':' && at[1] == ':')
            return true;
        else if (depth == 0 && *at == '.' && !g_ascii_isdigit(at[1]))
            dot = at;
        else if (!g_ascii_isalnum(*at))
            depth += (strchr("<([{", *at) != NULL) - (strchr(">)]}", *at) != NULL);
    }
    return dot && dot > name && dot[1];
}

char *function_name_scoped(const char *name)
{
    g_autofree char *text = g_utf8_make_valid(name, -1);
    return g_strconcat(has_scope(text) ? "" : "::", text, NULL);
}

/* A symbol is demangled first and then read as any tool's text is, so the two cannot differ. */
char *function_name(const char *symbol)
{
    g_autofree char *bare = function_name_bare_symbol(symbol);
    const bool is_stub = g_str_has_suffix(bare, PLT_SUFFIX);
    if (is_stub)
        bare[strlen(bare) - strlen(PLT_SUFFIX)] = '\0';
    g_autofree char *demangled = demangle_symbol(bare);
    const char *text = demangled ? demangled : bare;
    g_autofree char *name = go_name_is_distinctive(text) ? go_name(text) : rust_name(text);
    name = name ? name : cplusplus_function_name(text);
    g_autofree char *whole = g_strconcat(name, is_stub ? PLT_SUFFIX : "", NULL);
    return function_name_scoped(whole);
}
