/* The variables of a bound: a function's arguments, and whatever the analysis could not resolve. */
#pragma once

#include "graphsh/bounds/polynomial.h"
#include "trace/scan.h"
#include "trace/summary.h"

typedef enum {
    UNKNOWN_LOOP,        /* its rounds */
    UNKNOWN_IRREDUCIBLE, /* how often any one block of the function runs */
    UNKNOWN_REPEAT,      /* the repetitions of one instruction */
    UNKNOWN_ARGUMENT,    /* that a call passes, at position `detail` */
    UNKNOWN_RECURSION,   /* the rest are what one call adds to the metric */
    UNKNOWN_POINTER,
    UNKNOWN_OVERFLOW, /* a call whose arguments could make a counter overflow */
    UNKNOWN_BOUNDARY, /* `detail` is which, and there is no place */
    UNKNOWN_NO_CODE,  /* from here on the place is the callee itself */
    UNKNOWN_RETURNS_TWICE,
    UNKNOWN_LIBC,
    UNKNOWN_TOO_LARGE,
    UNKNOWN_CPU_TIME,
} UnknownKind;

typedef struct {
    uint64_t address;
    ScanFunctionId function;
    uint16_t kind, detail;
} Unknown;

typedef struct Unknowns Unknowns;

Unknowns *unknowns_new(void);
void unknowns_free(Unknowns *unknowns);

/* Equal unknowns are one variable. */
VariableId unknowns_variable(Unknowns *unknowns, Unknown unknown);
const Unknown *unknowns_get(const Unknowns *unknowns, VariableId variable);

enum { FIRST_UNKNOWN = 1 << 8 }; /* a variable below it is a parametric_code() */
