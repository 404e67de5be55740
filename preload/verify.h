/* For --verify-stacks: holds the thread still while the collector unwinds it on its own. */
#pragma once

#include "preload/state.h"

void verify_stack(const WrapperFrame *frame, uint32_t stack);
