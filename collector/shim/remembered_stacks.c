#include "collector/shim/remembered_stacks.h"

typedef struct {
    uint32_t count;
    bool cut;
    uint32_t numbers[];
} Definition;

void remembered_stacks_init(RememberedStacks *stacks)
{
    static const StackId fixed[] = {[STACK_EMPTY] = STACK_WHOLE, [STACK_UNKNOWN] = STACK_CUT};
    *stacks = (RememberedStacks){g_array_new(false, false, sizeof(StackId)),
                                 g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    g_array_append_vals(stacks->in_trace, fixed, G_N_ELEMENTS(fixed));
}

void remembered_stacks_clear(RememberedStacks *stacks)
{
    g_array_unref(stacks->in_trace);
    g_hash_table_unref(stacks->definitions);
}

static StackId set_stack(RememberedStacks *stacks, uint32_t id, StackId stack)
{
    for (const StackId undefined = NO_ID; stacks->in_trace->len <= id;)
        g_array_append_val(stacks->in_trace, undefined);
    return g_array_index(stacks->in_trace, StackId, id) = stack;
}

void remembered_stacks_define(RememberedStacks *stacks, uint32_t id, StackId stack,
                              const uint32_t *numbers, size_t count, bool cut)
{
    Definition *definition = g_malloc(sizeof *definition + count * sizeof *numbers);
    *definition = (Definition){(uint32_t)count, cut};
    memcpy(definition->numbers, numbers, count * sizeof *numbers);
    g_hash_table_insert(stacks->definitions, GUINT_TO_POINTER(id), definition);
    set_stack(stacks, id, stack);
}

StackId remembered_stacks_get(RememberedStacks *stacks, Code *code, uint32_t id)
{
    const StackId stack = remembered_stacks_peek(stacks, id);
    const Definition *definition =
        stack == NO_ID ? g_hash_table_lookup(stacks->definitions, GUINT_TO_POINTER(id)) : NULL;
    if (!definition)
        return stack;
    return set_stack(stacks, id,
                     code_stack(code, definition->numbers, definition->count, definition->cut));
}

void remembered_stacks_restart(RememberedStacks *stacks)
{
    g_array_set_size(stacks->in_trace, STACK_FIRST_REMEMBERED);
}
