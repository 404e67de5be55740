/* What a function holds, in its own code and in its cold parts: string literals and calls. */
#pragma once

#include "collector/symbols/cold_parts.h"
#include "collector/symbols/literals.h"

typedef struct {
    GArray *parts;       /* uint64_t: its start, and then those of its cold parts */
    GPtrArray *literals; /* Literal, each once, in the order of the code */
    GArray *transfers;   /* ControlTransfer: its calls and tail calls */
    uint64_t bytes;
} FunctionContents;

typedef struct Contents Contents;

/* It borrows its arguments. */
Contents *contents_new(Binary *binary, ColdParts *cold_parts, const Literals *literals);
void contents_free(Contents *contents);

/* A function is decoded once. Borrowed until contents_free(). */
const FunctionContents *contents_of(Contents *contents, uint64_t start);

/* Whether no other function loads the literal. */
bool contents_is_sole_user(const Contents *contents, const FunctionContents *function,
                           const Literal *literal);
