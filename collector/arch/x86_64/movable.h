/* Decodes instructions as far as moving them to a stub needs. */
#pragma once

#include "machine_code.h"

enum { NEAR_JUMP_BYTES = 5, SHORT_JUMP_BYTES = 2, SHORT_JUMP_REACH = 127, FUNCTION_ALIGNMENT = 16 };

typedef enum {
    OPERATION_PLAIN,
    OPERATION_FILLER,      /* what assemblers and linkers pad with */
    OPERATION_BRANCH_MARK, /* endbr64, on which an indirect branch must land */
    OPERATION_CALL,
    OPERATION_BRANCH, /* conditional */
    OPERATION_JUMP,
    OPERATION_INDIRECT_JUMP,
    OPERATION_RETURN,
} OperationKind;

typedef struct {
    uint64_t address;
    uint64_t target; /* where a direct call or branch leads, or what a rip-relative operand names */
    uint32_t constant; /* an immediate or a displacement that may be an absolute address, or 0 */
    uint8_t bytes[MAX_INSTRUCTION_BYTES], size;
    uint8_t kind;            /* OperationKind */
    uint8_t displacement_at; /* the offset of a rip-relative operand, or 0 */
    bool takes_address;      /* that operand is not accessed */
    bool is_movable;
} Operation;

bool operation_decode(const uint8_t *code, size_t size, uint64_t address, Operation *operation);

/* Whether it is a step of a prologue that a stub can take back: a push, a small allocation, or a
 * copy into a register that was pushed. `pushed` has a bit for each of those, and starts as 0. */
bool operation_can_be_undone(const Operation *operation, uint32_t *pushed);

/* Whether it is a call, direct or through the GOT, that can be aimed at a stub in place. */
bool operation_is_aimable_call(const Operation *operation);

static inline uint64_t operation_end(const Operation *operation)
{
    return operation->address + operation->size;
}

static inline bool operation_falls_through(const Operation *operation)
{
    return operation->kind < OPERATION_JUMP;
}

static inline bool operation_is_direct_branch(const Operation *operation)
{
    return operation->kind == OPERATION_BRANCH || operation->kind == OPERATION_JUMP;
}

/* How an indirect jump's destination was computed. */
typedef struct {
    enum {
        DESTINATION_UNKNOWN,
        DESTINATION_SUM,    /* a base plus an offset, as for a table of relative entries */
        DESTINATION_LOADED, /* read from memory, or an address */
    } kind;
    uint64_t table; /* the absolute address of the array that it was loaded from, or 0 */
    int holder;     /* while it is unknown: the register that has it */
} JumpDestination;

JumpDestination destination_of_jump(const Operation *jump);
/* Call it with each earlier instruction in turn, while the destination is unknown. */
void destination_trace_back(JumpDestination *destination, const Operation *earlier);

typedef struct {
    uint64_t source, target;
    enum { REFERENCE_JUMP, REFERENCE_CALL, REFERENCE_ADDRESS } kind;
} CodeReference;

enum { REFERENCE_BYTES = 6 };

/* Appends what may be a CodeReference with 32 bits of reach that begins in the first `size` bytes.
 * It does not decode, so it finds a few too many and never too few. `size` is a multiple of 16, and
 * REFERENCE_BYTES more can be read. */
void code_references_search(const uint8_t *code, size_t size, uint64_t address, bool is_fixed,
                            GArray *found);
