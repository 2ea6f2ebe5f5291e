/* A block that reads tables, laid over one model. Kylin calls such a block a context. */
#pragma once

#include "policy/planner/bind/block.h"
#include "policy/planner/match/model_options.h"

struct match {
    struct analysis *an;
    const struct block *block;
    const struct source_model *source;
    const struct catalog_model *model;
    /* For each of the model's tables, the block's relation; NULL where it is left out. */
    const struct relation *relations[CATALOG_MAX_MODEL_TABLES];
    uint64_t joined;
    expr_list filter;               /* the block's, less the conditions of the model's joins */
    struct computed_list *computed; /* private */
    struct model_options model_options;
};

/* NULL, and a verdict, unless the block's tables and joins give exactly the model's rows. */
struct match *match_joins(struct analysis *an, const struct block *block,
                          const struct source_model *source, struct model_options_hook rules,
                          struct verdict *verdict);

/* The same relations and joins under another block. */
struct match *match_for(const struct match *match, const struct block *block);

/* The model's column behind a column or computed column; -1 for anything else. */
int match_column(const struct match *match, const struct expr *e);

/* The model's computed column that equals e, or -1. */
int match_computed(const struct match *match, const struct expr *e);

/* Whether two of the model's columns are one, or the two keys of an INNER join that was built. */
bool match_equivalent(const struct match *match, int a, int b);

/* Whether Kylin's copy of a column holds every value of the source's, in a form that turnout can
 * convert. */
bool match_type_fits(const struct catalog_model *model, int column, struct sql_type source);

/* The DATE_FORMAT pattern in which a column of text or integers spells dates that sort as it does:
 * the model's partition format, for its partition column and keys joined to that. Otherwise NULL.
 */
const char *match_date_format(struct analysis *an, const struct catalog_model *model, int column);

/* The date that a constant spells in that pattern, or NULL. */
const struct expr *match_spelled_date(struct analysis *an, const struct catalog_model *model,
                                      int column, const struct expr *constant);
