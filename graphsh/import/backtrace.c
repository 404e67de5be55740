#include "graphsh/import/backtrace.h"

typedef struct {
    const Backtrace *backtrace;
    Symbols *symbols;
    Stacks *stacks;
    StackFrameId innermost; /* so far */
    const Frame *caller;    /* of the next frame, or NULL */
} Pushing;

static bool is_unnamed_libc(const Symbol *symbol)
{
    return symbol->source == NAMED_BY_ADDRESS && symbol->is_in_libc;
}

/* An address in no known code: the unwinder has run off the stack, or the program is stripped. */
static bool is_nowhere(const Symbol *symbol)
{
    return symbol->source == NAMED_BY_ADDRESS && !*symbol->module;
}

static bool is_main(const Symbol *symbol)
{
    return strcmp(symbol->name, "::main") == 0;
}

/* The outermost of `count` frames, or a stand-in that is nothing in particular. */
static const Symbol *outermost(const Frame *frames, uint32_t count)
{
    static const Symbol none = {.name = "", .module = "", .is_in_libc = true};
    return count > 0 ? frames[count - 1].symbol : &none;
}

/* If libc's start-up code is outermost in frames[0..*count), leaves it out of *count and returns
 * the one name that stands for it; else NULL. */
static const char *fold_start_frames(const Frame *frames, uint32_t *count)
{
    uint32_t end = *count;
    while (is_nowhere(outermost(frames, end)) || outermost(frames, end)->starts == STARTS_PROCESS)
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
    const Symbol *root = outermost(frames, end);
    if (is_unnamed_libc(root) && is_main(outermost(frames, end - 1))) {
        *count = end - 1;
        return PROCESS_START_NAME;
    }
    bool cloned = root->starts == STARTS_CLONE || is_unnamed_libc(root);
    end -= cloned;
    bool starts_thread = outermost(frames, end)->starts == STARTS_THREAD;
    if (cloned && is_unnamed_libc(outermost(frames, end))) {
        /* Two nameless frames are known only by what they call: a start routine. */
        const Symbol *routine = outermost(frames, end - 1);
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
    const Symbol *root = outermost(backtrace->frames, count);
    return root->starts != STARTS_NOTHING || is_main(root) ||
           g_str_has_prefix(root->name, "runtime.goexit") ||
           g_str_has_prefix(root->name, "::ret_from_fork") ||
           fold_start_frames(backtrace->frames, &count);
}

static void push_site(Pushing *pushing, const TreeSite *site, uint64_t place)
{
    pushing->innermost = pushing->backtrace->is_path
                             ? stacks_push_path(pushing->stacks, pushing->innermost, site)
                             : stacks_push(pushing->stacks, pushing->innermost, site, place);
}

static void push_start(Pushing *pushing, const char *name)
{
    Symbol *symbol =
        symbols_find(pushing->symbols, span_of(name), span_of("libc.so.6"), NAME_VERBATIM);
    symbol->source = NAMED_BY_HEDDLE;
    push_site(pushing, &(TreeSite){.function = symbols_function(pushing->symbols, symbol, "")}, 0);
}

static void push_frame(Pushing *pushing, const Frame *frame)
{
    const Frame *caller = pushing->caller;
    TreeSite site = {.function = symbols_function(pushing->symbols, frame->symbol, frame->file)};
    uint64_t place = 0;
    if (caller) {
        site.call_file = caller->file;
        site.call_line = caller->line;
        if (frame->is_inlined && !frame->symbol->is_boundary)
            site.flags = FRAME_INLINED;
        /* The address of a frame whose callee is inlined is in that callee; the line has to do. */
        if (caller->has_address && !site.flags)
            place = caller->address;
        else
            place = (uint64_t)(caller->file ? g_str_hash(caller->file) : 0) << 32 | caller->line;
    }
    push_site(pushing, &site, place);
    pushing->caller = frame;
}

static bool is_cut(const Backtrace *backtrace)
{
    const Symbol *root = outermost(backtrace->frames, backtrace->count);
    return backtrace->count == 0 || (is_nowhere(root) && !backtrace->is_path) ||
           (backtrace->ended_early && !backtrace_reaches_start(backtrace));
}

/* Pushes what stands for the outermost frames, and returns how many are left. */
static uint32_t push_root(Pushing *pushing)
{
    const Backtrace *backtrace = pushing->backtrace;
    const Frame *frames = backtrace->frames;
    uint32_t count = backtrace->count;
    bool says_cut = strcmp(outermost(frames, count)->name, "::[cut]") == 0;
    const char *start = fold_start_frames(frames, &count);
    if (says_cut || (!start && is_cut(backtrace))) {
        pushing->innermost = stacks_cut_root(pushing->stacks);
        return count - says_cut;
    }
    if (!start && backtrace->is_path && outermost(frames, count)->source != NAMED_BY_ADDRESS) {
        push_frame(pushing, &frames[--count]);
        start = fold_start_frames(frames, &count);
    }
    if (start) {
        push_start(pushing, start);
        /* Start-up code calls from several places too: constructors, then main. */
        pushing->caller = &frames[count];
    }
    return count;
}

StackFrameId backtrace_push(const Backtrace *backtrace, Symbols *symbols, Stacks *stacks)
{
    Pushing pushing = {backtrace, symbols, stacks, NO_ID, NULL};
    const Frame *frames = backtrace->frames;
    for (uint32_t i = push_root(&pushing); i-- > 0;) {
        /* A fortified wrapper, or a part of the call that libc has inlined, is no second frame. */
        const Symbol *symbol = frames[i].symbol;
        if (i == 0 || !symbol->is_boundary || symbol->name != frames[i - 1].symbol->name)
            push_frame(&pushing, &frames[i]);
    }
    return pushing.innermost;
}
