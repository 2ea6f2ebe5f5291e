/* Hands some answers to shadow verification. */
#pragma once

#include "router/cache/answers.h"
#include "router/connection/client.h"

/* Call once the command's plan has accepted Kylin's reply. */
void sample_offer_answer(struct client *c, struct answer *answer);

/* rows holds the answer's row packets, and is left as it is. */
void sample_offer_split(struct channel *ch, struct evbuffer *rows, uint64_t row_count);
