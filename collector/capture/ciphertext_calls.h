/* The calls that have moved a socket's TLS records, by the offsets of their bytes. */
#pragma once

#include "collector/protocols/framer.h"

typedef struct {
    int64_t start, end;
    CallId call;
} CiphertextCall;

/* One direction of a socket. It begins as zeros. */
typedef struct {
    GArray *calls; /* CiphertextCall; NULL until there is one */
    int64_t end;
    int64_t described; /* messages account for the calls before this offset */
} CiphertextCalls;

void ciphertext_calls_add(CiphertextCalls *list, CallId call, uint64_t bytes);
void ciphertext_calls_clear(CiphertextCalls *list);

/* NULL if the byte has yet to pass, or its call is forgotten. Borrowed until the list changes. */
const CiphertextCall *ciphertext_calls_find(const CiphertextCalls *list, int64_t offset);
void ciphertext_calls_forget(CiphertextCalls *list, int64_t before);

/* A list that waits for the end of a long message keeps its beginning and its latest part. */
void array_drop_middle(GArray *array);
