#include "graphsh/shell/command.h"
#include "graphsh/shell/console.h"
#include "graphsh/shell/filter.h"
#include "graphsh/shell/table.h"

#include <string.h>

enum { INDENT = 2, HELP_COLUMN = 26, MIN_WIDTH = 50, FILE_WIDTH = 100 };

static const char *const general[] = {
    "G and GlobalGraph start as the whole input; D is the graph that changes.",
    "A PATTERN is NAME['tTHREAD-SEQUENCE][@MODULE], with * and ? in any part, or a /regex/ for the "
    "whole label:  recv*  Log::*'t3-*  @libzmq  \"operator new\"  /.*(send|recv).*/",
    "After any command, > FILE writes its output there, as CSV or JSON if FILE ends in .csv or "
    ".json.",
    "help COMMAND gives an example. Tab completes, and Ctrl-C ends a command.",
};

static json_t *command_json(const CommandEntry *entry)
{
    const Command *command = entry->command;
    g_autofree char *usage = command_usage(command);
    return json_pack("{ss ss ss ss ss? ss?}", "name", command->name, "topic", entry->topic, "usage",
                     usage, "help", command->help, "alias", command->alias, "example",
                     command->example);
}

/* The cursor is at `column`. Each line begins at `indent`, or further lines at `hanging`. */
static void print_wrapped(const char *text, size_t column, size_t indent, size_t hanging)
{
    size_t width = console_width() ? MAX(console_width(), MIN_WIDTH) : FILE_WIDTH;
    for (; *text; column = 0, indent = hanging) {
        size_t length = text_break(text, width - indent);
        /* An option stays with its value. */
        const char *open = memrchr(text, '[', length);
        if (open && open > text && open[-1] == ' ' &&
            !memchr(open, ']', length - (size_t)(open - text)))
            length = (size_t)(open - text);
        g_autofree char *line =
            g_strdup_printf("%*s%.*s", (int)(indent - column), "", (int)length, text);
        text_print(g_strchomp(line));
        text_print("\n");
        text += length + strspn(text + length, " ");
    }
}

static char *help_with_alias(const Command *command)
{
    return command->alias ? g_strdup_printf("%s (also %s)", command->help, command->alias)
                          : g_strdup(command->help);
}

static void print_briefly(const Command *command)
{
    g_autofree char *usage = command_usage(command);
    g_autofree char *help = help_with_alias(command);
    size_t column = 0;
    if (INDENT + strlen(usage) < HELP_COLUMN)
        column = (size_t)printf("%*s%s", INDENT, "", usage);
    else
        print_wrapped(usage, 0, INDENT, (size_t)INDENT * 3);
    print_wrapped(help, column, HELP_COLUMN, HELP_COLUMN);
}

static void print_section(const char *heading, const char *text)
{
    text_print_heading(heading);
    print_wrapped(text, strlen(heading), sizeof "Example:", sizeof "Example:");
}

static void print_fully(const Command *command)
{
    g_autofree char *usage = command_usage(command);
    g_autofree char *help = help_with_alias(command);
    print_wrapped(help, 0, 0, 0);
    print_section("Usage:", usage);
    if (command->example)
        print_section("Example:", command->example);
}

static void print_all_as_text(const GArray *table)
{
    const char *topic = "";
    for (guint i = 0; i < table->len; i++) {
        const CommandEntry *entry = &g_array_index(table, CommandEntry, i);
        if (strcmp(entry->topic, topic) != 0) {
            topic = entry->topic;
            text_print_heading(topic);
            text_print("\n");
        }
        print_briefly(entry->command);
    }
    text_print("\n");
    for (size_t i = 0; i < G_N_ELEMENTS(general); i++)
        print_wrapped(general[i], 0, 0, 0);
}

/* With NULL, an array of them all. */
static void print_as_json(const GArray *table, const Command *command)
{
    json_auto_t *all = json_array();
    for (guint i = 0; i < table->len; i++) {
        const CommandEntry *entry = &g_array_index(table, CommandEntry, i);
        if (!command || entry->command == command)
            json_array_append_new(all, command_json(entry));
    }
    table_print_json(json_incref(command ? json_array_get(all, 0) : all));
}

/* Returns whether there is one of that name. */
static bool print_filter(const char *name)
{
    g_autoptr(Filter) filter = filter_read(name, NULL);
    if (filter && text_wants_json()) {
        table_print_json(json_pack("{ss ss ss}", "name", filter->name, "usage", filter->usage,
                                   "help", filter->help));
    } else if (filter) {
        print_wrapped(filter->help, 0, 0, 0);
        print_section("Usage:", filter->usage);
    }
    return filter != NULL;
}

static bool run_help(Shell *shell G_GNUC_UNUSED, const Arguments *arguments, GError **error)
{
    const char *name = arguments->at[0].word;
    const Command *command = name ? command_find(name, NULL) : NULL;
    if (name && !command)
        return print_filter(name) || command_find(name, error);
    if (text_wants_json())
        print_as_json(command_table(), command);
    else if (command)
        print_fully(command);
    else
        print_all_as_text(command_table());
    return true;
}

static const Command commands[] = {
    {.name = "help",
     .parameters = {OPTIONAL(ARG_WORD, "COMMAND", NULL)},
     .run = run_help,
     .needs_no_input = true,
     .help = "Describe one command or filter, or list all commands",
     .example = "help put",
     .saving = SAVE_NOTHING},
};
COMMAND_TOPIC("Session", commands)
