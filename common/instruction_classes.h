/* The classes that a cost model can price. An instruction is of the first that fits it. The values
 * are in scan files. */
#pragma once

typedef enum {
    CLASS_SYSTEM, /* it enters the kernel, or asks about the processor */
    CLASS_ATOMIC,
    CLASS_CALL,   /* or a return */
    CLASS_BRANCH, /* or a jump */
    CLASS_DIVIDE,
    CLASS_MULTIPLY,
    CLASS_VECTOR, /* or floating point */
    CLASS_STORE,
    CLASS_LOAD,
    CLASS_SIMPLE,
    INSTRUCTION_CLASSES,
} InstructionClass;

static const char *const INSTRUCTION_CLASS_NAMES[INSTRUCTION_CLASSES + 1] = {
    "system",   "atomic", "call",  "branch", "divide",
    "multiply", "vector", "store", "load",   "simple"};
