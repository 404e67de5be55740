/* The pairs of ends that fit under their groups' offset, and the choice among them. A pair is taken
 * only if the evidence leaves no other, never because it is the likeliest. Ends that their
 * addresses have paired are only aligned. */
#pragma once

#include "graphsh/traffic/offset_vote.h"

typedef struct Candidates Candidates;

Candidates *candidates_new(Traffic *traffic, AnchorIndex index);
void candidates_free(Candidates *candidates);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Candidates, candidates_free)

/* Adds those of a link that has won its vote. */
void candidates_add(Candidates *candidates, const GroupLink *link);
/* Whether nearly all of a group's ends are paired or have a candidate, so that no further link need
 * be looked for. */
bool candidates_account_for(const Candidates *candidates, const EndGroup *group);
/* Call once. Pairs what it can, and marks the other ends that had a candidate as undecided. */
void candidates_choose(Candidates *candidates);
