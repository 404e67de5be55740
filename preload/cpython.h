/* Reads the frames of a CPython thread. The shim reads its own thread's with this, the
 * collector those of a stopped one, and a BPF program those of a sampled one. Every word comes
 * through a CPythonMemory, and none is trusted.
 *
 * The interpreter runs a group of Python frames in one native frame, and keeps a record of the
 * group in that frame. The record's address, the group's anchor, places it in the native stack. */
#pragma once

#include "preload/digest.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CPYTHON_INLINE static inline __attribute__((always_inline))

/* The offsets that differ between minor versions. tests/runtimes/test_python.py holds them
 * to each version's headers. */
typedef struct {
    uint8_t minor;
    uint8_t thread_frame, thread_id; /* PyThreadState; the first leads to a _PyCFrame, if any */
    bool has_cframe, has_entry_frames;
    uint8_t cframe_current, cframe_previous;
    uint8_t frame_code, frame_previous, frame_globals, frame_owner; /* _PyInterpreterFrame */
    uint8_t code_first_line, code_first_traceable, code_instructions;
    uint8_t ascii_text, compact_text; /* where a str's characters begin */
    /* From 3.13 on, _PyRuntime has the other two offsets at these. */
    bool has_debug_offsets;
    uint8_t runtime_interpreters, interpreter_threads;
} CPythonLayout;

// clang-format off
static const CPythonLayout CPYTHON_LAYOUTS[] = {
    {11, 56, 152, true,  false, 8, 16, 32, 48,  8, 69, 72, 168, 184, 48, 72, false, 40, 16},
    {12, 56, 136, true,  true,  0,  8,  0,  8, 24, 70, 68, 176, 192, 40, 56, false, 40, 72},
    {13, 72, 152, false, true,  0,  0,  0,  8, 24, 70, 68, 184, 200, 40, 56, true,  40, 72},
    {14, 72, 152, false, true,  0,  0,  0,  8, 24, 74, 68, 192, 208, 40, 56, true,  40, 72},
};

/* The offsets and values that they share. */
enum {
    PY_OBJECT_TYPE = 8, PY_OBJECT_SIZE = 16, PY_TYPE_BASIC_SIZE = 32, PY_BYTES_DATA = 32,
    PY_STR_HASH = 24, PY_STR_STATE = 32, PY_STR_KIND_SHIFT = 2, PY_STR_COMPACT = 32, PY_STR_ASCII = 64,
    PY_DICT_KEYS = 32, PY_KEYS_INDEX_BITS = 9, PY_KEYS_KIND = 10, PY_KEYS_INDICES = 32, PY_KEYS_OF_STR = 1,
    PY_CODE_FILE = 112, PY_CODE_NAME = 120, PY_CODE_QUALIFIED_NAME = 128, PY_CODE_LINES = 136,
    PY_FRAME_INSTRUCTION = 56, PY_FRAME_STACK_TOP = 64, PY_OWNER_OF_ENTRY_FRAME = 3,
    PY_THREAD_NEXT = 8, PY_CODE_UNIT_BYTES = 2,
    /* From 3.14 on, a frame's pointer to an immortal object has this bit set, and flags follow
     * an object's count of references in its first word. */
    PY_UNCOUNTED_REFERENCE = 1, PY_OBJECT_COUNT_BYTES = 6,
};
// clang-format on

/* `version` is Py_Version, and `code_size` the tp_basicsize of PyCode_Type. NULL for another
 * version, a prerelease, or a build whose objects are laid out otherwise, as free-threaded ones. */
static inline const CPythonLayout *cpython_layout(uint64_t version, uint64_t code_size)
{
    enum { FINAL_RELEASE = 0xf0 };
    for (size_t i = 0; i < sizeof CPYTHON_LAYOUTS / sizeof *CPYTHON_LAYOUTS; i++) {
        const CPythonLayout *layout = &CPYTHON_LAYOUTS[i];
        if (version >> 16 == (3U << 8 | layout->minor) && (version & 0xff) == FINAL_RELEASE &&
            code_size == layout->code_instructions)
            return layout;
    }
    return NULL;
}

typedef struct CPythonMemory {
    const CPythonLayout *layout;
    uint64_t code_type; /* the address of PyCode_Type */
    /* A little-endian number of 1 to 8 bytes. If they cannot be read it is 0, and sets `failed`. */
    uint64_t (*load)(struct CPythonMemory *memory, uint64_t address, size_t bytes);
    bool failed;
} CPythonMemory;

#ifdef __bpf__
/* A BPF program cannot call through a pointer, and so defines this itself. */
CPYTHON_INLINE uint64_t cpython_load(CPythonMemory *memory, uint64_t address, size_t bytes);
#else
CPYTHON_INLINE uint64_t cpython_load(CPythonMemory *memory, uint64_t address, size_t bytes)
{
    return memory->load(memory, address, bytes);
}
#endif

CPYTHON_INLINE uint64_t cpython_word(CPythonMemory *memory, uint64_t address)
{
    return cpython_load(memory, address, sizeof(uint64_t));
}

/* Where the main interpreter's thread states are listed. */
typedef struct {
    uint64_t interpreter; /* the address of the pointer to it */
    uint64_t list_offset;
} CPythonThreads;

/* 0 if there is none. Each has the next at PY_THREAD_NEXT. */
CPYTHON_INLINE uint64_t cpython_first_thread(CPythonMemory *memory, CPythonThreads threads)
{
    const uint64_t interpreter = cpython_word(memory, threads.interpreter);
    return interpreter ? cpython_word(memory, interpreter + threads.list_offset) : 0;
}

/* A stack with more frames and anchors than this is shown as the interpreter's. */
enum { CPYTHON_MAX_STEPS = 4096 };

typedef struct {
    uint64_t frame, cframe;
} CPythonCursor;

/* One of the two is set, or neither after the outermost group's anchor. */
typedef struct {
    uint64_t frame, anchor;
} CPythonStep;

CPYTHON_INLINE CPythonCursor cpython_begin(CPythonMemory *memory, uint64_t thread_state)
{
    const uint64_t first = cpython_word(memory, thread_state + memory->layout->thread_frame);
    if (!memory->layout->has_cframe || !first)
        return (CPythonCursor){first, 0};
    return (CPythonCursor){cpython_word(memory, first + memory->layout->cframe_current), first};
}

/* Gives a group's frames, innermost first, then its anchor, and then the next group's. */
CPYTHON_INLINE CPythonStep cpython_step(CPythonMemory *memory, CPythonCursor *cursor)
{
    const CPythonLayout *layout = memory->layout;
    const uint64_t frame = cursor->frame, cframe = cursor->cframe;
    if (!layout->has_entry_frames) {
        cursor->cframe = cframe ? cpython_word(memory, cframe + layout->cframe_previous) : 0;
        if (!cursor->cframe)
            return (CPythonStep){0};
        if (frame == cpython_word(memory, cursor->cframe + layout->cframe_current))
            return (CPythonStep){.anchor = cframe};
        cursor->cframe = cframe;
    }
    if (!frame)
        return (CPythonStep){0};
    cursor->frame = cpython_word(memory, frame + layout->frame_previous);
    if (cpython_load(memory, frame + layout->frame_owner, 1) == PY_OWNER_OF_ENTRY_FRAME)
        return (CPythonStep){.anchor = frame};
    return (CPythonStep){.frame = frame};
}

/* What is needed of a frame. These objects may outlast it. */
typedef struct {
    uint64_t code, instruction, globals;
} CPythonFrame;

CPYTHON_INLINE CPythonFrame cpython_frame(CPythonMemory *memory, uint64_t address)
{
    const uint64_t code = cpython_word(memory, address + memory->layout->frame_code);
    return (CPythonFrame){code & ~(uint64_t)PY_UNCOUNTED_REFERENCE,
                          cpython_word(memory, address + PY_FRAME_INSTRUCTION),
                          cpython_word(memory, address + memory->layout->frame_globals)};
}

/* A code object's address may be used again for another, and so may those of its parts. The hash of
 * its name and the end of its file's name tell the two apart. */
CPYTHON_INLINE uint64_t cpython_digest_function(CPythonMemory *memory, const CPythonFrame *frame)
{
    const CPythonLayout *layout = memory->layout;
    const uint64_t code = frame->code;
    if (cpython_word(memory, code + PY_OBJECT_TYPE) != memory->code_type)
        return 0;
    const uint64_t name = cpython_word(memory, code + PY_CODE_NAME);
    const uint64_t file = cpython_word(memory, code + PY_CODE_FILE);
    uint64_t digest = digest_add(cpython_word(memory, name + PY_STR_HASH) + code,
                                 cpython_word(memory, code + layout->code_first_line));
    digest =
        digest_add(digest + frame->globals, cpython_word(memory, code + PY_CODE_QUALIFIED_NAME));
    if (!(cpython_load(memory, file + PY_STR_STATE, 1) & PY_STR_COMPACT))
        return digest;
    const uint64_t end = file + layout->ascii_text + cpython_word(memory, file + PY_OBJECT_SIZE);
    return digest_add(digest + cpython_word(memory, end - 8), cpython_word(memory, end - 16));
}

/* Where a frame is. */
typedef struct {
    uint32_t line; /* 0 if its instruction has none */
    /* Its module's __name__, its qualified name and its file, in UTF-8. Each ends with a NUL. */
    char text[1020];
} CPythonPlace;

static inline char *cpython_encode(char *to, uint32_t point)
{
    const int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    *to++ = (char)(more ? 0xff80U >> more | point >> 6 * more : point);
    for (int i = more; i-- > 0;)
        *to++ = (char)(0x80 | (point >> 6 * i & 0x3f));
    return to;
}

/* Writes as much of a str as fits, or nothing of any other object, and a NUL. Returns the end. */
static inline char *cpython_copy_str(CPythonMemory *memory, uint64_t str, char *to, size_t room)
{
    enum { LONGEST_CHARACTER = 4 };
    const char *end = to + room;
    const uint64_t state = str ? cpython_load(memory, str + PY_STR_STATE, 1) : 0;
    const size_t width = state >> PY_STR_KIND_SHIFT & 7;
    const bool is_plain = state & PY_STR_COMPACT && (width == 1 || width == 2 || width == 4);
    const uint64_t length = is_plain ? cpython_word(memory, str + PY_OBJECT_SIZE) : 0;
    str += state & PY_STR_ASCII ? memory->layout->ascii_text : memory->layout->compact_text;
    for (uint64_t i = 0; i < length && end - to > LONGEST_CHARACTER; i++) {
        const uint32_t point = (uint32_t)cpython_load(memory, str + i * width, width);
        if (!point)
            break;
        to = cpython_encode(to, point);
    }
    *to = '\0';
    return to + 1;
}

/* A module's dictionary begins with its name. 0 for any other. */
static inline uint64_t cpython_module_name(CPythonMemory *memory, uint64_t globals)
{
    const uint64_t keys = cpython_word(memory, globals + PY_DICT_KEYS);
    if (cpython_load(memory, keys + PY_KEYS_KIND, 1) != PY_KEYS_OF_STR)
        return 0;
    const uint64_t index_bits = cpython_load(memory, keys + PY_KEYS_INDEX_BITS, 1) % 64;
    const uint64_t entry = keys + PY_KEYS_INDICES + (UINT64_C(1) << index_bits);
    static const char wanted[] = "__name__";
    char key[2 * sizeof wanted];
    cpython_copy_str(memory, cpython_word(memory, entry), key, sizeof key);
    for (size_t i = 0; i < sizeof wanted; i++)
        if (key[i] != wanted[i])
            return 0;
    return cpython_word(memory, entry + sizeof entry);
}

static inline int64_t cpython_signed_varint(CPythonMemory *memory, uint64_t address)
{
    enum { BITS = 6, GOES_ON = 1 << BITS, MOST_BYTES = 6 };
    uint64_t value = 0, byte = GOES_ON;
    for (unsigned i = 0; i < MOST_BYTES && byte & GOES_ON; i++) {
        byte = cpython_load(memory, address + i, 1);
        value |= byte % GOES_ON << BITS * i;
    }
    return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

/* Decodes co_linetable up to an instruction. Only an entry's first byte has its top bit set; the
 * rest of that byte is the entry's form and how many instructions it covers. */
static inline uint32_t cpython_line(CPythonMemory *memory, uint64_t code, int64_t instruction)
{
    enum { NEXT_LINES = 10, NO_COLUMNS = 13, LONG_FORM = 14, NO_LOCATION = 15, MOST = 1 << 20 };
    const uint64_t table = cpython_word(memory, code + PY_CODE_LINES);
    const uint64_t size = cpython_word(memory, table + PY_OBJECT_SIZE);
    int64_t line = (int64_t)cpython_load(memory, code + memory->layout->code_first_line, 4);
    for (uint64_t i = 0; i < size && i < MOST && !memory->failed; i++) {
        const uint64_t at = table + PY_BYTES_DATA + i, first = cpython_load(memory, at, 1);
        const int64_t form = (int64_t)(first >> 3 & 15);
        if (!(first & 0x80))
            continue;
        if (form == NO_COLUMNS || form == LONG_FORM)
            line += cpython_signed_varint(memory, at + 1);
        else if (form >= NEXT_LINES && form < NO_COLUMNS)
            line += form - NEXT_LINES;
        instruction -= (int64_t)(first & 7) + 1;
        if (instruction < 0)
            return form == NO_LOCATION || line < 0 ? 0 : (uint32_t)line;
    }
    return 0;
}

/* Returns how many bytes of `place` it has filled. That is 0 for a frame that Python's tracebacks
 * leave out too: one that is being set up or torn down, or is a trampoline of the interpreter's. */
static inline size_t cpython_describe(CPythonMemory *memory, const CPythonFrame *frame,
                                      CPythonPlace *place)
{
    enum { NAME_BYTES = 256 };
    const CPythonLayout *layout = memory->layout;
    const uint64_t code = frame->code;
    const int64_t instruction =
        (int64_t)(frame->instruction - code - layout->code_instructions) / PY_CODE_UNIT_BYTES;
    if (cpython_word(memory, code + PY_OBJECT_TYPE) != memory->code_type ||
        !cpython_word(memory, code) ||
        instruction < (int64_t)cpython_load(memory, code + layout->code_first_traceable, 4))
        return 0;
    place->line = cpython_line(memory, code, instruction);
    char *end = cpython_copy_str(memory, cpython_module_name(memory, frame->globals), place->text,
                                 NAME_BYTES);
    end = cpython_copy_str(memory, cpython_word(memory, code + PY_CODE_QUALIFIED_NAME), end,
                           NAME_BYTES);
    end = cpython_copy_str(memory, cpython_word(memory, code + PY_CODE_FILE), end,
                           (size_t)(place->text + sizeof place->text - end));
    return memory->failed ? 0 : (size_t)(end - (char *)place);
}

/* A thread's steps, in which a frame has become a site. */
typedef struct {
    uint32_t site;   /* 0 for an anchor */
    uint32_t anchor; /* its distance from the first anchor */
} CPythonItem;

typedef struct {
    const CPythonItem *next, *end;
    uint64_t first_anchor;
} CPythonGroups;

/* Is given each native frame's extent, innermost first. If that frame runs the next group, appends
 * the group's sites in its place, as far as `limit` allows, and returns true. */
static inline bool cpython_take_group(CPythonGroups *groups, uint64_t sp, uint64_t caller_sp,
                                      uint32_t *sites, uint32_t *count, uint32_t limit)
{
    const CPythonItem *last = groups->next;
    while (last < groups->end && last->site)
        last++;
    if (last == groups->end || groups->first_anchor + last->anchor < sp ||
        groups->first_anchor + last->anchor >= caller_sp)
        return false;
    for (; groups->next < last && *count < limit; groups->next++)
        sites[(*count)++] = groups->next->site;
    groups->next = last + 1;
    return true;
}
