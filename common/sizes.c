#include "common/sizes.h"

#include <glib.h>
#include <string.h>

bool size_parse(const char *text, uint64_t *bytes)
{
    static const char units[] = "KMGT";
    char *end = NULL;
    double number = g_ascii_strtod(text, &end);
    const char *unit = *end ? strchr(units, g_ascii_toupper(*end)) : NULL;
    if (unit) {
        number *= (double)(UINT64_C(1) << 10 * (unit - units + 1));
        end += g_ascii_strcasecmp(end + 1, "B") == 0 ? 2 : 1;
    }
    if (*end || !(number >= 1 && number < 0x1p63))
        return false;
    *bytes = (uint64_t)number;
    return true;
}
