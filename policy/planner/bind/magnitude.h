/* How large the values are that Spark computes when Kylin builds a column.
 *
 * Spark does integer arithmetic in the width of its operands and wraps round, where StarRocks
 * widens. The query tree has StarRocks' types, so this works on a definition as it was written. */
#pragma once

#include "parser/sql/syntax.h"
#include "policy/catalog/catalog.h"

/* Upper bounds, over some rows, on the absolute values and on their sum. */
struct magnitude {
    double most, total;
    int width;  /* bytes of an integer; 0 for any other type */
    bool wraps; /* a step of the computation could pass its width */
};

struct magnitude_input {
    const struct catalog_model *model;
    double rows;
    /* For each of model->columns. NULL takes whatever their types can hold. */
    const struct magnitude *measured;
    bool *operands; /* if not NULL, marks the exact numbers among model->columns that were read */
};

struct magnitude magnitude_of_column(const struct magnitude_input *input, int column);
struct magnitude magnitude_of(const struct magnitude_input *input, const struct syntax *definition);

/* The least absolute value that a DECIMAL, or an integer, cannot hold. */
double magnitude_limit(struct sql_type type);
