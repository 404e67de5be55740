#include "collector/capture/ciphertext_calls.h"

#include "common/arrays.h"
#include "common/order.h"

enum { KEPT_FIRST = 64, KEPT_LAST = 2048 };

void array_drop_middle(GArray *array)
{
    if (array->len >= KEPT_FIRST + 2 * KEPT_LAST)
        g_array_remove_range(array, KEPT_FIRST, KEPT_LAST);
}

void ciphertext_calls_add(CiphertextCalls *list, CallId call, uint64_t bytes)
{
    if (!list->calls)
        list->calls = ARRAY_OF(CiphertextCall);
    array_drop_middle(list->calls);
    const CiphertextCall added = {list->end, list->end + (int64_t)bytes, call};
    g_array_append_val(list->calls, added);
    list->end = added.end;
}

void ciphertext_calls_clear(CiphertextCalls *list)
{
    g_clear_pointer(&list->calls, g_array_unref);
}

static uint32_t count_before(const GArray *calls, int64_t offset)
{
    return BISECT(i, 0, calls->len, g_array_index(calls, CiphertextCall, i).end <= offset);
}

const CiphertextCall *ciphertext_calls_find(const CiphertextCalls *list, int64_t offset)
{
    if (!list->calls || offset >= list->end)
        return NULL;
    const CiphertextCall *call =
        &g_array_index(list->calls, CiphertextCall, count_before(list->calls, offset));
    return call->start <= offset ? call : NULL;
}

void ciphertext_calls_forget(CiphertextCalls *list, int64_t before)
{
    /* Not at each message, so that the time to move the rest is shared among many. */
    const uint32_t count = count_before(list->calls, MIN(before, list->end - 1));
    if (count >= KEPT_FIRST / 2 || 2 * count >= list->calls->len)
        g_array_remove_range(list->calls, 0, count);
}
