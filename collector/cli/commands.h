/* The commands in this folder. An int is the exit status. */
#pragma once

#include "collector/cli/run.h"

int record_main(const RecordOptions *options);
int attach_main(const RecordOptions *options);
int explain_main(const RecordOptions *options);
int replay_main(const RecordOptions *options);
int confirm_main(const RecordOptions *options);
int scan_main(const RecordOptions *options);
bool info_main(int argc, char **argv, GError **error); /* an incomplete trace is no error */

/* The work of the first two, once their operands are known to be there. `observer` may be NULL. */
int record_run(const RecordOptions *options, const RunObserver *observer);
int attach_run(const RecordOptions *options, const RunObserver *observer);
