/* Each instruction that nothing falls into may begin a function. From the nearest of those, every
 * path is followed, with what it does to the stack. A start is believed if it leads to the place,
 * never takes more off the stack than it has put there, saves its caller's registers before it
 * changes them, and has the stack aligned at its calls.
 * A call may never return, and another function, or the cold part of one, then follows it. So a
 * path ends where it falls into a place that only other code calls or jumps to. */
#include "frame_inference.h"

#include "common/arrays.h"
#include "decoder.h"

enum { WORD = 8, CALL_ALIGNMENT = 16, KEPT_REGISTERS = 6, MAX_STARTS = 256, UNKNOWN = -1 };
enum { LOST = -1 };
/* How much code is looked at on either side of the place. */
enum { REACH = 8192 };

struct FrameInference {
    GBytes *code;
    uint8_t *entered; /* a bit for each byte of it */
};

/* Calls lead to functions. Linkers put cold parts first, so a jump to one goes back, and the jump
 * from it goes forward. Bytes that only look like these do no more than cut a stack. */
FrameInference *frame_inference_new(GBytes *code)
{
    size_t size;
    const uint8_t *bytes = g_bytes_get_data(code, &size);
    const FrameInference inference = {g_bytes_ref(code), g_malloc0(size / 8 + 1)};
    for (size_t at = 1; at + 5 <= size; at++) {
        const bool calls = bytes[at] == 0xe8;
        if (!calls && bytes[at] != 0xe9 && !(bytes[at - 1] == 0x0f && bytes[at] >> 4 == 8))
            continue;
        int32_t distance;
        memcpy(&distance, bytes + at + 1, sizeof distance);
        const size_t target = at + 5 + (size_t)distance;
        if (target < size && (calls || distance < 0))
            inference.entered[target / 8] |= (uint8_t)(1 << target % 8);
    }
    return g_memdup2(&inference, sizeof inference);
}

void frame_inference_free(FrameInference *inference)
{
    g_bytes_unref(inference->code);
    g_free(inference->entered);
    g_free(inference);
}

/* Depths are bytes below the frame address, so a function begins at WORD. */
typedef struct {
    size_t at;
    int32_t depth;                 /* of the stack pointer, or UNKNOWN */
    int32_t rbp_depth;             /* of where rbp points, or 0 if it is no frame pointer */
    int32_t saved[KEPT_REGISTERS]; /* of where each is saved, 0 if it is untouched, or LOST */
    bool has_called, has_entered_kernel;
    bool has_just_called; /* it has taken no branch since */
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

/* The depth of the address in a memory operand, or UNKNOWN. */
static int32_t depth_of_address(const FrameState *state, const ZydisDecodedOperand *operand)
{
    if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.index != ZYDIS_REGISTER_NONE)
        return UNKNOWN;
    FrameState result = {.depth = depth_of_register(state, operand->mem.base)};
    deepen(&result, -operand->mem.disp.value);
    return result.depth;
}

/* The depth that an instruction leaves in its first operand, or UNKNOWN. */
static int32_t depth_of_result(const FrameState *state, const Decoding *decoded)
{
    const ZydisDecodedOperand *source = &decoded->operands[1];
    const ZydisMnemonic mnemonic = decoded->is.mnemonic;
    FrameState result = {.depth = UNKNOWN};
    if (mnemonic == ZYDIS_MNEMONIC_MOV) {
        result.depth = depth_of_register(state, whole_register(source));
    } else if (mnemonic == ZYDIS_MNEMONIC_LEA) {
        result.depth = depth_of_address(state, source);
    } else if ((mnemonic == ZYDIS_MNEMONIC_SUB || mnemonic == ZYDIS_MNEMONIC_ADD) &&
               source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        result.depth = depth_of_register(state, whole_register(decoded->operands));
        deepen(&result,
               mnemonic == ZYDIS_MNEMONIC_SUB ? source->imm.value.s : -source->imm.value.s);
    }
    return result.depth;
}

/* A register's first copy on the stack is its caller's value. */
static void note_store(int32_t *saved, int32_t depth)
{
    if (saved && !*saved && depth > WORD)
        *saved = depth;
}

/* `depth` is where the register's new value comes from, or UNKNOWN. */
static void note_load(int32_t *saved, int32_t depth)
{
    if (saved && !*saved)
        *saved = LOST;
    else if (saved && *saved == depth && depth > WORD)
        *saved = 0;
}

/* GCC 16 saves and restores registers with moves, each only on the paths that use it. */
static void apply_write(FrameState *state, const Decoding *decoded)
{
    const ZydisDecodedOperand *operands = decoded->operands;
    const ZydisRegister target = whole_register(operands);
    const bool moves_word =
        decoded->is.mnemonic == ZYDIS_MNEMONIC_MOV && operands->size == 8 * WORD;
    const bool was_rbp_untouched = !state->saved[0];
    if (moves_word)
        note_store(saved_depth(state, &operands[1]), depth_of_address(state, operands));
    note_load(saved_depth(state, operands),
              moves_word ? depth_of_address(state, &operands[1]) : UNKNOWN);
    if (target == ZYDIS_REGISTER_RSP) {
        state->depth = depth_of_result(state, decoded);
    } else if (target == ZYDIS_REGISTER_RBP) {
        const bool clears = was_rbp_untouched && !state->has_called &&
                            decoded->is.mnemonic == ZYDIS_MNEMONIC_XOR &&
                            whole_register(&operands[1]) == ZYDIS_REGISTER_RBP;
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
        note_store(saved, state->depth);
    } else if (mnemonic == ZYDIS_MNEMONIC_POP || mnemonic == ZYDIS_MNEMONIC_POPFQ ||
               mnemonic == ZYDIS_MNEMONIC_LEAVE) {
        if (mnemonic == ZYDIS_MNEMONIC_LEAVE) {
            state->depth = depth_of_register(state, ZYDIS_REGISTER_RBP);
            saved = &state->saved[0];
        }
        note_load(saved, state->depth);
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
    const FrameInference *inference;
    size_t base; /* the offset of `code` in the whole */
    const uint8_t *code;
    size_t size, place;
    bool interrupted;
    size_t start;
    uint8_t *seen;
    int32_t *own_targets;       /* the depth at which a branch first led there, or 0 */
    bool knows_targets;         /* all paths have been followed once */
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
    state.has_called = state.has_just_called = true;
    if (!state.is_outermost)
        g_array_append_val(search->returns, state);
}

/* A branch that comes with another depth was met in a function that the path had fallen into. */
static bool is_foreign_entry(const Search *search, const FrameState *state)
{
    const size_t place = search->base + state->at;
    const int32_t depth = search->own_targets[state->at];
    const bool is_own =
        depth == state->depth || depth == UNKNOWN || (depth && state->depth == UNKNOWN);
    return search->knows_targets && !is_own &&
           search->inference->entered[place / 8] >> place % 8 & 1;
}

static void follow_path(Search *search, FrameState state)
{
    Decoding decoded;
    while (state.at < search->size && !search->seen[state.at] &&
           !(state.has_just_called && is_foreign_entry(search, &state)) &&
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
            branch.has_just_called = false;
            if (branch.at < search->size && !search->own_targets[branch.at])
                search->own_targets[branch.at] = state.depth;
            /* So far away, it is a tail call. */
            search->is_confirmed |= branch.at >= search->size && state.depth == WORD &&
                                    category == ZYDIS_CATEGORY_UNCOND_BR;
            g_array_append_val(search->branches, branch);
        }
        if (ends_path(&decoded))
            return;
    }
}

static bool keeps_callers_registers(const FrameState *state)
{
    for (int i = 0; i < KEPT_REGISTERS; i++)
        if (state->saved[i] == LOST)
            return state->is_outermost;
    return true;
}

/* Paths with fewer calls go first, as they are the surer. */
static bool follow_paths(Search *search)
{
    g_autofree uint8_t *seen = search->seen = g_malloc0(search->size);
    g_autoptr(GArray) branches = search->branches = ARRAY_OF(FrameState);
    g_autoptr(GArray) returns = search->returns = ARRAY_OF(FrameState);
    g_array_append_vals(branches, &(FrameState){search->start, .depth = WORD}, 1);
    for (guint branch = 0, call = 0;
         !search->is_refuted && (branch < branches->len || call < returns->len);)
        follow_path(search, branch < branches->len ? g_array_index(branches, FrameState, branch++)
                                                   : g_array_index(returns, FrameState, call++));
    return search->found.at && !search->is_refuted && keeps_callers_registers(&search->found) &&
           (search->is_confirmed || !search->interrupted);
}

static bool try_start(Search *search)
{
    g_autofree int32_t *own_targets = search->own_targets = g_new0(int32_t, search->size);
    Search first = *search;
    search->knows_targets = true;
    return follow_paths(&first) && follow_paths(search);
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

InferredFrame frame_infer(const FrameInference *inference, size_t at, bool interrupted)
{
    const size_t base = at - MIN(at, REACH), place = at - base;
    const size_t size = MIN(at + REACH, g_bytes_get_size(inference->code)) - base;
    const uint8_t *code = (const uint8_t *)g_bytes_get_data(inference->code, NULL) + base;
    static const uint8_t sigreturn[] = {0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05};
    if (size - place >= sizeof sigreturn && memcmp(code + place, sigreturn, sizeof sigreturn) == 0)
        return (InferredFrame){{.kind = RULE_SIGNAL}, at};
    g_autoptr(GArray) starts = find_starts(code, size, place - !interrupted);
    for (guint i = starts->len; i-- > 0 && starts->len - i <= MAX_STARTS;) {
        Search search = {inference,
                         base,
                         code,
                         size,
                         place,
                         interrupted,
                         .start = g_array_index(starts, size_t, i)};
        if (try_start(&search))
            return (InferredFrame){rule_of(&search.found, search.varies), base + search.start};
    }
    return (InferredFrame){{.kind = RULE_CUT}, at - !interrupted};
}
