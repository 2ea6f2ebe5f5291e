/* What a statement may do with one model. */
#pragma once

#include "policy/freshness/freshness.h"

struct model_options {
    enum freshness_mode freshness;
    bool approximate;      /* estimates may answer SQL that asks for exact values */
    bool split;            /* StarRocks may supply and finish what the model cannot */
    int64_t max_staleness; /* how long before the statement's arrival its evidence may be from */
    bool unversioned; /* the operator accepts what the checks miss in a table without versions */
};

/* Lets the rules change the options that the settings give. adjust may be NULL. */
struct model_options_hook {
    void (*adjust)(void *arg, const struct source_model *model,
                   struct model_options *model_options);
    void *arg;
};

static inline struct model_options model_options_for(struct model_options_hook rules,
                                                     const struct source_model *model)
{
    const struct freshness_state *state = model->freshness;
    struct model_options model_options = {state->mode, model->allow_approximate, true,
                                          state->max_staleness, state->max_staleness > 0};

    if (rules.adjust)
        rules.adjust(rules.arg, model, &model_options);
    return model_options;
}
