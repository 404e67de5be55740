#include "graphsh/import/log_entry.h"

#include <jansson.h>

#define WEEKDAY "(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun) "
#define MONTH_AND_DAY "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec) [ \\d]?\\d "
#define DATE "\\d{4}[-/]\\d\\d[-/]\\d\\d[T ]"
#define TIME "\\d\\d:\\d\\d:\\d\\d(?:[.,]\\d+)?(?:Z|[-+]\\d\\d:?\\d\\d)?"
#define TIMESTAMP "(?:" WEEKDAY DATE TIME " \\S+|(?:" DATE "|" MONTH_AND_DAY ")?" TIME ")"
#define UPTIME "\\[ *\\d+\\.\\d+[ <>*.\\d]*\\]"
#define MONOTONIC UPTIME "|\\d{10}\\.\\d{6}"
#define SYSLOG_TIMESTAMP \
    WEEKDAY DATE TIME " \\S+|" MONTH_AND_DAY TIME "|" DATE "[\\d:.]+[-+][\\d:]+"
#define HOST "[\\w.-]+"
#define TWO_WORD_HEADING "(?:goroutine profile|runtime stack|Total blocked|Caused by)"
#define LEVEL "(?:TRACE|DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|SEVERE|FATAL|STATUS)"

enum { GROUP_SYSLOG_SOURCE = 1, GROUP_SOURCE, GROUP_PARTIAL };

/* One prefix. A line may have several, as when CI runs `docker compose logs -t`. */
// clang-format off
static Regex prefix = {.source =
    "(?|"
    /* A container runtime's own file. */
    DATE TIME " std(?:out|err) (?:F|()()(P))"
    /* syslog, and journalctl's short styles. */
    "|(?:<\\d+>)?(?:" TIMESTAMP "|" MONOTONIC ") ((?:" HOST " )?[^\\s\\[]+\\[\\d+\\]):"
    /* The same without a pid. Any two words may look like that, so the timestamp must be theirs. */
    "|(?:<\\d+>)?(?:" SYSLOG_TIMESTAMP "|" MONOTONIC ") (?!" LEVEL " |" TWO_WORD_HEADING ":)"
        "(" HOST " [a-z][\\w./@-]*):"
    /* syslog as in RFC 5424. */
    "|<\\d+>1 \\S+ (\\S+ \\S+ \\S+) \\S+ (?:-|(?:\\[[^\\]]*\\])+)"
    /* docker and kubectl with timestamps, GitHub Actions, GitLab, Jenkins, and loggers. */
    "|(?:[^\\t]+\\t[^\\t]+\\t)?" TIMESTAMP "(?: \\d\\d[OE]| +" LEVEL ":?| \\|)?"
    "|\\[" TIMESTAMP "\\]|" UPTIME
    /* glog and klog. */
    "|[IWEF]\\d{4,8} " TIME " +\\d+ \\S+:\\d+\\]"
    /* docker build. */
    "|#\\d+ \\d+\\.\\d+"
    /* docker compose, and kubectl --prefix. */
    "|()([\\w.-]+) +\\||()\\[(pod/[^\\s\\]]+)\\]"
    /* A task or a level. "[unknown] 5" is a folded stack. */
    "|\\[[\\w.:/-]+\\](?! +\\d+$)"
    ")(?: |$)"};
// clang-format on

static const char *skip_digits(const char *at)
{
    while (g_ascii_isdigit(*at))
        at++;
    return at;
}

/* `gh run view --log` puts a job, a step and a timestamp in columns. */
static bool has_third_column(const char *line)
{
    const char *tab = strchr(line, '\t');
    tab = tab && tab[1] != '\t' ? strchr(tab + 1, '\t') : NULL;
    return tab && (g_ascii_isdigit(tab[1]) || g_ascii_isupper(tab[1]));
}

/* Tells by its first word that a line has no prefix, which spares most the regular expression. */
static bool may_have_prefix(const char *line)
{
    if (*line == '#') {
        const char *space = skip_digits(line + 1);
        return *space == ' ' && *skip_digits(space + 1) == '.';
    }
    if (*line == '[' || *line == '<')
        return true;
    const char *end = line + strcspn(line, " \t;");
    if (end == line || *end == ';')
        return false;
    if (*skip_blanks(end) == '|' || has_third_column(end))
        return true;
    if (g_ascii_isdigit(*line))
        return skip_digits(line) < end;
    if (!g_ascii_isupper(*line))
        return false;
    return g_ascii_isdigit(line[1]) || (end - line == strlen("Jan") && g_ascii_islower(line[1]) &&
                                        g_ascii_isdigit(*skip_blanks(end)));
}

/* rsyslog writes control characters in octal. */
static void unescape_syslog(LogEntry *entry, GString *line)
{
    static const char *const escapes[] = {"#011", "#012", "#015", "#033"};
    char *to = line->str;
    for (const char *from = to; *from; to++) {
        *to = *from++;
        for (size_t i = 0; *to == '#' && i < G_N_ELEMENTS(escapes); i++) {
            if (take_text(&from, escapes[i] + 1)) {
                *to = (char)g_ascii_strtoull(escapes[i] + 1, NULL, 8);
                entry->has_breaks = true;
            }
        }
    }
    g_string_truncate(line, (gsize)(to - line->str));
}

static void drop_prefixes(LogEntry *entry, GString *line)
{
    enum { MAX_PREFIXES = 6 };
    const char *at = line->str;
    bool is_syslog = false;
    RegexMatch match;
    for (int i = 0; i < MAX_PREFIXES && may_have_prefix(at) && regex_match(&prefix, at, &match);
         i++) {
        Span tag = match.groups[GROUP_SYSLOG_SOURCE];
        Span source = tag.length > 0 ? tag : match.groups[GROUP_SOURCE];
        if (entry->source->len == 0)
            span_assign(entry->source, source);
        is_syslog |= tag.length > 0;
        entry->is_partial |= match.groups[GROUP_PARTIAL].length > 0;
        at = span_end(match.groups[0]);
    }
    if (at > line->str)
        g_string_erase(line, 0, at - line->str);
    if (is_syslog)
        unescape_syslog(entry, line);
}

/* The journal gives a message with control characters as a list of bytes. */
static bool assign_message(LogEntry *entry, GString *line, const json_t *message)
{
    if (!json_is_string(message) && !json_is_array(message))
        return false;
    g_string_assign(line, json_is_string(message) ? json_string_value(message) : "");
    for (size_t i = 0; i < json_array_size(message); i++)
        g_string_append_c(line, (char)json_integer_value(json_array_get(message, i)));
    entry->has_breaks = true;
    return true;
}

/* journalctl -o json, json-seq and json-sse, and docker's json-file driver. */
static bool read_json(LogEntry *entry, GString *line)
{
    const char *at = line->str;
    if (!take_text(&at, "\036"))
        take_text(&at, "data: ");
    if (*at != '{' || !(strstr(at, "\"MESSAGE\"") || strstr(at, "\"log\"")))
        return false;
    json_auto_t *record = json_loads(at, 0, NULL);
    if (assign_message(entry, line, json_object_get(record, "log"))) {
        entry->is_partial = !g_str_has_suffix(line->str, "\n");
        return true;
    }
    const char *pid = json_string_value(json_object_get(record, "_PID"));
    if (pid)
        g_string_assign(entry->source, pid);
    return assign_message(entry, line, json_object_get(record, "MESSAGE"));
}

/* journalctl -o verbose, export and json-pretty. */
static bool begins_fields(const char *line)
{
    static Regex verbose = {.source = TIMESTAMP " \\[s=[0-9a-f]+;i="};
    static Regex pretty = {.source = "\\t\"[A-Z_][A-Z0-9_]*\" : "};
    if (*line == '\t')
        return regex_match(&pretty, line, NULL);
    return begins_with(line, "__CURSOR=") ||
           (g_ascii_isupper(*line) && strstr(line, " [s=") && regex_match(&verbose, line, NULL));
}

static bool read_field(LogEntry *entry, GString *line)
{
    static Regex field = {.source = "(?: {4})?([A-Z_][A-Z0-9_]*)=|\\t\"([A-Z_][A-Z0-9_]*)\" : "};
    RegexMatch match;
    if (strcmp(line->str, "MESSAGE") == 0) {
        entry->bytes_to_skip = sizeof(uint64_t);
        return false;
    }
    if (!regex_match(&field, line->str, &match))
        return !begins_fields(line->str) && !entry->is_pretty;
    entry->is_pretty = match.groups[2].length > 0;
    if (span_is(match.groups[2], "MESSAGE")) {
        json_auto_t *message =
            json_loads(span_end(match.groups[0]), JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, NULL);
        return assign_message(entry, line, message);
    }
    bool is_message = span_is(match.groups[1], "MESSAGE");
    g_string_erase(line, 0, (gssize)match.groups[0].length);
    return is_message;
}

bool log_entry_may_be(const LogEntry *entry, const char *line)
{
    if (entry->has_fields)
        return true;
    if (is_blank(*line))
        return line[1] == '"';
    return *line == '{' || *line == '_' || *line == '\036' ||
           (*line == 'd' && begins_with(line, "data: ")) || may_have_prefix(line);
}

bool log_entry_read(LogEntry *entry, GString *line)
{
    entry->is_partial = entry->has_breaks = false;
    g_string_truncate(entry->source, 0);
    entry->has_fields = entry->has_fields || begins_fields(line->str);
    if (entry->has_fields && !read_field(entry, line))
        return false;
    if (!entry->has_breaks && !read_json(entry, line))
        drop_prefixes(entry, line);
    return true;
}
