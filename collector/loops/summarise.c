#include "collector/loops/summarise.h"

#include "collector/loops/induction.h"
#include "collector/loops/private_slots.h"

enum { MAX_GLANCE_DEPTH = 5, MAX_GLANCED_FACTS = 16 };

static SummaryBlock begin_block(const Summary *summary, const Listing *listing, uint32_t index)
{
    SummaryBlock block = {.first_successor = summary->successors->len,
                          .first_step = summary->steps->len};
    for (uint32_t i = listing->first[index]; i < listing->first[index + 1]; i++)
        block.instructions[listing_effect(listing, i)->class]++;
    return block;
}

static void end_block(Summary *summary, SummaryBlock block)
{
    block.successor_count = summary->successors->len - block.first_successor;
    block.step_count = summary->steps->len - block.first_step;
    g_array_append_val(summary->blocks, block);
}

/* Between two jumps backwards no block runs twice, so one loop around them all stands for any
 * path. */
static void summarise_irreducible(Summary *summary, const FlowGraph *graph, const Listing *listing)
{
    static const PassedArguments nothing;
    for (uint32_t index = 0; index < graph->block_count; index++) {
        const SummaryBlock block = begin_block(summary, listing, index);
        for (uint32_t i = listing->first[index]; i < listing->first[index + 1]; i++) {
            const Effect *effect = listing_effect(listing, i);
            if (effect->repeat_counter != NO_REGISTER)
                summary_add_repeat(summary, effect->address, effect->class, (Linear){0});
            if (listing_is_call(&graph->blocks[index], effect))
                summary_add_call(summary, effect->address, &nothing);
        }
        const uint32_t next = (index + 1) % graph->block_count;
        g_array_append_val(summary->successors, next);
        end_block(summary, block);
    }
    const SummaryLoop loop = {graph->blocks[0].start, 0, graph->block_count,
                              .is_irreducible = true};
    g_array_append_val(summary->loops, loop);
}

static bool is_copy(Value value, const Linear *most, Reading reading)
{
    const Atom *atom = value_base(value);
    return atom && atom->kind == ATOM_ARGUMENT && !value.constant && most->count == 1 &&
           most->variables[0].argument == atom->bits && !most->variables[0].subtracted &&
           most->variables[0].reading == reading;
}

static bool is_compared(const Atom *atom, const Fact *facts)
{
    for (int left = MAX_GLANCED_FACTS; facts && left > 0; facts = facts->older, left--)
        if ((facts->kind == FACT_LESS || facts->kind == FACT_AT_MOST) &&
            value_base(facts->left) == atom)
            return true;
    return false;
}

/* Most registers hold pointers, or what an earlier call left there. A glance spares the search. */
static bool may_be_bounded(Value value, const Fact *facts, int depth)
{
    for (uint32_t i = 0; value.sum && i < value.sum->count; i++) {
        const Atom *atom = value.sum->terms[i].atom;
        if (atom->kind == ATOM_ARGUMENT || (double)atom->most <= LINEAR_LARGEST_CONSTANT ||
            is_compared(atom, facts))
            continue;
        if (atom->kind == ATOM_UNKNOWN || atom->kind == ATOM_FRAME || depth == 0 ||
            (atom->kind == ATOM_CARRIED && !atom->rounds->is_counted) ||
            !may_be_bounded(atom->operand, atom->facts[0] ?: facts, depth - 1) ||
            (atom->kind == ATOM_CHOICE && !may_be_bounded(atom->other, atom->facts[1], depth - 1)))
            return false;
    }
    return true;
}

static void describe_argument(Values *values, Value value, const Fact *facts, Passed *readings)
{
    if (!may_be_bounded(value, facts, MAX_GLANCE_DEPTH))
        return;
    for (unsigned bits = 32; bits <= 64; bits *= 2) {
        const Range range = range_find(values, value, bits, facts);
        for (int is_signed = 0; is_signed < 2; is_signed++) {
            const Interval *interval = &range.as[is_signed];
            const Reading reading = reading_of(bits, is_signed);
            Passed *passed = &readings[reading];
            passed->most = interval_most(interval);
            passed->is_copy = is_copy(value_truncate(values, value, bits), &passed->most, reading);
            passed->least = MIN((double)interval->low, LINEAR_LARGEST_CONSTANT);
            passed->has_least = passed->least >= -LINEAR_LARGEST_CONSTANT;
        }
    }
}

static void add_step(Summary *summary, Values *values, const ExecutedStep *step)
{
    if (step->is_repeat) {
        const Range times = range_find(values, step->values[0], 64, step->facts);
        summary_add_repeat(summary, step->effect->address, step->effect->class,
                           interval_most(&times.as[false]));
        return;
    }
    PassedArguments passed = {0};
    for (uint32_t i = 0; i < SUMMARY_ARGUMENTS; i++)
        describe_argument(values, step->values[i], step->facts, passed.at[i]);
    summary_add_call(summary, step->effect->address, &passed);
}

static void summarise_execution(Summary *summary, const Nesting *nesting, const Listing *listing,
                                const Execution *execution)
{
    FOR_EACH(ExecutedLoop, executed, execution->loops) {
        SummaryLoop loop = induction_count(execution->values, executed);
        loop.address = nesting_block(nesting, loop.head)->start;
        g_array_append_val(summary->loops, loop);
    }
    const GArray *steps = execution->steps;
    for (uint32_t at = 0, next = 0; at < nesting->graph->block_count; at++) {
        const SummaryBlock block = begin_block(summary, listing, nesting->block_at[at]);
        for (; next < steps->len && g_array_index(steps, ExecutedStep, next).position == at; next++)
            add_step(summary, execution->values, &g_array_index(steps, ExecutedStep, next));
        for (uint32_t i = 0; i < nesting_block(nesting, at)->successor_count; i++) {
            const uint32_t successor = nesting_successor(nesting, at, i);
            g_array_append_val(summary->successors, successor);
        }
        end_block(summary, block);
    }
    for (guint i = 0; i < summary->loops->len; i++)
        g_array_index(summary->loops, SummaryLoop, i).is_relied_on =
            g_array_index(execution->loops, ExecutedLoop, i).rounds->is_relied_on;
}

void summarise_function(const FlowGraph *graph, CalleeChanges *changes, Names *names,
                        GByteArray *out)
{
    if (graph->block_count == 0)
        return;
    g_auto(Listing) listing = listing_decode(graph, changes);
    g_autoptr(Nesting) nesting = listing.is_whole ? nesting_find(graph) : NULL;
    g_autoptr(GArray) private_slots = nesting ? private_slots_find(&listing, names) : NULL;
    g_autoptr(Execution) execution =
        nesting ? execution_run(nesting, &listing, private_slots) : NULL;
    g_autoptr(Summary) summary = summary_new();
    if (execution)
        summarise_execution(summary, nesting, &listing, execution);
    else
        summarise_irreducible(summary, graph, &listing);
    summary_encode(summary, out);
}
