#include "router/verify/compare.h"

#include "parser/wire/result.h"

#include <math.h>

#define DOUBLE_SHARE 1e-9
#define FLOAT_SHARE 1e-5 /* MySQL prints six digits of a FLOAT */
#define SUM_ERROR 1e-6   /* of a sum of doubles whose terms cancel: as a share, and absolutely */

enum {
    DECIMALS_NOT_FIXED = 31
};

enum column_mode {
    AS_TEXT,
    AS_NUMBER, /* within a tolerance */
    AS_SUM,    /* within a wider one */
    IGNORED,
};

struct pass {
    const struct result_set *answer, *reference;
    enum column_mode *modes; /* for each column */
};

/* A stretch of a result set's rows. */
struct slice {
    size_t start, count;
};

static bool is_floating(const struct kylin_column *column)
{
    return column->type == WIRE_TYPE_DOUBLE || column->type == WIRE_TYPE_FLOAT;
}

static bool is_decimal(const struct kylin_column *column)
{
    return column->type == WIRE_TYPE_NEW_DECIMAL || column->type == WIRE_TYPE_DECIMAL;
}

static long double number_of(const char *cell)
{
    return cell ? strtold(cell, NULL) : -HUGE_VALL;
}

static bool is_close(const struct kylin_column *column, const char *a, const char *b)
{
    if (!a || !b)
        return a == b;

    long double x = number_of(a), y = number_of(b), size = fmaxl(fabsl(x), fabsl(y));
    long double last_digit =
        column->decimals && column->decimals < DECIMALS_NOT_FIXED ? powl(10, -column->decimals) : 0;
    long double share = column->type == WIRE_TYPE_FLOAT ? FLOAT_SHARE
                        : is_floating(column)           ? DOUBLE_SHARE
                                                        : 1e-15; /* it may have been a double */
    return fabsl(x - y) <= 1.5L * last_digit + share * size;
}

static bool is_roughly_equal(const char *a, const char *b)
{
    return a && b &&
           fabsl(number_of(a) - number_of(b)) <= SUM_ERROR * fmaxl(1, fabsl(number_of(b)));
}

static bool is_numeric(enum column_mode column_mode)
{
    return column_mode == AS_NUMBER || column_mode == AS_SUM;
}

static bool cells_agree(const struct pass *p, size_t column, const char *const *a,
                        const char *const *b)
{
    return p->modes[column] == IGNORED || g_strcmp0(a[column], b[column]) == 0 ||
           (is_numeric(p->modes[column]) &&
            is_close(&p->answer->columns[column], a[column], b[column])) ||
           (p->modes[column] == AS_SUM && is_roughly_equal(a[column], b[column]));
}

static int order_by_text(const struct pass *p, const char *const *a, const char *const *b)
{
    int order = 0;

    for (size_t i = 0; !order && i < p->answer->width; i++)
        order = p->modes[i] == AS_TEXT ? g_strcmp0(a[i], b[i]) : 0;
    return order;
}

struct entry {
    const char *const *cells;
    size_t row;
    long double number; /* of the first column that has a tolerance */
    bool taken;
};

static int order_entries(const void *left, const void *right, void *pass)
{
    const struct entry *a = left, *b = right;
    int order = order_by_text(pass, a->cells, b->cells);

    return order ? order : (a->number > b->number) - (a->number < b->number);
}

/* Where the first numbers are equal too, the others keep alike rows side by side. */
static int order_wholly(const void *left, const void *right, void *pass)
{
    const struct entry *a = left, *b = right;
    const struct pass *p = pass;
    int order = order_entries(left, right, pass);

    for (size_t i = 0; !order && i < p->answer->width; i++) {
        if (!is_numeric(p->modes[i]) || g_strcmp0(a->cells[i], b->cells[i]) == 0)
            continue;
        order = number_of(a->cells[i]) < number_of(b->cells[i]) ? -1 : 1;
    }
    return order;
}

static size_t first_number(const struct pass *p)
{
    size_t column = 0;

    while (column < p->answer->width && !is_numeric(p->modes[column]))
        column++;
    return column;
}

static struct entry *sorted(const struct pass *p, const struct result_set *set, struct slice slice)
{
    struct entry *entries = g_new(struct entry, slice.count + 1);
    size_t column = first_number(p);

    for (size_t i = 0; i < slice.count; i++) {
        const char *const *cells = result_set_row(set, slice.start + i);
        entries[i] = (struct entry){cells, slice.start + i,
                                    column < set->width ? number_of(cells[column]) : 0, false};
    }
    qsort_r(entries, slice.count, sizeof *entries, order_wholly, (void *)p);
    return entries;
}

/* Whether the entries are near enough in the sorted order for their rows to agree. */
static bool are_neighbours(const struct pass *p, const struct entry *a, const struct entry *b)
{
    size_t column = first_number(p);

    return order_by_text(p, a->cells, b->cells) == 0 &&
           (column == p->answer->width || cells_agree(p, column, a->cells, b->cells));
}

static bool rows_agree(const struct pass *p, const char *const *a, const char *const *b)
{
    for (size_t i = 0; i < p->answer->width; i++)
        if (!cells_agree(p, i, a, b))
            return false;
    return true;
}

static void add_example(struct examples *examples, size_t row)
{
    if (examples->count < COMPARE_MAX_EXAMPLES)
        examples->rows[examples->count++] = row;
}

/* Gives each row of the answer a row of its own from the slice, and lists those that are left. */
static struct comparison pair_up(const struct pass *p, struct slice slice)
{
    size_t height = p->answer->height, first = 0;
    g_autofree struct entry *ours = sorted(p, p->answer, (struct slice){0, height});
    g_autofree struct entry *theirs = sorted(p, p->reference, slice);
    struct comparison left = {0};

    for (size_t i = 0; i < height; i++) {
        while (first < slice.count &&
               (theirs[first].taken || (order_entries(&theirs[first], &ours[i], (void *)p) < 0 &&
                                        !are_neighbours(p, &theirs[first], &ours[i]))))
            first++;
        /* Once the verdict is certain, a long search for each further row would be quadratic. */
        size_t end = left.unexpected.count == COMPARE_MAX_EXAMPLES ? MIN(first + 1, slice.count)
                                                                   : slice.count;
        for (size_t j = first; !ours[i].taken && j < end && are_neighbours(p, &theirs[j], &ours[i]);
             j++)
            if (!theirs[j].taken && rows_agree(p, ours[i].cells, theirs[j].cells))
                ours[i].taken = theirs[j].taken = true;
        if (!ours[i].taken)
            add_example(&left.unexpected, ours[i].row);
    }
    for (size_t j = 0; j < slice.count; j++)
        if (!theirs[j].taken)
            add_example(&left.missing, theirs[j].row);
    return left;
}

static bool keys_agree(const struct pass *p, const struct tolerance *tolerance,
                       const char *const *a, const char *const *b)
{
    for (size_t k = 0; k < tolerance->key_count; k++)
        if (!cells_agree(p, tolerance->keys[k], a, b))
            return false;
    return true;
}

static struct slice expected_slice(const struct reference *reference)
{
    size_t start = MIN((size_t)reference->offset, reference->set->height);
    size_t rest = reference->set->height - start;

    return (struct slice){start, reference->limit < 0 ? rest : MIN(rest, (size_t)reference->limit)};
}

/* The answer has the right keys in the right places, but other rows than the LIMIT kept here. */
static enum agreement compare_ties(const struct pass *p, const struct reference *reference,
                                   const struct tolerance *tolerance)
{
    const struct result_set *all = reference->set;

    if (!pair_up(p, (struct slice){0, all->height}).unexpected.count)
        return tolerance->keys_complete ? AGREEMENT_SAME : AGREEMENT_DOUBTFUL;
    bool has_every_tie = reference->whole ||
                         !keys_agree(p, tolerance, result_set_row(p->answer, p->answer->height - 1),
                                     result_set_row(all, all->height - 1));
    return has_every_tie ? AGREEMENT_DIFFERENT : AGREEMENT_DOUBTFUL;
}

/* Ignores the columns whose grade is worse than `worst`, and is lenient with sums if they are the
 * worst that count. */
static struct comparison run_pass(const struct result_set *answer,
                                  const struct reference *reference,
                                  const struct tolerance *tolerance, enum tolerance_grade worst)
{
    g_autofree enum column_mode *modes = g_new(enum column_mode, answer->width);
    struct pass p = {answer, reference->set, modes};
    struct slice slice = expected_slice(reference);

    for (size_t i = 0; i < answer->width; i++) {
        const struct kylin_column *column = &answer->columns[i];
        bool inexact =
            is_floating(column) || (is_decimal(column) && tolerance->grades[i] != TOLERANCE_EXACT);
        modes[i] = tolerance->grades[i] > worst ? IGNORED : inexact ? AS_NUMBER : AS_TEXT;
        if (worst == TOLERANCE_SUMMED && tolerance->grades[i] == worst)
            modes[i] = inexact ? AS_SUM : IGNORED;
    }
    struct comparison c = pair_up(&p, slice);
    c.expected_rows = slice.count;
    c.agreement = AGREEMENT_DIFFERENT;
    if (answer->height != slice.count)
        return c;
    for (size_t i = 0; i < slice.count; i++) {
        if (keys_agree(&p, tolerance, result_set_row(answer, i),
                       result_set_row(p.reference, slice.start + i)))
            continue;
        if (!c.unexpected.count) {
            add_example(&c.unexpected, i);
            add_example(&c.missing, slice.start + i);
        }
        return c;
    }
    if (!c.unexpected.count)
        c.agreement = AGREEMENT_SAME;
    else if (slice.count < p.reference->height || !reference->whole)
        c.agreement = compare_ties(&p, reference, tolerance);
    return c;
}

struct comparison compare_answers(const struct result_set *answer,
                                  const struct reference *reference,
                                  const struct tolerance *tolerance)
{
    struct comparison full = run_pass(answer, reference, tolerance, TOLERANCE_LOOSE);

    if (full.agreement != AGREEMENT_DIFFERENT)
        return full;
    if (tolerance->rows_open ||
        run_pass(answer, reference, tolerance, TOLERANCE_SUMMED).agreement != AGREEMENT_DIFFERENT)
        full.agreement = AGREEMENT_DOUBTFUL;
    return full;
}
