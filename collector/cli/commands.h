/* The commands in this folder. An int is the exit status. */
#pragma once

#include "collector/capture/options.h"

int record_main(const RecordOptions *options);
int attach_main(const RecordOptions *options);
bool info_main(int argc, char **argv, GError **error); /* an incomplete trace is no error */
