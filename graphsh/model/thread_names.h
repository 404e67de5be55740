/* The names that programs give their threads, and what several have in common. */
#pragma once

#include <glib.h>

/* A thread's name with * for each number: "pool-*-thread-*". The caller frees it. */
char *thread_name_stem(const char *name);

/* Replaces `*common`, which starts as NULL, with what it has in common with `name`: "io-1" and
 * "io-2" give "io-*", "bio_close" and "bio_sync" give "bio_*", and unlike names give "*". */
void thread_name_merge(char **common, const char *name);
