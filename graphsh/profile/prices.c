#include "graphsh/profile/prices.h"

#include "common/arrays.h"
#include "common/fail.h"
#include "graphsh/format/amounts.h"
#include "graphsh/import/lines.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>

enum { MAX_FILE_BYTES = 1 << 20, MAX_PRICES = 1000, MAX_UNIT_BYTES = 60, MAX_QUOTED = 40 };

static const struct {
    const char *name, *other_name;
    Dimension dimension;
    double usually_per;
} KINDS[] = {
    [PRICE_CALL] = {"call", "calls", DIMENSION_COUNT, 1},
    [PRICE_BYTE] = {"byte", "bytes", DIMENSION_BYTES, 1},
    [PRICE_WAIT] = {"wait", "waiting", DIMENSION_TIME, 1e9},
    [PRICE_CPU] = {"cpu", "cpu", DIMENSION_TIME, 1e9},
    [PRICE_INSTRUCTION] = {"instruction", "instructions", DIMENSION_COUNT, 1},
};

const char *price_kind_name(PriceKind kind)
{
    return KINDS[kind].name;
}

static void price_clear(void *element)
{
    Price *price = element;
    g_free(price->calls);
    pattern_free(price->pattern);
}

static void prices_clear(void *data)
{
    Prices *prices = data;
    g_free(prices->path);
    g_free(prices->unit);
    g_array_unref(prices->list);
}

Prices *prices_ref(Prices *prices)
{
    return prices ? g_rc_box_acquire(prices) : NULL;
}

void prices_unref(Prices *prices)
{
    if (prices)
        g_rc_box_release_full(prices, prices_clear);
}

/* Without the comment. Any `=`, and a colon that ends a word, is a blank. */
static GStrv split_words(const char *line)
{
    g_auto(GStrv) parts = g_strsplit_set(line, " \t=", -1);
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    for (char **part = parts; *part && **part != '#' && !g_str_has_prefix(*part, "//"); part++) {
        if (g_str_has_suffix(*part, ":"))
            (*part)[strlen(*part) - 1] = '\0';
        if (**part)
            g_strv_builder_add(words, *part);
    }
    return g_strv_builder_end(words);
}

static bool is_unit_line(char *const *words)
{
    return words[0] && (g_ascii_strcasecmp(words[0], "unit") == 0 ||
                        g_ascii_strcasecmp(words[0], "units") == 0);
}

static bool read_unit(Prices *prices, char **words, GError **error)
{
    if (prices->unit)
        return fail(error, "the unit is %s already, and a model has one", prices->unit);
    prices->unit = g_strjoinv(" ", words + 1);
    if (!*prices->unit || strlen(prices->unit) > MAX_UNIT_BYTES)
        return fail(error, "a unit has a name of 1 to %d bytes, as in 'unit J'", MAX_UNIT_BYTES);
    return true;
}

/* "GB", "10 ms", "1000 calls" */
static bool read_per(const char *text, Dimension dimension, double *per, GError **error)
{
    if (!g_ascii_isdigit(text[*text == '.']))
        return amount_find_unit(text, dimension, per, error);
    if (dimension == DIMENSION_TIME && g_ascii_isdigit(text[strlen(text) - 1]))
        return fail(error, "'per %s' needs a unit of time, such as s", text);
    return amount_read(text, dimension, per, error) &&
           (*per > 0 || fail(error, "the quantity after 'per' must be above 0"));
}

/* PRICE [UNIT] [per AMOUNT] */
static bool read_rate(const Prices *prices, PriceKind kind, const char *text, double *rate,
                      GError **error)
{
    const char *rest = "";
    if (!amount_read_number(text, rate, &rest, error))
        return false;
    if (g_str_has_prefix(rest, prices->unit))
        rest += strlen(prices->unit);
    rest += strspn(rest, " ");
    const size_t per_length = *rest == '/' ? 1 : g_ascii_strncasecmp(rest, "per ", 4) ? 0 : 4;
    if (*rest && !per_length)
        return fail(error,
                    "'%s' has more than a number; prices are in %s, with no other unit or currency "
                    "sign, and only 'per' may follow",
                    text, prices->unit);
    double per = KINDS[kind].usually_per;
    rest += per_length;
    if (per_length && !read_per(rest + strspn(rest, " "), KINDS[kind].dimension, &per, error))
        return false;
    *rate /= per;
    return true;
}

static bool add_price(Prices *prices, Price price, const char *calls, GError **error)
{
    if (prices->list->len == MAX_PRICES)
        return fail(error, "a model has at most %d prices", MAX_PRICES);
    g_autofree char *name =
        g_strndup(calls, strlen(calls) - (g_str_has_suffix(calls, ",") ? 1 : 0));
    for (guint i = 0; i < prices->list->len; i++) {
        const Price *earlier = &g_array_index(prices->list, Price, i);
        if (earlier->kind == price.kind && g_str_equal(earlier->calls, name))
            return fail(error, "line %u has this price already", earlier->line);
    }
    if (price.kind == PRICE_INSTRUCTION && !g_str_equal(name, "*") &&
        !g_strv_contains(INSTRUCTION_CLASS_NAMES, name)) {
        g_autofree char *classes = g_strjoinv(", ", (char **)INSTRUCTION_CLASS_NAMES);
        return fail(error, "there is no class of instruction '%s'; choose from %s or *", name,
                    classes);
    }
    price.pattern = pattern_parse_for_functions(name, error);
    if (!price.pattern)
        return false;
    price.calls = g_steal_pointer(&name);
    g_array_append_val(prices->list, price);
    return true;
}

/* Whatever else a word begins with, it is meant as a number. */
static bool is_name(const char *word)
{
    return g_unichar_isalpha(g_utf8_get_char(word)) || strchr("_*?:/@", *word);
}

static bool read_price(Prices *prices, char **words, uint32_t line, GError **error)
{
    Price price = {.line = line};
    while (price.kind < G_N_ELEMENTS(KINDS) &&
           g_ascii_strcasecmp(words[0], KINDS[price.kind].name) != 0 &&
           g_ascii_strcasecmp(words[0], KINDS[price.kind].other_name) != 0)
        price.kind++;
    if (price.kind == G_N_ELEMENTS(KINDS)) {
        g_autofree char *start =
            g_utf8_substring(words[0], 0, MIN(g_utf8_strlen(words[0], -1), MAX_QUOTED));
        return fail(error,
                    "a line begins with unit, call, byte, wait, cpu or instruction and a blank, "
                    "or with # for a title or comment, not with '%s'",
                    start);
    }
    if (!prices->unit)
        return fail(error, "the model has no unit; name one on a line such as 'unit J'");
    char **number = words + 1;
    while (*number && is_name(*number))
        number++;
    if (!*number)
        return fail(error, "the line has no price, as in '%s 0.5'", KINDS[price.kind].name);
    if (price.kind == PRICE_CPU && number > words + 1)
        return fail(error, "CPU time has one price, as in 'cpu 0.5 per s', and none for '%s'",
                    words[1]);
    g_autofree char *text = g_strjoinv(" ", number);
    if (!read_rate(prices, price.kind, text, &price.rate, error))
        return false;
    for (char **calls = words + 1; calls < number; calls++)
        if (!add_price(prices, price, *calls, error))
            return false;
    return number > words + 1 || add_price(prices, price, "*", error);
}

/* The words of each line. */
static GPtrArray *read_lines(const char *path, GError **error)
{
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) {
        fail(error, "%s", g_strerror(errno));
        return NULL;
    }
    g_autoptr(Stream) stream = stream_open(descriptor, error);
    if (!stream || !stream_read_all(stream, MAX_FILE_BYTES, error))
        return NULL;
    g_auto(Lines) lines = lines_open(stream);
    g_autoptr(GPtrArray) all = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    GError *failure = NULL;
    while (lines_next(&lines, &failure))
        g_ptr_array_add(all, split_words(lines.text->str));
    if (!failure)
        return g_steal_pointer(&all);
    g_propagate_error(error, failure);
    return NULL;
}

/* The unit comes first, wherever its line is. */
static bool read_words(Prices *prices, const GPtrArray *lines, GError **error)
{
    for (int pass = 0; pass < 2; pass++) {
        for (guint i = 0; i < lines->len; i++) {
            char **words = lines->pdata[i];
            if (!words[0] || is_unit_line(words) != (pass == 0) ||
                (pass == 0 ? read_unit(prices, words, error)
                           : read_price(prices, words, i + 1, error)))
                continue;
            g_prefix_error(error, "%s:%u: ", prices->path, i + 1);
            return false;
        }
    }
    for (guint i = 0; i < prices->list->len; i++)
        if (g_array_index(prices->list, Price, i).rate > 0)
            return true;
    return fail(error, "%s has no price above 0, so everything would be free", prices->path);
}

Prices *prices_read(const char *path, GError **error)
{
    g_autoptr(GPtrArray) lines = read_lines(path, error);
    if (!lines) {
        g_prefix_error(error, "cannot read %s: ", path);
        return NULL;
    }
    g_autoptr(Prices) prices = g_rc_box_new0(Prices);
    prices->path = g_strdup(path);
    prices->list = g_array_new(false, false, sizeof(Price));
    g_array_set_clear_func(prices->list, price_clear);
    return read_words(prices, lines, error) ? g_steal_pointer(&prices) : NULL;
}

/* A name outranks any glob, and a longer glob outranks a shorter. */
static size_t precision(const Price *price)
{
    size_t letters = 0;
    for (const char *at = price->calls; *at; at++)
        letters += *at != '*' && *at != '?';
    return letters == strlen(price->calls) && !price->pattern->regex ? SIZE_MAX : letters;
}

bool prices_find(const Prices *prices, PriceKind kind, const char *function, const char *module,
                 const Price **found, GError **error)
{
    const Price *best = NULL, *rival = NULL;
    FOR_EACH(Price, price, prices->list) {
        if (price->kind != kind || (best && precision(price) < precision(best)) ||
            !pattern_matches_function(price->pattern, function, module))
            continue;
        if (!best || precision(price) > precision(best)) {
            best = price;
            rival = NULL;
        } else if (price->rate != best->rate) {
            rival = price;
        }
    }
    *found = best;
    return !rival ||
           fail(error, "%s:%u: %s fits '%s' as well as '%s' on line %u; give it a line of its own",
                prices->path, rival->line, function, rival->calls, best->calls, best->line);
}

double prices_of_instruction(const Prices *prices, InstructionClass class)
{
    double usual = 0;
    FOR_EACH(Price, price, prices->list) {
        if (price->kind != PRICE_INSTRUCTION)
            continue;
        if (g_str_equal(price->calls, INSTRUCTION_CLASS_NAMES[class]))
            return price->rate;
        usual = g_str_equal(price->calls, "*") ? price->rate : usual;
    }
    return usual;
}

bool prices_have_instructions(const Prices *prices)
{
    FOR_EACH(Price, price, prices->list)
        if (price->kind == PRICE_INSTRUCTION && price->rate > 0)
            return true;
    return false;
}

bool prices_read_amount(const char *unit, const char *text, double *cost, GError **error)
{
    const char *typed = "";
    return amount_read_number(text, cost, &typed, error) &&
           (!*typed || g_str_equal(typed, unit) ||
            fail(error, "costs are in %s, not in '%s'", unit, typed));
}

char *prices_spell(double cost, int digits)
{
    /* %g alone would write 12000 with an exponent. */
    const bool is_long = cost < 1e12 && cost >= exp10(digits) - 0.5;
    return is_long ? g_strdup_printf("%.0f", cost) : g_strdup_printf("%.*g", digits, cost);
}

char *prices_format(const Prices *prices, double cost, int digits)
{
    g_autofree char *number = prices_spell(cost, digits);
    return g_strdup_printf("%s %s", number, prices->unit);
}
