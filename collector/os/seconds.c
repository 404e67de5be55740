#include "collector/os/seconds.h"

#include "common/fail.h"

bool seconds_parse(const char *option, const char *value, double *seconds, GError **error)
{
    char *end = NULL;
    *seconds = g_ascii_strtod(value, &end);
    return (!*end && *seconds > 0 && *seconds < G_MAXUINT / 1000) ||
           fail(error, "%s needs a number of seconds, up to 49 days' worth, not '%s'", option,
                value);
}
