#include "graphsh/import/backtrace.h"

typedef struct {
    const Backtrace *backtrace;
    Symbols *symbols;
    Stacks *stacks;
    StackFrameId innermost;  /* so far */
    const TextFrame *caller; /* of the next frame, or NULL */
} Pusher;

static bool is_unnamed_libc(const TextSymbol *symbol)
{
    return symbol->source == NAMED_BY_ADDRESS && symbol->is_in_libc;
}

/* An address in no known code: the unwinder has run off the stack, or the program is stripped. */
static bool is_unknown(const TextSymbol *symbol)
{
    return symbol->source == NAMED_BY_ADDRESS && !*symbol->module;
}

static bool is_main(const TextSymbol *symbol)
{
    return strcmp(symbol->name, "::main") == 0;
}

/* The outermost of `count` frames, or an empty frame if there is none. */
static const TextSymbol *outermost(const TextFrame *frames, uint32_t count)
{
    static const TextSymbol none = {.name = "", .module = "", .is_in_libc = true};
    return count > 0 ? frames[count - 1].symbol : &none;
}

/* If libc's start-up code is outermost in frames[0..*count), leaves it out of *count and returns
 * the one name that stands for it; else NULL. */
static const char *fold_start_frames(const TextFrame *frames, uint32_t *count)
{
    uint32_t end = *count;
    while (is_unknown(outermost(frames, end)) || outermost(frames, end)->starts == STARTS_PROCESS)
        end--;
    /* A stripped program's _start has no name. */
    if (outermost(frames, end)->source == NAMED_BY_ADDRESS &&
        outermost(frames, end - 1)->starts == STARTS_MAIN)
        end--;
    if (outermost(frames, end)->starts == STARTS_MAIN) {
        while (outermost(frames, end)->starts == STARTS_MAIN)
            end--;
        *count = end - is_unnamed_libc(outermost(frames, end));
        return PROCESS_START_NAME;
    }
    const TextSymbol *root = outermost(frames, end);
    if (is_unnamed_libc(root) && is_main(outermost(frames, end - 1))) {
        *count = end - 1;
        return PROCESS_START_NAME;
    }
    bool cloned = root->starts == STARTS_CLONE || is_unnamed_libc(root);
    end -= cloned;
    bool starts_thread = outermost(frames, end)->starts == STARTS_THREAD;
    if (cloned && is_unnamed_libc(outermost(frames, end))) {
        /* Two frames without names are recognised by calling a start routine. */
        const TextSymbol *routine = outermost(frames, end - 1);
        starts_thread =
            root->starts == STARTS_CLONE || (!routine->is_in_libc && !routine->is_in_kernel);
    }
    if (!starts_thread)
        return NULL;
    *count = end - 1;
    return THREAD_START_NAME;
}

bool backtrace_reaches_start(const Backtrace *backtrace)
{
    uint32_t count = backtrace->count;
    const TextSymbol *root = outermost(backtrace->frames, count);
    return root->starts != STARTS_NOTHING || is_main(root) ||
           g_str_has_prefix(root->name, "runtime.goexit") ||
           g_str_has_prefix(root->name, "::ret_from_fork") ||
           fold_start_frames(backtrace->frames, &count);
}

static void push_site(Pusher *pusher, const TreeSite *site, uint64_t place)
{
    pusher->innermost = pusher->backtrace->is_path
                            ? stacks_push_path(pusher->stacks, pusher->innermost, site)
                            : stacks_push(pusher->stacks, pusher->innermost, site, place);
}

static void push_start(Pusher *pusher, const char *name)
{
    TextSymbol *symbol =
        symbols_find(pusher->symbols, span_of(name), span_of("libc.so.6"), NAME_VERBATIM);
    symbol->source = NAMED_BY_HEDDLE;
    push_site(pusher, &(TreeSite){.function = symbols_function(pusher->symbols, symbol, "")}, 0);
}

static void push_frame(Pusher *pusher, const TextFrame *frame)
{
    const TextFrame *caller = pusher->caller;
    TreeSite site = {.function = symbols_function(pusher->symbols, frame->symbol, frame->file)};
    uint64_t place = 0;
    if (caller) {
        site.call_file = caller->file;
        site.call_line = caller->line;
        if (frame->is_inlined && !frame->symbol->is_boundary)
            site.flags = FRAME_INLINED;
        /* If the callee is inlined, the address lies in it, so the line is used instead. */
        if (caller->has_address && !site.flags)
            place = caller->address;
        else
            place = (uint64_t)(caller->file ? g_str_hash(caller->file) : 0) << 32 | caller->line;
    }
    push_site(pusher, &site, place);
    pusher->caller = frame;
}

static bool is_cut(const Backtrace *backtrace)
{
    const TextSymbol *root = outermost(backtrace->frames, backtrace->count);
    return backtrace->count == 0 || (is_unknown(root) && !backtrace->is_path) ||
           (backtrace->ended_early && !backtrace_reaches_start(backtrace));
}

/* Pushes what stands for the outermost frames, and returns how many are left. */
static uint32_t push_root(Pusher *pusher)
{
    const Backtrace *backtrace = pusher->backtrace;
    const TextFrame *frames = backtrace->frames;
    uint32_t count = backtrace->count;
    bool says_cut = strcmp(outermost(frames, count)->name, "::[cut]") == 0;
    const char *start = fold_start_frames(frames, &count);
    if (says_cut || (!start && is_cut(backtrace))) {
        pusher->innermost = stacks_cut_root(pusher->stacks);
        return count - says_cut;
    }
    if (!start && backtrace->is_path && outermost(frames, count)->source != NAMED_BY_ADDRESS) {
        push_frame(pusher, &frames[--count]);
        start = fold_start_frames(frames, &count);
    }
    if (start) {
        push_start(pusher, start);
        /* Start-up code calls from several places too: constructors, then main. */
        pusher->caller = &frames[count];
    }
    return count;
}

StackFrameId backtrace_push(const Backtrace *backtrace, Symbols *symbols, Stacks *stacks)
{
    Pusher pusher = {backtrace, symbols, stacks, NO_ID, NULL};
    const TextFrame *frames = backtrace->frames;
    for (uint32_t i = push_root(&pusher); i-- > 0;) {
        /* A fortified wrapper, or a part of the call that libc has inlined, is no second frame. */
        const TextSymbol *symbol = frames[i].symbol;
        if (i == 0 || !symbol->is_boundary || symbol->name != frames[i - 1].symbol->name)
            push_frame(&pusher, &frames[i]);
    }
    return pusher.innermost;
}
