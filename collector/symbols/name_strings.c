#include "collector/symbols/name_strings.h"

#include "collector/symbols/code_scan.h"
#include "collector/symbols/sorted.h"
#include "common/function_name.h"
#include "common/id_table.h"

/* A literal with more loads is judged by its first ones. */
enum { MAX_FOLLOWED = 4, MIN_NAMES = 3, MIN_PROOFS = 2, MAX_POSITION = 6 };

/* Where a call is passed a literal. */
typedef struct {
    const Literal *literal;
    uint64_t entry; /* the unwind entry that loads it */
    ArgumentUse use;
    uint32_t parameter;
} Passing;

/* One parameter of one function, with counts of the different literals that it is passed. */
typedef struct {
    uint32_t literals;
    uint32_t names;      /* that are spelled as names */
    uint32_t with_file;  /* of those, passed along with a __FILE__ */
    uint32_t right;      /* passed by a function with that very symbol */
    uint32_t wrong;      /* passed by a function with another symbol */
    uint32_t second;     /* passed by a function that passes another name too */
    uint32_t loads;      /* of those names, anywhere */
    uint32_t file_calls; /* calls of its function that are passed a __FILE__ */
    bool is_assert;      /* libc's, where no counts are needed */
    const Literal *last;
} Parameter;

/* What else a call is passed. */
typedef enum {
    CALL_HAS_PREFIX = 1 << 0, /* a format that begins with "%s:" or "%s(", as if for a name */
    CALL_HAS_FILE = 1 << 1,
    CALL_HAS_HEADER = 1 << 2, /* that file is one */
    CALL_HAS_C_FILE = 1 << 3,
} CallTraits;

typedef struct {
    Binary *binary;
    GArray *passings, *parameters;
    GHashTable *traits;     /* CallTraits, by the address after a call */
    GHashTable *ids;        /* of parameters, by callee and position */
    GHashTable *first_name; /* a set, by parameter and unwind entry */
} Survey;

/* What stands between the return type and the parameters. */
static char *name_in_signature(const char *signature)
{
    const char *start = signature, *at = signature;
    for (int depth = 0; *at && (depth > 0 || *at != '('); at++) {
        depth += (*at == '<') - (*at == '>');
        start = depth == 0 && strchr(" *&", *at) ? at + 1 : start;
    }
    return g_strndup(start, (gsize)(at - start));
}

char *name_strings_spell(const Literal *literal)
{
    g_autofree char *bare = name_in_signature(literal->text);
    g_autoptr(GString) name = g_string_new(bare);
    g_string_replace(name, "{anonymous}", "(anonymous namespace)", 0);
    return function_name_scoped(name->str);
}

bool name_strings_may_be(const Literal *literal)
{
    return literal->kind == LITERAL_IDENTIFIER || literal->kind == LITERAL_SIGNATURE;
}

static uint32_t traits_of(const Survey *survey, const ArgumentUse *use)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(survey->traits, GSIZE_TO_POINTER(use->call.next)));
}

static uint32_t traits_given_by(const Literal *literal)
{
    if (literal->kind == LITERAL_HEADER_FILE)
        return CALL_HAS_FILE | CALL_HAS_HEADER;
    if (literal->kind == LITERAL_SOURCE_FILE)
        return CALL_HAS_FILE | (g_str_has_suffix(literal->text, ".c") ? CALL_HAS_C_FILE : 0);
    return g_str_has_prefix(literal->text, "%s:") || g_str_has_prefix(literal->text, "%s(")
               ? CALL_HAS_PREFIX
               : 0;
}

static void follow_loads(Survey *survey, const Literal *literal)
{
    const uint32_t traits = traits_given_by(literal);
    const guint count = traits ? literal->load_count : MIN(literal->load_count, MAX_FOLLOWED);
    for (guint i = 0; i < count; i++) {
        const AddressUse *load = &literal->loads[i];
        const Passing passing = {literal,
                                 functions_entry_of(binary_functions(survey->binary), load->at),
                                 code_scan_follow_load(binary_image(survey->binary), load), 0};
        if (!passing.use.call.address && !passing.use.call.slot)
            continue;
        g_array_append_val(survey->passings, passing);
        if (traits)
            g_hash_table_insert(survey->traits, GSIZE_TO_POINTER(passing.use.call.next),
                                GUINT_TO_POINTER(traits_of(survey, &passing.use) | traits));
    }
}

static bool is_assert(const Survey *survey, const ArgumentUse *use)
{
    enum { FUNCTION_POSITION = 4 };
    const Pointer *slot = linkage_pointer_at(binary_linkage(survey->binary), use->call.slot);
    return use->position == FUNCTION_POSITION && slot &&
           g_strcmp0(slot->symbol, "__assert_fail") == 0;
}

static uint32_t parameter_of(Survey *survey, const ArgumentUse *use)
{
    const uint64_t callee = use->call.slot ?: use->call.address;
    const uint64_t place = use->position << 1 | (traits_of(survey, use) & CALL_HAS_PREFIX);
    uint32_t id = id_table_get(survey->ids, callee, place);
    if (id == NO_ID) {
        id = survey->parameters->len;
        g_array_append_val(survey->parameters, (Parameter){.is_assert = is_assert(survey, use)});
        id_table_set(survey->ids, callee, place, id);
    }
    return id;
}

static void check_against_symbol(const Survey *survey, const Passing *passing, Parameter *parameter)
{
    const Function *function = functions_at(binary_functions(survey->binary), passing->entry);
    if (!function)
        return;
    g_autofree char *name = name_strings_spell(passing->literal);
    ++*(g_str_has_suffix(function->name, name) ? &parameter->right : &parameter->wrong);
}

static void count_passing(Survey *survey, Passing *passing)
{
    passing->parameter = parameter_of(survey, &passing->use);
    Parameter *parameter = &g_array_index(survey->parameters, Parameter, passing->parameter);
    if (parameter->last == passing->literal)
        return;
    parameter->last = passing->literal;
    parameter->literals++;
    if (!name_strings_may_be(passing->literal))
        return;
    parameter->names++;
    parameter->loads += passing->literal->load_count;
    parameter->with_file += (traits_of(survey, &passing->use) & CALL_HAS_FILE) != 0;
    parameter->second += id_table_get(survey->first_name, passing->parameter, passing->entry) == 1;
    id_table_set(survey->first_name, passing->parameter, passing->entry, 1);
    check_against_symbol(survey, passing, parameter);
}

static void count_file_call(Survey *survey, const Passing *passing)
{
    if (!(traits_given_by(passing->literal) & CALL_HAS_FILE))
        return;
    ArgumentUse other = passing->use;
    for (other.position = 1; other.position <= MAX_POSITION; other.position++) {
        const uint32_t id = parameter_of(survey, &other);
        g_array_index(survey->parameters, Parameter, id).file_calls++;
    }
}

/* Symbols prove it best. Without them: it is passed nothing but names, mostly one by each caller,
 * along with their files. An assertion's text is often a name too, but not always. So is what a
 * tracking strdup() copies, but most of its calls are passed no literal at all. */
static bool takes_function_names(const Parameter *parameter)
{
    if (parameter->is_assert)
        return true;
    if (parameter->names * 10 < parameter->literals * 9 || parameter->right < parameter->wrong / 2)
        return false;
    return (parameter->right >= MIN_PROOFS && parameter->right > parameter->wrong) ||
           (parameter->names >= MIN_NAMES && parameter->with_file * 2 > parameter->names &&
            parameter->second * 2 < parameter->names &&
            parameter->loads * 4 > parameter->file_calls);
}

static bool uses_cpp(Binary *binary)
{
    const GPtrArray *needed = linkage_needed(binary_linkage(binary));
    for (guint i = 0; i < needed->len; i++)
        if (strstr(needed->pdata[i], "c++."))
            return true;
    return false;
}

/* In C++, __func__ has no class; a template's signature has no arguments; and the first parenthesis
 * of an operator's or a lambda's may not be that of its parameters. */
static NameString kind_of_name(const Literal *literal, uint32_t traits, bool has_cpp)
{
    if (traits & CALL_HAS_HEADER)
        return NAME_STRING_OF_HEADER;
    if (literal->kind == LITERAL_IDENTIFIER)
        return (traits & CALL_HAS_FILE ? traits & CALL_HAS_C_FILE : !has_cpp) ? NAME_STRING_WHOLE
                                                                              : NAME_STRING_PARTIAL;
    const char *text = literal->text;
    return strchr(text, '[') || strstr(text, "operator") || strstr(text, ")::")
               ? NAME_STRING_PARTIAL
               : NAME_STRING_WHOLE;
}

GHashTable *name_strings_find(Binary *binary, const Literals *literals)
{
    g_autoptr(GArray) passings = ARRAY_OF(Passing);
    g_autoptr(GArray) parameters = ARRAY_OF(Parameter);
    g_autoptr(GHashTable) traits = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) ids = id_table_new();
    g_autoptr(GHashTable) first_name = id_table_new();
    Survey survey = {binary, passings, parameters, traits, ids, first_name};
    FOR_EACH(const Literal, literal, literals->literals)
        follow_loads(&survey, literal);
    FOR_EACH(Passing, passing, passings) {
        count_passing(&survey, passing);
        count_file_call(&survey, passing);
    }
    GHashTable *names = g_hash_table_new(NULL, NULL);
    const bool has_cpp = uses_cpp(binary);
    FOR_EACH(const Passing, passing, passings)
        if (name_strings_may_be(passing->literal) &&
            takes_function_names(&g_array_index(parameters, Parameter, passing->parameter)))
            g_hash_table_insert(names, (Literal *)passing->literal,
                                GUINT_TO_POINTER(kind_of_name(
                                    passing->literal, traits_of(&survey, &passing->use), has_cpp)));
    return names;
}
