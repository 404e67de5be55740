/* The machine's processors. */
#pragma once

#include <glib.h>

/* The numbers, as ints, of those that are online. A virtual machine may have room for hundreds
 * more.
 */
GArray *processors_online(void);
