#include "graphsh/import/window_times.h"

#include "common/fail.h"
#include "graphsh/format/amounts.h"
#include "graphsh/format/label.h"

#include <inttypes.h>
#include <math.h>

enum { NS_PER_US = 1000, NS_PER_S = 1000 * 1000 * 1000 };

/* Times are doubles here, as one outside the recording must not wrap. They are exact for 104 days.
 */
static bool parse_length(const char *text, double *length_ns)
{
    char *rest = NULL;
    const double number = g_ascii_strtod(text, &rest);
    if (rest == text || !(g_ascii_isdigit(*text) || *text == '.') || !isfinite(number))
        return false;
    rest += *rest == ' ';
    const char *unit = !*rest ? "s" : g_str_equal(rest, "m") ? "min" : rest;
    double unit_ns;
    if (!amount_find_unit(unit, DIMENSION_TIME, &unit_ns, NULL))
        return false;
    *length_ns = round(number * unit_ns);
    return true;
}

static bool parse_date(const TraceSet *set, const char *text, double *time_ns)
{
    g_autoptr(GTimeZone) local = g_time_zone_new_local();
    g_autoptr(GDateTime) date = g_date_time_new_from_iso8601(text, local);
    if (!date)
        return false;
    const uint64_t origin_ns = trace_set_realtime_ns(set);
    const int64_t seconds = g_date_time_to_unix(date) - (int64_t)(origin_ns / NS_PER_S);
    *time_ns = (double)seconds * NS_PER_S + (double)g_date_time_get_microsecond(date) * NS_PER_US -
               (double)(origin_ns % NS_PER_S);
    return true;
}

/* Of the days around the recording's end, it is on the latest that puts it in the recording, or
 * else on the nearest. */
static bool parse_time_of_day(const TraceSet *set, const char *text, double *time_ns)
{
    const double start_ns = (double)trace_set_start_ns(set), end_ns = (double)trace_set_end_ns(set);
    g_autoptr(GDateTime) end = g_date_time_new_from_unix_local(
        (int64_t)((trace_set_realtime_ns(set) + trace_set_end_ns(set)) / NS_PER_S));
    double least_ns = INFINITY;
    for (int days = 1; end && days >= -1; days--) {
        g_autoptr(GDateTime) day = g_date_time_add_days(end, days);
        g_autofree char *date = day ? g_date_time_format(day, "%F") : g_strdup("");
        g_autofree char *whole =
            g_strconcat(date, "T", text[1] == ':' ? "0" : "", text,
                        strchr(text, ':') == strrchr(text, ':') ? ":00" : "", NULL);
        double own_ns;
        if (!parse_date(set, whole, &own_ns))
            return false;
        const double distance_ns = fmax(0, fmax(start_ns - own_ns, own_ns - end_ns));
        if (distance_ns < least_ns) {
            least_ns = distance_ns;
            *time_ns = own_ns;
        }
    }
    return end != NULL;
}

static bool parse_time(const TraceSet *set, const char *option, const char *text, double *time_ns,
                       GError **error)
{
    if (text[0] == '-' && parse_length(text + 1, time_ns)) {
        *time_ns = (double)trace_set_end_ns(set) - *time_ns;
        return true;
    }
    return parse_length(text, time_ns) || parse_date(set, text, time_ns) ||
           (strchr(text, ':') && parse_time_of_day(set, text, time_ns)) ||
           fail(error,
                "%s needs a time such as 90, 250ms or 1.5m; -30s, from the end; or 14:03:07; not "
                "'%s'",
                option, text);
}

bool window_times_parse(TraceSet *set, const char *from, const char *to, TraceWindow *window,
                        GError **error)
{
    double from_ns = -INFINITY, to_ns = INFINITY;
    if (!trace_set_outline(set, error) ||
        (from && !parse_time(set, "--from", from, &from_ns, error)) ||
        (to && !parse_time(set, "--to", to, &to_ns, error)))
        return false;
    if (from_ns >= to_ns)
        return fail(error, "--from %s is not before --to %s", from, to);
    const uint64_t start_ns = trace_set_start_ns(set), end_ns = trace_set_end_ns(set);
    if (from_ns > (double)end_ns || to_ns < (double)start_ns) {
        g_autofree char *start = label_duration(start_ns), *end = label_duration(end_ns);
        return fail(error, "the window is outside the recording, which runs from %s to %s",
                    start_ns ? start : "0", end);
    }
    window->from_ns = from_ns > 0 ? (uint64_t)from_ns : 0;
    window->to_ns = to_ns < (double)end_ns ? (uint64_t)to_ns : UINT64_MAX;
    return true;
}

static void append_seconds(GString *text, const char *option, uint64_t time_ns)
{
    g_string_append_printf(text, "%s%s %" PRIu64 ".%09" PRIu64, text->len ? " " : "", option,
                           time_ns / NS_PER_S, time_ns % NS_PER_S);
    while (text->str[text->len - 1] == '0')
        g_string_truncate(text, text->len - 1);
    if (text->str[text->len - 1] == '.')
        g_string_truncate(text, text->len - 1);
}

char *window_times_spell(const TraceWindow *window)
{
    GString *text = g_string_new(NULL);
    append_seconds(text, "--from", window->from_ns);
    if (window->to_ns != UINT64_MAX)
        append_seconds(text, "--to", window->to_ns);
    for (size_t i = 0; i < MAX_WINDOW_THREADS && window->tids[i]; i++)
        g_string_append_printf(text, " --thread %u", window->tids[i]);
    return g_string_free(text, false);
}
