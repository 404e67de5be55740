/* The keys with which the processes of one fork tree encrypt the bytes that they copy; see
 * preload/payload_key.h. */
#pragma once

#include "preload/layout.h"

#include <glib.h>
#include <stdbool.h>

typedef struct PayloadKeys PayloadKeys;
typedef struct PayloadKey PayloadKey;

PayloadKeys *payload_keys_new(const CipherBlock *first);
void payload_keys_free(PayloadKeys *keys);

/* The key of the thread's process. Borrowed; it may be usable only once other threads are added. */
PayloadKey *payload_keys_add_thread(PayloadKeys *keys, const ThreadNote *note);
/* The key is kept for a while, as a child that has made no call yet will derive its own from it. */
void payload_keys_end_process(PayloadKeys *keys, uint64_t token);

PayloadKey *payload_key_hold(PayloadKey *key);
void payload_key_release(PayloadKey *key);
/* NULL if the note of the process's first thread, or of an ancestor's, is missing. */
const CipherKey *payload_key_cipher(PayloadKey *key);
