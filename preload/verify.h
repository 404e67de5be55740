/* For --verify-stacks: holds the thread still while the collector unwinds it on its own. */
#pragma once

#include "preload/machine.h"

void verify_stack(const Frame *frame, uint32_t stack);
