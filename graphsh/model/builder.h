/* Rebuilds the smallest call tree that a series of stacks allows. */
#pragma once

#include "graphsh/model/stack_evidence.h"

typedef struct TreeBuilder TreeBuilder;

TreeBuilder *builder_new(void);
void builder_free(TreeBuilder *builder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TreeBuilder, builder_free)

Stacks *builder_stacks(TreeBuilder *builder);
LockEvidence *builder_lock_evidence(TreeBuilder *builder);
uint64_t builder_stack_count(const TreeBuilder *builder); /* the evidence so far */

/* The tree will close it. */
void builder_keep_trace(TreeBuilder *builder, Trace *trace);
void builder_set_address_map(TreeBuilder *builder, const AddressMap *map);

/* Call before each file that is no trace, and after all traces. */
void builder_begin_import(TreeBuilder *builder);

/* Call at a thread's first stack. Strings are copied. A thread whose number is 0, or taken by an
 * earlier thread, gets the lowest one that is left. */
TreeThreadId builder_add_thread(TreeBuilder *builder, const TreeThread *thread);

/* Takes the tid and name, which may have become known or changed since. */
void builder_update_thread(TreeBuilder *builder, TreeThreadId id, const TreeThread *thread);

/* Evidence comes in time order. Fails when the ids of invocations or sites run out, and for a
 * weight that cannot be added to the earlier ones. */
bool builder_add(TreeBuilder *builder, const Evidence *evidence, GError **error);

/* The tree's ids for those of one trace. */
typedef struct {
    StackFrameId *frames;
    TreeThreadId *threads; /* NO_ID until a thread's first stack */
} TraceIds;

/* Does as builder_add(), several times as fast, while the calls are plain: they return at once, lie
 * within no other, and have a whole stack and a known thread. Returns the first that it left. */
const TraceVisit *builder_add_plain_calls(TreeBuilder *builder, const TraceVisit *call,
                                          const TraceVisit *end, TraceIds ids);

/* Whether the thread's last call had this frame, and no sample has found it elsewhere since. */
bool builder_was_just_in(const TreeBuilder *builder, TreeThreadId thread, StackFrameId frame);

/* Comes in order with the evidence. The text is borrowed from a kept trace. */
void builder_add_mark(TreeBuilder *builder, const char *text, uint64_t time_ns);

/* After this the builder can only be freed. */
CallTree *builder_finish(TreeBuilder *builder);
