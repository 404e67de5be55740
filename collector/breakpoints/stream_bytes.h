/* Reads the bytes of a stream socket's calls from a program that has no shim. */
#pragma once

#include "collector/breakpoints/watched.h"

/* For a send or a receive that has returned `result`, before its exit is added. */
void stream_bytes_read(const WatchedThread *thread, const OpenCall *call, uint64_t result);
