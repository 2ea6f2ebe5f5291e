/* What combine.c and combine_reply.c share. */
#pragma once

#include "common/reason.h"
#include "parser/wire/reply.h"

struct client;

struct combination {
    size_t part;            /* that Kylin is asked for */
    struct buf definitions; /* of its columns */
    struct buf sql;         /* for StarRocks, as far as the parts so far go */
    struct buf ranges;      /* for the history */
    size_t rows, cells;     /* inlined so far */

    bool prepared;
    uint32_t statement_id;

    /* While the command's argument is the split's. */
    bool holding, was_rewritten;
    struct buf own_rewrite;
    bool scouting;
    struct wire_reply scout; /* reads ahead of the link's own reply */
    size_t scouted;
};

/* Relays the client's own statement, for the command's verdict. */
void combination_abandon(struct client *c);
