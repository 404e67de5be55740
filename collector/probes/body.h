/* One function's instructions, cold parts included, with the ways into each and out of the whole.
 */
#pragma once

#include "collector/probes/code_map.h"

typedef enum { LEAVES_NOT, LEAVES_BY_RETURN, LEAVES_BY_JUMP } Leaving;

typedef struct {
    Operation operation;
    Leaving leaves;
    bool is_target;  /* of the function's own direct branches */
    bool is_pinned;  /* something leads here that cannot be redirected */
    bool is_padding; /* it never runs */
    bool is_outside; /* it is padding after the end of an unwind entry */
} BodyInstruction;

typedef struct {
    CodeMap *map;
    uint64_t start;
    uint64_t entry;       /* the first instruction that may move */
    GArray *parts;        /* UnwindExtent; the first has the start */
    GArray *instructions; /* BodyInstruction, by address */
    GArray *ranges;       /* ExceptionRange, by start */
    const char *refusal;  /* the first reason why it cannot take probes, or NULL */
    bool is_part;         /* it proved to be no function, but the cold part of one */
} Body;

Body *body_new(CodeMap *map, uint64_t start);
void body_free(Body *body);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Body, body_free)

/* Returns false. */
bool body_refuse(Body *body, const char *reason);

/* Decodes an unwind entry's code and the padding after it. Pointers to instructions go stale. */
bool body_add_part(Body *body, const UnwindExtent *extent);

bool body_contains(const Body *body, uint64_t address);
/* Whether a part ends there, which is where compilers send a branch that is never taken. */
bool body_ends_at(const Body *body, uint64_t address);

/* The instruction that starts there, or NULL. */
BodyInstruction *body_find(const Body *body, uint64_t address);
/* The neighbours that touch it, or NULL. */
BodyInstruction *body_before(const Body *body, const BodyInstruction *instruction);
BodyInstruction *body_after(const Body *body, const BodyInstruction *instruction);

/* Whether an unwinder does the same at both addresses. */
bool body_unwinds_alike(const Body *body, uint64_t one, uint64_t other);
