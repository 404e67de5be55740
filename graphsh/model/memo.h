/* Values that are each computed once, when first asked for, by whichever thread asks first. */
#pragma once

#include <glib.h>

typedef struct Memo Memo;

Memo *memo_new(void);
/* The newest value is freed first, since it may refer to those that it was computed from. */
void memo_free(Memo *memo);

/* NULL if it has not been computed yet. This takes no lock. */
const void *memo_find(const Memo *memo, const void *key);

/* As memo_find(), but waits if another thread is computing the value. If it returns NULL, the
 * caller must compute it and call memo_put(). */
const void *memo_claim(Memo *memo, const void *key);
/* Returns `value`, which is not NULL. */
const void *memo_put(Memo *memo, const void *key, void *value, GDestroyNotify free_value);
