#include "router/connection/sha2.h"

#include <glib.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/rsa.h>
#include <string.h>

enum {
    MAX_KEY_BYTES = 2048,
    OWN_KEY_BITS = 2048,
};

struct sha2_key {
    EVP_PKEY *pair;
    struct buf offer;
};

bool sha2_encrypt_password(struct wire_span password, const uint8_t nonce[WIRE_NONCE_SIZE],
                           struct wire_span key, struct buf *out)
{
    uint8_t mixed[MAX_KEY_BYTES], encrypted[MAX_KEY_BYTES];
    size_t len = sizeof encrypted;

    if (password.len > sizeof mixed)
        return false;
    for (size_t i = 0; i < password.len; i++)
        mixed[i] = password.data[i] ^ nonce[i % WIRE_NONCE_SIZE];

    BIO *pem = BIO_new_mem_buf(key.data, (int)key.len);
    EVP_PKEY *public_key = pem ? PEM_read_bio_PUBKEY(pem, NULL, NULL, "") : NULL;
    EVP_PKEY_CTX *context = public_key ? EVP_PKEY_CTX_new(public_key, NULL) : NULL;
    bool ok = context && EVP_PKEY_get_size(public_key) <= MAX_KEY_BYTES &&
              EVP_PKEY_encrypt_init(context) > 0 &&
              EVP_PKEY_CTX_set_rsa_padding(context, RSA_PKCS1_OAEP_PADDING) > 0 &&
              EVP_PKEY_encrypt(context, encrypted, &len, mixed, password.len) > 0;
    if (ok)
        buf_add(out, encrypted, len);

    explicit_bzero(mixed, sizeof mixed);
    EVP_PKEY_CTX_free(context);
    EVP_PKEY_free(public_key);
    BIO_free(pem);
    ERR_clear_error();
    return ok && !out->failed;
}

struct sha2_key *sha2_key_new(void)
{
    struct sha2_key *key = g_new0(struct sha2_key, 1);
    BIO *pem = BIO_new(BIO_s_mem());
    char *text;

    key->pair = EVP_RSA_gen(OWN_KEY_BITS);
    key->offer.limit = MAX_KEY_BYTES;
    bool ok = pem && key->pair && PEM_write_bio_PUBKEY(pem, key->pair);
    if (ok) {
        size_t len = (size_t)BIO_get_mem_data(pem, &text);
        buf_addc(&key->offer, WIRE_MORE_AUTH);
        buf_add(&key->offer, text, len);
    }
    BIO_free(pem);
    if (ok && !key->offer.failed)
        return key;
    sha2_key_free(key);
    return NULL;
}

void sha2_key_free(struct sha2_key *key)
{
    if (!key)
        return;
    EVP_PKEY_free(key->pair);
    buf_free(&key->offer);
    g_free(key);
}

struct wire_span sha2_key_offer(const struct sha2_key *key)
{
    return wire_span_of(&key->offer);
}

bool sha2_decrypt_password(struct wire_span encrypted, const uint8_t nonce[WIRE_NONCE_SIZE],
                           const struct sha2_key *key, struct buf *out)
{
    uint8_t mixed[MAX_KEY_BYTES];
    size_t len = sizeof mixed;
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new(key->pair, NULL);
    bool ok = context && EVP_PKEY_decrypt_init(context) > 0 &&
              EVP_PKEY_CTX_set_rsa_padding(context, RSA_PKCS1_OAEP_PADDING) > 0 &&
              EVP_PKEY_decrypt(context, mixed, &len, encrypted.data, encrypted.len) > 0;

    for (size_t i = 0; ok && i < len; i++)
        mixed[i] ^= nonce[i % WIRE_NONCE_SIZE];
    if (ok)
        buf_add(out, mixed, len);

    explicit_bzero(mixed, sizeof mixed);
    EVP_PKEY_CTX_free(context);
    ERR_clear_error();
    return ok && !out->failed;
}
