#include "collector/loops/linear.h"

#include <math.h>

/* Enough for a division by way of a multiplication, and well within what a double holds exactly. */
#define LARGEST_NUMBER 0x1p44

static Linear checked(Linear linear)
{
    for (unsigned i = 0; i < linear.count; i++)
        linear.is_known &= linear.factors[i] <= LARGEST_NUMBER;
    linear.constant = MAX(linear.constant, -LARGEST_NUMBER);
    return linear.is_known && linear.constant <= LARGEST_NUMBER ? linear : (Linear){0};
}

Linear linear_variable(Parametric variable)
{
    return (Linear){true, 1, {variable}, {1}, 0};
}

Linear linear_plus(Linear linear, double constant)
{
    linear.constant += constant;
    return checked(linear);
}

Linear linear_scale(Linear linear, double factor)
{
    for (unsigned i = 0; i < linear.count; i++)
        linear.factors[i] *= factor;
    linear.constant *= factor;
    return checked(linear);
}

static Linear merge(Linear left, const Linear *right, bool is_sum)
{
    left.is_known &= right->is_known;
    for (unsigned j = 0; j < right->count; j++) {
        unsigned i = 0;
        while (i < left.count &&
               memcmp(&left.variables[i], &right->variables[j], sizeof(Parametric)) != 0)
            i++;
        if (i == LINEAR_MAX_TERMS)
            return (Linear){0};
        if (i == left.count) {
            left.variables[left.count] = right->variables[j];
            left.factors[left.count++] = 0;
        }
        left.factors[i] =
            is_sum ? left.factors[i] + right->factors[j] : MAX(left.factors[i], right->factors[j]);
    }
    left.constant = is_sum ? left.constant + right->constant : MAX(left.constant, right->constant);
    return checked(left);
}

Linear linear_add(Linear left, Linear right)
{
    return merge(left, &right, true);
}

Linear linear_max(Linear left, Linear right)
{
    return merge(left, &right, false);
}

/* Its value where the arguments are large. A signed or a narrow reading is never the greater. */
static double typical_value(const Linear *linear)
{
    static const double values[] = {[READ_INT32] = 0x1p20,
                                    [READ_UINT32] = 0x1p20 + 0.125,
                                    [READ_INT64] = 0x1p20 + 0.25,
                                    [READ_UINT64] = 0x1p20 + 0.375};
    double value = linear->constant;
    for (unsigned i = 0; i < linear->count; i++)
        value += linear->factors[i] * values[linear->variables[i].reading] /
                 (linear->variables[i].subtracted ? 2 : 1);
    return value;
}

bool linear_is_better(const Linear *one, const Linear *other)
{
    return one->is_known && (!other->is_known || typical_value(one) < typical_value(other));
}
