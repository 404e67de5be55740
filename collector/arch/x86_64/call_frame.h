/* Makes and examines the rules by which a stack is unwound. */
#pragma once

#include "rule.h"

#include <elfutils/libdw.h>
#include <stdbool.h>
#include <sys/ucontext.h>

enum { REGISTER_SP = REGISTER_RSP, REGISTER_PC = 16 }; /* as DWARF and libunwind number them */
enum { SAVED_REGISTERS = 2, FRAME_CODE_BYTES = 40 };

/* What perf is asked for: ax, bx, cx, dx, si, di, bp, sp and ip, then r8 to r15. */
enum { SAMPLED_REGISTER_MASK = 0xff01ff, SAMPLED_REGISTERS = 17 };
void frame_copy_sampled(mcontext_t *context, const uint64_t *registers);

enum { CALLEE_SAVED_REGISTERS = 6 };
uint64_t frame_callee_saved(const mcontext_t *context, int index);

/* Returns RULE_CUT if no rule says exactly what the row of unwind data does at `pc`. */
Rule frame_rule(Dwarf_Frame *row, uint64_t pc);

/* What a row of a probe's stub says: the thread is as it would be before the instruction at
 * `address` of the process, but that its stack pointer is `pushed` bytes lower. */
typedef struct {
    uint64_t address;
    uint32_t pushed;
} StubOrigin;

bool frame_stub_origin(Dwarf_Frame *row, StubOrigin *origin);
Rule frame_rule_after_push(Rule rule, uint32_t pushed);

/* The rule that holds as any function is entered. */
Rule frame_entry_rule(void);
bool frame_is_at_entry(Rule rule);
/* For a frame of `size` bytes below its return address, in code that preserves no register. */
Rule frame_rule_of_size(uint32_t size);

/* Whether both are known, and lead to the same caller with the same registers. */
bool frame_rules_agree(Rule a, Rule b);

SavedRegister *frame_saved_register(Rule *rule, int index);
bool frame_is_below_stack(const Rule *rule, SavedRegister saved);

/* Takes FRAME_CODE_BYTES. Returns the size of GCC's __do_global_dtors_aux up to its call, if the
 * code ends with that. */
size_t frame_match_finalizer(const uint8_t *code, Rule *rule);

/* Whether those bytes have a system call and a test of its result, as clone has before it calls a
 * new thread's first function. */
bool frame_follows_clone(const uint8_t *code);
