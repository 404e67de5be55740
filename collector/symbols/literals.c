#include "collector/symbols/literals.h"

enum { MAX_LENGTH = 512 };

#define WORD_LETTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_"

char *literals_read_text(Binary *binary, uint64_t address)
{
    ElfImage *image = binary_image(binary);
    char text[MAX_LENGTH];
    const size_t size = MIN(sizeof text, image_available(image, address));
    if (!image_is_constant(image, address) || !image_read(image, address, text, size) ||
        functions_entry_of(binary_functions(binary), address) == address)
        return NULL;
    size_t length = 0;
    while (length < size && (g_ascii_isprint(text[length]) || g_ascii_isspace(text[length])))
        length++;
    return length > 1 && length < size && !text[length] ? g_strdup(text) : NULL;
}

static LiteralKind kind_of_path(const char *text)
{
    static const char *const sources[] = {".c", ".cc", ".cpp", ".cxx", NULL};
    static const char *const headers[] = {".h", ".hh", ".hpp", ".hxx", ".tcc", ".inl", NULL};
    const char *suffix = strrchr(text, '.');
    if (!suffix || suffix == text || !strchr(WORD_LETTERS, suffix[-1]))
        return LITERAL_TEXT;
    return g_strv_contains(sources, suffix)   ? LITERAL_SOURCE_FILE
           : g_strv_contains(headers, suffix) ? LITERAL_HEADER_FILE
                                              : LITERAL_TEXT;
}

/* A return type or a scope comes before the parameters, and only qualifiers after them. */
static bool is_signature(const char *text)
{
    const char *open = strchr(text, '('), *close = strrchr(text, ')');
    return open && close > open && open > text && open[-1] != ' ' &&
           strcspn(text, " :") < (size_t)(open - text) && !strpbrk(text, "%\"\n") &&
           (!close[1] || g_str_has_prefix(close, ") const") || g_str_has_suffix(close, "]"));
}

static LiteralKind kind_of(const char *text)
{
    if (!text[strspn(text, WORD_LETTERS)])
        return g_ascii_isdigit(*text) ? LITERAL_TEXT : LITERAL_IDENTIFIER;
    if (!text[strspn(text, WORD_LETTERS "./+-~@")])
        return kind_of_path(text);
    return is_signature(text) ? LITERAL_SIGNATURE : LITERAL_TEXT;
}

static unsigned argument_position(Binary *binary, const Literal *literal)
{
    return code_scan_follow_load(binary_image(binary), &literal->loads[0]).position;
}

/* An array of characters without a NUL runs on into a file's name that follows it. A linker also
 * keeps one name in the end of a longer one, but then both are passed alike. */
static void reject_run_on_files(Binary *binary, GArray *literals)
{
    Literal *outer = NULL;
    FOR_EACH(Literal, inner, literals) {
        if (inner->kind != LITERAL_SOURCE_FILE)
            continue;
        if (outer && inner->address < outer->address + strlen(outer->text) &&
            argument_position(binary, outer) != argument_position(binary, inner))
            outer->kind = LITERAL_TEXT;
        outer = inner;
    }
}

Literals *literals_find(Binary *binary)
{
    Literals *found = g_new(Literals, 1);
    *found = (Literals){ARRAY_OF(Literal), code_scan_loads(binary_image(binary)),
                        g_string_chunk_new(1 << 16)};
    for (guint first = 0, end = 0; first < found->loads->len; first = end) {
        const AddressUse *load = &g_array_index(found->loads, AddressUse, first);
        while (end < found->loads->len && load[end - first].target == load->target)
            end++;
        g_autofree char *text = literals_read_text(binary, load->target);
        if (!text)
            continue;
        const Literal literal = {load->target, g_string_chunk_insert(found->strings, text),
                                 kind_of(text), load, end - first};
        g_array_append_val(found->literals, literal);
    }
    reject_run_on_files(binary, found->literals);
    return found;
}

void literals_free(Literals *literals)
{
    g_array_unref(literals->literals);
    g_array_unref(literals->loads);
    g_string_chunk_free(literals->strings);
    g_free(literals);
}
