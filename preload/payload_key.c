#include "preload/payload_key.h"

#include "preload/kernel.h"

#include <sys/mman.h>
#include <sys/random.h>

/* Each thread counts nonces on one of these, so that few threads contend for its cache line. */
enum { COUNTER_BITS = 5 };

/* A page of its own, which no core dump has. */
static struct {
    _Alignas(PAGE_BYTES) CipherKey key;
    bool has_key;
    struct {
        _Alignas(CACHE_LINE) _Atomic uint64_t count;
    } nonces[1 << COUNTER_BITS];
} secret;

void payload_key_adopt(Region *region)
{
    secret.has_key = region->first_key.words[0] != 0;
    if (!secret.has_key)
        return;
    KERNEL(madvise, &secret, sizeof secret, MADV_DONTDUMP);
    cipher_set_key(&secret.key, &region->first_key);
    region->first_key = (CipherBlock){0};
}

void payload_key_derive(CipherBlock *salt)
{
    if (!secret.has_key)
        return;
    /* Where a sandbox forbids random bytes, the key still differs from every relative's. */
    *salt = (CipherBlock){{process.token, 0}};
    KERNEL(getrandom, salt, sizeof *salt, GRND_NONBLOCK);
    cipher_derive_key(&secret.key, &secret.key, salt);
}

bool payload_key_exists(void)
{
    return secret.has_key;
}

HOT uint64_t payload_key_encrypt(void *to, const void *from, size_t size)
{
    const uint32_t counter = (uint32_t)self.tid % (1 << COUNTER_BITS);
    const uint64_t nonce = ++secret.nonces[counter].count << COUNTER_BITS | counter;
    cipher_apply(&secret.key, nonce, to, from, size);
    return nonce;
}

uint64_t payload_key_digest(const CipherBlock *block)
{
    return cipher_digest(&secret.key, block);
}
