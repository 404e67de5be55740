/* Which functions a bound has to look into. */
#pragma once

#include "graphsh/bounds/cost_table.h"

/* What a call adds, apart from what its callees do. */
CallPrice callees_price(const Scan *scan, const CostTable *cost_table, const ScanCall *call);

/* Whether it may lead to something that costs, other than its callees. */
bool callees_are_open(const CostTable *cost_table, const ScanCall *call);

/* None if the call's price covers them. */
ScanTargets callees_of(const Scan *scan, const CostTable *cost_table, const ScanCall *call);

/* By function, whether anything that it can lead to has a price, or is unresolved. For g_free(). */
bool *callees_find_costly(const Scan *scan, const CostTable *cost_table);
