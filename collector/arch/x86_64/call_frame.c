#include "call_frame.h"

#include <dwarf.h>
#include <string.h>

enum { SAVED_OFFSET_LIMIT = 1 << 27 };

typedef struct {
    const Dwarf_Op *ops;
    size_t count;
} Expression;

/* Consumes the next operation if it is `atom`. */
static bool take(Expression *expression, unsigned atom)
{
    if (expression->count == 0 || expression->ops->atom != atom)
        return false;
    expression->ops++;
    expression->count--;
    return true;
}

/* Consumes the addition of a constant. If there is none, the constant is 0. */
static int64_t take_addend(Expression *expression)
{
    const Dwarf_Op *op = expression->ops;
    return take(expression, DW_OP_plus_uconst) ? (int64_t)op->number : 0;
}

/* Consumes "a register plus a constant". */
static bool take_register(Expression *expression, uint8_t *number, int64_t *offset)
{
    const Dwarf_Op *op = expression->ops;
    if (expression->count == 0)
        return false;
    bool extended = op->atom == DW_OP_bregx;
    uint64_t found = extended ? op->number : (uint64_t)op->atom - DW_OP_breg0;
    if (found > REGISTER_PC)
        return false;
    *number = (uint8_t)found;
    *offset = (int64_t)(extended ? op->number2 : op->number);
    return take(expression, op->atom);
}

/* Linkers describe all PLT entries at once: plus ((rip & 15) >= N) << 3, as each pushes a word. */
static bool take_plt_push(Expression *expression, uint64_t pc, int64_t *offset)
{
    uint8_t base = 0;
    int64_t shift = 0;
    if (!take_register(expression, &base, &shift) || base != REGISTER_PC ||
        !take(expression, DW_OP_lit15) || !take(expression, DW_OP_and) || expression->count == 0)
        return false;
    unsigned pushed_from = (unsigned)expression->ops->atom - DW_OP_lit0;
    if (pushed_from > 15 || !take(expression, DW_OP_lit0 + pushed_from))
        return false;
    if (((pc + (uint64_t)shift) & 15) >= pushed_from)
        *offset += 8;
    return take(expression, DW_OP_ge) && take(expression, DW_OP_lit3) &&
           take(expression, DW_OP_shl) && take(expression, DW_OP_plus);
}

static bool read_frame_address(Dwarf_Frame *row, uint64_t pc, Rule *rule)
{
    Dwarf_Op *ops = NULL;
    size_t count = 0;
    if (dwarf_frame_cfa(row, &ops, &count) != 0)
        return false;

    Expression rest = {ops, count};
    int64_t offset = 0;
    int64_t addend = 0;
    if (!take_register(&rest, &rule->base, &offset) || rule->base >= REGISTER_COUNT ||
        offset < INT32_MIN || offset > INT32_MAX - 8)
        return false;
    rule->kind = RULE_OFFSET;
    if (take(&rest, DW_OP_deref)) {
        rule->kind = RULE_INDIRECT;
        addend = take_addend(&rest);
    } else if (rest.count > 0 && !take_plt_push(&rest, pc, &offset)) {
        return false;
    }
    rule->offset = (int32_t)offset;
    rule->addend = (int16_t)addend;
    return rest.count == 0 && rule->addend == addend;
}

/* Where a row says that a register of the caller is. */
typedef struct {
    enum { UNDEFINED, UNCHANGED, AT_FRAME, AT_RBP, IS_FRAME, ELSEWHERE } kind;
    int64_t offset;
} RegisterLocation;

static RegisterLocation locate(Dwarf_Frame *row, int number)
{
    Dwarf_Op storage[3];
    Dwarf_Op *ops = NULL;
    size_t count = 0;
    RegisterLocation location = {.kind = ELSEWHERE};
    if (dwarf_frame_register(row, number, storage, &ops, &count) != 0)
        return location;
    if (count == 0)
        return (RegisterLocation){.kind = ops ? UNDEFINED : UNCHANGED};

    /* libdw starts every expression with the frame address, whether or not it is used. */
    Expression rest = {ops, count};
    uint8_t base = 0;
    if (!take(&rest, DW_OP_call_frame_cfa))
        return location;
    if (take_register(&rest, &base, &location.offset)) {
        location.kind = base == REGISTER_RBP ? AT_RBP : ELSEWHERE;
    } else {
        location.offset = take_addend(&rest);
        location.kind = take(&rest, DW_OP_stack_value) ? IS_FRAME : AT_FRAME;
    }
    return rest.count == 0 ? location : (RegisterLocation){.kind = ELSEWHERE};
}

static SavedRegister saved_register(Dwarf_Frame *row, int number, const Rule *rule)
{
    RegisterLocation location = locate(row, number);
    /* libdw 0.188 lists rax for rbx among the preserved registers, so it calls an rbx that the row
     * does not mention undefined. The ABI preserves it. */
    if (location.kind == UNCHANGED || (location.kind == UNDEFINED && number == REGISTER_RBX))
        return (SavedRegister){.kind = SAVED_NOT};

    /* GCC leaves "at rbp" standing in a realigned frame's epilogue, after rbp has been popped. */
    bool known =
        location.kind == AT_FRAME || (location.kind == AT_RBP && rule->base == REGISTER_RBP);
    if (!known || location.offset <= -SAVED_OFFSET_LIMIT || location.offset >= SAVED_OFFSET_LIMIT)
        return (SavedRegister){.kind = SAVED_LOST};
#pragma GCC diagnostic push /* C has no cast to a bit-field's width */
#pragma GCC diagnostic ignored "-Wconversion"
    return (SavedRegister){.kind = location.kind == AT_FRAME ? SAVED_AT_FRAME : SAVED_AT_RBP,
                           .offset = (int32_t)location.offset};
#pragma GCC diagnostic pop
}

static void note_saved_words(Dwarf_Frame *row, Rule *rule)
{
    static const uint8_t callee_saved[] = {CALLEE_SAVED_NUMBERS};
    for (size_t i = 0; i < sizeof callee_saved; i++) {
        const RegisterLocation location = locate(row, callee_saved[i]);
        if (location.kind == AT_FRAME)
            rule_note_saved_word(rule, location.offset);
    }
}

static bool reads_kernel_context(const Rule *rule)
{
    return rule->kind == RULE_INDIRECT && rule->base == REGISTER_RSP && rule->addend == 0 &&
           rule->offset == offsetof(ucontext_t, uc_mcontext.gregs[REG_RSP]);
}

Rule frame_rule(Dwarf_Frame *row, uint64_t pc)
{
    const Rule cut = {.kind = RULE_CUT};
    bool is_signal = false;
    int return_column = dwarf_frame_info(row, NULL, NULL, &is_signal);
    if (return_column < 0)
        return cut;
    RegisterLocation return_address = locate(row, return_column);
    if (return_address.kind == UNDEFINED)
        return (Rule){.kind = RULE_OUTERMOST};

    Rule rule = {0};
    if (!read_frame_address(row, pc, &rule))
        return cut;
    if (is_signal)
        return reads_kernel_context(&rule) ? (Rule){.kind = RULE_SIGNAL, .base = REGISTER_RSP}
                                           : cut;

    RegisterLocation stack_pointer = locate(row, REGISTER_RSP);
    if (return_address.kind != AT_FRAME || return_address.offset != -8 ||
        stack_pointer.kind != IS_FRAME || stack_pointer.offset != 0)
        return cut;
    rule.rbp = saved_register(row, REGISTER_RBP, &rule);
    rule.rbx = saved_register(row, REGISTER_RBX, &rule);
    note_saved_words(row, &rule);
    return rule;
}

bool frame_stub_origin(Dwarf_Frame *row, StubOrigin *origin)
{
    Dwarf_Op storage[3];
    Dwarf_Op *ops = NULL;
    size_t count = 0;
    Rule rule = {0};
    if (!read_frame_address(row, 0, &rule) ||
        dwarf_frame_register(row, REGISTER_PC, storage, &ops, &count) != 0)
        return false;
    Expression rest = {ops, count};
    if (!take(&rest, DW_OP_call_frame_cfa) || !take(&rest, DW_OP_const8u))
        return false;
    *origin = (StubOrigin){ops[1].number - 1, (uint32_t)rule.offset};
    return true;
}

Rule frame_rule_after_push(Rule rule, uint32_t pushed)
{
    if (rule.base == REGISTER_RSP)
        rule.offset += (int32_t)pushed;
    return rule;
}

Rule frame_entry_rule(void)
{
    return (Rule){.kind = RULE_OFFSET, .base = REGISTER_RSP, .offset = sizeof(uint64_t)};
}

Rule frame_rule_of_size(uint32_t size)
{
    Rule rule = frame_entry_rule();
    rule.offset += (int32_t)size;
    rule.rbp.kind = rule.rbx.kind = SAVED_LOST;
    return rule;
}

bool frame_is_at_entry(Rule rule)
{
    return rule.kind == RULE_OFFSET && rule.base == REGISTER_RSP && rule.offset == sizeof(uint64_t);
}

static bool is_saved_alike(SavedRegister a, SavedRegister b)
{
    return a.kind == b.kind && a.offset == b.offset;
}

bool frame_rules_agree(Rule a, Rule b)
{
    return a.kind != RULE_CUT && a.kind == b.kind && a.base == b.base && a.offset == b.offset &&
           a.addend == b.addend && a.saved_words == b.saved_words && is_saved_alike(a.rbp, b.rbp) &&
           is_saved_alike(a.rbx, b.rbx);
}

bool frame_is_below_stack(const Rule *rule, SavedRegister saved)
{
    return rule->kind == RULE_OFFSET && rule->base == REGISTER_RSP &&
           saved.kind == SAVED_AT_FRAME && rule->offset + saved.offset < 0;
}

SavedRegister *frame_saved_register(Rule *rule, int index)
{
    return index ? &rule->rbx : &rule->rbp;
}

uint64_t frame_callee_saved(const mcontext_t *context, int index)
{
    static const uint8_t places[CALLEE_SAVED_REGISTERS] = {REG_RBX, REG_RBP, REG_R12,
                                                           REG_R13, REG_R14, REG_R15};
    return (uint64_t)context->gregs[places[index]];
}

void frame_copy_sampled(mcontext_t *context, const uint64_t *registers)
{
    static const uint8_t places[SAMPLED_REGISTERS] = {
        REG_RAX, REG_RBX, REG_RCX, REG_RDX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_RIP,
        REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
    for (size_t i = 0; i < SAMPLED_REGISTERS; i++)
        context->gregs[places[i]] = (greg_t)registers[i];
}

/* Machine code, in which ? stands for any byte. */
typedef struct {
    const char *bytes;
    size_t size;
} CodePattern;

#define CODE(literal) ((CodePattern){literal, sizeof(literal) - 1})
#define ENDBR64 "\xf3\x0f\x1e\xfa"
#define CALL_DIRECT "\xe8????"
#define CALL_THROUGH_GOT "\xff\x15????"
#define FINALIZER                                          \
    "\x80\x3d????\0"     /* cmpb $0, completed */          \
    "\x75?"              /* jne */                         \
    "\x55"               /* push %rbp */                   \
    "\x48\x83\x3d????\0" /* cmpq $0, __cxa_finalize@GOT */ \
    "\x48\x89\xe5"       /* mov %rsp, %rbp */              \
    "\x74?"              /* je */                          \
    "\x48\x8b\x3d????"   /* mov __dso_handle, %rdi */

static bool code_matches(const uint8_t *code, CodePattern pattern)
{
    for (size_t i = 0; i < pattern.size; i++)
        if (pattern.bytes[i] != '?' && (uint8_t)pattern.bytes[i] != code[i])
            return false;
    return true;
}

bool frame_follows_clone(const uint8_t *code)
{
    static const char by_eax[] = "\x0f\x05\x85\xc0", by_rax[] = "\x0f\x05\x48\x85\xc0";
    return memmem(code, FRAME_CODE_BYTES, by_eax, sizeof by_eax - 1) ||
           memmem(code, FRAME_CODE_BYTES, by_rax, sizeof by_rax - 1);
}

size_t frame_match_finalizer(const uint8_t *code, Rule *rule)
{
    _Static_assert(sizeof(ENDBR64 FINALIZER CALL_THROUGH_GOT) - 1 <= FRAME_CODE_BYTES, "it fits");
    const CodePattern forms[] = {
        CODE(ENDBR64 FINALIZER CALL_DIRECT),
        CODE(ENDBR64 FINALIZER CALL_THROUGH_GOT),
        CODE(FINALIZER CALL_DIRECT),
        CODE(FINALIZER CALL_THROUGH_GOT),
    };
    for (size_t i = 0; i < sizeof forms / sizeof *forms; i++)
        if (code_matches(code + FRAME_CODE_BYTES - forms[i].size, forms[i])) {
            *rule = (Rule){RULE_OFFSET, REGISTER_RBP, .offset = 16, .rbp = {SAVED_AT_FRAME, -16}};
            return forms[i].size;
        }
    return 0;
}
