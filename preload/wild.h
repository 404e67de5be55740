/* Pointers that libc hands to the kernel unread. Where one leads nowhere the program is owed
 * EFAULT, so the shim asks here before it follows one. NULL is wild unless said otherwise, and
 * nothing else is where a sandbox forbids the test. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#pragma GCC visibility push(hidden)

bool wild_bytes(const void *bytes, size_t size);
bool wild_text(const char *text);

/* An array of texts that ends with NULL. The kernel takes NULL for an empty one. */
bool wild_texts(char *const *texts);

#pragma GCC visibility pop
