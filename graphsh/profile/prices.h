/* A cost model, as read from its file. doc/reference/metrics.md has the format. It never changes,
 * and those who keep it take a reference. */
#pragma once

#include "common/instruction_classes.h"
#include "common/pattern.h"

typedef enum {
    PRICE_CALL,
    PRICE_BYTE,
    PRICE_WAIT,
    PRICE_CPU,
    PRICE_KINDS, /* that a recording can be charged */
    PRICE_INSTRUCTION = PRICE_KINDS,
} PriceKind;

typedef struct {
    PriceKind kind;
    char *calls;      /* as written, or a class of instruction; "*" if the line names none */
    Pattern *pattern; /* of `calls` */
    double rate;      /* for one call, byte, nanosecond or instruction */
    uint32_t line;
} Price;

typedef struct {
    char *path, *unit;
    GArray *list; /* of Price. At least one is above 0. */
} Prices;

#define PRICES_MISSING "there are no prices yet; read them with: model FILE"

/* Errors name the file and the line. */
Prices *prices_read(const char *path, GError **error);
/* Both take NULL too. */
Prices *prices_ref(Prices *prices);
void prices_unref(Prices *prices);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Prices, prices_unref)

/* Sets *found to the price that fits a function best, or to NULL. Fails if two fit as well. */
bool prices_find(const Prices *prices, PriceKind kind, const char *function, const char *module,
                 const Price **found, GError **error);
double prices_of_instruction(const Prices *prices, InstructionClass class);
bool prices_have_instructions(const Prices *prices);

const char *price_kind_name(PriceKind kind); /* as the file has it */

/* Reads "0.3" or "0.3 J". */
bool prices_read_amount(const char *unit, const char *text, double *cost, GError **error);

/* A cost with its unit, to so many significant digits: "0.00123 J". The caller frees it. */
enum { PRICES_USUAL_DIGITS = 4 };
char *prices_format(const Prices *prices, double cost, int digits);
char *prices_spell(double cost, int digits); /* without the unit */
