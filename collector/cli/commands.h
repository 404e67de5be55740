/* The commands in this folder. Each returns the exit status. */
#pragma once

#include "collector/capture/options.h"

int record_main(const RecordOptions *options);
int attach_main(const RecordOptions *options);
int info_main(int argc, char **argv); /* 0 even for an incomplete trace */
