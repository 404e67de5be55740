/* The few string functions that the shim needs. libc's may have been replaced by the program, and
 * by code that is not ready yet or that locks. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

static inline size_t text_length(const char *text)
{
    size_t length = 0;
    while (text[length])
        length++;
    return length;
}

/* What follows `prefix` in `text`, or NULL if it does not begin so. */
static inline const char *text_after(const char *text, const char *prefix)
{
    for (; *prefix; prefix++, text++)
        if (*text != *prefix)
            return NULL;
    return text;
}

static inline bool text_equal(const char *a, const char *b)
{
    const char *rest = text_after(a, b);
    return rest && !*rest;
}

static inline bool text_contains(const char *text, const char *part)
{
    while (*text && !text_after(text, part))
        text++;
    return *text;
}

/* What follows the last slash. */
static inline const char *text_base_name(const char *path)
{
    for (const char *at = path; *at; at++)
        if (*at == '/')
            path = at + 1;
    return path;
}

/* Copies forwards, and returns the end of the copy. */
static inline char *bytes_copy(void *to, const void *from, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((char *)to)[i] = ((const char *)from)[i];
    return (char *)to + size;
}

/* Returns the place of the terminator that it wrote. */
static inline char *text_append(char *to, const char *text)
{
    return bytes_copy(to, text, text_length(text) + 1) - 1;
}
