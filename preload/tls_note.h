/* What the shim tells the collector about TLS. The collector ties a session to a socket by the
 * ciphertext that both have moved, and finds the socket calls that carried each piece of plaintext
 * by counting that ciphertext. */
#pragma once

#include <stdint.h>

typedef enum {
    TLS_STEP_NONE,
    TLS_STEP_SOCKET_CALL,   /* the open send or receive has moved ciphertext */
    TLS_STEP_CIPHERTEXT,    /* the session has moved some through OpenSSL's BIO */
    TLS_STEP_PLAINTEXT,     /* a read or write has succeeded; its SLOT_BYTES follow */
    TLS_STEP_PLAINTEXT_END, /* after the last of those */
    TLS_STEP_FLUSHED,       /* what the session had held back has been encrypted */
    TLS_STEP_END,           /* the session is over, or one of its calls will be missed */
} TlsStep;

/* The content types of RFC 8446, section 5.1. */
enum { TLS_CHANGE_CIPHER_SPEC = 20, TLS_HANDSHAKE = 22, TLS_APPLICATION_DATA = 23 };

enum {
    TLS_NOTE_SENT = 1 << 0,
    /* The session has no BIO, so the socket calls inside its functions move its ciphertext. */
    TLS_NOTE_DIRECT = 1 << 1,
    TLS_NOTE_IN_WRITE = 1 << 2, /* the session's open function writes or flushes plaintext */
};

/* The boundary of the slots that have plaintext. */
enum { TLS_BOUNDARY = UINT16_MAX - 1 };

typedef struct {
    uint64_t session; /* its address; for a socket call, that of the open function's, or 0 */
    uint64_t tail;    /* a keyed digest of the last bytes, which are a record's random tag; or 0 */
    uint32_t size;
    uint8_t step;        /* TlsStep */
    uint8_t record_type; /* if the bytes begin with a record's header; else 0 */
    uint16_t flags;
} TlsNote;

/* The function of a session that a thread is in. It is the shim's own, and lies in the ring. */
typedef struct {
    uint64_t address; /* of its return address; 0 if there is none */
    uint64_t return_address;
    uint64_t session, buffer, count;  /* its arguments */
    uint64_t bio_address, bio_buffer; /* likewise, of the BIO's function that it has called */
    uint32_t traits;
} OpenTlsCall;
