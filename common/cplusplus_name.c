#include "common/cplusplus_name.h"

#include "common/gcc_name.h"

#include <glib.h>
#include <string.h>

#define OPERATOR "operator"
#define CHAR_TRAITS "<char, std::char_traits<char>"

/* Declarators nest no deeper in practice, and each level is read anew. */
enum { MAX_RETURNED_DECLARATORS = 8 };

static bool is_word_byte(char byte)
{
    return g_ascii_isalnum(byte) || byte == '_' || byte == '$' || (byte & 0x80);
}

static bool take(const char **at, const char *text)
{
    if (**at != *text || strncmp(*at, text, strlen(text)) != 0)
        return false;
    *at += strlen(text);
    return true;
}

static bool ends_with(const char *start, const char *end, const char *suffix)
{
    size_t length = strlen(suffix);
    return (size_t)(end - start) >= length && memcmp(end - length, suffix, length) == 0;
}

bool cplusplus_is_operator(const char *text)
{
    return take(&text, OPERATOR) && !is_word_byte(*text);
}

static bool ends_with_operator(const char *start, const char *end)
{
    return ends_with(start, end, OPERATOR) &&
           (end - strlen(OPERATOR) == start || !is_word_byte(*(end - strlen(OPERATOR) - 1)));
}

/* Where the keyword begins, if the text ends in such as "operator<<"; else NULL. */
static const char *final_operator_sign(const char *start, const char *end)
{
    static const char *const signs[] = {"<",  ">",   "<<",  ">>", "<=", ">=", "<<=", ">>=",
                                        "->", "->*", "<=>", "*",  "*=", "&",  "&&",  "&="};
    for (size_t i = 0; i < G_N_ELEMENTS(signs); i++)
        if (ends_with(start, end, signs[i]) && ends_with_operator(start, end - strlen(signs[i])))
            return end - strlen(signs[i]) - strlen(OPERATOR);
    return NULL;
}

static const char *before_qualifiers(const char *start, const char *end)
{
    static const char *const qualifiers[] = {" &&", " &", " restrict", " volatile", " const"};
    for (size_t i = 0; i < G_N_ELEMENTS(qualifiers); i++)
        if (ends_with(start, end, qualifiers[i]))
            end -= strlen(qualifiers[i]);
    return end;
}

/* The `open` that the last byte closes, or NULL. */
static const char *find_opening(const char *start, const char *end, char open)
{
    const char close = end[-1];
    for (int depth = 0; end > start;) {
        end--;
        depth += (*end == close) - (*end == open);
        if (depth == 0)
            return end;
    }
    return NULL;
}

/* "work (server.py:12)", "decltype (x)" and "operator void (*)(int)" have no parameters. */
static bool opens_parameters(const char *start, const char *open)
{
    return open > start && open[-1] != ' ' && open[-1] != ':' && !ends_with_operator(start, open) &&
           !ends_with(start, open, "*)");
}

/* Where a final "(int) const" begins, or NULL. */
static const char *find_parameters(const char *start, const char *end)
{
    end = before_qualifiers(start, end);
    const char *open = ends_with(start, end, ")") ? find_opening(start, end, '(') : NULL;
    return open && opens_parameters(start, open) ? open : NULL;
}

/* A function that returns a pointer to a function or an array is printed inside that type, as in
 * "void (*f<int>(int))(long)" and "int (&f<int>(int)) [3]". */
static const char *find_own_parameters(const char *start, const char *end)
{
    const char *found = find_parameters(start, end), *inner = found ? found : end;
    for (int level = 0; level < MAX_RETURNED_DECLARATORS; level++) {
        while (inner && ends_with(start, inner, "]"))
            inner = find_opening(start, inner, '[');
        if (!inner)
            break;
        inner -= ends_with(start, inner, ") ");
        inner = ends_with(start, inner, ")") ? find_parameters(start, inner - 1) : NULL;
        if (inner && (inner[-1] == '>' || inner[-1] == ')'))
            found = inner;
    }
    return found;
}

/* Whether the space at `at` is within a name: "f() const::{lambda()#1}" or "operator< <int>". */
static bool is_inner_space(const char *start, const char *at)
{
    const char *word = at + 1;
    if (*word == '<')
        return final_operator_sign(start, at) != NULL;
    return take(&word, "const::") || take(&word, "volatile::") || take(&word, "&::") ||
           take(&word, "&&::") || (at > start && at[-1] == ')' && take(&word, "const &"));
}

/* Reads from the right, since a return type may hold any expression, whose "<" is no bracket. */
static const char *skip_return_type(const char *start, const char *end)
{
    const char *name = NULL;
    int angles = 0;
    for (const char *at = end, *next = NULL; at && at > start; at = next) {
        const char byte = at[-1], *keyword = NULL;
        next = at - 1;
        if (is_word_byte(byte))
            continue;
        if (strchr(")]}", byte)) {
            next = find_opening(start, at, (char)(byte == ')' ? '(' : byte == ']' ? '[' : '{'));
        } else if (strchr("<>=*&", byte) && (keyword = final_operator_sign(start, at))) {
            next = keyword;
        } else if (byte == '<' || byte == '>') {
            const bool compares = next > start && next[-1] == ')' && *at == '(';
            if (!compares || angles == 0 || ends_with(start, next, OPERATOR "()"))
                angles += byte == '>' ? 1 : -1;
        } else if (angles == 0 && byte == ' ' &&
                   (ends_with_operator(start, next) || ends_with(start, next, "\"\""))) {
            name = NULL; /* what was passed is part of "operator unsigned long" */
        } else if (angles == 0 && !name && strchr(" *&", byte) &&
                   !is_inner_space(start, byte == ' ' ? next : next - 1) && *at != ':' &&
                   !(byte == '&' && at[0] == '&')) {
            name = at;
        }
    }
    return name ? name : start;
}

/* Past the words for code that stands in for a function. */
static const char *skip_stand_in(const char *text)
{
    static const char *const words[] = {"non-virtual thunk to ", "virtual thunk to ",
                                        "covariant return thunk to ", "transaction clone for ",
                                        "non-transaction clone for "};
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        take(&text, words[i]);
    return text;
}

typedef struct {
    GString *name;
    GArray *opens;    /* of size_t: where each parenthesis is in `name` that is still open */
    size_t last_open; /* of the last one that was closed, or 0 */
} NameWriter;

static const char *written_end(const NameWriter *writer)
{
    return writer->name->str + writer->name->len;
}

/* A lambda or a local class lies in a function, which is named without its parameters. */
static void drop_enclosing_parameters(NameWriter *writer)
{
    const char *start = writer->name->str, *open = start + writer->last_open;
    if (ends_with(start, before_qualifiers(start, written_end(writer)), ")") &&
        opens_parameters(start, open) && !ends_with(start, written_end(writer), "namespace)"))
        g_string_truncate(writer->name, writer->last_open);
    writer->last_open = 0;
}

/* c++filt spells out the four names that the ABI abbreviates. All do so for a constructor. */
static bool write_abbreviation(NameWriter *writer, const char **at)
{
    static const struct {
        const char *whole, *brief;
    } names[] = {
        {"std::basic_string" CHAR_TRAITS ", std::allocator<char>", "std::string"},
        {"std::basic_istream" CHAR_TRAITS, "std::istream"},
        {"std::basic_ostream" CHAR_TRAITS, "std::ostream"},
        {"std::basic_iostream" CHAR_TRAITS, "std::iostream"},
    };
    if (strncmp(*at, "std::basic_", strlen("std::basic_")) != 0)
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        const char *rest = *at;
        if (!take(&rest, names[i].whole) || !(take(&rest, " >") || take(&rest, ">")))
            continue;
        const char *member = rest;
        if (take(&member, "::basic_") || take(&member, "::~basic_"))
            return false;
        g_string_append(writer->name, names[i].brief);
        *at = rest + (rest[0] == ' ' && rest[1] == '>');
        return true;
    }
    return false;
}

static bool skip_tag(const char **at)
{
    const char *rest = *at;
    if (!take(&rest, "[abi:"))
        return false;
    rest += strcspn(rest, "[]");
    if (!take(&rest, "]"))
        return false;
    *at = rest;
    return true;
}

static void write_byte(NameWriter *writer, char byte)
{
    GString *name = writer->name;
    GArray *opens = writer->opens;
    if (byte == '(') {
        g_array_append_val(opens, name->len);
    } else if (byte == ')') {
        writer->last_open = opens->len > 0 ? g_array_index(opens, size_t, opens->len - 1) : 0;
        g_array_set_size(opens, opens->len - (opens->len > 0));
    }
    g_string_append_c(name, byte);
}

static void write_name(GString *name, const char *at, const char *end)
{
    g_autoptr(GArray) opens = g_array_new(FALSE, FALSE, sizeof(size_t));
    NameWriter writer = {.name = name, .opens = opens};
    while (at < end) {
        if ((*at == '[' && skip_tag(&at)) || (*at == 's' && write_abbreviation(&writer, &at)))
            continue;
        if (at[0] == ':' && at[1] == ':')
            drop_enclosing_parameters(&writer);
        write_byte(&writer, *at++);
    }
}

char *cplusplus_function_name(const char *text)
{
    g_autofree char *respelled = gcc_name_respell(text);
    text = respelled ? respelled : text;
    const char *start = skip_stand_in(text), *end = start + strlen(start);
    GString *name = g_string_new_len(text, start - text);
    const char *parameters = find_own_parameters(start, end);
    /* Only a function template is demangled with its return type. */
    if (parameters && parameters[-1] == '>')
        start = skip_return_type(start, parameters);
    /* Asked for no parameters, libiberty still qualifies a lambda in a default argument. */
    else if (!parameters && ends_with(start, before_qualifiers(start, end), OPERATOR "()"))
        end = before_qualifiers(start, end);
    write_name(name, start, parameters ? parameters : end);
    return g_string_free(name, FALSE);
}

char *cplusplus_type_name(const char *text)
{
    GString *name = g_string_new(NULL);
    write_name(name, text, text + strlen(text));
    return g_string_free(name, FALSE);
}
