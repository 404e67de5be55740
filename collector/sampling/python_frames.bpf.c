/* Runs in the kernel as a sample is taken, and writes the thread's Python frames to the sample's
 * ring. They are on the heap, and would have changed by the time that the collector could look.
 * It only reads, and never waits for a page. */
#include "collector/sampling/python_frames.h"

#include "collector/bpf/program.h"

enum { MAX_THREAD_STATES = 1024, KEEP_SAMPLE = 1, BLOCK_BYTES = 256, KEPT_BLOCKS = 16 };

/* By pid. Nothing removes a process that has ended, so the least used make way. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, MAX_SAMPLED_INTERPRETERS);
    __type(key, uint32_t);
    __type(value, SampledInterpreter);
} interpreters SEC(".maps");

/* By processor. */
struct {
    __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
    __type(key, uint32_t);
    __type(value, uint32_t);
} outputs SEC(".maps");

/* A read costs much the same whatever its size, and the fields that are needed lie close together.
 */
typedef struct {
    uint64_t numbers[KEPT_BLOCKS]; /* each block's address, in blocks; 0 for none */
    uint8_t bytes[KEPT_BLOCKS][BLOCK_BYTES + sizeof(uint64_t)];
    bool failed; /* the last read has */
} BlockCache;

/* It is kept in a map, whose contents the verifier does not follow from step to step. */
typedef struct {
    SampledInterpreter interpreter;
    uint64_t handle, thread_state;
    CPythonCursor cursor;
    BlockCache cache;
    SampledFrames frames;
} FrameWalk;

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, uint32_t);
    __type(value, FrameWalk);
} walks SEC(".maps");

INLINE FrameWalk *own_walk(void)
{
    return bpf_map_lookup_elem(&walks, &(uint32_t){0});
}

/* Of the result, the low `bytes` count. Not being static, it is verified only once. */
__attribute__((noinline)) uint64_t load_from_block(uint64_t address, uint64_t bytes)
{
    FrameWalk *walk = own_walk();
    const uint64_t number = address / BLOCK_BYTES, index = number % KEPT_BLOCKS;
    uint64_t value = 0;
    if (!walk)
        return 0;
    BlockCache *cache = &walk->cache;
    if (!number || address % BLOCK_BYTES + bytes > BLOCK_BYTES) {
        cache->failed = bpf_probe_read_user(&value, sizeof value, (const void *)address) != 0;
        return value;
    }
    cache->failed = cache->numbers[index] != number &&
                    bpf_probe_read_user(cache->bytes[index], BLOCK_BYTES,
                                        (const void *)(number * BLOCK_BYTES)) != 0;
    cache->numbers[index] = cache->failed ? 0 : number;
    return *(const uint64_t *)&cache->bytes[index][address % BLOCK_BYTES];
}

INLINE uint64_t cpython_load(CPythonMemory *memory, uint64_t address, size_t bytes)
{
    const uint64_t value = load_from_block(address, bytes);
    const FrameWalk *walk = own_walk();
    memory->failed |= !walk || walk->cache.failed;
    return value & UINT64_MAX >> (64 - 8 * bytes);
}

INLINE CPythonMemory memory_of(const FrameWalk *walk)
{
    return (CPythonMemory){&walk->interpreter.layout, walk->interpreter.code_type};
}

/* These two are bodies of bpf_loop(), and return whether it is to stop. */
static long try_thread_state(uint32_t index __attribute__((unused)),
                             void *context __attribute__((unused)))
{
    FrameWalk *walk = own_walk();
    if (!walk || !walk->thread_state)
        return true;
    CPythonMemory memory = memory_of(walk);
    if (cpython_word(&memory, walk->thread_state + memory.layout->thread_id) == walk->handle) {
        walk->cursor = cpython_begin(&memory, walk->thread_state);
        return true;
    }
    walk->thread_state = cpython_word(&memory, walk->thread_state + PY_THREAD_NEXT);
    return false;
}

static long add_step(uint32_t index, void *context __attribute__((unused)))
{
    FrameWalk *walk = own_walk();
    if (!walk || index >= MAX_SAMPLED_STEPS)
        return true;
    CPythonMemory memory = memory_of(walk);
    const CPythonStep step = cpython_step(&memory, &walk->cursor);
    if (!step.frame && !step.anchor) {
        walk->frames.count = memory.failed ? 0 : index;
        return true;
    }
    SampledStep *added = &walk->frames.steps[index];
    *added = (SampledStep){step.anchor};
    if (step.frame) {
        added->frame = cpython_frame(&memory, step.frame);
        added->function = cpython_digest_function(&memory, &added->frame);
    }
    /* The verifier wants proof that the result is 0 or 1, and clang takes that for granted. */
    long is_over = memory.failed;
    barrier_var(is_over);
    return is_over & 1;
}

SEC("perf_event")
int on_sample(void *context)
{
    const SampledInterpreter *interpreter =
        bpf_map_lookup_elem(&interpreters, &(uint32_t){current_pid()});
    FrameWalk *walk = interpreter ? own_walk() : NULL;
    if (!walk)
        return KEEP_SAMPLE;
    struct task_struct *task = current_task();
    walk->interpreter = *interpreter;
    __builtin_memset(walk->cache.numbers, 0, sizeof walk->cache.numbers);
    walk->handle = BPF_CORE_READ(task, thread.THREAD_POINTER);
    CPythonMemory memory = memory_of(walk);
    walk->thread_state = cpython_first_thread(&memory, interpreter->threads);
    walk->cursor = (CPythonCursor){0};
    walk->frames.code_type = interpreter->code_type;
    walk->frames.count = 0;
    bpf_loop(MAX_THREAD_STATES, try_thread_state, NULL, 0);
    bpf_loop(MAX_SAMPLED_STEPS, add_step, NULL, 0);
    const uint64_t count = walk->frames.count % MAX_SAMPLED_STEPS;
    bpf_perf_event_output(context, &outputs, BPF_F_CURRENT_CPU, &walk->frames,
                          offsetof(SampledFrames, steps) + count * sizeof(SampledStep));
    return KEEP_SAMPLE;
}
