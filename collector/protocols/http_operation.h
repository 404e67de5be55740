/* The operation of an HTTP request, in any version of HTTP. */
#pragma once

#include "collector/protocols/framer.h"

enum { MAX_METHOD_BYTES = 24 };

typedef struct {
    char text[MAX_WORD_BYTES];
    size_t size;
} HttpOperation;

/* How many of the first bytes can be part of a method, up to MAX_METHOD_BYTES. */
size_t http_method_size(Word text);

/* The path of a request target, without scheme, authority, query or fragment. It may be empty. */
Word http_target_path(Word target);

/* Makes "METHOD" or "METHOD PATH". A path that is too long or not printable is left out. */
void http_operation_set(HttpOperation *operation, Word method, Word path);
