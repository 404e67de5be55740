/* What the BPF program and the collector share: the table of calls, and a ring of records. */
#pragma once

#include "collector/golang/hook_kinds.h"
#include "kernel_registers.h"

enum {
    CALL_NUMBERS = 512,
    MAX_WATCHED_PROCESSES = 8192,
    MAX_WATCHED_THREADS = 32768,
    MAX_COPIED_STACK = 96 << 10,
    MAX_COPIED_BYTES = 64 << 10, /* of one call */
    MAX_RECORD_BYTES = MAX_COPIED_STACK + 4096,
    RECORD_RING_BYTES = 64 << 20,
    ADDRESS_BYTES = 112,
    PATH_BYTES = 512,
    FILE_NAME_BYTES = 256,
};

/* What the BPF program does for a system call, besides reporting its entry and its exit. */
typedef enum {
    ACTION_IGNORE,
    ACTION_NONE,
    ACTION_TRANSFER, /* these five move bytes, each as the call that it is named for */
    ACTION_SENDTO,
    ACTION_WRITEV,
    ACTION_SENDMSG,
    ACTION_SENDMMSG,
    ACTION_OPEN,   /* the result is a new descriptor */
    ACTION_PAIR,   /* `output_at` points to two of those */
    ACTION_STATUS, /* `output_at` points to a wait status */
    ACTION_CHANGE, /* it gives its socket an address */
    ACTION_CLOSE,
    ACTION_CLONE3, /* its flags are in memory */
    ACTION_MAP,    /* it matters if it maps code or shared memory */
} CallAction;

/* Positions of arguments count from 1, and 0 means none. */
typedef struct {
    uint8_t action; /* CallAction */
    uint8_t descriptor_at, source_at, output_at, output_offset;
    uint8_t on_sockets, on_files; /* whether it is watched on such a descriptor */
    uint8_t receives;
} CallPlan;

typedef struct {
    CallPlan plans[CALL_NUMBERS];
    uint32_t copies_bytes;
} WatchSettings;

enum {
    PROCESS_AWAITS_EXEC = 1 << 0, /* it is Heddle's child, and not yet the program */
    PROCESS_HAS_GOROUTINES = 1 << 1,
    PROCESS_IGNORES_HOOKS = 1 << 7,
};

/* What has become of a thread since its last record. */
typedef struct {
    uint32_t pid, tid; /* in Heddle's namespace */
    uint64_t off_ns;   /* off the processor */
    uint32_t has_blocked, was_preempted;
    uint64_t lost, lost_since_ns; /* calls that the ring had no room for */
} ThreadNews;

typedef struct {
    ThreadNews news;
    uint64_t off_since_ns;
    uint32_t call_state;
    uint32_t descriptor_flags;
} KernelThread;

typedef struct {
    uint32_t pid;
    int32_t fd;
} DescriptorKey;

enum {
    DESCRIPTOR_IS_SOCKET = 1 << 0, /* or is in the sockets' group, as a pipe is */
    DESCRIPTOR_COPIES = 1 << 1,    /* its bytes are wanted */
    DESCRIPTOR_IS_DATAGRAM = 1 << 2,
    DESCRIPTOR_IS_TCP = 1 << 3,
};

/* What the collector has been told of a descriptor. */
typedef struct {
    uint64_t file, inode, image;
    uint32_t flags;
    uint32_t lacks_port;
} KernelDescriptor;

typedef enum {
    RECORD_ENTRY,
    RECORD_EXIT,
    RECORD_DESCRIPTOR,
    RECORD_BIRTH,
    RECORD_EXEC,
    RECORD_END,
    RECORD_MAPPING,
    RECORD_HOOK,
} RecordKind;

typedef struct {
    uint32_t size;    /* a multiple of 8. It is written last, and is 0 until then. */
    uint32_t kind;    /* RecordKind */
    uint64_t time_ns; /* of CLOCK_MONOTONIC */
    uint64_t all_lost;
    ThreadNews news;
} RecordHeader;

enum {
    ENTRY_WAS_UNSEEN = 1 << 0,       /* the call began before watching did, and is now returning */
    ENTRY_LACKS_STACK = 1 << 1,      /* the ring was too full for one */
    ENTRY_SKIPS_DESCRIPTOR = 1 << 2, /* of a call with two descriptors, one is not watched */
    ENTRY_SKIPS_SOURCE = 1 << 3,
    ENTRY_IS_ASIDE = 1 << 7, /* the thread has left its goroutine's stack for its own */
};

typedef struct {
    RecordHeader header;
    KernelRegisters registers;
    uint64_t thread_pointer;
    uint64_t clone_flags;
    uint64_t goroutine, goroutine_depth; /* as in a HookRecord */
    uint32_t flags, stack_bytes;
    uint8_t stack[]; /* from the stack pointer up, with zeros for pages that could not be read */
} EntryRecord;

typedef struct {
    RecordHeader header;
    HookTag tag;
    uint64_t goroutine; /* the address of the one that the thread is running, or 0 */
    uint64_t pc, sp;    /* that one's, on its own stack */
    uint64_t depth;     /* how many bytes of that stack are in use */
    uint64_t value;     /* the word that the tag asks for */
    uint32_t stack_bytes;
    uint8_t stack[];
} HookRecord;

typedef struct {
    RecordHeader header;
    int64_t result;      /* of a batch of messages, their bytes */
    uint64_t arrived_ns; /* when data last came to a TCP socket that it has read, or 0 */
    uint32_t messages;   /* in that batch */
    int32_t outputs[2];
    uint32_t peer_bytes, copied_bytes;
    uint8_t bytes[]; /* a datagram's peer, or else the first bytes that a stream has moved */
} ExitRecord;

typedef struct {
    uint16_t port; /* in network order */
    uint16_t path_bytes;
    uint8_t bytes[ADDRESS_BYTES]; /* an IP address, or a sockaddr_un */
} KernelAddress;

typedef struct {
    RecordHeader header;
    int32_t fd;
    uint32_t mode;
    uint32_t is_new; /* else it may be one that the collector knows */
    uint32_t family, type, peer_pid;
    uint32_t eventfd_id;
    uint64_t network;           /* the cookie of a socket's namespace */
    uint64_t inode, peer_inode; /* the first is 0 if it is not open */
    char name[16];              /* of an anonymous file, such as "[eventfd]" */
    KernelAddress local, remote;
    uint32_t is_deleted;
    uint32_t names_bytes; /* 0 if it has no path, or too long a one */
    char names[];         /* those of its path from the last to the first, each with its zero */
} DescriptorRecord;

typedef struct {
    RecordHeader header; /* the parent's */
    uint32_t pid, tid;
    uint64_t thread_pointer;
} BirthRecord;

/* What tells one image of a process from the next, even if both are of one file. */
typedef struct {
    uint64_t inode; /* of the executable */
    uint64_t start_stack;
} ImageIdentity;

typedef struct {
    RecordHeader header;
    uint32_t former_tid;
    ImageIdentity identity;
    char path[PATH_BYTES];
} ExecRecord;

typedef struct {
    RecordHeader header;
    uint64_t cpu_ns;
    uint32_t ends_process, has_exited; /* by itself, and not with its process */
    char name[16];
} EndRecord;

typedef struct {
    RecordHeader header;
    uint64_t start, end;
    uint32_t is_code, is_shared;
} MappingRecord;

/* Positions count bytes, and never wrap. A record that begins near the end runs on past it. The
 * collector zeroes each record that it has read. It could not do that in the kernel's own kind of
 * ring, where users' bytes would stay until they were overwritten. */
typedef struct {
    uint64_t head __attribute__((aligned(64)));
    uint64_t tail __attribute__((aligned(64)));
    uint64_t lost;
    uint8_t bytes[RECORD_RING_BYTES + 2 * MAX_RECORD_BYTES] __attribute__((aligned(64)));
} RecordRing;
