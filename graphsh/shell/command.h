/* The command table, behind dispatch, argument checks, usage lines, help, completion and
 * doc/reference/commands.md (`make reference`). A file in graphsh/commands/
 * holds one topic's functions and rows, and ends with COMMAND_TOPIC:
 *
 *     static const Command commands[] = {
 *         {.name = "count", .parameters = {REQUIRED(ARG_GRAPH, "G")}, .run = run_count,
 *          .help = "Print the number of members", .example = "put recv* R; count R"},
 *     };
 *     COMMAND_TOPIC("Reports", commands)
 */
#pragma once

#include "graphsh/model/pattern.h"
#include "graphsh/shell/shell.h"
#include "graphsh/shell/words.h"

enum { COMMAND_MAX_PARAMETERS = 4, COMMAND_MAX_OPTIONS = 8 };

typedef enum {
    ARG_NONE,
    ARG_GRAPH,     /* a variable that exists */
    ARG_NEW_GRAPH, /* a variable, made empty if there is none, once all other arguments are good */
    ARG_VARIABLE,  /* a variable's name, which is not looked up */
    ARG_PATTERN,
    ARG_COUNT, /* a whole number, from 0 */
    ARG_FILE,
    ARG_GRAPH_OR_FILE, /* which the command looks up itself */
    ARG_WORD,
    ARG_COMPARISON, /* a word, which may be a > that is no redirection */
} ArgumentKind;

typedef struct {
    ArgumentKind kind;
    const char *name;     /* in the usage line; D is the graph that an operator changes */
    bool optional;        /* words go to optional parameters only when there are enough */
    const char *fallback; /* the word that stands for an optional one left out, or NULL */
} Parameter;

#define REQUIRED(kind, name)    \
    {                           \
        kind, name, false, NULL \
    }
#define OPTIONAL(kind, name, fallback) \
    {                                  \
        kind, name, true, fallback     \
    }
#define GRAPH_OR_G OPTIONAL(ARG_GRAPH, "G", "G") /* the graph that a report reads */

/* Written anywhere after the command's name, as --view tree or --view=tree. */
typedef struct {
    const char *name;  /* "--view" */
    const char *value; /* in the usage line: "tree|classes|calls"; NULL if it takes none */
} Option;

typedef struct {
    const char *word; /* as typed, without quotes; NULL if left out */
    ScopeId scope;    /* in which the word names a variable */
    Graph *graph;
    Pattern *pattern;
    uint32_t count;
} Argument;

/* Checked against the command's row, and borrowed while it runs. */
typedef struct {
    Argument at[COMMAND_MAX_PARAMETERS];      /* by parameter */
    const char *options[COMMAND_MAX_OPTIONS]; /* by option: its value, "" if it takes none, or
                                               * NULL if it was not given */
    const Word *rest;                         /* the words after the parameters */
    size_t rest_count;
} Arguments;

/* What `save` writes for a command that has succeeded. */
typedef enum {
    SAVE_COMMAND,
    SAVE_NOTHING,
    SAVE_SCRIPT, /* the commands of the script that its first word names */
} Saving;

typedef struct {
    const char *name;
    const char *alias; /* or NULL */
    Parameter parameters[COMMAND_MAX_PARAMETERS];
    Option options[COMMAND_MAX_OPTIONS];
    const char *rest; /* if any number of further words may follow, their name in the usage line */
    /* If it fails, the shell puts the variables and aliases back. */
    bool (*run)(Shell *shell, const Arguments *arguments, GError **error);
    /* Whether `run` can do with these words what it is asked on a LongInput; or NULL for never. */
    bool (*can_search)(const Arguments *arguments);
    const char *help; /* one line, without a full stop */
    /* A line that works as the first of a session, on the trace of any threaded server that has
     * answered a request. A test runs it in a folder that holds that trace as server.heddle. */
    const char *example;
    Saving saving;
    bool needs_no_input;
    bool changes_session; /* though it has no D: it sets a name, a model or the like */
} Command;

/* Files may share a title; help lists their commands together. */
#define COMMAND_TOPIC(title, rows)                           \
    __attribute__((constructor)) static void add_topic(void) \
    {                                                        \
        command_table_add(title, rows, G_N_ELEMENTS(rows));  \
    }

typedef struct {
    const char *topic;
    const Command *command;
} CommandEntry;

void command_table_add(const char *topic, const Command *rows, size_t count);
/* An array of CommandEntry, sorted by topic. */
const GArray *command_table(void);
/* Ignores letter case. The error suggests the nearest name. */
const Command *command_find(const char *name, GError **error);
/* "put PATTERN [S] D". The caller frees it. */
char *command_usage(const Command *command);
/* The option that `word` gives, as --view or --view=tree, or NULL. */
const Option *command_find_option(const Command *command, const char *word);
/* In a command that takes a comparison, makes a plain word of a > in that place. */
void command_claim_comparison(GArray *words);
bool parameter_is_variable(const Parameter *parameter);
