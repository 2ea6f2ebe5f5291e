/* StarRocks' Stream Load, with JSON. It blocks, and one thread uses it at a time. */
#pragma once

#include "common/buf.h"
#include "common/error.h"
#include "router/history/config.h"

struct stream_load {
    const struct ship_config *config;
    bool (*give_up)(void *arg); /* asked at least once a second */
    void *arg;
    size_t frontend; /* 0 at first */
};

/* True once the rows are committed, by this call or by an earlier one with this label. After a
 * failure they may or may not be, and the next call goes to the next frontend. */
bool stream_load_send(struct stream_load *load, const char *label, const struct buf *rows,
                      int64_t count, struct error *err);

/* Where the password and the rows may go when `from` redirects to `location`: the URL without any
 * login, for g_free(). NULL, with the cause in err, unless the host is one that the settings name
 * and TLS is kept. */
char *stream_load_redirect(const struct ship_config *config, const char *from, const char *location,
                           struct error *err);

/* Checks an item of `backends`: a network, an address, a host name or `*.domain`. */
bool stream_load_check_backend(const char *text, struct error *err);
