/* Arrays with an element for each call or invocation, for g_free(). A large one is put on huge
 * pages where the kernel allows, as faulting in small ones takes as long as filling them. So use
 * these for arrays that are filled, not for sparse ones. */
#pragma once

#include <glib.h>

#define column_new(Type, count) column_renew(Type, NULL, count)
#define column_new0(Type, count) ((Type *)column_advise(g_new0(Type, count)))
#define column_renew(Type, array, count) ((Type *)column_advise(g_renew(Type, array, count)))

/* An empty GArray with such room for `count` elements. Room that is never touched costs nothing. */
#define column_array_new(Type, count) column_array_sized_new(sizeof(Type), count)
GArray *column_array_sized_new(guint element_size, size_t count);

/* Returns `array`, which may be NULL. */
void *column_advise(void *array);
