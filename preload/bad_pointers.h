/* Pointers that libc hands to the kernel unread. If one is bad the program must get
 * EFAULT, so the shim asks here before it follows one. NULL is bad unless said otherwise, and
 * nothing else is where a sandbox forbids the test. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#pragma GCC visibility push(hidden)

bool is_bad_buffer(const void *bytes, size_t size);
bool is_bad_string(const char *text);

/* An array of texts that ends with NULL. The kernel takes NULL for an empty one. */
bool is_bad_string_array(char *const *texts);

#pragma GCC visibility pop
