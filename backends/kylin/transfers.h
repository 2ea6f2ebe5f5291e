/* Runs libcurl's transfers on a libevent loop. */
#pragma once

#include <curl/curl.h>
#include <stdbool.h>
#include <stdint.h>

struct event_base;
struct kylin_transfers;

/* The transfer has been removed already. owner is its CURLOPT_PRIVATE. */
typedef void kylin_transfers_done(void *owner, CURLcode code);

struct kylin_transfers *kylin_transfers_new(struct event_base *base, kylin_transfers_done *done);

/* Remove every transfer first. Accepts NULL. */
void kylin_transfers_free(struct kylin_transfers *transfers);

/* Neither calls done. */
bool kylin_transfers_add(struct kylin_transfers *transfers, CURL *easy);
void kylin_transfers_remove(struct kylin_transfers *transfers, CURL *easy);

/* Blocks until every transfer has ended, or for timeout µs, without the loop. */
void kylin_transfers_drain(struct kylin_transfers *transfers, int64_t timeout);
