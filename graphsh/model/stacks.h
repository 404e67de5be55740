/* The distinct stacks of the input, as a tree of frames. Two stacks agree in function and call
 * site all the way down to a frame exactly when they have the same StackFrameId there. */
#pragma once

#include "graphsh/model/tree.h"

typedef uint32_t StackFrameId;

typedef struct {
    StackFrameId outer; /* NO_ID at the outermost */
    TreeSiteId site;
    uint32_t depth; /* 0 at the outermost */
    bool cut;       /* its outermost frame is FRAME_CUT */
} StackFrame;

typedef struct Stacks Stacks;

/* Functions and sites are added to `tree`, with copies of their strings. */
Stacks *stacks_new(CallTree *tree);
void stacks_free(Stacks *stacks);

/* A copy that lasts as long as the tree, made once for equal texts. NULL is taken for "". */
const char *stacks_keep(Stacks *stacks, const char *text);

TreeFunctionId stacks_function(Stacks *stacks, const TreeFunction *function);
/* Unlike an alias, this becomes its original name. */
void stacks_name_function(Stacks *stacks, TreeFunctionId id, const char *name, NameSource source);

/* `outer` with one more frame inside it. `place` is any number that tells the call sites in one
 * caller apart, or 0 where the input gives none. */
StackFrameId stacks_push(Stacks *stacks, StackFrameId outer, const TreeSite *site, uint64_t place);

/* The same without a search, for a caller that knows the frame to be new. */
StackFrameId stacks_push_new(Stacks *stacks, StackFrameId outer, TreeSiteId site);
TreeSiteId stacks_site(Stacks *stacks, const TreeSite *site);

/* As stacks_push(), for input without a time order, where all call sites in one caller are one
 * frame. Its site keeps only what they have in common. */
StackFrameId stacks_push_path(Stacks *stacks, StackFrameId outer, const TreeSite *site);

/* The frame from which stacks hang whose outer frames are unknown. */
StackFrameId stacks_cut_root(Stacks *stacks);

/* By StackFrameId, until the next frame is pushed. */
const StackFrame *stacks_frames(const Stacks *stacks);
