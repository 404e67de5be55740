/* Parses the options of the commands that record, and of symbolize. */
#pragma once

#include "collector/capture/options.h"

/* Reads a command's options, and returns the exit status: that of `run`, unless they are wrong or
 * ask for help. Strings are borrowed from `argv`. */
int options_run(int argc, char **argv, int (*run)(const RecordOptions *), const char *usage,
                const char *summary);

bool options_have_target(const RecordOptions *options);

/* If not, there are only samples to take, and nothing need enter the program. */
bool options_watch_calls(const RecordOptions *options);
