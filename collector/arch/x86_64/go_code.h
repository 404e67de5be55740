/* Reads the code that Go's compiler makes. It has no data among its instructions. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef enum {
    GO_CALL,        /* of `target` */
    GO_CALL_VALUE,  /* of a func value */
    GO_CALL_METHOD, /* through an interface */
    GO_JUMP_OUT,
    GO_RETURN,
} GoTransferKind;

typedef struct {
    GoTransferKind kind;
    uint64_t address, next;
    uint64_t target;
    uint8_t callee_word; /* which word of KernelRegisters holds an indirect call's target */
} GoTransfer;

/* The GoTransfer of each call and exit of the function that is `code` and begins at `start`. */
GArray *go_code_transfers(const GArray *code, uint64_t start);

/* The address of the instruction before the one at `address`, or else `start`. */
uint64_t go_code_previous(const GArray *code, uint64_t start, uint64_t address);

/* Which word of KernelRegisters holds the first or the second argument, since Go 1.17. */
uint8_t go_code_argument_word(int position);
