/* Pairs the calls that take locks with those that give them up, for holds.c. */
#pragma once

#include "graphsh/locks/hold_table.h"

/* Fills in `holds`, which has room for all. */
void hold_finder_run(Holds *holds);
