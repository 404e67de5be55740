/* A model's prices, applied to the invocations of one tree. */
#pragma once

#include "graphsh/profile/prices.h"
#include "graphsh/profile/waiting.h"

typedef struct Pricing Pricing;

/* What one invocation costs, by PriceKind. */
typedef struct {
    double parts[PRICE_KINDS];
} Charge;

/* Fails, naming the line, for a call that there is not, and for a price of what the input did not
 * record. It fails too if `prices` is NULL. The tree outlives the result. */
Pricing *pricing_new(const CallTree *tree, Prices *prices, GError **error);
void pricing_free(Pricing *pricing);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pricing, pricing_free)

/* Whether a call with that role has anything for such a price to apply to. */
bool pricing_applies(PriceKind kind, Role role);

const Prices *pricing_prices(const Pricing *pricing);

/* Only the waiting that lies in `window` is charged. */
Charge pricing_charge(const Pricing *pricing, InvocationId id, TimeWindow window);
static inline double charge_total(Charge charge)
{
    return charge.parts[PRICE_CALL] + charge.parts[PRICE_BYTE] + charge.parts[PRICE_WAIT] +
           charge.parts[PRICE_CPU];
}

/* Of a nanosecond. Charges have CPU time only where it was sampled. */
double pricing_cpu_rate(const Pricing *pricing);
/* Whether CPU time has a price, and some trace has no samples. */
bool pricing_lacks_cpu(const Pricing *pricing);

/* Weights are whole numbers, so costs are counted in steps of 10^*exponent units: steps in which
 * the prices are whole or, if the tree's total would then be too many, the finest that it allows.
 * Fails if the cheapest invocation would be off by more than half a percent. */
bool pricing_choose_step(const Pricing *pricing, int *exponent, GError **error);
