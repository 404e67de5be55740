#include "graphsh/import/java_names.h"

static bool is_identifier_byte(char byte)
{
    return g_ascii_isalnum(byte) || byte == '_' || byte == '$' || (byte & 0x80);
}

static bool consists_of(Span text, const char *signs)
{
    for (size_t i = 0; i < text.length; i++)
        if (!is_identifier_byte(text.start[i]) && !strchr(signs, text.start[i]))
            return false;
    return text.length > 0;
}

static bool has_byte(Span text, char byte)
{
    return memchr(text.start, byte, text.length) != NULL;
}

/* The class and the method, and what shows that they are Java's. */
typedef struct {
    Span class, method;
    bool is_sure;
} Method;

/* "(int, long)" as jcmd and perf print it, or "(IJ)V" as the JVM does. */
static bool drop_signature(Span *text)
{
    const char *open = memchr(text->start, '(', text->length);
    const char *close = memrchr(text->start, ')', text->length);
    if (!open || close < open || (close + 1 < span_end(*text) && !strchr("BCDFIJLSVZ[", close[1])))
        return false;
    *text = span_between(text->start, open);
    return true;
}

/* Collapsing stacks may have dropped the signature, and left "int shop.Basket.total". */
static bool drop_return_type(Span *text, bool had_signature)
{
    static const char *const primitives[] = {"void", "boolean", "byte",  "char",  "short",
                                             "int",  "long",    "float", "double"};
    const char *space = memrchr(text->start, ' ', text->length), *start = text->start;
    if (!space)
        return false;
    take_text(&start, "class ");
    Span type = span_between(MIN(start, space), space);
    while (span_drop_suffix(&type, "[]"))
        continue;
    bool is_type = had_signature || has_byte(type, '.');
    for (size_t i = 0; i < G_N_ELEMENTS(primitives); i++)
        is_type |= span_is(type, primitives[i]);
    if (!is_type || !consists_of(type, "./"))
        return false;
    *text = span_between(space + 1, span_end(*text));
    return true;
}

/* The JVM writes a class as "Lshop/Basket;". Collapsing stacks makes ':' of the ';', and may take
 * the 'L' away. */
static bool split_method(Span text, Method *found)
{
    static const char *const descriptor_ends[] = {";::", ":::", ";.", ":.", ";"};
    const char *start = span_end(text);
    while (start > text.start && (is_identifier_byte(start[-1]) || strchr("<>", start[-1])))
        start--;
    found->method = span_between(start, span_end(text));
    found->class = span_between(text.start, start);
    if (!consists_of(found->method, "") && !span_is(found->method, "<init>") &&
        !span_is(found->method, "<clinit>"))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(descriptor_ends); i++) {
        if (!span_drop_suffix(&found->class, descriptor_ends[i]))
            continue;
        const bool has_letter = found->class.length > 0 && *text.start == 'L';
        found->class = span_between(text.start + has_letter, span_end(found->class));
        found->is_sure = true;
        return has_letter || has_byte(found->class, '/');
    }
    if (!span_drop_suffix(&found->class, "::"))
        return span_drop_suffix(&found->class, ".");
    found->is_sure = true;
    return has_byte(found->class, '.') || has_byte(found->class, '/');
}

bool java_drop_class_address(Span *class, bool is_java)
{
    const char *end = span_end(*class), *start = end;
    while (start > class->start && (g_ascii_isxdigit(start[-1]) || start[-1] == 'x'))
        start--;
    if (start == end || start == class->start || !g_ascii_isdigit(*start) ||
        !strchr("/.+", start[-1]) || !(is_java || has_byte(*class, '$') || start[1] == 'x'))
        return false;
    *class = span_between(class->start, start - 1);
    return true;
}

/* Go has "net/http.Serve" too, but its packages are in lower case. */
static bool is_class_path(Span class, bool is_jit)
{
    const char *slash = memrchr(class.start, '/', class.length);
    return slash && !has_byte(class, '.') && (is_jit || g_ascii_isupper(slash[1]));
}

static char *method_name(Span text, bool is_jit)
{
    const bool had_signature = drop_signature(&text);
    const bool had_type = drop_return_type(&text, had_signature);
    Method found = {.is_sure = had_type || had_signature};
    if (!split_method(text, &found))
        return NULL;
    found.is_sure |= java_drop_class_address(&found.class, false);
    Span class = found.class;
    /* Rust's legacy names have ".." for "::". */
    if (!consists_of(class, "./") || !is_identifier_byte(*class.start) ||
        memmem(class.start, class.length, "..", 2) ||
        !(found.is_sure || is_class_path(class, is_jit)))
        return NULL;
    char *name = g_strdup_printf("%.*s.%.*s", (int)class.length, class.start,
                                 (int)found.method.length, found.method.start);
    return g_strdelimit(name, "/", '.');
}

/* perf-map-agent writes "outer->middle->inner" with unfoldall, and "inner in outer" with unfold. */
char **java_method_names(const char *text, bool is_jit)
{
    if (!strpbrk(text, "./;") && !strstr(text, ":::"))
        return NULL;
    const bool is_reversed = strstr(text, " in ") != NULL;
    const char *separator = is_reversed ? " in " : "->";
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (const char *start = text, *end = NULL; start;
         start = end ? end + strlen(separator) : NULL) {
        end = strstr(start, separator);
        char *name = method_name(end ? span_between(start, end) : span_of(start), is_jit);
        if (!name || (is_reversed && names->len == 2)) {
            g_free(name);
            return NULL;
        }
        g_ptr_array_insert(names, is_reversed ? 0 : -1, name);
    }
    g_ptr_array_add(names, NULL);
    return (char **)g_ptr_array_free(g_steal_pointer(&names), false);
}

bool java_ends_class(const char *start, const char *mark)
{
    if (mark[1] != ':' || mark[2] != ':')
        return false;
    const char *class = mark;
    while (class > start && (is_identifier_byte(class[-1]) || strchr("/.+", class[-1])))
        class --;
    return *class == 'L' && has_byte(span_between(class, mark), '/');
}
