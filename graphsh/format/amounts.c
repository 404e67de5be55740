#include "graphsh/format/amounts.h"

#include "common/fail.h"

#include <errno.h>
#include <math.h>
#include <string.h>

/* No product or sum of such numbers leaves the range of a double. */
#define LEAST 1e-100
#define MOST 1e100

static const struct {
    const char *names;
    Dimension dimension;
    double size;
} UNITS[] = {
    {"call calls", DIMENSION_COUNT, 1},
    {"k thousand", DIMENSION_COUNT, 1e3},
    {"million", DIMENSION_COUNT, 1e6},
    {"billion", DIMENSION_COUNT, 1e9},
    {"ns", DIMENSION_TIME, 1},
    {"us \u00b5s \u03bcs", DIMENSION_TIME, 1e3},
    {"ms", DIMENSION_TIME, 1e6},
    {"s sec second seconds", DIMENSION_TIME, 1e9},
    {"min minute minutes", DIMENSION_TIME, 60e9},
    {"h hour hours", DIMENSION_TIME, 3600e9},
    {"B byte bytes", DIMENSION_BYTES, 1},
    {"kB", DIMENSION_BYTES, 1e3},
    {"MB", DIMENSION_BYTES, 1e6},
    {"GB", DIMENSION_BYTES, 1e9},
    {"TB", DIMENSION_BYTES, 1e12},
    {"KiB", DIMENSION_BYTES, 0x1p10},
    {"MiB", DIMENSION_BYTES, 0x1p20},
    {"GiB", DIMENSION_BYTES, 0x1p30},
    {"TiB", DIMENSION_BYTES, 0x1p40},
};

static bool is_currency(const char *text)
{
    return g_unichar_type(g_utf8_get_char_validated(text, -1)) == G_UNICODE_CURRENCY_SYMBOL;
}

bool amount_read_number(const char *text, double *value, const char **rest, GError **error)
{
    const char *digits = text + (*text == '+');
    if (is_currency(text))
        return fail(error, "'%s' has a currency sign; write the number alone", text);
    if (*text == '-' || g_str_has_prefix(text, "\u2212"))
        return fail(error, "'%s' is below 0", text);
    if (!g_ascii_isdigit(digits[*digits == '.']) || g_ascii_strncasecmp(digits, "0x", 2) == 0)
        return fail(error, "'%s' is not a number such as 12, 0.5 or 2e-9", text);
    char *end;
    *value = g_ascii_strtod(digits, &end);
    if (errno == ERANGE || *value > MOST || (*value > 0 && *value < LEAST))
        return fail(error, "'%s' is outside the range from %g to %g", text, LEAST, MOST);
    *rest = end + strspn(end, " ");
    if (*end == ',')
        return fail(
            error, "'%s' has a comma; use a decimal point and no thousands separator, as in 1234.5",
            text);
    if (g_ascii_isdigit(**rest) || (*end && strchr(".'_", *end)))
        return fail(error, "'%s' is not one number; use no thousands separator, as in 1234.5",
                    text);
    return true;
}

bool amount_find_unit(const char *name, Dimension dimension, double *size, GError **error)
{
    if (dimension == DIMENSION_BYTES && g_ascii_isupper(*name) && g_str_has_suffix(name, "b"))
        return fail(error, "'%s' could be bits or bytes; give bytes, with a capital B", name);
    g_autoptr(GString) known = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(UNITS); i++) {
        if (UNITS[i].dimension != dimension)
            continue;
        g_auto(GStrv) names = g_strsplit(UNITS[i].names, " ", -1);
        *size = UNITS[i].size;
        for (char **at = names; *at; at++)
            if (g_ascii_strcasecmp(name, *at) == 0)
                return true;
        g_string_append_printf(known, "%s%s", known->len ? ", " : "", names[0]);
    }
    return fail(error, "'%s' is not a valid unit here; choose from %s", name, known->str);
}

bool amount_read(const char *text, Dimension dimension, double *value, GError **error)
{
    const char *unit = "";
    double size = 1;
    if (!amount_read_number(text, value, &unit, error) ||
        (*unit && !amount_find_unit(unit, dimension, &size, error)))
        return false;
    *value = size == 1 ? *value : amount_round(*value * size);
    return true;
}

typedef char Digits[G_ASCII_DTOSTR_BUF_SIZE];

static void spell(Digits digits, double value)
{
    g_snprintf(digits, sizeof(Digits), "%.*e", AMOUNT_DIGITS - 1, value);
}

double amount_round(double value)
{
    Digits digits;
    spell(digits, value);
    return g_ascii_strtod(digits, NULL);
}

double amount_of_steps(double steps, int exponent)
{
    return exponent ? amount_round(steps * exp10(exponent)) : steps;
}

int amount_decimals(double value)
{
    Digits digits;
    spell(digits, value);
    const char *end = digits + strlen("1.") + AMOUNT_DIGITS - 1;
    int decimals = AMOUNT_DIGITS - 1 - (int)g_ascii_strtoll(end + strlen("e"), NULL, 10);
    while (*--end == '0')
        decimals--;
    return MAX(decimals, 0);
}
