/* What a trace can say, shared by its writer and its reader. The values of these enums are in the
 * file: add to the end, never renumber. Times are nanoseconds since the trace's origin. */
#pragma once

#include "common/ids.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Ids count from 0 in order of definition. */
typedef uint32_t ProcessId;
typedef uint32_t CallId; /* ascending within a thread; a cursor gives the order across threads */
typedef uint32_t ThreadId;
typedef uint32_t ModuleId;
typedef uint32_t FunctionId;
typedef uint32_t BoundaryId;

/* What a boundary does, and so what a call's object, argument and output hold. Unless a role says
 * otherwise, the result is what the call returned, or minus the error number if it failed. */
typedef enum {
    ROLE_OTHER,
    ROLE_LOCK, /* object: the lock, for all five; argument: if CALL_FOUND, the holder's tid or 0 */
    ROLE_LOCK_SHARED,
    ROLE_UNLOCK,
    ROLE_LOCK_INIT,
    ROLE_LOCK_DESTROY,
    ROLE_COND_WAIT,   /* object: the condition; argument: the mutex */
    ROLE_COND_SIGNAL, /* object: the condition */
    ROLE_COND_BROADCAST,
    ROLE_SEM_WAIT, /* object: the semaphore */
    ROLE_SEM_POST,
    ROLE_BARRIER,       /* object: the barrier; result: 1 for the serial thread */
    ROLE_FUTEX_WAIT,    /* object: the word; argument: the operation */
    ROLE_FUTEX_WAKE,    /* likewise; result: threads woken */
    ROLE_THREAD_CREATE, /* argument: a birth token */
    ROLE_THREAD_START,  /* object: the pthread_t; never returns */
    ROLE_THREAD_EXIT,
    ROLE_THREAD_JOIN,   /* object: the pthread_t */
    ROLE_THREAD_DETACH, /* likewise */
    ROLE_THREAD_NAME,   /* likewise */
    ROLE_FORK,          /* argument: a birth token; result: the child's pid */
    ROLE_EXEC,          /* argument: a birth token; returns only on failure */
    ROLE_SPAWN,         /* argument: a birth token; output: the child's pid, where known */
    ROLE_WAIT_CHILD,    /* result: the child's pid; output: its wait status, where known */
    ROLE_OPEN,          /* output: the new handle */
    ROLE_OPEN_PAIR,     /* object and output: the two new handles, a pipe's reading end first */
    ROLE_BIND,          /* object: a handle, from here to ROLE_SYNC */
    ROLE_LISTEN,
    ROLE_ACCEPT, /* output: the new handle */
    ROLE_CONNECT,
    ROLE_SHUTDOWN, /* argument: how */
    ROLE_CLOSE,
    ROLE_DUP,      /* output: the new handle */
    ROLE_SEND,     /* argument: MSG_ flags; result: bytes; output: the peer's address key, or 0 */
    ROLE_RECEIVE,  /* likewise. MSG_PEEK consumes nothing */
    ROLE_POLL,     /* object: epoll's handle, else 0; result: descriptors ready */
    ROLE_SYNC,     /* object: 0 if it takes no descriptor */
    ROLE_ALLOCATE, /* object: the block given up, or 0; argument: bytes; output: the new block */
    ROLE_FREE,     /* object: the block */
    ROLE_FUNCTION, /* a function that the user chose to watch; it has an end only if CALL_PROBED */
    ROLE_SAMPLE,   /* no call: where a thread was; argument: the CPU nanoseconds it stands for */
    ROLE_SLEEP,
    ROLE_COUNT
} Role;

static inline bool role_takes_lock(Role role)
{
    return role == ROLE_LOCK || role == ROLE_LOCK_SHARED;
}

typedef enum {
    GROUP_LOCK = 1 << 0,
    GROUP_THREAD = 1 << 1,
    GROUP_SOCKET = 1 << 2,
    GROUP_MEMORY = 1 << 3,
    GROUP_FILE = 1 << 4,
} Group;

/* By the bit's position, and then NULL. */
static const char *const GROUP_NAMES[] = {"lock", "thread", "socket", "memory", "file", NULL};

typedef enum {
    BOUNDARY_TRY = 1 << 0,   /* fails rather than wait */
    BOUNDARY_TIMED = 1 << 1, /* waits up to a deadline */
    /* A lock function of the program's own. The flags after it are only for these. */
    BOUNDARY_OWN_LOCK = 1 << 4,
    BOUNDARY_MAY_FAIL = 1 << 5,    /* only its result tells whether it did what its role says */
    BOUNDARY_NEVER_TAKES = 1 << 6, /* ROLE_LOCK: it only waits for the holder, and never gives 0 */
    BOUNDARY_ANY_HOLDER = 1 << 7,  /* ROLE_UNLOCK: it ends the hold of whoever has the lock */
    BOUNDARY_RELEASES_ALL =
        1 << 8, /* ROLE_OTHER: it ends its thread's holds of its module's locks */
    BOUNDARY_TAKES_EXCLUSIVE = 1 << 9, /* ROLE_COND_WAIT: it takes a mutex that it did not hold */
    BOUNDARY_TAKES_SHARED = 1 << 10,   /* likewise */
    /* These two are of a goroutine's ROLE_FUTEX_WAKE on a channel. */
    BOUNDARY_SENDS_VALUE = 1 << 11, /* to the goroutine that it wakes */
    BOUNDARY_TAKES_VALUE = 1 << 12, /* the goroutine that it wakes was waiting to send */
} BoundaryFlags;

typedef struct {
    FunctionId function; /* its public name; NO_ID if each call's stack ends in its function */
    Role role;
    uint32_t groups; /* Group bits */
    uint32_t flags;  /* BoundaryFlags */
} TraceBoundary;

typedef struct {
    const char *name;
    const char *boot_id;   /* traces that share it share the monotonic clock */
    uint64_t monotonic_ns; /* CLOCK_MONOTONIC at the trace's origin */
    uint64_t realtime_ns;  /* CLOCK_REALTIME at the same moment */
    uint32_t groups;       /* Group bits: what was watched */
} TraceHost;

typedef enum { ORIGIN_START, ORIGIN_FORK, ORIGIN_EXEC, ORIGIN_ATTACH } ProcessOrigin;

/* One process image: an exec begins another under the same pid. */
typedef struct {
    uint32_t pid;
    ProcessOrigin origin;
    ProcessId parent;    /* the image that it was forked from, or NO_ID */
    const char *program; /* path of the executable */
    uint64_t start_ns;
} TraceProcess;

typedef struct {
    ProcessId process;
    uint32_t tid;
    uint64_t handle; /* its pthread_t */
    uint64_t birth;  /* token of the create, fork, spawn or exec that began it, or 0 */
    uint64_t start_ns;
} TraceThread;

/* A goroutine is a thread with this name and the tid 0. */
#define GOROUTINE_NAME "goroutine"

/* What changes over a thread's life. Each report replaces the fields that it has. */
typedef struct {
    const char *name; /* NULL if unknown */
    uint64_t cpu_ns;  /* 0 if unknown */
    uint64_t end_ns;  /* 0 while it runs */
    bool exited; /* it returned or called pthread_exit; else it may have died with its process */
    bool has_all_cpu; /* cpu_ns was read at its end */
} TraceThreadState;

typedef struct {
    const char *name; /* "libzmq" for libzmq.so.5.2.4 */
    const char *path;
    const char *build_id; /* lower-case hex, or "" */
} TraceModule;

/* Where a module lay in a process, from time_ns until something else was mapped there. A forked
 * process starts with its parent's. */
typedef struct {
    ProcessId process;
    ModuleId module;
    uint64_t start, end; /* its whole image, .bss included */
    uint64_t bias;       /* address in the process minus address in the module */
    uint64_t time_ns;
} TraceMapping;

/* The module that held this address was found to be gone. */
typedef struct {
    ProcessId process;
    uint64_t address;
    uint64_t time_ns;
} TraceUnmapping;

typedef enum {
    MEMORY_PRIVATE,      /* or unmapped */
    MEMORY_FILE,         /* anonymous shared memory and memfds are files too */
    MEMORY_SYSTEM_V,     /* device: the inode of the IPC namespace; inode: the segment's id */
    MEMORY_UNIDENTIFIED, /* shared, but known only to the process and its forks */
} MemoryKind;

/* What a range of a process's addresses holds from time_ns on. A forked process starts with its
 * parent's. The fields after `kind` are 0 or "" where they do not apply. */
typedef struct {
    ProcessId process;
    uint64_t time_ns;
    uint64_t start, end;
    MemoryKind kind;
    uint64_t device, inode;
    uint64_t created_ns; /* tells apart files that had one inode in turn; 0 if unknown */
    uint64_t offset;     /* of `start`, in the file */
    const char *path;
} TraceMemory;

/* A lock-like object in a module's data. */
typedef struct {
    ModuleId module;
    uint64_t address; /* in the module */
    const char *name; /* "server.queue.mutex", or "" if no symbol covers it */
} TraceVariable;

/* A global pointer that led to a lock-like object. */
typedef struct {
    ProcessId process;
    uint64_t address; /* of the object */
    const char *name; /* "pool->mutex"; "" if the pointer was later seen to lead elsewhere */
    uint64_t first_ns, last_ns; /* when it was seen to lead there */
    bool is_class; /* no pointer: `name` is "Pool+0x28", from the virtual table before the object */
} TracePointer;

typedef enum {
    NAMED_BY_SYMBOL,  /* by a symbol table or debug information */
    NAMED_BY_ADDRESS, /* libzmq::fn_74d30 */
    NAMED_BY_VTABLE,  /* zmq::epoll_t::vfn_3 */
    NAMED_BY_HEDDLE,  /* ::pthread_start_thread, ::__libc_start_main, the marks */
    NAMED_BY_MERGED,  /* by one of the symbols of several functions that share their code */
    NAMED_BY_STRING,  /* by the __func__ that it passes to a logger or an assertion */
    NAMED_BY_TABLE,   /* ::handler["get"] */
    NAMED_BY_RUNTIME, /* by CPython, or by a JIT compiler's list of its code */
    NAMED_BY_THREAD,  /* ::thread["worker"]. graphsh gives these, and no trace has them. */
} NameSource;

/* Those in a trace are in order, the most telling first. */
typedef enum {
    HINT_NONE,
    HINT_NAME,      /* a __func__ that it holds, which may be that of a function inlined in it */
    HINT_TABLE,     /* a word that a table pairs it with */
    HINT_STRING,    /* a string that no other function uses */
    HINT_CALLS,     /* the named functions that it calls */
    HINT_REACHES,   /* those that its nameless callees call, if it calls none itself */
    HINT_OPERATION, /* the one operation that it serves. graphsh finds this. */
} HintKind;

/* What is most particular to a function that has no telling name. */
typedef struct {
    HintKind kind;
    const char *text; /* NULL with HINT_NONE */
} Hint;

typedef enum {
    FILE_BY_DEBUG_INFO,
    FILE_BY_STRING,     /* the __FILE__ that the function uses */
    FILE_BY_NEIGHBOURS, /* it lies between two functions that use the same one */
} FileSource;

/* The words for these three in reports. */
static inline const char *name_source_word(NameSource source)
{
    static const char *const words[] = {"symbol",   "address", "vtable",  "heddle", "merged",
                                        "__func__", "table",   "runtime", "thread"};
    return words[source];
}

static inline const char *hint_kind_word(HintKind kind)
{
    static const char *const words[] = {NULL,    "__func__", "table",    "string",
                                        "calls", "reaches",  "operation"};
    return words[kind];
}

static inline const char *file_source_word(FileSource source)
{
    static const char *const words[] = {"debug", "__FILE__", "neighbours"};
    return words[source];
}

typedef struct {
    const char *name; /* as shown: "::recv", "omni::giopStream::inputMessage" */
    NameSource source;
    ModuleId module;  /* or NO_ID */
    uint64_t address; /* of its start, in the module */
    const char *file; /* source file, or "" */
    FileSource file_source;
    Hint hint;
} TraceFunction;

typedef enum {
    FRAME_INLINED = 1 << 0,
    FRAME_RECOVERED = 1 << 1, /* left by a tail call, and restored from the call instruction */
    FRAME_CUT = 1 << 2,       /* the root of a stack whose outer frames are unknown */
    FRAME_LINKER = 1 << 3,    /* only of a site: a stub or the loader, on the way to a callee */
} FrameFlags;

typedef enum {
    CHANNEL_OTHER,
    CHANNEL_FILE,
    CHANNEL_PIPE,
    CHANNEL_EVENTFD,
    CHANNEL_TCP,
    CHANNEL_UDP,
    CHANNEL_UNIX_STREAM,
    CHANNEL_UNIX_DATAGRAM, /* SOCK_SEQPACKET too */
    CHANNEL_SOCKET,        /* of another family */
    CHANNEL_EPOLL,
} ChannelKind;

static inline const char *channel_name(ChannelKind kind)
{
    static const char *const names[] = {"other",  "file", "pipe",        "eventfd",
                                        "tcp",    "udp",  "unix_stream", "unix_datagram",
                                        "socket", "epoll"};
    return names[kind];
}

/* A handle is a descriptor number in its low 32 bits and, above them, a serial number that tells
 * the uses of that number in one process apart. A later description of a handle replaces it. */
typedef struct {
    ProcessId process;
    uint64_t handle;
    ChannelKind kind;
    uint64_t identity;      /* the inode, or 1 + the eventfd id: kept through dup and fork */
    uint64_t peer_identity; /* the other end of a Unix socket, or 0 if unknown */
    uint32_t peer_pid;      /* of a Unix socket, or 0 */
    const char *local;      /* "127.0.0.1:80", "[::1]:80", a path, "@abstract", or "" */
    const char *remote;
    uint64_t
        network; /* stands for a socket's network namespace until the next boot; 0 if unknown */
} TraceDescriptor;

/* Events of one thread that were dropped. */
typedef struct {
    ThreadId thread;
    uint64_t start_ns, end_ns;
    uint64_t lost;
} TraceGap;

/* A time in which the recorder kept a thread from the program's own work. */
typedef struct {
    ThreadId thread;
    uint64_t start_ns, end_ns;
} TraceStall;

typedef enum { SWITCH_BLOCKED = 1 << 0, SWITCH_PREEMPTED = 1 << 1 } SwitchKinds;

/* A long time in one call, or between two, in which a thread's use of the processor was measured.
 */
typedef struct {
    ThreadId thread;
    uint32_t switches; /* SwitchKinds: why it left the processor, then or just before */
    uint64_t start_ns, end_ns;
    uint64_t off_ns; /* it was off the processor for at least this much of the time */
} TraceCpuSpan;

typedef enum {
    NOTE_MARK,     /* the user's own */
    NOTE_UNTRACED, /* a program that ran and could not be recorded, and why */
    NOTE_WARNING,
    NOTE_REMARK, /* worth knowing, though nothing is missing */
} NoteKind;

typedef struct {
    NoteKind kind;
    uint64_t time_ns;
    const char *text;
} TraceNote;

/* How samples were taken, and what they lack. */
typedef struct {
    uint64_t period_ns;   /* the user time that a sample stands for; 0 if there was no sampling */
    uint64_t stack_bytes; /* copied for each */
    uint64_t lost;        /* samples that were dropped */
    uint64_t throttled;   /* times that the kernel paused sampling */
    uint64_t in_shim;     /* samples of Heddle's own work, which are left out */
    uint64_t cpu_ns;      /* of all that was sampled, the kernel's part included; 0 if unknown */
    uint64_t stand_ins;   /* samples of ::[unsampled], for time that ended with its thread */
} TraceSampling;

typedef uint32_t LifeId;

/* A process image or a thread as the kernel told of it. The shim may tell of it too, at any later
 * time or never, so it is the reader that gives it its ProcessId or ThreadId. */
typedef struct {
    LifeId image;    /* a thread's; NO_ID for an image itself */
    uint32_t number; /* the tid, or an image's pid */
    ProcessOrigin origin;
    LifeId parent;             /* the image that an image came from, or NO_ID */
    const char *name;          /* a thread's name, or an image's program */
    uint64_t start_ns, end_ns; /* the end is 0 while it runs */
} TraceLife;

/* A time in which a goroutine had one of its process's threads. */
typedef struct {
    ThreadId goroutine;
    uint32_t tid;
    uint64_t start_ns, end_ns;
    FunctionId root; /* its outermost function, which tells its samples from the scheduler's */
} TraceTurn;
