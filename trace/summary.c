#include "trace/summary.h"

#include <math.h>

#include "trace/chunk_buffer.h"

enum { TERMS_MASK = 7, IS_KNOWN = 1 << 3, IS_COPY = 1 << 4, HAS_LEAST = 1 << 5 };
enum { IS_RELIED_ON = 1 << 0, IS_IRREDUCIBLE = 1 << 1 };

#define LARGEST_WHOLE 0x1p53

Summary *summary_new(void)
{
    Summary *summary = g_new(Summary, 1);
    *summary = (Summary){ARRAY_OF(SummaryBlock), ARRAY_OF(uint32_t), ARRAY_OF(SummaryStep),
                         ARRAY_OF(SummaryLoop), g_byte_array_new()};
    return summary;
}

void summary_free(Summary *summary)
{
    g_array_unref(summary->blocks);
    g_array_unref(summary->successors);
    g_array_unref(summary->steps);
    g_array_unref(summary->loops);
    g_byte_array_unref(summary->details);
    g_free(summary);
}

/* A whole number is its zigzag form plus 1. Any other is 0, and then its IEEE 754 bits. */
static void put_real(GByteArray *out, double real)
{
    if (fabs(real) <= LARGEST_WHOLE && real == (double)(int64_t)real) {
        append_varint(out, zigzag((uint64_t)(int64_t)real) + 1);
        return;
    }
    uint64_t bits = 0;
    memcpy(&bits, &real, sizeof bits);
    append_varint(out, 0);
    append_varint(out, bits);
}

static double take_real(Bytes *bytes)
{
    const uint64_t tag = bytes_number(bytes), bits = tag ? 0 : bytes_number(bytes);
    double real = (double)(int64_t)unzigzag(tag - 1);
    if (!tag)
        memcpy(&real, &bits, sizeof real);
    return isfinite(real) ? real : bytes_reject(bytes);
}

static void put_passed(GByteArray *out, const Passed *passed)
{
    const Linear *most = &passed->most;
    append_varint(out, (most->is_known ? IS_KNOWN | most->count : 0u) |
                           (passed->is_copy ? IS_COPY : 0u) | (passed->has_least ? HAS_LEAST : 0u));
    for (unsigned i = 0; most->is_known && i < most->count; i++) {
        append_varint(out, parametric_code(most->variables[i]));
        put_real(out, most->factors[i]);
    }
    if (most->is_known)
        put_real(out, most->constant);
    if (passed->has_least)
        put_real(out, passed->least);
}

static Passed take_passed(Bytes *bytes)
{
    const uint8_t head = bytes_byte(bytes);
    Passed passed = {
        {head & IS_KNOWN, head & TERMS_MASK, .constant = 0}, head & IS_COPY, head & HAS_LEAST, 0};
    Linear *most = &passed.most;
    if (most->count > LINEAR_MAX_TERMS || (passed.is_copy && most->count != 1))
        bytes_reject(bytes);
    for (unsigned i = 0; i < most->count && !bytes->bad; i++) {
        const uint32_t code = bytes_below(bytes, (SUMMARY_ARGUMENTS + 1) << 5);
        most->variables[i] = parametric_of(code);
        most->factors[i] = take_real(bytes);
        if (most->variables[i].argument - 1u >= SUMMARY_ARGUMENTS || most->factors[i] <= 0)
            bytes_reject(bytes);
    }
    most->constant = most->is_known ? take_real(bytes) : 0;
    passed.least = passed.has_least ? take_real(bytes) : 0;
    return bytes->bad ? (Passed){0} : passed;
}

static void put_linear(GByteArray *out, Linear linear)
{
    put_passed(out, &(Passed){.most = linear});
}

static void end_step(Summary *summary, SummaryStep step)
{
    step.details_size = summary->details->len - step.details;
    g_array_append_val(summary->steps, step);
}

/* Only what is known is written, each after its position. */
void summary_add_call(Summary *summary, uint64_t address, const PassedArguments *passed)
{
    const SummaryStep step = {address, .class = CLASS_CALL, .details = summary->details->len};
    for (unsigned i = 0; i < SUMMARY_ARGUMENTS * READINGS; i++) {
        const Passed *one = &passed->at[i / READINGS][i % READINGS];
        if (!one->most.is_known)
            continue;
        append_varint(summary->details, i);
        put_passed(summary->details, one);
    }
    end_step(summary, step);
}

void summary_add_repeat(Summary *summary, uint64_t address, InstructionClass class, Linear times)
{
    const SummaryStep step = {address, true, class, .details = summary->details->len};
    put_linear(summary->details, times);
    end_step(summary, step);
}

static Bytes details_of(const Summary *summary, const SummaryStep *step)
{
    if (step->details_size == 0)
        return (Bytes){0};
    const uint8_t *start = summary->details->data + step->details;
    return (Bytes){start, start + step->details_size, false};
}

void summary_read_passed(const Summary *summary, const SummaryStep *call, PassedArguments *passed)
{
    *passed = (PassedArguments){0};
    for (Bytes bytes = details_of(summary, call); bytes_left(&bytes) && !bytes.bad;) {
        const uint32_t i = bytes_below(&bytes, SUMMARY_ARGUMENTS * READINGS);
        passed->at[i / READINGS][i % READINGS] = take_passed(&bytes);
    }
}

Linear summary_read_times(const Summary *summary, const SummaryStep *repeat)
{
    Bytes bytes = details_of(summary, repeat);
    return take_passed(&bytes).most;
}

static void put_block(const Summary *summary, uint32_t index, uint64_t *address, GByteArray *out)
{
    const SummaryBlock *block = &g_array_index(summary->blocks, SummaryBlock, index);
    uint32_t classes = 0;
    for (unsigned i = 0; i < INSTRUCTION_CLASSES; i++)
        classes |= (uint32_t)(block->instructions[i] > 0) << i;
    append_varint(out, classes);
    for (unsigned i = 0; i < INSTRUCTION_CLASSES; i++)
        if (block->instructions[i])
            append_varint(out, block->instructions[i]);
    append_varint(out, block->successor_count);
    for (uint32_t i = 0; i < block->successor_count; i++) {
        const uint64_t to = summary_successor(summary, block, i);
        append_varint(out, zigzag(to - index));
    }
    append_varint(out, block->step_count);
    for (uint32_t i = 0; i < block->step_count; i++) {
        const SummaryStep *step =
            &g_array_index(summary->steps, SummaryStep, block->first_step + i);
        const Bytes details = details_of(summary, step);
        append_varint(out, zigzag(step->address - *address));
        append_varint(out, step->is_repeat ? step->class + 1 : 0);
        append_varint(out, step->details_size);
        if (step->details_size)
            g_byte_array_append(out, details.at, step->details_size);
        *address = step->address;
    }
}

void summary_encode(const Summary *summary, GByteArray *out)
{
    uint64_t address = 0;
    append_varint(out, summary->blocks->len);
    for (uint32_t i = 0; i < summary->blocks->len; i++)
        put_block(summary, i, &address, out);
    append_varint(out, summary->loops->len);
    FOR_EACH(SummaryLoop, loop, summary->loops) {
        append_varint(out, loop->address);
        append_varint(out, loop->head);
        append_varint(out, loop->end);
        append_varint(out, (loop->is_relied_on ? IS_RELIED_ON : 0) |
                               (loop->is_irreducible ? IS_IRREDUCIBLE : 0));
        put_linear(out, loop->rounds);
        put_linear(out, loop->limit);
        put_real(out, loop->room);
    }
}

static void take_step(Summary *summary, uint64_t *address, Bytes *bytes)
{
    *address += unzigzag(bytes_number(bytes));
    const uint32_t kind = bytes_below(bytes, INSTRUCTION_CLASSES + 1);
    const SummaryStep step = {*address, kind > 0, kind ? kind - 1 : CLASS_CALL,
                              .details = summary->details->len};
    const Bytes details = bytes_span(bytes);
    if (bytes_left(&details))
        g_byte_array_append(summary->details, details.at, (guint)bytes_left(&details));
    end_step(summary, step);
}

static void take_block(Summary *summary, uint32_t block_count, uint64_t *address, Bytes *bytes)
{
    SummaryBlock block = {.first_successor = summary->successors->len,
                          .first_step = summary->steps->len};
    const uint32_t classes = bytes_below(bytes, 1 << INSTRUCTION_CLASSES);
    for (unsigned i = 0; i < INSTRUCTION_CLASSES; i++)
        block.instructions[i] = classes >> i & 1 ? bytes_u32(bytes) : 0;
    block.successor_count = bytes_below(bytes, bytes_left(bytes));
    for (uint32_t i = 0; i < block.successor_count; i++) {
        const uint64_t to = summary->blocks->len + unzigzag(bytes_number(bytes));
        const uint32_t successor = to < block_count ? (uint32_t)to : bytes_reject(bytes);
        g_array_append_val(summary->successors, successor);
    }
    block.step_count = bytes_below(bytes, bytes_left(bytes));
    for (uint32_t i = 0; i < block.step_count && !bytes->bad; i++)
        take_step(summary, address, bytes);
    g_array_append_val(summary->blocks, block);
}

static void take_loop(Summary *summary, Bytes *bytes)
{
    SummaryLoop loop = {.address = bytes_number(bytes)};
    loop.head = bytes_below(bytes, summary->blocks->len);
    loop.end = bytes_below(bytes, (uint64_t)summary->blocks->len + 1);
    const uint32_t flags = bytes_u32(bytes);
    loop.is_relied_on = flags & IS_RELIED_ON;
    loop.is_irreducible = flags & IS_IRREDUCIBLE;
    loop.rounds = take_passed(bytes).most;
    loop.limit = take_passed(bytes).most;
    loop.room = take_real(bytes);
    if (loop.end <= loop.head || (loop.limit.is_known && loop.room <= 0))
        bytes_reject(bytes);
    g_array_append_val(summary->loops, loop);
}

static bool heads_one_of(const SummaryLoop *const *loops, uint32_t count, uint32_t block)
{
    for (uint32_t i = 0; i < count; i++)
        if (loops[i]->head == block)
            return true;
    return false;
}

/* Whether the loops nest, and every jump back is to the head of an enclosing one. */
static bool is_nested(const Summary *summary)
{
    const SummaryLoop *open[SUMMARY_MAX_DEPTH];
    uint32_t depth = 0, next = 0;
    for (uint32_t index = 0; index < summary->blocks->len; index++) {
        while (depth > 0 && open[depth - 1]->end == index)
            depth--;
        const SummaryLoop *loop =
            next < summary->loops->len ? &g_array_index(summary->loops, SummaryLoop, next) : NULL;
        if (loop && loop->head == index) {
            if (depth == SUMMARY_MAX_DEPTH || (depth > 0 && loop->end > open[depth - 1]->end))
                return false;
            open[depth++] = loop;
            next++;
        }
        const SummaryBlock *block = &g_array_index(summary->blocks, SummaryBlock, index);
        for (uint32_t i = 0; i < block->successor_count; i++) {
            const uint32_t to = summary_successor(summary, block, i);
            if (to <= index && !heads_one_of(open, depth, to))
                return false;
        }
    }
    return next == summary->loops->len;
}

Summary *summary_decode(const uint8_t *data, size_t size)
{
    if (size == 0)
        return NULL;
    Bytes bytes = {data, data + size, false};
    g_autoptr(Summary) summary = summary_new();
    uint64_t address = 0;
    const uint32_t block_count = bytes_below(&bytes, size);
    for (uint32_t i = 0; i < block_count && !bytes.bad; i++)
        take_block(summary, block_count, &address, &bytes);
    for (uint32_t left = bytes_below(&bytes, size); left > 0 && !bytes.bad; left--)
        take_loop(summary, &bytes);
    return block_count > 0 && !bytes.bad && is_nested(summary) ? g_steal_pointer(&summary) : NULL;
}
