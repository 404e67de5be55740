/* The options of the commands that record, and of symbolize. */
#pragma once

#include "collector/symbols/debug_search.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum { MAX_ALLOWED_USERS = 256, MAX_SAMPLE_HZ = 20000 };

typedef struct {
    const char *output;
    uint32_t groups;      /* Group bits */
    uint32_t sample_hz;   /* 0 for no sampling */
    uint64_t max_bytes;   /* 0 for no limit */
    double duration_s;    /* likewise */
    const char *start_at; /* or NULL */
    /* The daemon's. */
    const char *socket, *folder;
    uid_t allowed_users[MAX_ALLOWED_USERS];
    size_t allowed_count;
    bool stopped;

    GStrv at, at_types; /* NULL if there are none */
    DebugSearch *debug;
    bool verify_stacks;
    bool help;
    char **operands; /* what follows the options; ends with NULL */
} RecordOptions;

/* Strings are borrowed from `argv`. */
bool options_parse(RecordOptions *options, int argc, char **argv, GError **error);

/* If not, there are only samples to take, and nothing need enter the program. */
bool options_watch_calls(const RecordOptions *options);

void options_clear(RecordOptions *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RecordOptions, options_clear)

void options_print_help(const char *usage, const char *summary);
