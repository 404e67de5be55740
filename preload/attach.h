#pragma once

#include "preload/attachment.h"

/* Protected: the shim must reach its own, even in a program that has another copy of it. */
extern Attachment heddle_attachment __attribute__((visibility("protected")));
