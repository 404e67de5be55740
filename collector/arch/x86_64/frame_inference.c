/* Each instruction that nothing falls into may begin a function. From the nearest of those, every
 * path is followed, with what it does to the stack. A start is believed if it leads to the place,
 * never takes more off the stack than it has put there, and has the stack aligned at its calls. */
#include "frame_inference.h"

#include "common/arrays.h"
#include "decoder.h"

enum { WORD = 8, CALL_ALIGNMENT = 16, KEPT_REGISTERS = 6, MAX_STARTS = 256, UNKNOWN = -1 };

/* Depths are bytes below the frame address, so a function begins at WORD. */
typedef struct {
    size_t at;
    int32_t depth;                 /* of the stack pointer, or UNKNOWN */
    int32_t rbp_depth;             /* of where rbp points, or 0 if it is no frame pointer */
    int32_t saved[KEPT_REGISTERS]; /* of where each is saved, or 0 */
    bool has_called, has_entered_kernel;
    bool has_cleared_rbp; /* without saving it, which is how the ABI marks the outermost frame */
    bool is_outermost;
} FrameState;

/* rbp and rbx come first. */
static const ZydisRegister kept_registers[KEPT_REGISTERS] = {
    ZYDIS_REGISTER_RBP, ZYDIS_REGISTER_RBX, ZYDIS_REGISTER_R12,
    ZYDIS_REGISTER_R13, ZYDIS_REGISTER_R14, ZYDIS_REGISTER_R15};

static ZydisRegister whole_register(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER
               ? ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value)
               : ZYDIS_REGISTER_NONE;
}

static int32_t *saved_depth(FrameState *state, const ZydisDecodedOperand *operand)
{
    for (int i = 0; i < KEPT_REGISTERS; i++)
        if (whole_register(operand) == kept_registers[i])
            return &state->saved[i];
    return NULL;
}

static void deepen(FrameState *state, int64_t bytes)
{
    if (state->depth != UNKNOWN)
        state->depth = ABS(bytes) < 1 << 24 ? state->depth + (int32_t)bytes : UNKNOWN;
}

static int32_t depth_of_register(const FrameState *state, ZydisRegister name)
{
    return name == ZYDIS_REGISTER_RSP   ? state->depth
           : name == ZYDIS_REGISTER_RBP ? state->rbp_depth ?: UNKNOWN
                                        : UNKNOWN;
}

/* The depth that an instruction leaves in its first operand, or UNKNOWN. */
static int32_t depth_of_result(const FrameState *state, const Decoding *decoded)
{
    const ZydisDecodedOperand *source = &decoded->operands[1];
    const ZydisMnemonic mnemonic = decoded->is.mnemonic;
    FrameState result = {.depth = UNKNOWN};
    if (mnemonic == ZYDIS_MNEMONIC_MOV) {
        result.depth = depth_of_register(state, whole_register(source));
    } else if (mnemonic == ZYDIS_MNEMONIC_LEA && source->mem.index == ZYDIS_REGISTER_NONE) {
        result.depth = depth_of_register(state, source->mem.base);
        deepen(&result, -source->mem.disp.value);
    } else if ((mnemonic == ZYDIS_MNEMONIC_SUB || mnemonic == ZYDIS_MNEMONIC_ADD) &&
               source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        result.depth = depth_of_register(state, whole_register(decoded->operands));
        deepen(&result,
               mnemonic == ZYDIS_MNEMONIC_SUB ? source->imm.value.s : -source->imm.value.s);
    }
    return result.depth;
}

static void apply_write(FrameState *state, const Decoding *decoded)
{
    const ZydisRegister target = whole_register(decoded->operands);
    if (target == ZYDIS_REGISTER_RSP) {
        state->depth = depth_of_result(state, decoded);
    } else if (target == ZYDIS_REGISTER_RBP) {
        const bool clears = !state->saved[0] && !state->has_called &&
                            decoded->is.mnemonic == ZYDIS_MNEMONIC_XOR &&
                            whole_register(&decoded->operands[1]) == ZYDIS_REGISTER_RBP;
        state->has_cleared_rbp |= clears;
        /* The child of a clone is on another stack. */
        if (clears && state->has_entered_kernel)
            state->depth = UNKNOWN;
        state->rbp_depth = MAX(depth_of_result(state, decoded), 0);
    }
}

static void apply(FrameState *state, const Decoding *decoded)
{
    const ZydisMnemonic mnemonic = decoded->is.mnemonic;
    int32_t *saved = saved_depth(state, decoded->operands);
    state->has_entered_kernel |= mnemonic == ZYDIS_MNEMONIC_SYSCALL;
    if (mnemonic == ZYDIS_MNEMONIC_PUSH || mnemonic == ZYDIS_MNEMONIC_PUSHFQ) {
        deepen(state, WORD);
        if (saved && !*saved && state->depth != UNKNOWN)
            *saved = state->depth;
    } else if (mnemonic == ZYDIS_MNEMONIC_POP || mnemonic == ZYDIS_MNEMONIC_POPFQ ||
               mnemonic == ZYDIS_MNEMONIC_LEAVE) {
        if (mnemonic == ZYDIS_MNEMONIC_LEAVE) {
            state->depth = depth_of_register(state, ZYDIS_REGISTER_RBP);
            saved = &state->saved[0];
        }
        if (saved && *saved == state->depth)
            *saved = 0;
        if (saved == &state->saved[0])
            state->rbp_depth = 0;
        deepen(state, -WORD);
    } else if (decoded->is.operand_count_visible &&
               decoded->operands[0].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) {
        apply_write(state, decoded);
    }
}

static bool ends_path(const Decoding *decoded)
{
    return decoded->is.meta.category == ZYDIS_CATEGORY_RET ||
           decoded->is.meta.category == ZYDIS_CATEGORY_UNCOND_BR ||
           decoded->is.mnemonic == ZYDIS_MNEMONIC_HLT || decoded->is.mnemonic == ZYDIS_MNEMONIC_UD2;
}

typedef struct {
    const uint8_t *code;
    size_t size, place;
    bool interrupted;
    size_t start;
    uint8_t *seen;
    GArray *branches, *returns; /* FrameState: paths yet to be followed, the latter after calls */
    FrameState found;           /* its `at` is 0 until the place is reached */
    bool is_refuted, is_confirmed;
    bool varies; /* some path moves the stack pointer by an unknown amount, as alloca does */
} Search;

/* _start aligns the stack and calls; a clone's child calls the function that it was given. */
static void meet_call(Search *search, FrameState state, bool is_indirect)
{
    state.is_outermost = state.has_cleared_rbp && !state.has_called && state.depth == UNKNOWN &&
                         (is_indirect || !state.has_entered_kernel);
    const bool is_sound = state.is_outermost || state.depth % CALL_ALIGNMENT == 0 ||
                          (state.depth == UNKNOWN && state.rbp_depth);
    search->is_confirmed |= is_sound && !state.has_called;
    if (is_sound && !search->interrupted && state.at == search->place)
        search->found = state;
    state.has_called = true;
    if (!state.is_outermost)
        g_array_append_val(search->returns, state);
}

static void follow_path(Search *search, FrameState state)
{
    Decoding decoded;
    while (state.at < search->size && !search->seen[state.at] &&
           decode(search->code + state.at, search->size - state.at, &decoded)) {
        const ZydisInstructionCategory category = decoded.is.meta.category;
        search->seen[state.at] = true;
        if (search->interrupted && state.at == search->place)
            search->found = state;
        state.at += decoded.is.length;
        if (category == ZYDIS_CATEGORY_CALL) {
            meet_call(search, state, decoded.operands[0].type != ZYDIS_OPERAND_TYPE_IMMEDIATE);
            return;
        }
        apply(&state, &decoded);
        search->varies |= state.depth == UNKNOWN;
        const bool returns = category == ZYDIS_CATEGORY_RET;
        search->is_confirmed |= returns && state.depth == WORD;
        search->is_refuted |= !state.has_called && returns && state.depth != WORD;
        search->is_refuted |= state.depth != UNKNOWN && state.depth < WORD;
        if ((category == ZYDIS_CATEGORY_COND_BR || category == ZYDIS_CATEGORY_UNCOND_BR) &&
            decoded.operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
            FrameState branch = state;
            branch.at += (size_t)decoded.operands[0].imm.value.s;
            /* So far away, it is a tail call. */
            search->is_confirmed |= branch.at >= search->size && state.depth == WORD &&
                                    category == ZYDIS_CATEGORY_UNCOND_BR;
            g_array_append_val(search->branches, branch);
        }
        if (ends_path(&decoded))
            return;
    }
}

/* A call may never return, and other code then follows it. So paths with fewer calls go first. */
static bool try_start(Search *search)
{
    g_autofree uint8_t *seen = search->seen = g_malloc0(search->size);
    g_autoptr(GArray) branches = search->branches = ARRAY_OF(FrameState);
    g_autoptr(GArray) returns = search->returns = ARRAY_OF(FrameState);
    g_array_append_vals(branches, &(FrameState){search->start, .depth = WORD}, 1);
    for (guint branch = 0, call = 0;
         !search->is_refuted && (branch < branches->len || call < returns->len);)
        follow_path(search, branch < branches->len ? g_array_index(branches, FrameState, branch++)
                                                   : g_array_index(returns, FrameState, call++));
    return search->found.at && !search->is_refuted &&
           (search->is_confirmed || !search->interrupted);
}

static SavedRegister saved_at(int32_t depth)
{
    return (SavedRegister){depth ? SAVED_AT_FRAME : SAVED_NOT, -(depth & 0xffffff)};
}

static Rule rule_of(const FrameState *state, bool varies)
{
    if (state->is_outermost)
        return (Rule){.kind = RULE_OUTERMOST};
    const bool by_rbp = state->depth == UNKNOWN || (varies && state->rbp_depth == 2 * WORD);
    if (by_rbp && !state->rbp_depth)
        return (Rule){.kind = RULE_CUT};
    Rule rule = {RULE_OFFSET, by_rbp ? REGISTER_RBP : REGISTER_RSP,
                 .offset = by_rbp ? state->rbp_depth : state->depth,
                 .rbp = saved_at(state->saved[0]), .rbx = saved_at(state->saved[1])};
    for (int i = 0; i < KEPT_REGISTERS; i++) {
        const int32_t bit = state->saved[i] / WORD - 2;
        if (bit >= 0 && bit < 8 * (int)sizeof rule.saved_words)
            rule.saved_words |= (uint16_t)(1 << bit);
    }
    return rule;
}

/* Ascending. Decoding may begin within an instruction, but soon falls into step. */
static GArray *find_starts(const uint8_t *code, size_t size, size_t end)
{
    GArray *starts = ARRAY_OF(size_t);
    bool may_start = true;
    Decoding decoded;
    for (size_t at = 0; at <= end;) {
        if (!decode(code + at, size - at, &decoded)) {
            at++;
            continue;
        }
        if (decoded.is.mnemonic != ZYDIS_MNEMONIC_NOP &&
            decoded.is.mnemonic != ZYDIS_MNEMONIC_INT3) {
            if (may_start)
                g_array_append_val(starts, at);
            may_start = ends_path(&decoded) || decoded.is.meta.category == ZYDIS_CATEGORY_CALL;
        }
        at += decoded.is.length;
    }
    return starts;
}

InferredFrame frame_infer(const uint8_t *code, size_t size, size_t at, bool interrupted)
{
    static const uint8_t sigreturn[] = {0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05};
    if (size - at >= sizeof sigreturn && memcmp(code + at, sigreturn, sizeof sigreturn) == 0)
        return (InferredFrame){{.kind = RULE_SIGNAL}, at};
    g_autoptr(GArray) starts = find_starts(code, size, at - !interrupted);
    for (guint i = starts->len; i-- > 0 && starts->len - i <= MAX_STARTS;) {
        Search search = {code, size, at, interrupted, .start = g_array_index(starts, size_t, i)};
        if (try_start(&search))
            return (InferredFrame){rule_of(&search.found, search.varies), search.start};
    }
    return (InferredFrame){{.kind = RULE_CUT}, at - !interrupted};
}
