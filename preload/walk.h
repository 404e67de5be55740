/* Walks a stack that was not recognised, tells the collector of it, and has it remembered. */
#pragma once

#include "preload/machine.h"

uint32_t walk_stack(const Frame *frame);
