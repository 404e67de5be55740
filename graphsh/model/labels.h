/* Matches a regex or a sequence glob, which see an invocation's numbers. Labels that differ only in
 * digits that the pattern cannot tell apart are matched once. */
#pragma once

#include "common/pattern.h"
#include "graphsh/model/bitset.h"
#include "graphsh/model/tree.h"

/* Fails if the regex is too costly to decide. */
bool labels_keep_matching(const Pattern *pattern, const CallTree *tree, Bitset *selection,
                          GError **error);
