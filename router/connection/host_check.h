/* Between StarRocks' consent to a login and the client's hearing of it: whether the account's host
 * matches the client's own address. Any doubt is a refusal. */
#pragma once

#include "router/connection/client.h"

enum {
    HOST_CHECK_THREADS = 2,
    HOST_CHECK_MAX_LOOKUPS = 1024,
};

/* Zero it to begin. */
struct host_check {
    enum {
        HOST_CHECK_NEW,
        HOST_CHECK_ASKING_ACCOUNT,
        HOST_CHECK_ASKING_EXISTENCE,
        HOST_CHECK_RESOLVING,
        HOST_CHECK_PASSED,
        HOST_CHECK_REFUSED,
    } stage;
    struct error cause; /* once REFUSED */
    char account[512];
};

/* Takes c->host_check as far as it can go. False while it has to wait. */
bool host_check_step(struct client *c);

/* The threads that resolve accounts' domains. NULL if they cannot be started. */
struct thread_pool *host_check_pool_new(void);
