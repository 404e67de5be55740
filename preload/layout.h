/* What the shim and the collector share.
 *
 * A program image connects to the collector's socket, sends a Hello, and receives a memfd: a
 * Region, then rings. Processes forked from it keep that memory and take rings of their own in it.
 * Neither side relies on its contents for its own safety. */
#pragma once

#include "cipher.h"
#include "elf_abi.h"
#include "preload/tls_note.h"
#include "rule.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/un.h>

/* ADDRESS or ADDRESS#KEY#BIRTH, the last two in 16 hex digits. A leading @ means abstract. The
 * second form may end in "!" and the digit of sandbox_bans(). */
#define SOCKET_VARIABLE "HEDDLE_SOCKET"

enum {
    LAYOUT_VERSION = 11,
    MAX_RINGS = 32768,
    RING_SLOTS = 16384,
    FIRST_PAGE_SLOTS = 64,
    MAX_FRAMES = 1024,
    MAX_PIECE_BYTES = 256,
    UNWANTED_STREAMS = 4096,
    STALL_LIMIT_MS = 2000,
    LEAST_PATIENCE_MS = 10,
};

typedef struct {
    uint32_t version; /* LAYOUT_VERSION */
    uint32_t rows;    /* ROW_COUNT */
    uint64_t key;     /* proves descent from the program that the collector started */
    uint64_t birth;
} Hello;

typedef struct {
    /* Read at every call, and seldom written. */
    _Atomic uint32_t groups; /* WATCH_ bits */
    uint32_t uses_tsc;       /* else times are CLOCK_MONOTONIC nanoseconds */
    uint32_t may_read_cpu;   /* no unknown seccomp filter could forbid it; see cpu_spans.h */
    uint32_t ring_limit;
    /* The serving thread's id. It is a robust futex: the kernel clears the id if that dies. */
    _Atomic uint32_t collector;
    _Atomic uint32_t trace_number; /* each trace has to be told anew what a descriptor is */
    uint32_t probe_questions;      /* see probe_orders.h */
    uint64_t probe_tag;            /* see probe_frame.h */
    uint64_t start_rows[4];        /* a bit for each RowId */
    CipherBlock first_key;         /* see payload_key.h; zeros if no bytes are to be copied */

    _Alignas(CACHE_LINE) _Atomic uint32_t doorbell; /* a futex, counting calls for attention */
    _Atomic uint32_t sleeping;                      /* the collector waits on the doorbell */
    _Atomic uint32_t heartbeat;                     /* counts the collector's rounds */
    _Atomic uint32_t stalled_at;  /* while this is the heartbeat, nobody waits for the collector */
    _Atomic uint32_t patience_ms; /* how long to wait for anything but room in a ring */
    _Atomic uint32_t late_at;     /* like stalled_at, for those waits alone */

    _Alignas(CACHE_LINE) _Atomic uint64_t next_token; /* seeded at random, so unique in a trace */
    _Atomic uint32_t next_stack;
    uint32_t first_stack; /* the remembered stacks below this were a former collector's */
    _Atomic uint32_t next_site;
    _Atomic uint32_t rings_used;
    _Atomic uint64_t ringless; /* calls dropped by threads that have no ring */

    /* The unwanted_mark() of descriptors whose bytes the collector no longer needs. */
    _Alignas(CACHE_LINE) _Atomic uint64_t unwanted[UNWANTED_STREAMS];

    /* The token of each ring's thread, or 0. A thread takes a ring, and the collector frees that
     * of a dead thread, by compare-and-swap. */
    _Alignas(PAGE_BYTES) _Atomic uint64_t owners[MAX_RINGS];
} Region;

static inline _Atomic uint64_t *region_unwanted(Region *region, uint64_t handle)
{
    return &region->unwanted[(uint32_t)handle % UNWANTED_STREAMS];
}

/* Processes' tokens are close together, and so are their handles. The factor sets them apart. */
static inline uint64_t unwanted_mark(uint64_t handle, uint64_t process_token)
{
    return handle ^ process_token * UINT64_C(0x9e3779b97f4a7c15);
}

/* The first four are the trace's phases. The others are notes: `value` bytes follow in the next
 * slots, published together with this one. */
typedef enum {
    SLOT_WHOLE,
    SLOT_ENTER,
    SLOT_EXIT,
    SLOT_FAILED,
    SLOT_THREAD,        /* ThreadNote. The ring has a new thread, and any former one is dead */
    SLOT_THREAD_STATE,  /* ThreadStateNote */
    SLOT_STACK,         /* stack: its id; object: see STACK_IS_CUT; sites, innermost first */
    SLOT_PYTHON_SITE,   /* stack: the site, with SITE_OF_SHIM; the start of a CPythonPlace */
    SLOT_CODE_SITE,     /* stack: likewise; object: a return address; the Rule that was read */
    SLOT_ASK_RULE,      /* RuleQuestion; object: the number that the answer must carry */
    SLOT_ASK_RULES,     /* RuleSlots, which the collector fills in; object: likewise */
    SLOT_DESCRIPTOR,    /* DescriptorNote; object: likewise, or 0 if no answer is awaited */
    SLOT_ADDRESS,       /* object: its key; a sockaddr */
    SLOT_LAUNCH,        /* object: a birth token; stack: a Verdict; the program's path */
    SLOT_LAUNCH_FAILED, /* object: that token */
    SLOT_RETIRED,       /* the process records no more; the reason */
    SLOT_UNLOADED,      /* object: an address in a module that dlclose has removed */
    SLOT_VERIFY,        /* VerifyQuestion; stack: the id to check; object: as for SLOT_ASK_RULE */
    SLOT_STALL,         /* object: the time since when the shim has held the thread up */
    SLOT_ROUTINE,       /* stack: the site at which the thread's start routine begins */
    SLOT_MAPPED,        /* MappingChange; object: as for SLOT_ASK_RULE */
    SLOT_PROBES_MISSED, /* it has loaded modules, and could not ask for their probes */
    SLOT_IO_URING,      /* it has set one up */
    SLOT_UNMAPPED,      /* object: an address; stack: the pages from there that are not shared */
    /* These two are single slots, without bytes. They come just before a call's first event. */
    SLOT_CONTEXT,  /* stack: the call's; object: where its coroutine's stack begins, or 0 */
    SLOT_POINTERS, /* object, value, and the 48 bits of stack and boundary: each an address or 0 */
    SLOT_STDIO,    /* the process has a FILE on a socket, and stdio's calls cannot be recorded */
    /* These concern the thread's innermost open call, which is of `boundary`. */
    SLOT_BYTES,        /* stack: their offset in the call; object: the nonce; encrypted bytes */
    SLOT_ASK_UNNEEDED, /* how many of the next bytes need no copy; object: as for SLOT_ASK_RULE */
    SLOT_TLS,          /* TlsNote; object: for plaintext, a handle that stands for its session */
    SLOT_SENT_COUNT,   /* object: the bytes that the kernel has been given to send on the socket */
    /* object: the nanoseconds since the kernel's tick in which data last came; stack: the
     * microseconds since the round trip that it ended, or 0 */
    SLOT_ARRIVAL,
    SLOT_CPU_SPAN, /* CpuSpanNote. It follows the event, of `boundary`, that ends the span */
    /* Single slots, by ProbeSite. value: a probe_place(). An entry has a stack and an object, and
     * its argument in `boundary`; the others have the return register in `object`. */
    SLOT_PROBE_ENTRY,
    SLOT_PROBE_RETURN,
    SLOT_PROBE_TAIL_JUMP,
    SLOT_PROBE_ARGUMENT, /* object: the whole argument of the next entry; value: its stack address
                          */
} SlotKind;

static inline bool slot_is_probe(uint8_t kind)
{
    return kind >= SLOT_PROBE_ENTRY && kind <= SLOT_PROBE_ARGUMENT;
}

static inline bool slot_defines_site(uint8_t kind)
{
    return kind == SLOT_PYTHON_SITE || kind == SLOT_CODE_SITE;
}

static inline bool slot_is_event(uint8_t kind)
{
    return kind <= SLOT_FAILED || slot_is_probe(kind);
}

#define UNNEEDED_REST_OF_CALL UINT32_MAX

enum {
    SLOT_WAITED = 1 << 0,
    SLOT_TAIL_CALLED = 1 << 1,       /* the thread's last tail jump led straight to this entry */
    SLOT_MAY_HAVE_MIGRATED = 1 << 2, /* another thread may have made this exit's entry */
    SLOT_OF_TAIL_CALLEE = 1 << 7,    /* on a return: its probe has PROBE_ONLY_RETURNS */
};

typedef struct {
    uint64_t time;
    uint32_t stack;
    uint16_t boundary;
    uint8_t kind;
    uint8_t flags;
    uint64_t object;
    uint64_t value;
} Slot;

/* A Slot's second word. */
static inline uint64_t slot_header(uint32_t stack, uint32_t boundary, SlotKind kind, uint32_t flags)
{
    return stack | (uint64_t)boundary << 32 | (uint64_t)kind << 48 | (uint64_t)flags << 56;
}

enum { MAX_NOTE_BYTES = MAX_FRAMES * sizeof(uint32_t) };

/* A remembered stack is defined in one ring before any ring uses it. A passing one belongs to its
 * ring, and lasts until that has defined PASSING_STACKS more. */
enum { STACK_EMPTY, STACK_UNKNOWN, STACK_FIRST_REMEMBERED, MAX_STACKS = 1 << 24 };
enum { STACK_PASSING = 1 << 30, PASSING_STACKS = 64 };

static inline bool stack_is_remembered(uint32_t stack)
{
    return stack >= STACK_FIRST_REMEMBERED && stack < MAX_STACKS;
}

/* A SLOT_STACK's object is the distance from the wrapper's frame to the outermost one, with these.
 * Some coroutines have unwind data that leads on to their thread's stack. The distance then ends at
 * the last frame before that. */
enum { STACK_IS_CUT = 1, STACK_IS_SWITCHED = 2, STACK_FLAGS = 3 };

/* In a RuleQuestion: the loader knows of no module there. */
#define UNLOADS_OF_GENERATED_CODE (UINT32_MAX - 1)

/* Any other site is a number that the collector gave in an answer. */
enum { SITE_GENERATED, SITE_FIRST_ANSWERED };

/* But with this bit, it is one that the shim has numbered and defined, in any ring, before. */
#define SITE_OF_SHIM (UINT32_C(1) << 31)

typedef struct {
    uint64_t token;
    uint64_t process, parent; /* tokens too */
    uint64_t handle, birth;
    int32_t pid, parent_pid, tid; /* as the process sees them */
    char name[16];
    CipherBlock salt; /* in the note of a forked process's first thread; else zeros */
} ThreadNote;

typedef struct {
    uint64_t handle;
    uint64_t cpu_ns;
    uint32_t finished;
    char name[16];
} ThreadStateNote;

/* The counts are since the thread's last reading, which was at the span's start or just before. */
typedef struct {
    uint64_t start, end; /* times */
    uint64_t cpu_ns;
    uint8_t has_blocked, was_preempted;
    uint8_t is_call; /* else it lies between calls */
} CpuSpanNote;

/* See cpu_spans.h. All is 0 until the thread's first reading. */
typedef struct {
    uint64_t edge_at, read_at; /* the times of its last event, and of the reading */
    uint64_t cpu_ns;
    uint32_t blocks, preemptions;
} CpuReading;

typedef struct {
    uint64_t pc;
    uint32_t interrupted; /* else pc is a return address */
    uint32_t unloads;     /* changes when a module may have gone; 0 if pc's module never can */
} RuleQuestion;

typedef struct {
    uint64_t pc;
    uint64_t registers[REGISTER_COUNT]; /* by DWARF number; those that a call preserves */
    uint64_t wrapper_frame;
    uint32_t unloads; /* as in a RuleQuestion, but never 0 */
} VerifyQuestion;

typedef enum { MAPPING_REMOVED, MAPPING_SHARED, MAPPING_CHANGED } MappingEffect;

typedef struct {
    uint64_t start, end;
    uint32_t effect; /* MappingEffect */
    int32_t fd;      /* of the file that was mapped, or -1 */
} MappingChange;

typedef enum {
    FD_UNKNOWN,
    FD_OTHER,
    FD_FILE,
    FD_ANONYMOUS, /* only the collector can tell which */
    FD_PIPE,
    FD_EVENTFD,
    FD_EPOLL,
    FD_STREAM,
    FD_DATAGRAM,
} DescriptorKind;

typedef struct {
    uint32_t size;
    union {
        struct sockaddr any;
        struct sockaddr_un largest;
    };
} SocketAddress;

typedef struct {
    uint64_t handle;
    uint64_t inode, peer_inode;
    uint64_t network; /* SO_NETNS_COOKIE, or 0 */
    uint32_t kind;    /* DescriptorKind */
    SocketAddress local, remote;
    int32_t peer_pid;
} DescriptorNote;

typedef struct {
    uint32_t value; /* the site, the DescriptorKind or the unneeded bytes */
    union {
        Rule rule;
        uint32_t next_part; /* BodyPart: what follows the unneeded bytes */
    };
} Answer;

/* The first of a note's is a return address. The others may be any address in a module. */
typedef union {
    RuleQuestion question;
    struct {
        Answer answer;
        uint64_t answered_pc; /* 0 until then, and if that is no code */
    };
} RuleSlot;
_Static_assert(sizeof(RuleSlot) == sizeof(Slot), "each is answered in its place in the ring");

enum { MAX_RULE_SLOTS = 31 };

/* Whether the shim can enter a program. */
typedef enum {
    VERDICT_ENTERS,
    VERDICT_MISSING,
    VERDICT_UNREADABLE,
    VERDICT_STATIC,
    VERDICT_FOREIGN,
    VERDICT_PRIVILEGED,
    VERDICT_SHIM_UNREACHABLE,
    VERDICT_SANDBOXED,
    VERDICT_OTHER_COLLECTOR,
    VERDICT_TOO_LONG,
    VERDICT_COLLECTOR_STALLED,
    VERDICT_ONLY_LISTED,
    VERDICT_SHIM_FORBIDDEN,
    VERDICT_RELABELLED,
    VERDICT_COUNT
} Verdict;

/* Why a call may have context pointers: its thread reads requests, or it shows that their work is
 * passed on, to another thread or server. */
typedef enum { PURPOSE_SERVE, PURPOSE_HAND_OFF, PURPOSE_COUNT } CallPurpose;

/* Keeps a thread from writing to pages that the collector is freeing. */
typedef enum {
    RING_OPEN,
    RING_WRITING,  /* the thread is appending with signals held */
    RING_RESTING,  /* the collector has cleared `limit`, and nothing was appended since */
    RING_TRIMMING, /* the collector is freeing all but the first page */
} RingState;

typedef struct {
    uint64_t address, digest; /* of the return address, and of the registers */
    uint32_t number;          /* the probe's */
} TailJump;

/* See python_frames.h. */
typedef struct {
    uint64_t digest, first_anchor;
} PythonFrames;

typedef struct {
    PythonFrames frames; /* those that the thread had when it last let go of the GIL */
    uint32_t epoch;      /* in which it did so */
    uint16_t wait;       /* the RowId of its open wait for the GIL, or 0 */
} ReleasedGil;

/* A thread that finds its ring empty starts again at the first slot, so it touches and maps only as
 * many as have ever waited for the collector at once. */
typedef struct {
    /* The thread's. Positions count slots, and never wrap. */
    _Atomic uint64_t head;
    uint64_t limit;           /* how far head may go without a look at tail */
    _Atomic uint64_t restart; /* where head last skipped to, from an empty ring */
    _Atomic uint64_t claimed; /* beyond head while a marked append may be writing */
    uint32_t passing_stacks, questions;
    _Atomic uint32_t asking;  /* the question that it is still waiting on, or 0 */
    _Atomic uint32_t waiting; /* it sleeps on `progress` */
    _Atomic uint32_t state;   /* RingState */
    /* See context_pointers.h. */
    uint16_t pointer_credit, outputs_as_reader;
    uint32_t epochs_seen[PURPOSE_COUNT];
    OpenTlsCall tls;

    _Alignas(CACHE_LINE) _Atomic uint64_t dropped; /* slots, of any kind */
    _Atomic uint64_t dropped_at;                   /* the head at the last of those */
    _Atomic uint64_t lost;                         /* calls */
    _Atomic uint64_t first_drop, last_drop;        /* times; the collector clears the first */
    uint64_t last_address_key;

    /* The thread's too. */
    _Alignas(CACHE_LINE) CpuReading cpu;
    uint32_t last_stack; /* see successors.h */
    ReleasedGil gil;
    TailJump tail_jump; /* see probe.c */
    uint64_t pointers_due;

    /* The collector's. */
    _Alignas(CACHE_LINE) _Atomic uint64_t tail;
    _Atomic uint32_t oversized; /* the thread is asked to shrink its ring */
    _Atomic uint32_t progress;  /* a futex */
    _Atomic uint32_t answered;
    Answer answer;

    _Alignas(CACHE_LINE) Slot slots[RING_SLOTS];
} __attribute__((aligned(PAGE_BYTES))) Ring;
_Static_assert(offsetof(Ring, slots[FIRST_PAGE_SLOTS]) <= PAGE_BYTES, "they fit that page");

/* The position of the first slot, at or after this one. */
static inline uint64_t ring_next_lap(uint64_t position)
{
    return (position + RING_SLOTS - 1) & -(uint64_t)RING_SLOTS;
}

static inline uint64_t ring_offset(uint32_t index)
{
    return sizeof(Region) + (uint64_t)index * sizeof(Ring);
}

static inline uint64_t note_slots(uint64_t bytes)
{
    return 1 + (bytes + sizeof(Slot) - 1) / sizeof(Slot);
}
