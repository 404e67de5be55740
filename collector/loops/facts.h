/* What is known at a point from the branches that lead to it: a list, the newest first. */
#pragma once

#include "collector/loops/values.h"
#include "effects.h"

typedef enum {
    FACT_EQUAL,
    FACT_UNEQUAL,
    FACT_LESS,
    FACT_AT_MOST,
    FACT_IN_LOOP, /* what `rounds` says, once the loop has been counted */
} FactKind;

struct Fact {
    FactKind kind;
    bool is_signed;
    uint32_t bits;   /* of the operands that it compares */
    uint32_t length; /* of the list from here */
    Value left, right;
    Value difference; /* right - left */
    Rounds *rounds;
    const Fact *older;
};

/* The subtraction that the flags describe. */
typedef struct {
    FlagEffect kind; /* FLAGS_LOST, FLAGS_OF_RESULT or a comparison of operands */
    uint32_t bits;
    Value left, right;
} Flags;

/* Returns `facts` itself if the condition tells nothing. */
const Fact *facts_add(Values *values, const Fact *facts, const Flags *flags, Condition condition);
const Fact *facts_add_loop(Values *values, const Fact *facts, Rounds *rounds);

/* What holds whichever of the two does. */
const Fact *facts_in_common(Values *values, const Fact *one, const Fact *other);
