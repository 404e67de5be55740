/* What a scan says of one function's paths: its blocks and loops, how often each loop can go round,
 * and what its calls pass. Amounts are upper bounds that are linear in its own arguments. */
#pragma once

#include "common/arrays.h"
#include "common/instruction_classes.h"
#include "trace/bytes.h"

enum { SUMMARY_ARGUMENTS = 6, SUMMARY_MAX_DEPTH = 32, LINEAR_MAX_TERMS = 4 };

/* Machine code has no types, so each use of an argument says how it reads the register. */
typedef enum { READ_INT32, READ_UINT32, READ_INT64, READ_UINT64, READINGS } Reading;

static inline Reading reading_of(unsigned bits, bool is_signed)
{
    return (bits > 32 ? READ_INT64 : READ_INT32) + !is_signed;
}

static inline bool reading_is_signed(Reading reading)
{
    return reading == READ_INT32 || reading == READ_INT64;
}

/* An argument, or the difference of two, in some reading. If that is below 0 it counts as 0. */
typedef struct {
    uint8_t argument;   /* from 1 */
    uint8_t subtracted; /* likewise, or 0 */
    uint8_t reading;
} Parametric;

/* From 1 to 255. */
static inline uint32_t parametric_code(Parametric parametric)
{
    return (uint32_t)(parametric.subtracted << 5 | parametric.argument << 2 | parametric.reading);
}

static inline Parametric parametric_of(uint32_t code)
{
    return (Parametric){code >> 2 & 7, code >> 5 & 7, code & 3};
}

typedef struct {
    bool is_known;
    uint8_t count;
    Parametric variables[LINEAR_MAX_TERMS];
    double factors[LINEAR_MAX_TERMS]; /* above 0 */
    double constant;                  /* of either sign */
} Linear;

static inline Linear linear_constant(double constant)
{
    return (Linear){.is_known = true, .constant = constant};
}

/* One argument of a call, in one reading. */
typedef struct {
    Linear most;
    bool is_copy; /* it equals the caller's argument that is the one variable of `most` */
    bool has_least;
    double least;
} Passed;

typedef struct {
    Passed at[SUMMARY_ARGUMENTS][READINGS];
} PassedArguments;

/* A call, a jump out of the function, or an instruction that repeats itself. */
typedef struct {
    uint64_t address;
    bool is_repeat;
    InstructionClass class;
    uint32_t details, details_size; /* in Summary.details */
} SummaryStep;

/* Blocks are in an order in which only a jump to the head of an enclosing loop leads back. */
typedef struct {
    uint32_t instructions[INSTRUCTION_CLASSES];
    uint32_t first_successor, successor_count;
    uint32_t first_step, step_count;
} SummaryBlock;

typedef struct {
    uint64_t address;
    uint32_t head, end; /* its blocks, which are entered only at the head */
    Linear rounds;      /* how often it can jump back to its head, each time that it is entered */
    /* If `limit` is known, the counter could overflow, and `rounds` holds only where limit <= room.
     */
    Linear limit;
    double room;
    bool is_relied_on;   /* other amounts depend on `rounds` */
    bool is_irreducible; /* it stands for a whole function whose control flow is irreducible */
} SummaryLoop;

typedef struct {
    GArray *blocks;     /* SummaryBlock */
    GArray *successors; /* uint32_t */
    GArray *steps;      /* SummaryStep */
    GArray *loops;      /* SummaryLoop, by head */
    GByteArray *details;
} Summary;

Summary *summary_new(void);
void summary_free(Summary *summary);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Summary, summary_free)

static inline uint32_t summary_successor(const Summary *summary, const SummaryBlock *block,
                                         uint32_t index)
{
    return g_array_index(summary->successors, uint32_t, block->first_successor + index);
}

void summary_add_call(Summary *summary, uint64_t address, const PassedArguments *passed);
void summary_add_repeat(Summary *summary, uint64_t address, InstructionClass class, Linear times);

/* What cannot be read is unknown. */
void summary_read_passed(const Summary *summary, const SummaryStep *call, PassedArguments *passed);
Linear summary_read_times(const Summary *summary, const SummaryStep *repeat);

void summary_encode(const Summary *summary, GByteArray *out);
/* NULL if the bytes are malformed, or break one of the rules above. */
Summary *summary_decode(const uint8_t *bytes, size_t size);
