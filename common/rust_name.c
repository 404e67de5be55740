#include "common/rust_name.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

#define HEX_DIGITS "0123456789abcdef"

/* A crate's disambiguator is a 64-bit hash too, but is printed without leading zeros. */
enum { HASH_DIGITS = 16, MIN_CRATE_DIGITS = 10, MAX_CHARACTER_DIGITS = 6 };

/* The character that "$LT$" or "$u20$" stands for, or 0. */
static gunichar unescape(const char *at)
{
    static const struct {
        const char *text;
        char character;
    } escapes[] = {{"$SP$", '@'}, {"$BP$", '*'}, {"$RF$", '&'}, {"$LT$", '<'},
                   {"$GT$", '>'}, {"$LP$", '('}, {"$RP$", ')'}, {"$C$", ','}};
    if (*at != '$')
        return 0;
    for (size_t i = 0; i < G_N_ELEMENTS(escapes); i++)
        if (strncmp(at, escapes[i].text, strlen(escapes[i].text)) == 0)
            return (gunichar)escapes[i].character;
    size_t digits = at[1] == 'u' ? strspn(at + 2, HEX_DIGITS) : 0;
    if (digits < 2 || digits > MAX_CHARACTER_DIGITS || at[2 + digits] != '$')
        return 0;
    gunichar character = (gunichar)g_ascii_strtoull(at + 2, NULL, 16);
    return g_unichar_validate(character) && !g_unichar_iscntrl(character) ? character : 0;
}

static bool has_escape(const char *text)
{
    for (const char *at = strchr(text, '$'); at; at = strchr(at + 1, '$'))
        if (unescape(at))
            return true;
    return false;
}

/* Where the final "::h0123456789abcdef" begins, or NULL. LLVM may have numbered the symbol. */
static const char *find_hash(const char *text)
{
    const char *colon = strrchr(text, ':');
    if (!colon || colon - text < 2 || colon[-1] != ':' || colon[1] != 'h' ||
        strspn(colon + 2, HEX_DIGITS) != HASH_DIGITS)
        return NULL;
    const char after = colon[2 + HASH_DIGITS];
    return after == '\0' || after == '.' || after == ' ' ? colon - 1 : NULL;
}

static char *legacy_name(const char *text, const char *end)
{
    GString *name = g_string_new(NULL);
    for (const char *at = text; at < end; at++) {
        /* A part of the path that would begin with an escape begins with an underscore. */
        if (at[0] == '_' && at[1] == '$' && (at == text || at[-1] == ':'))
            continue;
        const gunichar character = unescape(at);
        if (character) {
            g_string_append_unichar(name, character);
            at = strchr(at + 1, '$');
        } else if (at[0] == '.' && at[1] == '.') {
            g_string_append(name, "::");
            at++;
        } else {
            g_string_append_c(name, *at);
        }
    }
    return g_string_free(name, FALSE);
}

/* The length of the "[0123456789abcdef]" after a crate's name, or 0. */
static size_t disambiguator_length(const char *at)
{
    size_t digits = *at == '[' ? strspn(at + 1, HEX_DIGITS) : 0;
    bool fits = digits >= MIN_CRATE_DIGITS && digits <= HASH_DIGITS;
    return fits && at[1 + digits] == ']' && at[2 + digits] == ':' ? digits + 2 : 0;
}

/* The length of the ": usize" after a constant, or 0. */
static size_t constant_type_length(const char *at)
{
    if (at[0] != ':' || at[1] != ' ')
        return 0;
    const char *end = at + 2 + strspn(at + 2, G_CSET_a_2_z G_CSET_DIGITS);
    const bool is_type = at[2] == 'u' || at[2] == 'i' || at[2] == 'b' || at[2] == 'c';
    return is_type && *end && strchr(",>]", *end) ? (size_t)(end - at) : 0;
}

static size_t detail_length(const char *at)
{
    return disambiguator_length(at) + constant_type_length(at);
}

/* Folded stacks cannot hold the semicolon of "[u8; 4]" or "[T; N]", and have a colon for it. */
static bool is_array_colon(const char *at)
{
    size_t size = at[0] == ':' && at[1] == ' ' ? strspn(at + 2, G_CSET_A_2_Z G_CSET_DIGITS "_") : 0;
    return size > 0 && at[2 + size] == ']';
}

/* Drops what c++filt and gdb add to a v0 name. */
static char *plain_name(const char *text, const char *end)
{
    GString *name = g_string_new(NULL);
    for (const char *at = text; at < end;) {
        const size_t detail = detail_length(at);
        if (detail == 0)
            g_string_append_c(name, is_array_colon(at) ? ';' : *at);
        at += MAX(detail, 1);
    }
    return g_string_free(name, FALSE);
}

char *rust_name(const char *text)
{
    /* Java's inner classes have dollars too, as in "A$C$D", but its names have no "::". */
    if (!strstr(text, "::"))
        return NULL;
    const char *hash = find_hash(text), *end = hash ? hash : text + strlen(text);
    if (has_escape(text))
        return legacy_name(text, end);
    g_autofree char *name = strpbrk(text, "[ ") || hash ? plain_name(text, end) : NULL;
    return g_strcmp0(name, text) != 0 ? g_steal_pointer(&name) : NULL;
}
