/* What a probe records. The collector puts a probe's word into its stubs, and they pass it to the
 * shim: see probe_frame.h.
 *
 * A user of the table defines KIND(name, role, groups, traits):
 *   role    a Role of the trace, less its prefix. A LockFunction may give another.
 *   groups  the WATCH_ group that it belongs to, less its prefix. LOCK waits for --start-at. */
#pragma once

#include "preload/boundaries.h"

#include <stdint.h>

enum {
    PROBE_TAKES_OBJECT = 1 << 0,   /* the first argument is the call's object */
    PROBE_TAKES_MODE = 1 << 1,     /* bit 0 of its argument is whether the second one is true */
    PROBE_TAKES_RESULT = 1 << 2,   /* the return register is its result, whole; else that is 0 */
    PROBE_TAKES_POINTERS = 1 << 3, /* it may have context pointers */
    PROBE_IS_WHOLE = 1 << 4,       /* it is one event, at its entry, as a release is */
    PROBE_HAS_HOOK = 1 << 5,       /* probe_hook_NAME() is called: see probe.h */
    /* The object is the pointer that the first argument points to. */
    PROBE_FOLLOWS_OBJECT = 1 << 10,
    /* The object begins with a 16-bit number, which the rest of the argument has. */
    PROBE_TAKES_LOCK_NUMBER = 1 << 11,
    /* It has no call in the trace. Its return ends a lock function that has jumped to it. */
    PROBE_ONLY_RETURNS = 1 << 12,
    /* With PROBE_TAKES_MODE, the bit is whether the fourth argument is false. */
    PROBE_MODE_IS_FOURTH = 1 << 13,
    LOCK_CALL_TRAITS = PROBE_TAKES_OBJECT | PROBE_TAKES_MODE | PROBE_TAKES_RESULT,
    LOCK_EVENT_TRAITS = PROBE_TAKES_OBJECT | PROBE_IS_WHOLE,
};

enum { MAX_LOCK_NUMBER = UINT16_MAX >> 1 }; /* it stands for all the higher ones too */

// clang-format off
/* These publish no event unless PROBE_IS_WATCHED: see tls_calls.h. */
#define TLS_PROBE_KINDS \
    KIND(openssl_read, FUNCTION, NONE, PROBE_HAS_HOOK | PROBE_TAKES_POINTERS) \
    KIND(openssl_read_ex, FUNCTION, NONE, PROBE_HAS_HOOK | PROBE_TAKES_POINTERS) \
    KIND(openssl_write, FUNCTION, NONE, PROBE_HAS_HOOK | PROBE_TAKES_POINTERS) \
    KIND(openssl_write_ex, FUNCTION, NONE, PROBE_HAS_HOOK | PROBE_TAKES_POINTERS) \
    KIND(openssl_write_ex2, FUNCTION, NONE, PROBE_HAS_HOOK | PROBE_TAKES_POINTERS) \
    KIND(openssl_other, FUNCTION, NONE, PROBE_HAS_HOOK | PROBE_TAKES_POINTERS) \
    KIND(openssl_bio_read, FUNCTION, NONE, PROBE_HAS_HOOK | PROBE_TAKES_POINTERS) \
    KIND(openssl_bio_write, FUNCTION, NONE, PROBE_HAS_HOOK | PROBE_TAKES_POINTERS) \
    KIND(gnutls_read, FUNCTION, NONE, PROBE_HAS_HOOK | PROBE_TAKES_POINTERS) \
    KIND(gnutls_read_packet, FUNCTION, NONE, PROBE_HAS_HOOK | PROBE_TAKES_POINTERS) \
    KIND(gnutls_write, FUNCTION, NONE, PROBE_HAS_HOOK | PROBE_TAKES_POINTERS) \
    KIND(gnutls_flush, FUNCTION, NONE, PROBE_HAS_HOOK | PROBE_TAKES_POINTERS) \
    KIND(tls_sendfile, FUNCTION, NONE, PROBE_HAS_HOOK | PROBE_TAKES_POINTERS) \
    KIND(tls_tail_callee, FUNCTION, NONE, PROBE_HAS_HOOK | PROBE_TAKES_POINTERS) \
    KIND(tls_end, FUNCTION, NONE, PROBE_HAS_HOOK | PROBE_TAKES_POINTERS)

#define PROBE_KINDS \
    KIND(plain, FUNCTION, NONE, PROBE_TAKES_POINTERS) \
    TLS_PROBE_KINDS \
    KIND(lock_call, LOCK, LOCK, LOCK_CALL_TRAITS) \
    KIND(numbered_lock_call, LOCK, LOCK, LOCK_CALL_TRAITS | PROBE_TAKES_LOCK_NUMBER) \
    KIND(indirect_lock_call, LOCK, LOCK, LOCK_CALL_TRAITS | PROBE_FOLLOWS_OBJECT) \
    KIND(fourth_mode_lock_call, LOCK, LOCK, LOCK_CALL_TRAITS | PROBE_MODE_IS_FOURTH) \
    KIND(lock_event, UNLOCK, LOCK, LOCK_EVENT_TRAITS) \
    KIND(indirect_lock_event, UNLOCK, LOCK, LOCK_EVENT_TRAITS | PROBE_FOLLOWS_OBJECT) \
    KIND(condition_wait, COND_WAIT, LOCK, LOCK_CALL_TRAITS | PROBE_HAS_HOOK) \
    KIND(lock_tail_callee, OTHER, LOCK, PROBE_ONLY_RETURNS) \
    KIND(condition_signal, COND_SIGNAL, LOCK, LOCK_EVENT_TRAITS | PROBE_TAKES_POINTERS)
// clang-format on

typedef enum {
#define KIND(name, ...) PROBE_##name,
    PROBE_KINDS
#undef KIND
        PROBE_KIND_COUNT
} ProbeKind;

/* A stub adds its ProbeSite to the probe's word. */
typedef enum { PROBE_AT_ENTRY, PROBE_AT_RETURN, PROBE_AT_TAIL_JUMP } ProbeSite;

enum {
    PROBE_SITE_MASK = 3,
    PROBE_STARTS = 1 << 2,     /* --start-at names it */
    PROBE_IN_LIBC = 1 << 3,    /* so the shim may call it, and it may run before a thread's start */
    PROBE_IS_WATCHED = 1 << 4, /* --at names it, so a kind that has no events publishes them */
    PROBE_KIND_SHIFT = 5,
    PROBE_KIND_BITS = 6,
    PROBE_NUMBER_SHIFT = PROBE_KIND_SHIFT + PROBE_KIND_BITS,
    PROBE_NUMBER_BITS = 20,
    MAX_PROBES = 1 << PROBE_NUMBER_BITS,
};

static inline ProbeKind probe_word_kind(uint32_t word)
{
    return word >> PROBE_KIND_SHIFT & ((1 << PROBE_KIND_BITS) - 1);
}

static inline uint32_t probe_kind_traits(ProbeKind kind)
{
#define KIND(name, role, groups, traits) traits,
    static const uint32_t traits[] = {PROBE_KINDS};
#undef KIND
    return traits[kind];
}

/* A slot has a probe's number and a stack address in one word. */
static inline uint64_t probe_place(uint32_t number, uint64_t address)
{
    return address / sizeof address << PROBE_NUMBER_BITS | number;
}

static inline uint32_t probe_place_number(uint64_t place)
{
    return place % MAX_PROBES;
}

static inline uint64_t probe_place_address(uint64_t place)
{
    return (place >> PROBE_NUMBER_BITS) * sizeof place;
}

static inline uint32_t probe_word_number(uint32_t word)
{
    return word >> PROBE_NUMBER_SHIFT;
}
