#include "collector/probes/stubs.h"

#include "collector/probes/object_file.h"
#include "collector/symbols/sorted.h"
#include "preload/probe_kinds.h"

typedef struct {
    Stubs *stubs;
    uint64_t bias;
    const GArray *known_labels; /* from the previous pass */
    GArray *labels; /* MovedAddress: where a function's own branches to each region now lead */
} StubWriter;

static uint64_t look_up(const GArray *moves, uint64_t address)
{
    const MovedAddress *found = sorted_find(moves, address);
    return found ? found->moved : address;
}

uint64_t stubs_of_region(const Stubs *stubs, uint64_t start)
{
    return look_up(stubs->heads, start);
}

uint64_t stubs_moved(const Stubs *stubs, uint64_t address)
{
    return look_up(stubs->moved, address);
}

static void note_move(GArray *moves, uint64_t original, const StubCode *code)
{
    g_array_append_val(moves, ((MovedAddress){original, stub_code_end(code)}));
}

static void write_instruction(StubWriter *writer, const Region *region,
                              const BodyInstruction *instruction)
{
    StubCode *code = &writer->stubs->code;
    const Operation *operation = &instruction->operation;
    const uint64_t original = writer->bias + operation->address;
    const uint64_t target = writer->bias + operation->target;
    note_move(writer->stubs->moved, original, code);
    if (operation->address == region->entry)
        stub_code_call_shim(code, original, region->probe + PROBE_AT_ENTRY);
    if (operation->address == region->start)
        note_move(writer->labels, original, code);
    if (instruction->leaves)
        stub_code_leave(code, original, operation, target,
                        region->probe + (instruction->leaves == LEAVES_BY_RETURN
                                             ? PROBE_AT_RETURN
                                             : PROBE_AT_TAIL_JUMP));
    else if (operation_is_direct_branch(operation))
        stub_code_move(code, original, operation, look_up(writer->known_labels, target));
    else
        stub_code_move(code, original, operation, target);
}

static void write_first_call(StubWriter *writer, const Region *region, const BodyInstruction *first)
{
    StubCode *code = &writer->stubs->code;
    const uint64_t bias = writer->bias;
    const BodyInstruction *call = &first[region->count - 1];
    stub_code_undo_call(code, bias + region->start);
    for (const BodyInstruction *step = call; step-- > first;)
        stub_code_undo(code, bias + step->operation.address, &step->operation);
    stub_code_call_shim(code, bias + first->operation.address, region->probe + PROBE_AT_ENTRY);
    for (const BodyInstruction *step = first; step < call; step++)
        stub_code_move(code, bias + step->operation.address, &step->operation, 0);
    stub_code_finish_call(code, bias + region->start, &call->operation,
                          bias + call->operation.target);
}

static void write_stub(StubWriter *writer, const Region *region, const BodyInstruction *first)
{
    StubCode *code = &writer->stubs->code;
    g_array_append_vals(writer->stubs->starts, &(uint64_t){stub_code_end(code)}, 1);
    note_move(writer->stubs->heads, writer->bias + region->start, code);
    if (region->kind == REGION_FIRST_CALL) {
        write_first_call(writer, region, first);
        return;
    }
    guint count = 0;
    for (; count < region->count && !first[count].is_padding; count++)
        write_instruction(writer, region, &first[count]);
    const Operation *last = &first[count - 1].operation;
    const uint64_t next = writer->bias + operation_end(last);
    if (operation_falls_through(last))
        stub_code_jump(code, next, look_up(writer->known_labels, next));
}

static Stubs *stubs_new(ProbePlacement placement)
{
    const uint64_t start = placement.address + OBJECT_FILE_CODE_OFFSET;
    const uint64_t words[] = {placement.tag, placement.routine};
    Stubs *stubs = g_new(Stubs, 1);
    *stubs = (Stubs){{g_byte_array_new(), ARRAY_OF(StubRow), start, .tag_slot = start,
                      .routine_slot = start + sizeof *words},
                     ARRAY_OF(uint64_t),
                     ARRAY_OF(MovedAddress),
                     ARRAY_OF(MovedAddress)};
    g_byte_array_append(stubs->code.bytes, (const uint8_t *)words, sizeof words);
    return stubs;
}

Stubs *stubs_write(const GArray *regions, const GArray *instructions, ProbePlacement placement)
{
    g_autoptr(GArray) none = ARRAY_OF(MovedAddress);
    g_autoptr(GArray) labels = ARRAY_OF(MovedAddress);
    /* The first pass only finds where the labels are. */
    StubWriter passes[] = {{stubs_new(placement), placement.bias, none, labels},
                           {stubs_new(placement), placement.bias, labels, none}};
    for (size_t i = 0; i < G_N_ELEMENTS(passes); i++)
        FOR_EACH(const Region, region, regions)
            if (region->kind != REGION_PADDING)
                write_stub(&passes[i], region,
                           &g_array_index(instructions, BodyInstruction, region->first));
    stubs_free(passes[0].stubs);
    return passes[1].stubs;
}

void stubs_free(Stubs *stubs)
{
    g_byte_array_unref(stubs->code.bytes);
    g_array_unref(stubs->code.rows);
    g_array_unref(stubs->starts);
    g_array_unref(stubs->heads);
    g_array_unref(stubs->moved);
    g_free(stubs);
}
