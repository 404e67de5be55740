#include "collector/symbols/outline.h"

#include <Zydis/Zydis.h>
#include <string.h>

typedef struct {
    uint64_t address;
    ZydisDecodedInstruction is;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
} Instruction;

static bool decode(Image *image, uint64_t address, Instruction *instruction)
{
    uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
    size_t size = MIN(sizeof bytes, image_available(image, address));
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    instruction->address = address;
    return image_read(image, address, bytes, size) &&
           ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, size, &instruction->is,
                                               instruction->operands));
}

/* 0 if it depends on a register. */
static uint64_t operand_address(const Instruction *instruction, int index)
{
    ZyanU64 address = 0;
    return ZYAN_SUCCESS(ZydisCalcAbsoluteAddress(&instruction->is, &instruction->operands[index],
                                                 instruction->address, &address))
               ? address
               : 0;
}

/* The word that a stub of the procedure linkage table jumps through, or 0. */
static uint64_t stub_slot(Image *image, uint64_t address)
{
    Instruction first;
    if (!decode(image, address, &first) || (first.is.mnemonic == ZYDIS_MNEMONIC_ENDBR64 &&
                                            !decode(image, address + first.is.length, &first)))
        return 0;
    bool is_stub = first.is.mnemonic == ZYDIS_MNEMONIC_JMP &&
                   first.operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY;
    return is_stub ? operand_address(&first, 0) : 0;
}

static Transfer transfer_of(Image *image, const Instruction *instruction)
{
    uint64_t address = operand_address(instruction, 0);
    uint64_t next = instruction->address + instruction->is.length;
    bool is_call = instruction->is.meta.category == ZYDIS_CATEGORY_CALL;
    if (instruction->operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY)
        return (Transfer){next, 0, address, is_call};
    return (Transfer){next, address, address ? stub_slot(image, address) : 0, is_call};
}

typedef struct {
    Image *image;
    Outline *outline;
    uint64_t start, end;
    uint64_t reach; /* the furthest place that a branch so far leads to */
    bool branched, past_body, has_frame_pointer;
} Reader;

static bool is_register(const ZydisDecodedOperand *operand, ZydisRegister name)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->reg.value == name;
}

static bool is_in_frame(const Reader *reader, const ZydisDecodedOperand *memory)
{
    return memory->mem.base == ZYDIS_REGISTER_RSP ||
           (memory->mem.base == ZYDIS_REGISTER_RBP && reader->has_frame_pointer);
}

static bool steps_back(const Reader *reader, const Instruction *instruction)
{
    const ZydisDecodedOperand *source = &instruction->operands[1];
    if (source->type == ZYDIS_OPERAND_TYPE_MEMORY)
        return source->mem.disp.value < 0 && source->mem.base != ZYDIS_REGISTER_RIP &&
               !is_in_frame(reader, source);
    return source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
           instruction->is.mnemonic ==
               (source->imm.value.s < 0 ? ZYDIS_MNEMONIC_ADD : ZYDIS_MNEMONIC_SUB);
}

static void note_effects(Reader *reader, const Instruction *instruction)
{
    Outline *outline = reader->outline;
    const ZydisDecodedOperand *operands = instruction->operands;
    ZydisMnemonic mnemonic = instruction->is.mnemonic;
    outline->instructions += mnemonic != ZYDIS_MNEMONIC_ENDBR64;
    for (int i = 0; i < instruction->is.operand_count; i++)
        outline->stores |= operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY &&
                           (operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) &&
                           !is_in_frame(reader, &operands[i]);
    if (instruction->is.operand_count_visible != 2 || instruction->is.operand_width != 64 ||
        is_register(&operands[0], ZYDIS_REGISTER_RSP))
        return;
    reader->has_frame_pointer |= is_register(&operands[0], ZYDIS_REGISTER_RBP) &&
                                 is_register(&operands[1], ZYDIS_REGISTER_RSP);
    if (outline->transfers->len == 0)
        outline->adjusts_this |= steps_back(reader, instruction);
    else
        outline->adjusts_result |= mnemonic == ZYDIS_MNEMONIC_ADD || mnemonic == ZYDIS_MNEMONIC_LEA;
}

static void note_address(Reader *reader, const Instruction *instruction)
{
    uint64_t address = 0;
    if (instruction->is.mnemonic == ZYDIS_MNEMONIC_LEA)
        address = operand_address(instruction, 1);
    else if (instruction->is.mnemonic == ZYDIS_MNEMONIC_MOV && image_is_fixed(reader->image) &&
             instruction->operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        address = instruction->operands[1].imm.value.u;
    if (address)
        g_array_append_val(reader->outline->addresses, address);
}

static void note_flow(Reader *reader, const Instruction *instruction)
{
    Outline *outline = reader->outline;
    ZydisInstructionCategory kind = instruction->is.meta.category;
    bool jumps = kind == ZYDIS_CATEGORY_UNCOND_BR;
    reader->branched |= kind == ZYDIS_CATEGORY_COND_BR;
    if (jumps || kind == ZYDIS_CATEGORY_COND_BR || kind == ZYDIS_CATEGORY_CALL) {
        uint64_t target = operand_address(instruction, 0);
        if (kind != ZYDIS_CATEGORY_CALL && target >= reader->start && target < reader->end) {
            reader->reach = MAX(reader->reach, target);
        } else {
            Transfer transfer = transfer_of(reader->image, instruction);
            g_array_append_val(outline->transfers, transfer);
            outline->certain += !reader->branched && !reader->past_body;
        }
    }
    if (!reader->past_body && (jumps || kind == ZYDIS_CATEGORY_RET) &&
        reader->reach <= instruction->address) {
        reader->past_body = true;
        outline->in_body = outline->transfers->len;
    }
}

Outline *outline_read(Image *image, uint64_t start, uint64_t end, uint64_t limit)
{
    Outline *outline = g_new0(Outline, 1);
    outline->transfers = g_array_new(FALSE, FALSE, sizeof(Transfer));
    outline->addresses = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    outline->end = start;
    Reader reader = {.image = image, .outline = outline, .start = start, .end = end};
    Instruction instruction;
    for (uint64_t at = start; at < end && at - start < limit && decode(image, at, &instruction);
         at += instruction.is.length) {
        if (!reader.past_body)
            note_effects(&reader, &instruction);
        note_address(&reader, &instruction);
        note_flow(&reader, &instruction);
        outline->end = at + instruction.is.length;
    }
    return outline;
}

void outline_free(Outline *outline)
{
    g_array_unref(outline->transfers);
    g_array_unref(outline->addresses);
    g_free(outline);
}

GArray *outline_find_turns(Image *image, uint64_t start, uint64_t end)
{
    GArray *turns = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    g_autoptr(GArray) code = image_read_array(image, start, MIN(end - start, OUTLINE_WHOLE), 1);
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisDecodedInstruction is;
    for (guint at = 0; at < code->len && ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(
                                             &decoder, NULL, code->data + at, code->len - at, &is));
         at += is.length)
        if (is.raw.imm[0].is_relative && is.mnemonic != ZYDIS_MNEMONIC_CALL &&
            is.raw.imm[0].value.s == -(int64_t)(at + is.length))
            g_array_append_vals(turns, &(uint64_t){start + at}, 1);
    return turns;
}

/* A prefix, the opcode, and a ModRM byte that says "relative to rip": lea, mov, or a load into a
 * vector register, which is how GCC fetches the pair of functions that a std::function holds. */
static bool is_relative_reference(const uint8_t *bytes)
{
    static const uint8_t vector_loads[] = {0x10, 0x12, 0x16, 0x28, 0x6f, 0x7e};
    if ((bytes[2] & 0xc7) != 0x05)
        return false;
    if (bytes[1] == 0x8d || bytes[1] == 0x8b)
        return (bytes[0] & 0xf8) == 0x48;
    return memchr(vector_loads, bytes[1], sizeof vector_loads) != NULL;
}

/* Empty unless the segment is executable. */
static GArray *read_code(Image *image, const Elf64_Phdr *segment)
{
    bool is_code = segment->p_type == PT_LOAD && (segment->p_flags & PF_X);
    return image_read_array(image, segment->p_vaddr, is_code ? segment->p_filesz : 0, 1);
}

void outline_search_references(Image *image, uint64_t low, uint64_t high, GArray *found)
{
    enum { PREFIX = 3, LENGTH = PREFIX + sizeof(int32_t) };
    const GArray *segments = image_segments(image);
    bool fixed = image_is_fixed(image);
    for (guint i = 0; i < segments->len; i++) {
        const Elf64_Phdr *segment = &g_array_index(segments, Elf64_Phdr, i);
        g_autoptr(GArray) code = read_code(image, segment);
        for (guint at = 0; at + LENGTH <= code->len; at++) {
            const uint8_t *bytes = (const uint8_t *)code->data + at;
            bool relative = is_relative_reference(bytes);
            if (!relative && !fixed)
                continue;
            int32_t constant = 0;
            memcpy(&constant, bytes + PREFIX, sizeof constant);
            uint64_t address = (relative ? segment->p_vaddr + at + LENGTH : 0) + (uint64_t)constant;
            if (address >= low && address < high)
                g_array_append_val(found, address);
        }
    }
}

GArray *outline_search_jumps(Image *image)
{
    enum { LENGTH = 1 + sizeof(int32_t) };
    GArray *jumps = g_array_new(FALSE, FALSE, sizeof(FarJump));
    const GArray *segments = image_segments(image);
    for (guint i = 0; i < segments->len; i++) {
        const Elf64_Phdr *segment = &g_array_index(segments, Elf64_Phdr, i);
        g_autoptr(GArray) code = read_code(image, segment);
        for (guint at = 1; at + LENGTH <= code->len; at++) {
            const uint8_t *opcode = (const uint8_t *)code->data + at;
            bool is_conditional = opcode[-1] == 0x0f && (*opcode & 0xf0) == 0x80;
            if (*opcode != 0xe9 && !is_conditional)
                continue;
            int32_t distance = 0;
            memcpy(&distance, opcode + 1, sizeof distance);
            uint64_t next = segment->p_vaddr + at + LENGTH;
            g_array_append_val(jumps, ((FarJump){next + (uint64_t)distance, next}));
        }
    }
    return jumps;
}
