/* Follows values through the general registers, as far as finding a call's target needs. */
#pragma once

#include "movable.h"

typedef enum {
    VALUE_OPAQUE,
    VALUE_CONSTANT,       /* `name` is the number */
    VALUE_LOADED,         /* a word, from the address whose name is `source` */
    VALUE_GLOBAL,         /* a word, from the constant address `source` */
    VALUE_TABLE_WORD,     /* a word of the array at `source` */
    VALUE_TABLE_OFFSET,   /* a 32-bit entry of the array at `source` */
    VALUE_TABLE_RELATIVE, /* such an entry, added to the array's address */
} ValueKind;

/* Values that were computed alike have one name, and adding to a value adds to its name. Stores
 * are not followed, so equal names prove nothing of values that were loaded. */
typedef struct {
    uint64_t name, source;
    ValueKind kind;
} RegisterValue;

enum { GENERAL_REGISTERS = 16 };

typedef struct {
    RegisterValue in[GENERAL_REGISTERS];
} RegisterValues;

/* What one instruction does to the registers. Its fields are private. */
typedef struct {
    uint64_t address, displacement;
    RegisterSet changes, reads;
    uint8_t action, width;
    int8_t destination, base, index;
} ValueStep;

ValueStep value_step_decode(const Operation *operation);

/* The register that it loads or computes, or none if it does anything else. */
RegisterSet value_step_destination(const ValueStep *step);
/* The registers whose values it uses, other than by copying them to another. A call uses its
 * arguments, and a return its results. */
RegisterSet value_step_uses(const ValueStep *step, bool is_call);
/* The registers that hold a value afterwards, given those that held it before. */
RegisterSet value_step_holders(const ValueStep *step, RegisterSet holders);
/* Arguments count from 0. */
RegisterSet argument_register(unsigned position);

RegisterValues register_values_at_entry(void);
void register_values_apply(RegisterValues *values, const ValueStep *step);

/* Forgets what differs in `other`, at the place called `join`. Returns whether `values` changed. */
bool register_values_join(RegisterValues *values, const RegisterValues *other, uint64_t join);

/* These take the values before a call or a jump. Arguments count from 0. */
RegisterValue register_values_target(const RegisterValues *values, const ValueStep *step);
RegisterValue register_values_argument(const RegisterValues *values, unsigned position);

typedef struct {
    uint32_t slot;
    bool is_on_this; /* the object is the function's own first argument */
} VirtualCall;

/* Whether `target` comes from the table that the first word of the call's object points to. */
bool register_values_find_virtual(const RegisterValues *values, RegisterValue target,
                                  VirtualCall *call);

/* Whether nothing runs after it: ud2 or hlt. */
bool operation_is_trap(const Operation *operation);

/* Whether the code begins with a retpoline: a call whose callee replaces its return address, so
 * that what looks like a return is a jump through a pointer. */
bool code_is_retpoline(const uint8_t *code, size_t size);
