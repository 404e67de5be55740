#include "collector/capture/payload_keys.h"

#include <string.h>

enum { KEPT_ENDED_KEYS = 1024, MAX_UNDERIVED_ANCESTORS = 16 };

struct PayloadKey {
    CipherKey cipher;
    bool is_derived;
    uint32_t holders;
    uint64_t token;
    /* Until it is derived. The parent is NULL until the salt has come. */
    PayloadKey *parent;
    CipherBlock salt;
};

struct PayloadKeys {
    PayloadKey *first;
    GHashTable *by_token;
    uint64_t ended[KEPT_ENDED_KEYS];
    size_t ended_count;
};

PayloadKey *payload_key_hold(PayloadKey *key)
{
    key->holders++;
    return key;
}

void payload_key_release(PayloadKey *key)
{
    while (key && --key->holders == 0) {
        PayloadKey *parent = key->parent;
        explicit_bzero(key, sizeof *key);
        g_free(key);
        key = parent;
    }
}

PayloadKeys *payload_keys_new(const CipherBlock *first)
{
    PayloadKeys *keys = g_new0(PayloadKeys, 1);
    keys->by_token = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL,
                                           (GDestroyNotify)payload_key_release);
    keys->first = payload_key_hold(g_new0(PayloadKey, 1));
    keys->first->is_derived = first->words[0] != 0;
    if (keys->first->is_derived)
        cipher_set_key(&keys->first->cipher, first);
    return keys;
}

void payload_keys_free(PayloadKeys *keys)
{
    payload_key_release(keys->first);
    g_hash_table_unref(keys->by_token);
    g_free(keys);
}

static PayloadKey *key_of(PayloadKeys *keys, uint64_t token)
{
    PayloadKey *key = g_hash_table_lookup(keys->by_token, &token);
    if (key)
        return key;
    key = payload_key_hold(g_new0(PayloadKey, 1));
    key->token = token;
    g_hash_table_insert(keys->by_token, &key->token, key);
    return key;
}

PayloadKey *payload_keys_add_thread(PayloadKeys *keys, const ThreadNote *note)
{
    PayloadKey *key = key_of(keys, note->process);
    if (key->is_derived || key->parent)
        return key;
    if (!note->parent) {
        key->cipher = keys->first->cipher;
        key->is_derived = keys->first->is_derived;
    } else if (note->salt.words[0] && note->parent < note->process) {
        /* Tokens ascend, so that test keeps a false note from making a circle. */
        key->parent = payload_key_hold(key_of(keys, note->parent));
        key->salt = note->salt;
        payload_key_cipher(key);
    }
    return key;
}

void payload_keys_end_process(PayloadKeys *keys, uint64_t token)
{
    uint64_t *oldest = &keys->ended[keys->ended_count++ % KEPT_ENDED_KEYS];
    g_hash_table_remove(keys->by_token, oldest);
    *oldest = token;
}

static bool derive(PayloadKey *key, unsigned ancestors)
{
    if (!key->is_derived && key->parent && ancestors > 0 && derive(key->parent, ancestors - 1)) {
        cipher_derive_key(&key->cipher, &key->parent->cipher, &key->salt);
        key->is_derived = true;
        g_clear_pointer(&key->parent, payload_key_release);
    }
    return key->is_derived;
}

const CipherKey *payload_key_cipher(PayloadKey *key)
{
    return key->is_derived || derive(key, MAX_UNDERIVED_ANCESTORS) ? &key->cipher : NULL;
}
