/* Hands some answers to shadow verification. */
#pragma once

#include <stdint.h>

struct answer;
struct client;
struct evbuffer;

/* Call once the command's plan has accepted Kylin's reply. */
void sample_offer_answer(struct client *c, struct answer *answer);

/* rows holds the answer's row packets, and is left as it is. */
void sample_offer_split(struct client *c, struct evbuffer *rows, uint64_t row_count);
