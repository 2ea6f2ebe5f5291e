/* TLS contexts for both ends of a stream. TLS 1.2 is the oldest version spoken. */
#pragma once

#include "common/error.h"

#include <openssl/types.h>
#include <stdbool.h>

/* The caller calls SSL_CTX_free(). On failure, these return NULL and fill err. */
SSL_CTX *tls_server_context(const char *certificate_file, const char *key_file, struct error *err);

/* ca_file is NULL for the system's authorities. */
SSL_CTX *tls_client_context(bool verify, const char *ca_file, struct error *err);

/* For stream_start_tls(). NULL if OpenSSL fails. host is a name or an IP address. */
SSL *tls_accept(SSL_CTX *context);
SSL *tls_connect(SSL_CTX *context, const char *host);
