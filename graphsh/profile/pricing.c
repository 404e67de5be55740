#include "graphsh/profile/pricing.h"

#include "common/fail.h"
#include "graphsh/causes/channels.h"
#include "graphsh/completeness/recorded.h"
#include "graphsh/format/amounts.h"
#include "graphsh/format/words.h"
#include "graphsh/model/bitset.h"

#include <math.h>

#define MOST_STEPS 1e18
#define FEWEST_STEPS 100

struct Pricing {
    const CallTree *tree;
    Prices *prices;
    Charge *rates; /* by function */
    double cpu_rate;
    bool has_cpu_samples;
    Waiting *waiting; /* if waiting has a price */
};

static const Price *price_at(const Pricing *pricing, guint index)
{
    return &g_array_index(pricing->prices->list, Price, index);
}

static bool blame(const Pricing *pricing, const Price *price, GError **error)
{
    g_prefix_error(error, "%s:%u: ", pricing->prices->path, price->line);
    return false;
}

static bool fail_unknown(const Price *price, const GArray *calls, GError **error)
{
    g_autofree const char **names = g_new0(const char *, calls->len + 1);
    for (guint i = 0; i < calls->len; i++) {
        const char *name = g_array_index(calls, Recordable, i).name;
        names[i] = name + (g_str_has_prefix(name, "::") ? strlen("::") : 0);
    }
    if (calls->len == 0)
        return fail(error, "the input has no recorded calls to price");
    return fail(error, "no boundary or watched function is called '%s'; did you mean '%s'?",
                price->calls, text_nearest(price->calls, names));
}

bool pricing_applies(PriceKind kind, Role role)
{
    return kind == PRICE_CALL || (kind == PRICE_WAIT && waiting_can_block(role)) ||
           (kind == PRICE_BYTE && (role == ROLE_SEND || role == ROLE_RECEIVE));
}

static bool check_calls(const Price *price, const GArray *calls, GError **error)
{
    bool is_known = false;
    uint32_t unwatched = 0;
    for (guint i = 0; i < calls->len; i++) {
        const Recordable *call = &g_array_index(calls, Recordable, i);
        if (!pattern_matches_function(price->pattern, call->name, call->module))
            continue;
        if (price->rate == 0 || (pricing_applies(price->kind, call->role) && call->is_watched))
            return true;
        is_known = true;
        unwatched |= pricing_applies(price->kind, call->role) ? call->groups : 0;
    }
    if (!is_known)
        return fail_unknown(price, calls, error);
    g_autofree char *groups = recorded_name_groups(unwatched, " or ");
    if (unwatched)
        return fail(error, "'%s %s' has a price, but was not recorded: that needs --watch %s",
                    price_kind_name(price->kind), price->calls, groups);
    return fail(error, "the input has no %s for '%s'",
                price->kind == PRICE_BYTE ? "byte counts" : "waiting times", price->calls);
}

static bool check_price(const Pricing *pricing, const Price *price, const GArray *calls,
                        GError **error)
{
    if (price->kind == PRICE_INSTRUCTION)
        return price->rate == 0 ||
               fail(error, "instructions have a price, but only `bound` and `prove` count them");
    if (price->kind != PRICE_CPU)
        return check_calls(price, calls, error);
    return price->rate == 0 || pricing->has_cpu_samples || tree_trace_count(pricing->tree) > 0 ||
           fail(error, "CPU time has a price, but the input has none");
}

static bool set_rate(Pricing *pricing, TreeFunctionId id, PriceKind kind, GError **error)
{
    const TreeFunction *function = tree_function(pricing->tree, id);
    const Price *price = NULL;
    if (!prices_find(pricing->prices, kind, function->original, function->module, &price, error))
        return false;
    pricing->rates[id].parts[kind] = price ? price->rate : 0;
    return true;
}

static bool set_rates(Pricing *pricing, GError **error)
{
    g_autoptr(Bitset) called = recorded_functions(pricing->tree);
    g_autoptr(GArray) calls = recorded_list_calls(pricing->tree, called);
    for (guint i = 0; i < pricing->prices->list->len; i++) {
        const Price *price = price_at(pricing, i);
        if (!check_price(pricing, price, calls, error))
            return blame(pricing, price, error);
        if (price->kind == PRICE_CPU)
            pricing->cpu_rate = price->rate;
        if (price->kind == PRICE_WAIT && price->rate > 0 && !pricing->waiting)
            pricing->waiting = waiting_new(pricing->tree, WAITING_ANY);
    }
    BITSET_FOR_EACH(id, called)
        for (PriceKind kind = PRICE_CALL; kind < PRICE_CPU; kind++)
            if (!set_rate(pricing, id, kind, error))
                return false;
    return true;
}

Pricing *pricing_new(const CallTree *tree, Prices *prices, GError **error)
{
    if (!prices) {
        fail(error, PRICES_MISSING);
        return NULL;
    }
    g_autoptr(Pricing) pricing = g_new(Pricing, 1);
    *pricing = (Pricing){tree, prices_ref(prices), g_new0(Charge, tree_summary(tree)->functions),
                         .has_cpu_samples = recorded_has_cpu_samples(tree)};
    return set_rates(pricing, error) ? g_steal_pointer(&pricing) : NULL;
}

void pricing_free(Pricing *pricing)
{
    if (!pricing)
        return;
    prices_unref(pricing->prices);
    waiting_free(pricing->waiting);
    g_free(pricing->rates);
    g_free(pricing);
}

const Prices *pricing_prices(const Pricing *pricing)
{
    return pricing->prices;
}

double pricing_cpu_rate(const Pricing *pricing)
{
    return pricing->cpu_rate;
}

bool pricing_lacks_cpu(const Pricing *pricing)
{
    for (uint32_t i = 0; pricing->cpu_rate > 0 && i < tree_trace_count(pricing->tree); i++)
        if (!recorded_was_sampled(tree_trace(pricing->tree, i)))
            return true;
    return false;
}

Charge pricing_charge(const Pricing *pricing, InvocationId id, TimeWindow window)
{
    const CallTree *tree = pricing->tree;
    Charge charge = {0};
    if (pricing->has_cpu_samples)
        charge.parts[PRICE_CPU] = pricing->cpu_rate * (double)tree_weight_of(tree, id);
    if (!tree_is_boundary(tree, id))
        return charge;
    const double *rates = pricing->rates[tree_function_of(tree, id)].parts;
    charge.parts[PRICE_CALL] = rates[PRICE_CALL];
    if (rates[PRICE_BYTE] > 0)
        charge.parts[PRICE_BYTE] = rates[PRICE_BYTE] * (double)channels_bytes_moved(tree, id);
    if (rates[PRICE_WAIT] > 0)
        charge.parts[PRICE_WAIT] =
            rates[PRICE_WAIT] * (double)waiting_ns_within(pricing->waiting, id, window);
    return charge;
}

bool pricing_choose_step(const Pricing *pricing, int *exponent, GError **error)
{
    double total = 0, least = INFINITY;
    for (InvocationId id = 0; id < tree_summary(pricing->tree)->invocations; id++) {
        const double cost = charge_total(pricing_charge(pricing, id, ALL_TIME));
        total += cost;
        least = cost > 0 ? MIN(least, cost) : least;
    }
    int whole = 0;
    for (guint i = 0; i < pricing->prices->list->len; i++)
        whole = MIN(whole, -amount_decimals(price_at(pricing, i)->rate));
    *exponent = total > 0 ? MAX(whole, (int)ceil(log10(total / MOST_STEPS))) : whole;
    if (*exponent == whole || least >= FEWEST_STEPS * exp10(*exponent))
        return true;
    return fail(error,
                "%s: costs from %g for one call to %g in all are too far apart to be weights; "
                "`cost` and `check` still take them",
                pricing->prices->path, least, total);
}
