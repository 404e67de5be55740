#include "graphsh/shell/command.h"
#include "graphsh/shell/shell.h"
#include "graphsh/shell/text.h"

#include <string.h>

enum { USAGE_WIDTH = 24 };

static const char patterns[] =
    "\n"
    "G and GlobalGraph start as the whole input; D is the graph that changes.\n"
    "A PATTERN is NAME['tTHREAD-SEQUENCE][@MODULE], with * and ? in any part, or a /regex/ for\n"
    "the whole label:  recv*  Log::*'t3-*  @libzmq  \"operator new\"  /.*(send|recv).*/\n";

static json_t *command_json(const Command *command)
{
    g_autofree char *usage = command_usage(command);
    return json_pack("{ss ss ss ss?}", "name", command->name, "usage", usage, "help", command->help,
                     "alias", command->alias);
}

static void print_command(const Command *command)
{
    g_autofree char *usage = command_usage(command);
    g_autoptr(GString) text = g_string_new(NULL);
    if (strlen(usage) < USAGE_WIDTH)
        g_string_printf(text, "  %-*s", USAGE_WIDTH, usage);
    else
        g_string_printf(text, "  %s\n  %*s", usage, USAGE_WIDTH, "");
    g_string_append(text, command->help);
    if (command->alias)
        g_string_append_printf(text, " (also %s)", command->alias);
    text_print(g_string_append_c(text, '\n')->str);
}

static void print_all_as_json(const GArray *table)
{
    json_t *all = json_array();
    for (guint i = 0; i < table->len; i++)
        json_array_append_new(all, command_json(g_array_index(table, CommandEntry, i).command));
    shell_print_json(all);
}

static void print_all_as_text(const GArray *table)
{
    const char *topic = "";
    for (guint i = 0; i < table->len; i++) {
        const CommandEntry *entry = &g_array_index(table, CommandEntry, i);
        if (strcmp(entry->topic, topic) != 0) {
            topic = entry->topic;
            text_print(topic);
            text_print("\n");
        }
        print_command(entry->command);
    }
    text_print(patterns);
}

static bool run_help(Shell *shell, const Arguments *arguments, GError **error)
{
    const char *name = arguments->at[0].word;
    const Command *command = name ? command_find(name, error) : NULL;
    if (name && !command)
        return false;
    if (command && shell_wants_json(shell))
        shell_print_json(command_json(command));
    else if (command)
        print_command(command);
    else if (shell_wants_json(shell))
        print_all_as_json(command_table());
    else
        print_all_as_text(command_table());
    return true;
}

static const Command commands[] = {
    {.name = "help",
     .parameters = {{.kind = ARG_WORD, .name = "COMMAND", .optional = true}},
     .run = run_help,
     .help = "Describe one command, or all",
     .example = "help put"},
};
COMMAND_TOPIC("Session", commands)
