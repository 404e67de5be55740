/* Finds the body of an HTTP/1 response that one call moves whole, so that it need not be copied.
 *
 * The collector's framer still reads the head. So a mistake here can only make it miss bytes, which
 * it notices. */
#pragma once

#include <stdint.h>

#pragma GCC visibility push(hidden)

/* `bytes` are the first `size` of a call that moves `total`. Returns the size of the head that they
 * begin with, if its Content-Length accounts for exactly the rest of the call. Else it returns 0.
 */
uint32_t http_body_start(const char *bytes, uint32_t size, uint32_t total);

#pragma GCC visibility pop
