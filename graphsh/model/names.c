#include "graphsh/model/names.h"

#include <glib.h>
#include <stdbool.h>

#define ANONYMOUS "(anonymous namespace)"
#define HEX_DIGITS "0123456789abcdef"

enum { MAX_TEMPLATE_BYTES = 14, HASH_DIGITS = 16, MIN_CRATE_DIGITS = 12, MAX_SCOPES = 32 };

static bool is_word_byte(char byte)
{
    return g_ascii_isalnum(byte) || byte == '_' || (byte & 0x80);
}

static bool starts_operator(const char *name, const char *at)
{
    return *at == 'o' && g_str_has_prefix(at, "operator") &&
           !is_word_byte(at[strlen("operator")]) && (at == name || !is_word_byte(at[-1]));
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

const char *name_last_separator(const char *name, const char *separator)
{
    const char *last = name;
    for (const char *at = name; *at; at = skip_piece(name, at)) {
        /* The type in "operator std::string" is part of the method's name. */
        if (starts_operator(name, at) && at[strlen("operator")] == ' ')
            break;
        if (*at == *separator && strncmp(at, separator, strlen(separator)) == 0)
            last = at;
    }
    return last;
}

/* Past `prefix` if the text begins with it, else `text`. */
static const char *skip_prefix(const char *text, const char *prefix)
{
    return g_str_has_prefix(text, prefix) ? text + strlen(prefix) : text;
}

/* Past a hash or a tag, of which nothing is shown; else `at`. */
static const char *skip_noise(const char *at)
{
    const char *rest = skip_prefix(at, "::h");
    if (rest > at && strspn(rest, HEX_DIGITS) == HASH_DIGITS && !is_word_byte(rest[HASH_DIGITS]))
        return rest + HASH_DIGITS;
    if ((rest = skip_prefix(at, ".llvm.")) > at)
        return rest + strspn(rest, HEX_DIGITS);
    if (*at != '[')
        return at;
    bool is_tag = g_str_has_prefix(at, "[abi:");
    size_t length = is_tag ? strcspn(at + 1, "[]") : strspn(at + 1, HEX_DIGITS);
    return at[1 + length] == ']' && (is_tag || length >= MIN_CRATE_DIGITS) ? at + length + 2 : at;
}

static char *drop_noise(const char *name)
{
    GString *kept = g_string_new(NULL);
    for (const char *at = name; *at;) {
        const char *rest = at > name ? skip_noise(at) : at;
        if (rest == at)
            g_string_append_c(kept, *rest++);
        at = rest;
    }
    return g_string_free(kept, false);
}

static void append_piece(GString *brief, const char *at, const char *end)
{
    if (*at == '<' && end[-1] == '>' && end - at > MAX_TEMPLATE_BYTES)
        g_string_append(brief, "<…>");
    else
        g_string_append_len(brief, at, end - at);
}

/* Rust's <a::T as b::Trait> or <impl b::Trait for a::T>, with the last word of each path. */
static void append_qualified_type(GString *brief, const char *open, const char *end)
{
    g_autofree char *inside = g_strndup(open + 1, (gsize)(end - open - 2));
    g_string_append_c(brief, '<');
    gsize path = brief->len;
    for (const char *at = inside, *next = NULL; *at; at = next) {
        next = skip_piece(inside, at);
        if (g_str_has_prefix(at, "::") && is_word_byte(at[2])) {
            g_string_truncate(brief, path);
            next = at + 2;
            continue;
        }
        append_piece(brief, at, next);
        if (strchr(" &*", *at))
            path = brief->len;
    }
    g_string_append_c(brief, '>');
}

/* {lambda(int)#2}::operator() becomes {lambda#2}. Returns where the name goes on. */
static const char *append_lambda(GString *brief, const char *at, const char *end)
{
    const char *number = g_strrstr_len(at, end - at, "#");
    g_string_append(brief, "{lambda");
    number = number ? number : end - 1;
    g_string_append_len(brief, number, end - number);
    return skip_prefix(end, "::operator()");
}

/* If it is the only scope a marker stays, so that a private `write` is not taken for libc's. */
static const char *append_anonymous(GString *brief, const char *end, const char *last_separator)
{
    if (g_str_has_prefix(end, "::") && (brief->len > 0 || end < last_separator))
        return end + strlen("::");
    g_string_append(brief, "{anon}");
    return end;
}

/* Appends the short form of the piece at `at`, and returns where the name goes on. */
static const char *shorten_piece(GString *brief, const char *name, const char *at,
                                 const char *last_separator)
{
    const char *end = skip_piece(name, at);
    if (g_str_has_prefix(at, ANONYMOUS))
        return append_anonymous(brief, end, last_separator);
    if (g_str_has_prefix(at, "{lambda") && end[-1] == '}')
        return append_lambda(brief, at, end);
    if (*at == '<' && end[-1] == '>' && (at == name || g_str_has_prefix(at, "<impl "))) {
        append_qualified_type(brief, at, end);
        return end;
    }
    /* The parameters of a function that holds a lambda or a local class. */
    const char *rest = skip_prefix(end, " const");
    if (*at == '(' && at > name && g_str_has_prefix(rest, "::") && at[-1] != ':') {
        if (g_str_has_suffix(brief->str + brief->len - MIN(brief->len, 8), "operator"))
            g_string_append(brief, "()");
        return rest;
    }
    append_piece(brief, at, end);
    return end;
}

/* From "go.etcd.io/etcd/wal.Open" to "wal.Open". A path that begins with no domain is short. */
static const char *skip_go_domain_path(const char *name)
{
    const char *end = name + strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-./%~");
    const char *first = memchr(name, '/', (size_t)(end - name));
    if (!first || !memchr(name, '.', (size_t)(first - name)))
        return name;
    const char *package = (const char *)memrchr(name, '/', (size_t)(end - name)) + 1;
    return g_ascii_isalpha(*package) && memchr(package, '.', (size_t)(end - package)) ? package
                                                                                      : name;
}

char *name_shorten(const char *name)
{
    name = skip_go_domain_path(name);
    if (!strpbrk(name, "<({[") && !strstr(name, "::h") && !strstr(name, ".llvm."))
        return g_strdup(name);
    g_autofree char *plain = drop_noise(name);
    const char *last_separator = name_last_separator(plain, "::");
    GString *brief = g_string_new(NULL);
    for (const char *at = plain; *at;)
        at = shorten_piece(brief, plain, at, last_separator);
    return g_string_free(brief, false);
}

/* Where Go's import path ends, in which a dot separates nothing. */
static const char *skip_import_path(const char *name)
{
    const char *end = name;
    for (const char *at = name; *at && *at != ' '; at = skip_piece(name, at))
        if (*at == '/')
            end = at;
    return end;
}

/* Dots count from `dots` on, unless that is NULL. */
static size_t separator_length(const char *at, const char *dots)
{
    if (*at == '/')
        return is_word_byte(at[1]);
    if (*at == '.')
        return dots && at >= dots && at[1] && !g_ascii_isdigit(at[1]);
    if (at[0] != ':' || at[1] != ':' || skip_noise(at) > at || g_str_has_prefix(at, "::{shim:") ||
        (at[2] == '<' && !g_str_has_prefix(at, "::<impl ")))
        return 0;
    return strspn(at, ":");
}

static void add_scopes(GPtrArray *scopes, const char *name)
{
    const char *dots = name_last_separator(name, "::") == name ? skip_import_path(name) : NULL;
    /* A lambda lies in its function, which is named without the parameters. */
    const char *part = name, *parameters = NULL;
    for (const char *at = name; *at && scopes->len < MAX_SCOPES;) {
        /* Past such a space come a script's file and line, or the type of a conversion. */
        if ((dots && *at == ' ') || (starts_operator(name, at) && at[strlen("operator")] == ' '))
            break;
        const size_t length = at > part ? separator_length(at, dots) : 0;
        if (length == 0 || !at[length]) {
            if (*at == '(' && at > part &&
                !(at - part == (int)strlen("operator") && starts_operator(name, part)))
                parameters = at;
            at = skip_piece(name, at);
            continue;
        }
        if (!g_str_has_prefix(part, "{lambda") || !g_str_equal(at, "::operator()"))
            g_ptr_array_add(scopes,
                            g_strndup(name, (gsize)((parameters ? parameters : at) - name)));
        part = at += length;
        parameters = NULL;
    }
}

/* Rust's <a::T as b::Trait>::f lies in a::T or, if the type has no path, in b::Trait. */
static void add_qualified_scopes(GPtrArray *scopes, const char *open, const char *end)
{
    g_autofree char *inside = g_strndup(open + 1, (gsize)(end - open - 2));
    const char *word = inside;
    for (const char *at = inside;; at = skip_piece(inside, at)) {
        if (*at && !strchr(" &*", *at))
            continue;
        g_autofree char *path = g_strndup(word, (gsize)(at - word));
        if (name_last_separator(path, "::") != path) {
            add_scopes(scopes, path);
            if (scopes->len < MAX_SCOPES)
                g_ptr_array_add(scopes, g_steal_pointer(&path));
            return;
        }
        if (!*at)
            return;
        word = at + 1;
    }
}

GPtrArray *name_scopes(const char *name)
{
    GPtrArray *scopes = g_ptr_array_new_with_free_func(g_free);
    name = skip_prefix(skip_prefix(name, "non-virtual thunk to "), "virtual thunk to ");
    const char *end = *name == '<' ? skip_brackets(name) : NULL;
    if (end && g_str_has_prefix(end, "::"))
        add_qualified_scopes(scopes, name, end);
    else
        add_scopes(scopes, skip_prefix(name, "::"));
    return scopes;
}

bool name_is_go_plumbing(const char *name)
{
    static const char *const layers[] = {"runtime.", "runtime/internal/", "internal/",
                                         "syscall.", "sync.runtime_",     "net.(*netFD).",
                                         "bufio."};
    /* What a program's channel operations are compiled to. */
    static const char *const statements[] = {
        "runtime.chansend1", "runtime.chanrecv1",    "runtime.chanrecv2",    "runtime.selectgo",
        "runtime.closechan", "runtime.selectnbsend", "runtime.selectnbrecv", NULL};
    for (size_t i = 0; i < G_N_ELEMENTS(layers); i++)
        if (g_str_has_prefix(name, layers[i]))
            return !g_strv_contains(statements, name);
    return strstr(name, ".gowrap") != NULL;
}
