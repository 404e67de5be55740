#include "collector/symbols/demangle.h"

#include <glib.h>
#include <libiberty/demangle.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* libiberty's own limit refuses symbols past 1,024 bytes, which template code often has. It needs
 * stack in proportion to the symbol, so some limit must stay. */
enum { MAX_MANGLED_BYTES = 8192 };

/* `text` follows a dot. Go's symbols have dots too, so only what compilers append counts. */
static bool is_clone_suffix(const char *text)
{
    static const char *const kinds[] = {"cold", "isra",       "part",   "constprop",  "lto_priv",
                                        "llvm", "localalias", "__uniq", "specialized"};
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        size_t length = strlen(kinds[i]);
        if (strncmp(text, kinds[i], length) == 0 && (text[length] == '.' || text[length] == '\0'))
            return true;
    }
    return false;
}

static char *without_suffixes(const char *symbol)
{
    char *bare = g_strndup(symbol, strcspn(symbol, "@"));
    for (char *dot = strchr(bare, '.'); dot; dot = strchr(dot + 1, '.')) {
        /* Rust spells "::" as "..". */
        if (dot > bare && dot[-1] != '.' && is_clone_suffix(dot + 1)) {
            *dot = '\0';
            break;
        }
    }
    return bare;
}

static bool ends_with(const char *text, size_t length, const char *suffix)
{
    size_t size = strlen(suffix);
    return length >= size && memcmp(text + length - size, suffix, size) == 0;
}

/* Removes a final "(int) const", if there is one. */
static void drop_parameters(GString *name)
{
    static const char *const qualifiers[] = {" &&", " &", " volatile", " const"};
    size_t end = name->len;
    for (size_t i = 0; i < G_N_ELEMENTS(qualifiers); i++)
        if (ends_with(name->str, end, qualifiers[i]))
            end -= strlen(qualifiers[i]);
    if (!ends_with(name->str, end, ")") || ends_with(name->str, end, "(anonymous namespace)"))
        return;
    int depth = 0;
    do {
        end--;
        depth += (name->str[end] == ')') - (name->str[end] == '(');
    } while (depth > 0 && end > 0);
    if (end > 0 && !ends_with(name->str, end, "decltype ") &&
        !ends_with(name->str, end, "operator"))
        g_string_truncate(name, end);
}

/* libiberty leaves the parameters of a function that encloses a lambda or that a thunk leads to. */
static char *tidy_cplusplus(const char *symbol, const char *demangled)
{
    GString *name = g_string_new("");
    for (const char *at = demangled; *at; at++) {
        const char *tag_end = strncmp(at, "[abi:", 5) == 0 ? strchr(at, ']') : NULL;
        if (tag_end) {
            at = tag_end;
            continue;
        }
        if (at[0] == ':' && at[1] == ':')
            drop_parameters(name);
        g_string_append_c(name, *at);
    }
    if (g_str_has_prefix(symbol, "_ZT") || g_str_has_prefix(symbol, "_ZG"))
        drop_parameters(name);
    return g_string_free(name, FALSE);
}

static char *demangle_cplusplus(const char *symbol, int options)
{
    return strlen(symbol) <= MAX_MANGLED_BYTES
               ? cplus_demangle_v3(symbol, options | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT)
               : NULL;
}

static char *demangle(const char *symbol)
{
    /* Rust first: its older symbols are also valid C++ ones, with a hash for a last component. */
    g_autofree char *rust = rust_demangle(symbol, DMGL_NO_OPTS);
    if (rust)
        return g_steal_pointer(&rust);
    g_autofree char *cplusplus = demangle_cplusplus(symbol, DMGL_NO_OPTS);
    return cplusplus ? tidy_cplusplus(symbol, cplusplus) : g_strdup(symbol);
}

/* A "::" among template arguments is no scope of the function's. */
static bool has_scope(const char *name)
{
    if (g_str_has_prefix(name, "operator<") || g_str_has_prefix(name, "operator>"))
        return strstr(name, "::{") != NULL;
    int depth = 0;
    for (const char *at = name; *at; at++) {
        if (at[0] == '-' && at[1] == '>')
            at++;
        else if (depth <= 0 && at[0] == ':' && at[1] == ':')
            return true;
        else
            depth += (*at == '<') - (*at == '>');
    }
    return false;
}

char *demangle_function(const char *symbol)
{
    g_autofree char *bare = without_suffixes(symbol);
    g_autofree char *name = demangle(bare);
    g_autofree char *text = g_utf8_make_valid(name, -1);
    return g_strconcat(has_scope(text) ? "" : "::", text, NULL);
}

static const char *past_thunk(const char *name)
{
    static const char words[] = " thunk to ";
    const char *found = strstr(name, words);
    return found ? found + strlen(words) : name;
}

char *demangle_method(const char *symbol)
{
    g_autofree char *name = demangle_function(symbol);
    return g_strdup(past_thunk(name));
}

static bool is_operator(const char *text)
{
    size_t length = strlen("operator");
    return g_str_has_prefix(text, "operator") && !g_ascii_isalnum(text[length]) &&
           text[length] != '_';
}

char *demangle_scope(const char *symbol, const char *name)
{
    if (!g_str_has_prefix(symbol, "_Z"))
        return NULL;
    /* An operator's own name may hold "<" or "::", so only what is local to it is read further. */
    bool local = g_str_has_prefix(symbol, "_ZZ");
    const char *end = name;
    int depth = 0;
    for (const char *at = name; *at; at++) {
        if (depth == 0 && at[0] == ':' && at[1] == ':') {
            end = at++;
            if (is_operator(at + 1) && !local)
                break;
            if (is_operator(at + 1))
                at += strlen("operator") + strspn(at + 1 + strlen("operator"), "<>=-");
        } else if (at[0] == '-' && at[1] == '>') {
            at++;
        } else {
            depth += (strchr("<({", *at) != NULL) - (strchr(">)}", *at) != NULL);
        }
    }
    return end > name ? g_strndup(name, (size_t)(end - name)) : NULL;
}

char *demangle_class(const char *type)
{
    g_autofree char *demangled = demangle_cplusplus(type, DMGL_TYPES);
    g_autofree char *name = tidy_cplusplus(type, demangled ? demangled : type);
    return g_utf8_make_valid(name, -1);
}

static char *signature(const char *symbol)
{
    g_autofree char *bare = without_suffixes(symbol);
    g_autofree char *demangled = demangle_cplusplus(bare, DMGL_PARAMS);
    return g_strdup(demangled ? past_thunk(demangled) : bare);
}

bool demangle_same_function(const char *symbol, const char *other)
{
    g_autofree char *first = signature(symbol);
    g_autofree char *second = signature(other);
    return strcmp(first, second) == 0;
}
