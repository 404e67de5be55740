/* The most that one run through a function's summary can cost, given what each block does. */
#pragma once

#include "graphsh/bounds/polynomial.h"
#include "trace/summary.h"

/* Returns how often a loop jumps back, as a polynomial that is taken over. It is asked only about
 * loops in which a round costs something. */
typedef const Polynomial *RoundsFunction(const SummaryLoop *loop, void *data);

/* `costs` has one for each block. Those of loops' heads are replaced. */
const Polynomial *longest_path(const Summary *summary, const Polynomial **costs,
                               RoundsFunction *rounds_of, void *data);
