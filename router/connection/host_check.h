/* Between StarRocks' consent to a login and the client's hearing of it: whether the account's host
 * matches the client's own address. Any doubt is a refusal. StarRocks gets the login's database
 * only afterwards, because an error about it would show that the password was right. */
#pragma once

#include "router/connection/client.h"

enum {
    HOST_CHECK_THREADS = 2,
    HOST_CHECK_MAX_LOOKUPS = 1024,
};

struct host_check {
    enum {
        HOST_CHECK_NEEDLESS, /* StarRocks sees the client's own address */
        HOST_CHECK_NEW,
        HOST_CHECK_ASKING_ACCOUNT,
        HOST_CHECK_ASKING_EXPIRED,
        HOST_CHECK_ASKING_EXISTENCE,
        HOST_CHECK_RESOLVING,
        HOST_CHECK_MATCHED,
        HOST_CHECK_ENTERING, /* the database */
        HOST_CHECK_PASSED,
        HOST_CHECK_REFUSED,
        HOST_CHECK_NOT_ENTERED, /* the link has failed, or its reply has the error */
    } stage;
    struct error cause; /* once REFUSED */
    char account[512];
    char *database; /* the owner frees it; NULL if there is none to enter */
};

/* Call before the login is sent on the link. Takes its database, unless the check is NEEDLESS. */
void host_check_begin(const struct client *c, struct host_check *check, struct wire_span *database);

/* Takes c->host_check as far as it can go. False while it has to wait. */
bool host_check_step(struct client *c);

/* The threads that resolve accounts' domains. NULL if they cannot be started. */
struct thread_pool *host_check_pool_new(void);
