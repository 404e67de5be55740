#include "graphsh/import/java_heading.h"

#define STATE "(?:NEW|RUNNABLE|BLOCKED|WAITING|TIMED_WAITING|TERMINATED)"

/* The first that matches counts. The numbers are those of groups; 0 is none. */
static struct {
    Regex regex;
    int name, id, address, tid;
    bool has_bare_frames;
} forms[] = {
    /* jstack, Thread.print and SIGQUIT. A virtual thread's carrier has no nid:
     *     "main" #1 [5012] daemon prio=5 os_prio=0 tid=0x00007f6d44120710 nid=5012 runnable */
    {{.source = "\"(.*)\"(?: #(\\d+))?(?=[^\"\\n]* (?:prio|tid|nid)=(?![^\\n]* [Ii]d=))"
                "(?=(?:[^\"]* tid=(\\w+))?)(?| \\[(\\d+)\\]|[^\"]* nid=(\\w+)|)[^\"\\n]*$"},
     .name = 1,
     .id = 2,
     .address = 3,
     .tid = 4},
    /* ThreadInfo and its imitators. The name of a lock's owner may follow, so the first end counts:
     *     "buyer" daemon prio=5 Id=14 BLOCKED on java.lang.Object@5ca8 owned by "seller" Id=15 */
    {{.source = "\"(.*?)\"(?: daemon)?(?: prio=\\d+)? [Ii]d=(\\d+),? (?:in |state=)?" STATE},
     .name = 1,
     .id = 2},
    {{.source = "\"([^\"]*)\"(?: daemon)?(?: prio=\\d+)? [Ii]d=(\\d+)"}, .name = 1, .id = 2},
    /* VisualVM and Spring Boot:  "main" - Thread t@1 */
    {{.source = "\"(.*)\" (?:- )?Thread t@(\\d+)"}, .name = 1, .id = 2},
    /* Thread.dump_to_file. JDK 25 adds the state and time:  #30 "name" virtual RUNNABLE 2025-... */
    {{.source = "#(\\d+) \"(.*)\"(?: virtual)?(?: " STATE "(?: \\S+)?)?$"},
     .name = 2,
     .id = 1,
     .has_bare_frames = true},
    /* JConsole's Threads tab. */
    {{.source = "Name: ?(.*)\\nState: " STATE}, .name = 1, .has_bare_frames = true},
    /* JDK 8's jstack -F. */
    {{.source = "Thread (\\d+): \\(state = \\w+\\)$"}, .tid = 1},
};

bool java_heading_may_begin(const char *line)
{
    uint64_t id;
    if (take_text(&line, "#"))
        return take_decimal(&line, &id) && take_text(&line, " \"");
    return *line == '"' || g_str_has_prefix(line, "Name:") || g_str_has_prefix(line, "Thread ");
}

bool java_heading_parse(const char *text, JavaHeading *heading)
{
    if (!java_heading_may_begin(text))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
        RegexMatch match;
        if (!regex_match(&forms[i].regex, text, &match))
            continue;
        match.groups[0] = NO_SPAN;
        *heading = (JavaHeading){
            .name = match.groups[forms[i].name],
            .id = match.groups[forms[i].id],
            .address = match.groups[forms[i].address],
            .tid = (uint32_t)g_ascii_strtoull(match.groups[forms[i].tid].start, NULL, 0),
            .has_bare_frames = forms[i].has_bare_frames,
        };
        return true;
    }
    return false;
}
