#include "collector/shim/remembered_stacks.h"

typedef struct {
    StackOutline outline;
    uint32_t numbers[];
} Definition;

void remembered_stacks_init(RememberedStacks *stacks)
{
    static const StackId fixed[] = {[STACK_EMPTY] = STACK_WHOLE, [STACK_UNKNOWN] = STACK_CUT};
    *stacks = (RememberedStacks){g_array_new(false, false, sizeof(StackId)),
                                 g_ptr_array_new_with_free_func(g_free),
                                 g_array_new(false, false, sizeof(uint32_t)), 0};
    g_array_append_vals(stacks->in_trace, fixed, G_N_ELEMENTS(fixed));
}

void remembered_stacks_clear(RememberedStacks *stacks)
{
    g_array_unref(stacks->in_trace);
    g_array_unref(stacks->expiring);
    g_ptr_array_unref(stacks->definitions);
}

static StackId set_stack(RememberedStacks *stacks, uint32_t id, StackId stack)
{
    for (const StackId undefined = NO_ID; stacks->in_trace->len <= id;)
        g_array_append_val(stacks->in_trace, undefined);
    if (remembered_stacks_outline(stacks, id)->can_expire)
        g_array_append_val(stacks->expiring, id);
    return g_array_index(stacks->in_trace, StackId, id) = stack;
}

void remembered_stacks_define(RememberedStacks *stacks, uint32_t id, StackId stack,
                              const StackOutline *outline)
{
    if (remembered_stacks_outline(stacks, id))
        return;
    const size_t bytes = outline->depth * sizeof *outline->numbers;
    Definition *definition = g_malloc(sizeof *definition + bytes);
    definition->outline = *outline;
    definition->outline.numbers = memcpy(definition->numbers, outline->numbers, bytes);
    if (stacks->definitions->len <= id)
        g_ptr_array_set_size(stacks->definitions, (gint)id + 1);
    stacks->definitions->pdata[id] = definition;
    set_stack(stacks, id, stack);
}

StackId remembered_stacks_get(RememberedStacks *stacks, Code *code, uint32_t id)
{
    const StackId stack = remembered_stacks_peek(stacks, id);
    const StackOutline *outline = stack == NO_ID ? remembered_stacks_outline(stacks, id) : NULL;
    if (!outline)
        return stack;
    return set_stack(stacks, id, code_stack(code, outline->numbers, outline->depth, outline->cut));
}

void remembered_stacks_expire(RememberedStacks *stacks, const Code *code)
{
    if (stacks->reviews == jit_table_reviews(code_jit(code)))
        return;
    stacks->reviews = jit_table_reviews(code_jit(code));
    for (guint i = 0; i < stacks->expiring->len; i++)
        g_array_index(stacks->in_trace, StackId, g_array_index(stacks->expiring, uint32_t, i)) =
            NO_ID;
    g_array_set_size(stacks->expiring, 0);
}

void remembered_stacks_restart(RememberedStacks *stacks)
{
    g_array_set_size(stacks->expiring, 0);
    g_array_set_size(stacks->in_trace, STACK_FIRST_REMEMBERED);
}
