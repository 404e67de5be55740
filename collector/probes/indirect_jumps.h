/* Finds where a function's indirect jumps may lead: to its own labels, or out of it. */
#pragma once

#include "collector/probes/body.h"

typedef struct {
    guint relative_tables, absolute_tables;
    bool takes_labels; /* an instruction takes the address of another */
} JumpTables;

/* Pins what the function's tables and labels lead to, and adds the cold parts among that. */
JumpTables indirect_jumps_pin_targets(Body *body);

/* Marks those that are tail calls. It refuses the function if one may lead anywhere unpinned. */
bool indirect_jumps_classify(Body *body, JumpTables tables);
