/* AES-128 (FIPS 197) in counter mode, by the processor's instructions. The shim encrypts with it,
 * and the collector decrypts. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <wmmintrin.h>

#define CIPHER_FUNCTION static inline __attribute__((target("aes")))

enum { CIPHER_BLOCK_BYTES = 16, CIPHER_ROUNDS = 10 };

typedef struct {
    uint64_t words[2];
} CipherBlock;

typedef struct {
    __m128i rounds[CIPHER_ROUNDS + 1];
} CipherKey;

/* Nothing else here may be called unless this holds. */
#define CIPHER_IS_SUPPORTED() __builtin_cpu_supports("aes")

/* Any round key gives the whole key. One that stayed in a register would reach a core dump, or by
 * a signal's frame the stack that a forked child inherits. */
CIPHER_FUNCTION void cipher_clear_registers(void)
{
    __asm__ volatile(".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
                     "pxor %%xmm\\n, %%xmm\\n\n"
                     ".endr"
                     :
                     :
                     : "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8",
                       "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15", "memory");
}

CIPHER_FUNCTION void cipher_set_key(CipherKey *key, const CipherBlock *secret)
{
    __m128i round = key->rounds[0] = _mm_loadu_si128((const __m128i *)secret);
    for (int i = 1, constant = 1; i <= CIPHER_ROUNDS; i++) {
        const __m128i last_word = _mm_shuffle_epi32(_mm_aeskeygenassist_si128(round, 0), 0xff);
        round ^= _mm_slli_si128(round, 4);
        round ^= _mm_slli_si128(round, 8);
        key->rounds[i] = round ^= last_word ^ _mm_set1_epi32(constant);
        constant = constant << 1 ^ (constant & 0x80 ? 0x11b : 0);
    }
    cipher_clear_registers();
}

CIPHER_FUNCTION __m128i cipher_encrypt_block(const CipherKey *key, __m128i block)
{
    block ^= key->rounds[0];
#pragma GCC unroll 9
    for (int i = 1; i < CIPHER_ROUNDS; i++)
        block = _mm_aesenc_si128(block, key->rounds[i]);
    return _mm_aesenclast_si128(block, key->rounds[CIPHER_ROUNDS]);
}

/* Makes a key that only someone with both `parent` and `salt` can know. It may replace `parent`. */
CIPHER_FUNCTION void cipher_derive_key(CipherKey *key, const CipherKey *parent,
                                       const CipherBlock *salt)
{
    key->rounds[0] = cipher_encrypt_block(parent, _mm_loadu_si128((const __m128i *)salt));
    cipher_set_key(key, (const CipherBlock *)key->rounds);
}

/* It encrypts twice, since a block that is encrypted once is the key stream of that counter. */
CIPHER_FUNCTION uint64_t cipher_digest(const CipherKey *key, const CipherBlock *block)
{
    const __m128i once = cipher_encrypt_block(key, _mm_loadu_si128((const __m128i *)block));
    const uint64_t digest = (uint64_t)_mm_cvtsi128_si64(cipher_encrypt_block(key, once));
    cipher_clear_registers();
    return digest;
}

/* One to eight bytes, with zeros after them. */
static inline uint64_t cipher_load_word(const uint8_t *from, size_t size)
{
    uint32_t first, last;
    if (size < sizeof first)
        return from[0] | (uint64_t)from[size / 2] << size / 2 * 8 |
               (uint64_t)from[size - 1] << (size - 1) * 8;
    __builtin_memcpy(&first, from, sizeof first);
    __builtin_memcpy(&last, from + size - sizeof last, sizeof last);
    return first | (uint64_t)last << (size - sizeof last) * 8;
}

/* Less than a block. It is put together in registers, as a wide load must wait for narrow stores.
 */
static inline __m128i cipher_load_part(const uint8_t *from, size_t size)
{
    return size <= 8 ? _mm_set_epi64x(0, (long long)cipher_load_word(from, size))
                     : _mm_set_epi64x((long long)cipher_load_word(from + 8, size - 8),
                                      (long long)cipher_load_word(from, 8));
}

/* Encrypts or decrypts. It reads `size` bytes, but `to` needs room for whole blocks. A key must
 * never encrypt twice with one nonce. */
CIPHER_FUNCTION __attribute__((hot)) void cipher_apply(const CipherKey *restrict key,
                                                       uint64_t nonce, void *restrict to,
                                                       const void *restrict from, size_t size)
{
    __m128i counter = _mm_set_epi64x((long long)nonce, 0);
    size_t done = 0;
    for (; size - done >= CIPHER_BLOCK_BYTES; done += CIPHER_BLOCK_BYTES) {
        const __m128i block = _mm_loadu_si128((const __m128i *)((const char *)from + done));
        _mm_storeu_si128((__m128i *)((char *)to + done),
                         block ^ cipher_encrypt_block(key, counter));
        counter += _mm_set_epi64x(0, 1);
    }
    if (done < size)
        _mm_storeu_si128((__m128i *)((char *)to + done),
                         cipher_load_part((const uint8_t *)from + done, size - done) ^
                             cipher_encrypt_block(key, counter));
    cipher_clear_registers();
}
