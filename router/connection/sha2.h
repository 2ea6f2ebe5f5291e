/* A full caching_sha2_password login on a leg without TLS, where the password travels under RSA.
 * Passwords include their NUL. */
#pragma once

#include "parser/wire/handshake.h"

#define SHA2_KEY_REQUEST "\x02"

/* As a client: appends the password as the server with this PEM key expects it. */
bool sha2_encrypt_password(struct wire_span password, const uint8_t nonce[WIRE_NONCE_SIZE],
                           struct wire_span key, struct buf *out);

/* As a server. Threads may share a key. */
struct sha2_key;

struct sha2_key *sha2_key_new(void);      /* too slow for an event loop; NULL on failure */
void sha2_key_free(struct sha2_key *key); /* accepts NULL */

/* The payload that answers SHA2_KEY_REQUEST. */
struct wire_span sha2_key_offer(const struct sha2_key *key);

bool sha2_decrypt_password(struct wire_span encrypted, const uint8_t nonce[WIRE_NONCE_SIZE],
                           const struct sha2_key *key, struct buf *out);
