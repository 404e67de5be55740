#include "collector/symbols/hints.h"

#include "common/order.h"

enum { MIN_LETTERS = 4, ENOUGH_WORDS = 6, MAX_STRING = 120, MAX_CALLEES = 2 };

/* Words count for a string, up to a sentence of them; conversions and operators count against. */
static int score_of(const Literal *literal)
{
    if (literal->kind == LITERAL_SOURCE_FILE || literal->kind == LITERAL_HEADER_FILE)
        return 0;
    int words = 0, letters = 0, others = 0;
    for (const char *at = literal->text; *at;) {
        const size_t length = strspn(at, G_CSET_a_2_z G_CSET_A_2_Z);
        const bool is_word = length > 1 && (at == literal->text || at[-1] != '%');
        words += is_word;
        letters += is_word ? (int)length : 0;
        others += !is_word && !strchr(" _\r\n", *at);
        at += MAX(length, 1);
    }
    if (letters < MIN_LETTERS || others > letters)
        return 0;
    return MAX(1, 8 * MIN(words, ENOUGH_WORDS) - others - MAX(words - 2 * ENOUGH_WORDS, 0));
}

/* On one line, and without space at its ends. */
static char *tidy(const char *text)
{
    GString *line = g_string_new(NULL);
    for (; *text && line->len < MAX_STRING; text++)
        if (!g_ascii_isspace(*text))
            g_string_append_c(line, *text);
        else if (line->len > 0 && text[1] && !g_ascii_isspace(text[1]))
            g_string_append_c(line, ' ');
    return g_string_free(*text ? g_string_append(line, "…") : line, false);
}

char *hints_choose_string(const Contents *contents, const FunctionContents *function)
{
    const Literal *best = NULL;
    int best_score = 0;
    for (guint i = 0; i < function->literals->len; i++) {
        const Literal *literal = function->literals->pdata[i];
        const int score = score_of(literal);
        if (score > best_score && contents_is_sole_user(contents, function, literal)) {
            best = literal;
            best_score = score;
        }
    }
    return best ? tidy(best->text) : NULL;
}

/* What any code calls: checks, exceptions, memory, unlocking, and the C++ library's insides. */
static bool is_housekeeping(const char *name)
{
    static const char *const prefixes[] = {"::__stack_chk",
                                           "::__cxa_",
                                           "::_Unwind_",
                                           "::__errno",
                                           "::__assert",
                                           "::__tls_",
                                           "::abort",
                                           "::__ctype_",
                                           "::__dynamic_cast",
                                           "::operator ",
                                           "::free",
                                           "::malloc",
                                           "::calloc",
                                           "::realloc",
                                           "::posix_memalign",
                                           "::memcpy",
                                           "::memmove",
                                           "::memset",
                                           "::memcmp",
                                           "::strlen",
                                           "::strerror",
                                           "::fflush",
                                           "::__fprintf",
                                           "std::_",
                                           "std::terminate",
                                           "std::basic_",
                                           "std::allocator",
                                           "__gnu_cxx::",
                                           "::pthread_mutex_unlock"};
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
        if (g_str_has_prefix(name, prefixes[i]))
            return true;
    return false;
}

static int compare_callees(const void *left, const void *right)
{
    const NamedCallee *a = left, *b = right;
    return COMPARE(a->calls, b->calls) ?: strcmp(a->name, b->name);
}

char *hints_choose_calls(GArray *callees)
{
    g_array_sort(callees, compare_callees);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    FOR_EACH(const NamedCallee, callee, callees) {
        const char *name = callee->name + (g_str_has_prefix(callee->name, "::") ? 2 : 0);
        if (names->len < MAX_CALLEES && !is_housekeeping(callee->name) &&
            !g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL))
            g_ptr_array_add(names, (char *)name);
    }
    g_ptr_array_add(names, NULL);
    return names->len > 1 ? g_strjoinv(", ", (char **)names->pdata) : NULL;
}
