/* Which request a context pointer stands for at any time, and how much that says. A request holds
 * the pointers of its own reads and writes, for all its span. */
#pragma once

#include "graphsh/model/context_pointers.h"
#include "graphsh/requests/exchange_spans.h"

typedef struct PointerHolders PointerHolders;

typedef enum {
    /* No request holds it, or several that overlap do, or it does not tell requests apart. */
    HOLD_NONE,
    /* At other times, overlapping requests have often shared it; or it belongs to a thread that
     * did only part of the request. */
    HOLD_WEAK,
    /* Its object may have been freed during the request, and the address given to another's. */
    HOLD_PLAIN,
    /* Its object lasted: the request held it from call to reply, or it is the connection's own. */
    HOLD_LASTING,
} HoldStrength;

typedef struct {
    ExchangeId request; /* unless the strength is HOLD_NONE */
    HoldStrength strength;
    bool in_reply; /* the writes of its reply hold it, and not only the reads of its call */
} PointerHolder;

/* Borrows `spans`. */
PointerHolders *pointer_holders_new(Context *context, const ExchangeSpans *spans);
void pointer_holders_free(PointerHolders *holders);

/* `pointer` is one that `call` has. */
PointerHolder pointer_holders_find(const PointerHolders *holders, InvocationId call,
                                   ContextPointerId pointer, uint64_t time_ns);

/* Whether any request ever held one of a call's pointers. */
bool pointer_holders_have_any(const PointerHolders *holders, InvocationId call,
                              const ContextPointerId *pointers, uint32_t count);
