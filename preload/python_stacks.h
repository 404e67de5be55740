/* Knows again the stacks that Python frames and a recognised native stack make together. */
#pragma once

#include "preload/walk.h"

#pragma GCC visibility push(hidden)

/* `native` is the remembered id of the stack above the frame, which has the interpreter in it. */
uint32_t python_stacks_recognise(const WrapperFrame *frame, uint32_t native);

/* Forgets every stack. No other thread may be looking for one. */
void python_stacks_reset(void);

#pragma GCC visibility pop
