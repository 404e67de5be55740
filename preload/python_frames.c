#include "preload/python_frames.h"

#include "preload/digest_table.h"
#include "preload/kernel.h"
#include "preload/python_runtime.h"
#include "preload/thread.h"

enum { GIL_LAST_HOLDER = 8 };

/* A site that stands for no frame, and the seeds that keep the table's kinds of keys apart. */
enum { SITE_LEFT_OUT = 1, OF_INSTRUCTION = 1, OF_LINE, OF_THREAD };

typedef struct {
    uint32_t count;
    CPythonItem items[];
} KeptFrames;

/* Only the GIL's holder changes these. */
static DigestTable table;
static Arena arena = {.is_optional = true};
static bool is_full;
static _Atomic uintptr_t holder; /* its thread pointer, or 0 */
static _Atomic uint32_t epoch = 1;

static uint64_t load_directly(__attribute__((unused)) CPythonMemory *memory, uint64_t address,
                              size_t bytes)
{
    typedef uint64_t __attribute__((aligned(1), may_alias)) Unaligned;
    if (bytes == sizeof(uint64_t))
        return *(const Unaligned *)address;
    uint64_t value = 0;
    while (bytes-- > 0)
        value = value << 8 | ((const uint8_t *)address)[bytes];
    return value;
}

/* Asks the kernel about each page. None can go meanwhile, as freeing one takes the GIL. */
typedef struct {
    CPythonMemory memory; /* first, so that load_carefully can find the rest */
    uintptr_t readable_pages[8];
} CarefulMemory;

static bool is_readable(CarefulMemory *careful, uintptr_t address)
{
    const uintptr_t page = address / PAGE_BYTES;
    uintptr_t *known = &careful->readable_pages[page % (sizeof careful->readable_pages / 8)];
    if (!page || (*known != page && !kernel_can_read(address)))
        return false;
    *known = page;
    return true;
}

static uint64_t load_carefully(CPythonMemory *memory, uint64_t address, size_t bytes)
{
    CarefulMemory *careful = (CarefulMemory *)memory;
    memory->failed = memory->failed || !is_readable(careful, address) ||
                     !is_readable(careful, address + bytes - 1);
    return memory->failed ? 0 : load_directly(memory, address, bytes);
}

INLINE CarefulMemory careful_memory(void)
{
    return (CarefulMemory){
        .memory = {python_runtime.layout, python_runtime.code_type, .load = load_carefully}};
}

INLINE uint64_t digest_instruction(CPythonMemory *memory, uint64_t address)
{
    const CPythonFrame frame = cpython_frame(memory, address);
    return digest_add(cpython_digest_function(memory, &frame) + OF_INSTRUCTION, frame.instruction);
}

/* CPython 3.11 unlinks a frame only after it has freed what the frame refers to. A group's first
 * frame has no saved stack pointer while it runs, and has one by then. */
INLINE bool may_be_returning(CPythonMemory *memory, uint64_t frame)
{
    return !memory->layout->has_entry_frames &&
           (int32_t)cpython_word(memory, frame + PY_FRAME_STACK_TOP) >= 0;
}

/* With direct loads, it fails where those would not be safe. */
INLINE PythonFrames digest_frames(CPythonMemory *memory, uint64_t thread_state, bool is_direct)
{
    PythonFrames frames = {OF_THREAD, 0};
    CPythonCursor cursor = cpython_begin(memory, thread_state);
    bool begins_group = true;
    for (uint32_t i = 0; i < CPYTHON_MAX_STEPS && !memory->failed; i++) {
        const CPythonStep step = cpython_step(memory, &cursor);
        if (step.anchor) {
            frames.first_anchor = frames.first_anchor ?: step.anchor;
            frames.digest = digest_add(frames.digest, step.anchor - frames.first_anchor);
        } else if (!step.frame) {
            return frames.first_anchor && !memory->failed ? frames : (PythonFrames){0};
        } else if (is_direct && begins_group && may_be_returning(memory, step.frame)) {
            memory->failed = true;
        } else {
            frames.digest = digest_add(frames.digest, digest_instruction(memory, step.frame));
        }
        begins_group = step.anchor;
    }
    return (PythonFrames){0};
}

static bool remember(uint64_t digest, uint64_t value)
{
    is_full = is_full || !digest_table_add(&table, &arena, digest, value);
    return !is_full;
}

/* A line is one site, since the interpreter rewrites a call's instructions as it warms up. */
static uint32_t define_site(CPythonMemory *memory, uint64_t address)
{
    static CPythonPlace place;
    const CPythonFrame frame = cpython_frame(memory, address);
    const size_t bytes = cpython_describe(memory, &frame, &place);
    if (!bytes)
        return memory->failed ? 0 : SITE_LEFT_OUT;
    const uint64_t digest =
        digest_add(cpython_digest_function(memory, &frame) + OF_LINE, place.line);
    const uint32_t known = (uint32_t)digest_table_get(&table, digest);
    if (known)
        return known;
    const uint32_t site = new_site();
    const Slot note = {.kind = SLOT_PYTHON_SITE, .stack = site, .value = bytes};
    return ring_note(note, &place) && remember(digest, site) ? site : 0;
}

/* 0 if the collector could not be told of it. */
static uint32_t site_of(CPythonMemory *memory, uint64_t frame)
{
    const uint64_t digest = digest_instruction(memory, frame);
    uint32_t site = (uint32_t)digest_table_get(&table, digest);
    if (!site && (site = define_site(memory, frame)))
        remember(digest, site);
    return site;
}

static bool list_items(uint64_t thread_state, uint64_t first_anchor, CPythonItem *items,
                       uint32_t *count)
{
    CarefulMemory careful = careful_memory();
    CPythonCursor cursor = cpython_begin(&careful.memory, thread_state);
    for (uint32_t i = 0; i < CPYTHON_MAX_STEPS; i++) {
        const CPythonStep step = cpython_step(&careful.memory, &cursor);
        if (!step.frame && !step.anchor)
            return !careful.memory.failed;
        const uint32_t site = step.frame ? site_of(&careful.memory, step.frame) : 0;
        if (step.frame && !site)
            return false;
        if (site != SITE_LEFT_OUT)
            items[(*count)++] = (CPythonItem){site, (uint32_t)(step.anchor - first_anchor)};
    }
    return false;
}

static bool keep_frames(uint64_t thread_state, PythonFrames frames)
{
    static CPythonItem items[CPYTHON_MAX_STEPS];
    HOLD_SIGNALS;
    if (!thread_join())
        return false;
    const uint64_t since = ring_now();
    uint32_t count = 0;
    if (!list_items(thread_state, frames.first_anchor, items, &count))
        return false;
    ring_note_stall(since);
    KeptFrames *kept = arena_take(&arena, sizeof *kept + count * sizeof *items);
    is_full |= !kept;
    for (; kept && kept->count < count; kept->count++)
        kept->items[kept->count] = items[kept->count];
    return remember(frames.digest, (uintptr_t)kept);
}

__attribute__((noinline)) static PythonFrames digest_carefully(uint64_t thread_state)
{
    CarefulMemory careful = careful_memory();
    return digest_frames(&careful.memory, thread_state, false);
}

INLINE bool digest_directly(const CPythonLayout *layout, uint64_t thread_state,
                            PythonFrames *frames)
{
    CPythonMemory direct = {layout, python_runtime.code_type, .load = load_directly};
    *frames = digest_frames(&direct, thread_state, true);
    return !direct.failed;
}

/* It runs at every call, so each version has a copy in which the offsets are constants. */
__attribute__((noinline)) static bool digest_quickly(uint64_t thread_state, PythonFrames *frames)
{
    const uint8_t minor = python_runtime.layout->minor;
    _Static_assert(sizeof CPYTHON_LAYOUTS == 4 * sizeof *CPYTHON_LAYOUTS, "each is below");
    if (minor == CPYTHON_LAYOUTS[0].minor)
        return digest_directly(&CPYTHON_LAYOUTS[0], thread_state, frames);
    if (minor == CPYTHON_LAYOUTS[1].minor)
        return digest_directly(&CPYTHON_LAYOUTS[1], thread_state, frames);
    if (minor == CPYTHON_LAYOUTS[2].minor)
        return digest_directly(&CPYTHON_LAYOUTS[2], thread_state, frames);
    return digest_directly(&CPYTHON_LAYOUTS[3], thread_state, frames);
}

static PythonFrames read_frames(bool may_be_changing)
{
    const uintptr_t gil = RELAXED(python_runtime.gil);
    const uint64_t thread_state = gil ? python_runtime.own_thread_state() : 0;
    /* Any other may have been freed by another thread, and so may all once shutdown has begun. */
    if (!thread_state || thread_state != *(const uint64_t *)(gil + GIL_LAST_HOLDER) ||
        python_runtime.is_finalizing())
        return (PythonFrames){0};
    PythonFrames frames = {0};
    if (may_be_changing || !digest_quickly(thread_state, &frames))
        frames = digest_carefully(thread_state);
    const bool is_known = !frames.digest || digest_table_get(&table, frames.digest);
    return is_known || (!is_full && keep_frames(thread_state, frames)) ? frames : (PythonFrames){0};
}

bool python_frames_are_running(void)
{
    return RELAXED(holder) == cpu_thread_pointer();
}

PythonFrames python_frames_now(bool may_be_changing)
{
    if (!watching(WATCH_PYTHON) || !self.ring)
        return (PythonFrames){0};
    if (python_frames_are_running())
        return read_frames(may_be_changing);
    const ReleasedGil *released = &self.ring->gil;
    return released->epoch == RELAXED(epoch) ? released->frames : (PythonFrames){0};
}

CPythonGroups python_frames_groups(PythonFrames frames)
{
    /* The digest has been in shared memory, and may now be that of a site. */
    const uint64_t value = digest_table_get(&table, frames.digest);
    const KeptFrames *kept = value > UINT32_MAX ? (const KeptFrames *)value : NULL;
    return kept ? (CPythonGroups){kept->items, kept->items + kept->count, frames.first_anchor}
                : (CPythonGroups){0};
}

void python_frames_before_release(void)
{
    const PythonFrames frames = read_frames(false);
    self.ring->gil.frames = frames;
    self.ring->gil.epoch = RELAXED(epoch);
    atomic_store_explicit(&holder, 0, memory_order_release);
}

void python_frames_after_acquire(void)
{
    atomic_store_explicit(&holder, cpu_thread_pointer(), memory_order_release);
}

void python_frames_lose_track(void)
{
    holder = 0;
    epoch++;
}

void python_frames_reset(void)
{
    python_frames_lose_track();
    digest_table_clear(&table);
    arena_reset(&arena);
    is_full = false;
}
