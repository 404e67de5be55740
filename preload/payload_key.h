/* The key with which this process encrypts the bytes that it copies for the collector.
 *
 * All the processes of a fork tree can read every ring, whatever user or sandbox they have since
 * taken. So each has a key of its own: a forked child replaces its parent's with one that is
 * derived from that and a random salt, which the collector wipes once it has read it. */
#pragma once

#include "preload/state.h"

#pragma GCC visibility push(hidden)

/* Takes the image's key out of a new Region. */
void payload_key_adopt(Region *region);

/* For a forked child, with signals held. Fills in the salt. */
void payload_key_derive(CipherBlock *salt);

/* There is none on a processor without AES, whatever the Region may say later. */
bool payload_key_exists(void);

/* As cipher_apply(), for a process that has a key. Returns the nonce. */
uint64_t payload_key_encrypt(void *to, const void *from, size_t size);

/* Equal blocks have equal digests in one process, and nothing else can be told from one. */
uint64_t payload_key_digest(const CipherBlock *block);

#pragma GCC visibility pop
