/* What a trace says that each invocation was caused by. doc/reference/requests.md has the rules.
 * Finding them all takes linear time. */
#pragma once

#include "graphsh/causes/cause.h"
#include "graphsh/causes/channels.h"
#include "graphsh/model/bitset.h"
#include "graphsh/objects/objects.h"

typedef struct Causes Causes;

extern const Analysis causes_analysis;
const Causes *context_causes(Context *context);

/* Whether the input that this invocation came from records causes at all. */
bool causes_are_recorded(const Causes *causes, InvocationId id);
/* The invocations that have a cause. */
const Bitset *causes_effects(const Causes *causes);
/* Takes constant time. */
Cause causes_find(const Causes *causes, InvocationId effect);

const char *cause_kind_name(CauseKind kind);
