/* The messages of a connection's protocol, which the collector frames and a trace keeps. */
#pragma once

#include "trace/vocabulary.h"

typedef enum {
    MESSAGE_CONTROL, /* a handshake, ping, acknowledgement or goodbye, which is no request */
    MESSAGE_CALL,    /* asks for a reply */
    MESSAGE_REPLY,   /* answers the call with its exchange number that went the other way */
    MESSAGE_ONE_WAY, /* gets no reply: a publication, its delivery to a subscriber, a notice */
} MessageKind;

typedef enum {
    /* More of this message follows, in a later one of the same kind and exchange number. */
    MESSAGE_CONTINUED = 1 << 0,
    /* Its first or last bytes were not seen, because recording or the connection began or ended. */
    MESSAGE_CUT = 1 << 1,
    /* The protocol has no ids, so the exchange number only counts calls, or replies. That is exact
     * unless replies were still due when framing began in mid-connection. */
    MESSAGE_IN_ORDER = 1 << 2,
    /* Framing began in mid-connection. */
    MESSAGE_JOINED_LATE = 1 << 3,
    /* On a control message: the call with its exchange number will get no reply, or no more. */
    MESSAGE_CANCELS = 1 << 4,
    /* The framer could not be sure of its kind or its exchange number. */
    MESSAGE_UNSURE = 1 << 5,
    /* On a call: only some outcomes are answered, so without a reply it is a one-way message. */
    MESSAGE_REPLY_OPTIONAL = 1 << 6,
    /* Its calls moved ciphertext, so `start` is an estimate and `bytes` counts the plaintext. */
    MESSAGE_ENCRYPTED = 1 << 7,
} MessageFlags;

/* The exchange number of a message that belongs to none, or of a reply whose call was not seen. */
#define NO_EXCHANGE UINT64_MAX

/* Its calls tell the connection, and whether it was sent or received. */
typedef struct {
    CallId first_call, last_call; /* those that moved its first and its last byte */
    uint32_t start;               /* of its first byte, among the bytes of `first_call` */
    uint8_t kind;                 /* MessageKind */
    uint8_t flags;                /* MessageFlags */
    uint64_t bytes;
    /* No two calls that go one way on a connection have the same number at the same time. */
    uint64_t exchange;
    /* A publication and its deliveries by one process have the same number; else it is 0. Equal
     * publications have it too. It tells nothing else about their bytes. */
    uint32_t content;
    const char *protocol;  /* "http/1" */
    const char *operation; /* "GET", or "". The first part of a call that has one holds. */
    const char *status;    /* "200", or "". The last part of a reply that has one holds. */
} TraceMessage;

/* When the kernel last received data for a TCP socket, as it told just after a receive. That was
 * between these two times, which may precede the trace. All the call's bytes had come by then. */
typedef struct {
    CallId call;
    int64_t earliest_ns, latest_ns;
} TraceArrival;

/* Bytes that were sent on a TCP socket by no recorded call, as a raw system call's are. They went
 * before this receive on it returned, and after the last receive that came a millisecond or more
 * after its own predecessor. */
typedef struct {
    CallId call;
    uint64_t bytes;
} TraceUnrecordedSend;
