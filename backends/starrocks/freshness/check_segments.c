/* Decides whether each segment still equals the source rows in its range.
 *
 * A segment is proved once: nothing behind it is known to have changed since its build began, and
 * the source has as many rows as the build read. From then on it stays fresh while its stamp does
 * not move. Where a stamp is inexact, or columns have changed, a checksum taken with the proof
 * tells which segments a change really touched. A segment found changed stays so until Kylin
 * replaces it.
 *
 * A later build of indexes can replace Kylin's count with the source's present one. So the count is
 * evidence only if we saw it before that could happen. */
#include "backends/starrocks/freshness/check_internal.h"

#include <inttypes.h>

struct segment {
    const struct catalog_segment *kylin;
    struct segment_memory *memory;
    struct place place;
    char when[PARTITION_TEXT_SIZE];
    struct slice slice;
    uint64_t columns;  /* stands for those that a checksum covers */
    uint64_t joins;    /* the tables that add rows to the build or remove some */
    int changed_left;  /* a table that changed, and so may have added some; 0 if none */
    GHashTable *parts; /* a sub-partition's values, joined, to its place in model->parts */
};

static char *join_values(const char *const *values, size_t count)
{
    GString *text = g_string_new(NULL);

    for (size_t i = 0; i < count; i++) {
        g_autofree char *escaped = values[i] ? g_strescape(values[i], NULL) : NULL;
        g_string_append_printf(text, escaped ? "%s\"%s\"" : "%s%s", i ? ", " : "",
                               escaped ? escaped : "NULL");
    }
    return g_string_free(text, false);
}

static void report_unbuilt(struct check *c, const struct segment *s, enum freshness_scope scope,
                           const struct catalog_part *part)
{
    g_autofree char *values = join_values(part->values, c->model->part_column_count);
    struct place place = {s->place.range, scope, (int)(part - c->model->parts), false};

    check_fault(c, place, REASON_RANGE_NOT_BUILT,
                "sub-partition %s is not built in the segment of model %s %s; build it", values,
                c->model->name, s->when);
}

/* Adds up the rows of the sub-partitions that are built and, if asked to, reports the others. */
static struct tally add_up(struct check *c, const struct segment *s, const struct rows *rows,
                           bool report)
{
    size_t width = c->model->part_column_count;
    const char **values = g_new(const char *, width + 1);
    struct tally tally = {0, 0};
    bool undefined = false;

    for (size_t i = 0; i < rows_count(rows); i++) {
        for (size_t j = 0; j < width; j++)
            values[j] = rows_at(rows, i, 2 + j);
        g_autofree char *key = join_values(values, width);
        const struct catalog_part *part = g_hash_table_lookup(s->parts, key);
        if (!width || (part && s->kylin->has_part[part - c->model->parts])) {
            tally.rows += check_number(rows, i, 0);
            tally.checksum += check_number(rows, i, 1);
        } else if (part && report) {
            report_unbuilt(c, s, FRESHNESS_READS_PART, part);
        }
        undefined |= width && !part;
    }
    g_free(values);
    /* The values are the table's data, which the reader of a detail may have no right to. */
    if (undefined && report)
        check_fault(c, (struct place){s->place.range, FRESHNESS_OTHER_PARTS, 0, false},
                    REASON_RANGE_NOT_BUILT,
                    "table %s has rows %s in sub-partitions that model %s does not define; define "
                    "and build them, or filter on defined values",
                    check_name(c, 0), s->when, c->model->name);
    return tally;
}

/* Counts the source's rows in the segment's range. Without rows, it has recorded a fault. */
static struct scan_answer count(struct check *c, const struct segment *s, uint64_t joins,
                                bool checksum, struct scan_request request)
{
    if (!check_sql_count(c, s->place.range, joins, checksum)) {
        check_fault(c, s->place, REASON_FRESHNESS_UNKNOWN,
                    "model %s is joined or sub-partitioned on a column that its source tables "
                    "lack, so its rows cannot be counted; only `freshness: trust` would use it",
                    c->model->name);
        return (struct scan_answer){0};
    }
    struct scan_answer answer = check_scan(c, BIT(0) | joins, request, s->place);
    if (answer.rows && rows_count(answer.rows) > CHECK_MAX_GROUPS) {
        check_fault(c, s->place, REASON_FRESHNESS_UNKNOWN,
                    "table %s has more than %d sub-partitions of model %s %s, too many to check",
                    check_name(c, 0), CHECK_MAX_GROUPS, c->model->name, s->when);
        answer.rows = NULL;
    }
    return answer;
}

static struct scan_answer count_fact(struct check *c, const struct segment *s, bool checksum)
{
    bool repeat = !c->tables[0].table_info->versioned;
    struct scan_request request = {
        .stamp = s->slice.stamp, .repeat = repeat, .not_before = repeat ? s->memory->known_at : 0};
    return count(c, s, 0, checksum, request);
}

static void report_change(struct check *c, const struct segment *s, enum freshness_scope scope,
                          int table)
{
    struct place place = {s->place.range, scope, table, false};
    const struct segment_memory *memory = s->memory;
    int64_t changed_at = table ? c->lookups[table].stored.changed_at : s->slice.changed_at;

    if (memory->unseen_merge && changed_at >= (table ? memory->joined_at : memory->begun_at) &&
        changed_at < s->kylin->created_at - c->input->margin) {
        check_fault(c, place, REASON_SOURCE_CHANGED,
                    "table %s changed before Kylin merged the segment of model %s %s, and Kylin "
                    "does not say when it built the parts; refresh that segment",
                    check_name(c, table), c->model->name, s->when);
        return;
    }
    check_fault(c, place, REASON_SOURCE_CHANGED,
                "table %s has changed since Kylin built the segment of model %s %s; refresh that "
                "segment",
                check_name(c, table), c->model->name, s->when);
}

static void mark_changed(struct check *c, const struct segment *s)
{
    s->memory->changed = true;
    report_change(c, s, FRESHNESS_ANY_QUERY, 0);
}

static void report_count(struct check *c, const struct segment *s, uint64_t rows)
{
    if (s->changed_left && rows < (uint64_t)s->kylin->source_rows)
        check_fault(
            c, (struct place){s->place.range, FRESHNESS_OMITS, s->changed_left, false},
            REASON_LOOKUP_NOT_UNIQUE,
            "the segment of model %s %s has more rows than its source, so a key of table %s "
            "seems to have repeated when it was built; refresh that segment",
            c->model->name, s->when, check_name(c, s->changed_left));
    check_fault(c, s->place, REASON_SOURCE_CHANGED,
                "the segment of model %s %s was built from %" PRId64 " rows, and table %s%s now "
                "has %" PRIu64 " there; refresh that segment",
                c->model->name, s->when, s->kylin->source_rows, check_name(c, 0),
                s->joins ? ", joined as in the model," : "", rows);
}

/* A query may leave out an inner join only if that join drops no row. */
static void require_inner_joins(struct check *c, const struct segment *s)
{
    for (int i = 1; i < (int)c->model->table_count; i++)
        if (c->filtering & BIT(i))
            check_fault(c, (struct place){s->place.range, FRESHNESS_OMITS, i, false},
                        REASON_JOIN_MISMATCH,
                        "model %s holds only the rows that have a partner in table %s, which the "
                        "query does not join",
                        c->model->name, check_name(c, i));
}

/* The count of its rows would show a dropped partition of a table that filters them. */
static bool may_have_lost_partition(const struct check *c, const struct segment *s, int table)
{
    return !(c->filtering & BIT(table)) && c->lookups[table].watched_since >= s->memory->joined_at;
}

/* Whether the table has stood still since the builds began, or holds again what they read. */
static bool is_joined_as_built(const struct check *c, const struct segment *s, int table)
{
    const struct lookup *lookup = &c->lookups[table];

    if (lookup->contents && lookup->contents == s->memory->joined[table])
        return true;
    return MAX(lookup->stored.changed_at, lookup->stored.added_at) < s->memory->joined_at &&
           !may_have_lost_partition(c, s, table);
}

static void report_emptied(struct check *c, const struct segment *s, enum freshness_scope scope,
                           int table)
{
    check_fault(c, (struct place){s->place.range, scope, table, false}, REASON_SOURCE_CHANGED,
                "a column of table %s may have been dropped and added again since Kylin built "
                "the segment of model %s %s; refresh that segment",
                check_name(c, table), c->model->name, s->when);
}

/* False if a lookup table's change spoils the segment for every query. */
static bool check_joined(struct check *c, struct segment *s)
{
    for (int i = 1; i < (int)c->model->table_count; i++) {
        if (!(c->flattened & BIT(i)) || is_joined_as_built(c, s, i))
            continue;
        enum freshness_scope scope = c->filtering & BIT(i) ? FRESHNESS_ANY_QUERY : FRESHNESS_JOINS;
        if (c->lookups[i].stored.changed_at >= s->memory->joined_at)
            report_change(c, s, scope, i);
        else if (c->lookups[i].stored.added_at >= s->memory->joined_at)
            report_emptied(c, s, scope, i);
        else
            check_fault(c, (struct place){s->place.range, FRESHNESS_JOINS, i, false},
                        REASON_SOURCE_CHANGED,
                        "table %s may have lost a partition between the build of the segment of "
                        "model %s %s and turnout's first look; refresh that segment",
                        check_name(c, i), c->model->name, s->when);
        if (scope == FRESHNESS_ANY_QUERY)
            return false;
        s->changed_left = i;
    }
    return true;
}

/* For a segment that has passed, by readings that began after its last build. */
static void note_passed(const struct check *c, const struct segment *s)
{
    struct segment_memory *memory = s->memory;
    int64_t joins_read_at = INT64_MAX;

    memory->cleared_at = MAX(memory->cleared_at, c->tables[0].table_info->began_unix);
    for (int i = 1; i < (int)c->model->table_count; i++) {
        if (!(c->flattened & BIT(i)) || !is_joined_as_built(c, s, i))
            continue;
        if (c->lookups[i].contents)
            memory->joined[i] = c->lookups[i].contents;
        const struct table_info *table_info = c->tables[i].table_info;
        joins_read_at = MIN(joins_read_at, table_info->versioned ? table_info->began_unix : 0);
    }
    if (c->flattened && !s->changed_left)
        memory->joins_cleared_at = MAX(memory->joins_cleared_at, joins_read_at);
}

/* Whether a table without versions may have been written during a scan. The scan's checksum would
 * then pass the change off as what Kylin holds. */
static bool was_being_written(const struct check *c, const struct segment *s)
{
    return !c->tables[0].table_info->versioned &&
           (check_is_being_written(c, 0) ||
            check_slice(c, 0, s->place.range).stamp != s->slice.stamp);
}

/* Without a checksum to compare with, a column that was added anew shows only by its default. */
static bool check_emptied(struct check *c, const struct segment *s)
{
    const struct table_info_column *emptied;

    if (!check_find_emptied(c, MAX(s->memory->cleared_at, 1), true, s->slice.stamp, s->place,
                            &emptied))
        return false;
    if (emptied)
        report_emptied(c, s, FRESHNESS_ANY_QUERY, 0);
    return !emptied;
}

static uint64_t stamp_with_joins(const struct check *c, const struct segment *s, uint64_t stamp)
{
    for (size_t i = 1; i < c->model->table_count; i++)
        if (s->joins & BIT(i))
            stamp = check_mix(stamp, c->lookups[i].contents ? c->lookups[i].contents
                                                            : c->lookups[i].slice.stamp);
    return check_mix(stamp, s->joins);
}

/* Compares the rows that the model's joins give now with those that the build read. */
static bool check_row_count(struct check *c, const struct segment *s, struct tally fact,
                            bool checksummed)
{
    uint64_t rows = fact.rows;

    if (s->joins) {
        uint64_t stamp = check_mix(checksummed ? fact.checksum : s->slice.stamp, fact.rows);
        struct scan_request request = {.stamp = stamp_with_joins(c, s, stamp)};
        struct scan_answer answer = count(c, s, s->joins, false, request);
        if (!answer.rows)
            return false;
        rows = add_up(c, s, answer.rows, false).rows;
    }
    if (rows != (uint64_t)s->kylin->source_rows)
        report_count(c, s, rows);
    return rows == (uint64_t)s->kylin->source_rows;
}

/* A checksum is given up when newer segments need its share of the limit. One of other columns says
 * nothing, and has seen no change to the new ones since the model's last definition. */
static void review_checksum(const struct check *c, const struct segment *s, bool may_checksum)
{
    struct segment_memory *memory = s->memory;

    if (!memory->proved || !memory->checksummed)
        return;
    if (memory->columns != s->columns) {
        int64_t defined_at = MAX(memory->begun_at, c->memory->confirmed_at);
        memory->cleared_at = MIN(memory->cleared_at, defined_at);
        memory->proved = false;
    } else if (!may_checksum) {
        memory->checksummed = false;
        memory->tally.checksum = 0;
    }
}

static bool compare(struct check *c, const struct segment *s, bool may_checksum)
{
    struct segment_memory *memory = s->memory;
    bool versioned = c->tables[0].table_info->versioned;
    bool checksum = memory->proved ? memory->checksummed : may_checksum;
    bool comparable = memory->proved && checksum;
    uint64_t stamp = stamp_with_joins(c, s, s->slice.stamp);

    if (memory->changed || (s->slice.changed_at >= memory->cleared_at && !comparable) ||
        (s->slice.loaded_at >= memory->cleared_at && !s->slice.inexact)) {
        mark_changed(c, s);
        return false;
    }
    if (!comparable && !check_emptied(c, s))
        return false;
    if (memory->proved && memory->stamp == stamp && versioned && !c->model->part_column_count)
        return true;

    struct scan_answer answer = count_fact(c, s, checksum);
    if (!answer.rows)
        return false;
    struct tally tally = add_up(c, s, answer.rows, true);
    if (memory->proved &&
        (tally.rows != memory->tally.rows || tally.checksum != memory->tally.checksum)) {
        mark_changed(c, s);
        return false;
    }
    if (!check_row_count(c, s, tally, checksum))
        return false;
    if (!memory->proved && was_being_written(c, s)) {
        check_wait(c, s->place);
        return false;
    }
    memory->proved = true;
    memory->checksummed = checksum;
    memory->tally = tally;
    memory->columns = s->columns;
    memory->stamp = stamp;
    memory->matched_at = versioned ? 0 : check_unix(answer.began_at);
    return true;
}

/* Whether the rows could have changed, before our first look, with only the count to show it.
 * A merge's time hides the versions that came between it and the builds of its parts. */
static bool needs_count(const struct check *c, const struct segment *s)
{
    bool needed = s->memory->may_be_merged || !check_versions_span(c, 0, s->place.range);

    for (int i = 1; i < (int)c->model->table_count; i++)
        needed |= s->joins & BIT(i) && !check_versions_span(c, i, RANGE_ALL);
    return needed;
}

static void check_strictly(struct check *c, struct segment *s, int64_t *checksum_budget)
{
    const struct catalog_segment *kylin = s->kylin;
    int64_t width = MAX((int64_t)c->tables[0].table_info->column_count, 1);

    if (kylin->source_rows < 0) {
        check_fault(c, s->place, REASON_FRESHNESS_UNKNOWN,
                    "Kylin does not say how many rows it read for the segment of model %s %s; "
                    "refresh that segment",
                    c->model->name, s->when);
        return;
    }
    bool may_checksum =
        c->input->max_checksum_values && kylin->source_rows <= *checksum_budget / width;
    if (may_checksum)
        *checksum_budget -= kylin->source_rows * width;
    review_checksum(c, s, may_checksum);
    if (!check_joined(c, s) ||
        !check_was_read_after(c, BIT(0) | c->flattened, s->memory->build_known_at, s->place) ||
        !compare(c, s, may_checksum))
        return;
    if (s->memory->recounted && needs_count(c, s)) {
        check_fault(c, s->place, REASON_FRESHNESS_UNKNOWN,
                    "model %s has gained indexes since its segment %s was built, so Kylin's count "
                    "of its rows may be newer than the rows; refresh that segment",
                    c->model->name, s->when);
        return;
    }
    if (s->memory->built_late && needs_count(c, s)) {
        check_fault(c, s->place, REASON_FRESHNESS_UNKNOWN,
                    "the segment of model %s %s was last built hours after its creation, so "
                    "Kylin's count of its rows may be newer than the rows; refresh that segment "
                    "while turnout runs",
                    c->model->name, s->when);
        return;
    }
    note_passed(c, s);
    /* Rows that one join repeats can make up for those that another drops. */
    if (s->memory->tally.rows != (uint64_t)kylin->source_rows || c->repeating)
        require_inner_joins(c, s);
}

static void check_coverage_only(struct check *c, const struct segment *s)
{
    require_inner_joins(c, s);
    if (!c->model->part_column_count)
        return;
    struct scan_answer answer = count_fact(c, s, false);
    if (answer.rows)
        add_up(c, s, answer.rows, true);
}

static bool can_be_counted(struct check *c, uint64_t joins)
{
    bool non_equi = false;

    for (size_t i = 1; i < c->model->table_count; i++)
        non_equi |= (joins & BIT(i)) && c->model->tables[i].non_equi;
    if (c->model->filter || non_equi)
        check_fault(c, (struct place){.range = RANGE_ALL}, REASON_FRESHNESS_UNKNOWN,
                    "model %s has a %s, so its rows cannot be counted in StarRocks; "
                    "`freshness: tolerate` would use it",
                    c->model->name, non_equi ? "join condition besides keys" : "filter");
    return !c->model->filter && !non_equi;
}

void check_segments(struct check *c)
{
    const struct catalog_model *model = c->model;
    bool strict = c->state->mode == FRESHNESS_STRICT;
    int64_t checksum_budget = c->input->max_checksum_values;
    uint64_t joins = c->filtering | c->repeating, columns = check_sql_checksum_stamp(c, 0);

    for (size_t i = model->table_count - 1; i > 0; i--)
        if (joins & BIT(i) && model->tables[i].parent > 0)
            joins |= BIT(model->tables[i].parent);
    if (strict && !can_be_counted(c, joins))
        return;

    g_autoptr(GHashTable) parts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = 0; i < model->part_count; i++)
        g_hash_table_insert(parts, join_values(model->parts[i].values, model->part_column_count),
                            (void *)&model->parts[i]);

    /* Newest first: that is where queries look, and where changes land. */
    for (size_t i = model->segment_count; i-- > 0;) {
        struct segment s = {
            .kylin = &model->segments[i], .columns = columns, .joins = joins, .parts = parts};
        s.memory = g_hash_table_lookup(c->memory->segments, s.kylin->id);
        s.place.range = check_range_of(c, s.kylin);
        if (s.place.range.start >= s.place.range.end)
            continue;
        s.slice = check_slice(c, 0, s.place.range);
        partition_format_describe(s.place.range, s.when);
        for (size_t j = 0; j < model->part_count; j++)
            if (!s.kylin->has_part[j])
                report_unbuilt(c, &s, FRESHNESS_NAMES_PART, &model->parts[j]);
        if (strict)
            check_strictly(c, &s, &checksum_budget);
        else
            check_coverage_only(c, &s);
    }
    c->memory->confirmed_at = check_unix(c->state->confirmed_at);
}
