/* What combine.c and combine_reply.c share. */
#pragma once

#include "router/execute/channel.h"

struct combination {
    size_t part;               /* that Kylin is asked for */
    struct buf definitions;    /* of its columns, once they are known */
    struct kylin_query *query; /* for its rows */
    struct buf sql;            /* for StarRocks, as far as the parts so far go */
    struct buf ranges;         /* for the history */
    size_t rows, cells;        /* inlined so far */

    bool prepared;
    uint32_t statement_id;

    /* While the command's argument is the split's. */
    bool holding, was_rewritten;
    struct buf own_rewrite;
    bool scouting;
    struct wire_reply scout; /* reads ahead of the link's own reply */
    size_t scouted;
};

/* After command_fail(): makes the command the client's own again. */
void combination_abandon(struct channel *ch);
