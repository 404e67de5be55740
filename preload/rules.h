/* This process's frame rules, by code address.
 *
 * A program asks the collector for each new rule. So the collector keeps up with it, and looks at
 * its memory and its threads while they are there, however soon it ends. A server lives long, and
 * its first requests must not wait. It reads the rules of modules that cannot be unloaded itself.
 */
#pragma once

#include "preload/state.h"

#pragma GCC visibility push(hidden)

typedef struct {
    Rule rule;
    uint32_t site;
    bool unloadable; /* its module came by dlopen */
    bool is_python;  /* its module is the interpreter */
} CachedRule;

/* Changes when entries are voided. Never 0. */
extern _Atomic uint32_t rules_epoch;

/* Changes when a module may have gone. Never 0. */
extern _Atomic uint32_t rules_unloads;

/* Asks the collector if need be, so signals must be held. False if no answer came. */
bool rules_find(uint64_t pc, bool interrupted, CachedRule *entry);

/* Call it before rules_find() for a return address that lay just below `sp`. If that is new, its
 * callers mostly are too, and each question takes two wake-ups. So this asks at once about all the
 * words from there towards `end` that could be return addresses. */
void rules_learn_ahead(uint64_t pc, uintptr_t sp, uintptr_t end, RuleSlot room[MAX_RULE_SLOTS]);

/* Whether code at a return address belongs to no module. */
bool rules_is_generated(uint64_t pc);

/* Voids the entries of modules that have gone, and of the one that holds `leaving`, if any. */
void rules_forget(const void *leaving);

/* Forgets every entry. No other thread may be looking for one. */
void rules_reset(void);

#pragma GCC visibility pop
