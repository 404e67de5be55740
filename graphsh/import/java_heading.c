#include "graphsh/import/java_heading.h"

#define STATE "(?:NEW|RUNNABLE|BLOCKED|WAITING|TIMED_WAITING|TERMINATED)"

/* The first that matches counts. The numbers are those of groups; 0 is none. */
static struct {
    Regex regex;
    const char *needs; /* text that every match holds, and that is quicker to look for */
    int name, id, tid, virtual;
    bool has_bare_frames;
} forms[] = {
    /* ThreadInfo and its imitators. The name of a lock's owner may follow, so the first end counts:
     *     "buyer" daemon prio=5 Id=14 BLOCKED on java.lang.Object@5ca8 owned by "seller" Id=15 */
    {{.source = "\"(.*?)\"(?: daemon)?(?: prio=\\d+)? [Ii]d=(\\d+),? (?:in |state=)?" STATE},
     .needs = "d=",
     .name = 1,
     .id = 2},
    {{.source = "\"([^\"]*)\"(?: daemon)?(?: prio=\\d+)? [Ii]d=(\\d+)"},
     .needs = "d=",
     .name = 1,
     .id = 2},
    /* VisualVM and Spring Boot:  "main" - Thread t@1 */
    {{.source = "\"(.*)\" (?:- )?Thread t@(\\d+)"}, .needs = "Thread t@", .name = 1, .id = 2},
    /* Thread.dump_to_file. JDK 25 adds the state and time:  #30 "name" virtual RUNNABLE 2025-... */
    {{.source = "#(\\d+) \"(.*)\"( virtual)?(?: " STATE "(?: \\S+)?)?$"},
     .needs = "#",
     .name = 2,
     .virtual = 3,
     .id = 1,
     .has_bare_frames = true},
    /* JConsole's Threads tab. */
    {{.source = "Name: ?(.*)\\nState: " STATE},
     .needs = "\nState: ",
     .name = 1,
     .has_bare_frames = true},
    /* JDK 8's jstack -F. */
    {{.source = "Thread (\\d+): \\(state = \\w+\\)$"}, .needs = "(state = ", .tid = 1},
};

bool java_heading_may_begin(const char *line)
{
    uint64_t id;
    if (take_text(&line, "#"))
        return take_decimal(&line, &id) && take_text(&line, " \"");
    return *line == '"' || begins_with(line, "Name:") || begins_with(line, "Thread ");
}

static Span take_number(const char **at)
{
    const char *start = *at;
    while (g_ascii_isalnum(**at))
        ++*at;
    return span_between(start, *at);
}

/* jstack, Thread.print and SIGQUIT, whose dumps are the longest, so this form is read by hand.
 * A virtual thread's carrier has no nid:
 *     "main" #1 [5012] daemon prio=5 os_prio=0 tid=0x00007f6d44120710 nid=5012 runnable */
static bool parse_jstack_form(const char *text, JavaHeading *heading)
{
    const char *quote = *text == '"' ? strrchr(text + 1, '"') : NULL;
    if (!quote || strchr(quote, '\n'))
        return false;
    *heading =
        (JavaHeading){.name = span_between(text + 1, quote), .id = NO_SPAN, .address = NO_SPAN};
    const char *at = quote + 1;
    if (take_text(&at, " #"))
        heading->id = take_number(&at);
    const bool has_tid = take_text(&at, " [") && take_id(&at, &heading->tid);
    bool is_jstack = false;
    while ((at = strchr(at, ' '))) {
        at++;
        if (take_text(&at, "tid=")) {
            heading->address = take_number(&at);
            is_jstack = true;
        } else if (take_text(&at, "nid=")) {
            if (!has_tid)
                heading->tid = (uint32_t)g_ascii_strtoull(at, NULL, 0);
            is_jstack = true;
        } else if (begins_with(at, "prio=")) {
            is_jstack = true;
        } else if (begins_with(at, "Id=") || begins_with(at, "id=")) {
            is_jstack = false; /* ThreadInfo has a priority too */
        }
    }
    return is_jstack;
}

bool java_heading_parse(const char *text, JavaHeading *heading)
{
    if (!java_heading_may_begin(text))
        return false;
    if (parse_jstack_form(text, heading))
        return true;
    for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
        RegexMatch match;
        if (!strstr(text, forms[i].needs) || !regex_match(&forms[i].regex, text, &match))
            continue;
        match.groups[0] = NO_SPAN;
        *heading = (JavaHeading){
            .name = match.groups[forms[i].name],
            .id = match.groups[forms[i].id],
            .address = NO_SPAN,
            .tid = (uint32_t)g_ascii_strtoull(match.groups[forms[i].tid].start, NULL, 0),
            .is_virtual = match.groups[forms[i].virtual].length > 0,
            .has_bare_frames = forms[i].has_bare_frames,
        };
        return true;
    }
    return false;
}
