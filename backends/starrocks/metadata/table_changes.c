#include "backends/starrocks/metadata/table_changes.h"

#include "policy/catalog/partition_format.h"

/* Between readings this far apart, a partition can be loaded aside, a build can read the old one,
 * and the new one can be swapped in. */
#define LONG_GAP US_PER_MINUTE

/* StarRocks lists finished jobs for a week, unless it is told otherwise. */
#define JOBS_ARE_LISTED US_PER_DAY

static const char *place_of(const struct table_info_partition *partition)
{
    return partition->bounds ? partition->bounds : "";
}

/* The places of the partitions that the other reading lacks. */
static GHashTable *places_only_in(const struct table_info *info, const struct table_info *other)
{
    GHashTable *places = g_hash_table_new(g_str_hash, g_str_equal);

    for (size_t i = 0; i < info->partition_count; i++)
        if (!table_info_find_partition(other, info->partitions[i].id))
            g_hash_table_add(places, (char *)place_of(&info->partitions[i]));
    return places;
}

/* Unbounded unless its bounds can be read as times. */
static struct range range_of(const char *place)
{
    struct partition_format format;

    partition_format_init(&format, SQL_TYPE_DATETIME, NULL);
    return *place ? partition_format_read_bounds(&format, place) : RANGE_ALL;
}

static GArray *ranges_of(GHashTable *places)
{
    GArray *ranges = g_array_new(false, false, sizeof(struct range));
    GHashTableIter each;
    const char *place;

    for (g_hash_table_iter_init(&each, places);
         g_hash_table_iter_next(&each, (void **)&place, NULL);) {
        struct range range = range_of(place);
        g_array_append_val(ranges, range);
    }
    return ranges;
}

static bool may_overlap(const struct table_info_partition *partition, const GArray *ranges)
{
    struct range range = range_of(place_of(partition));

    for (guint i = 0; i < ranges->len; i++) {
        struct range other = g_array_index(ranges, struct range, i);
        if (range.start < other.end && other.start < range.end)
            return true;
    }
    return false;
}

/* Returns whether any has changed. A partition tells when it was loaded, but not when it was put in
 * its place. */
static bool follow_partitions(struct table_info *info, const struct table_info *before)
{
    g_autoptr(GHashTable) left = places_only_in(before, info);
    g_autoptr(GArray) vacated = ranges_of(left);
    bool other_index = info->index_id && before->index_id && info->index_id != before->index_id;
    bool long_gap = !before->began_at || info->ended_unix - before->began_unix > LONG_GAP;
    bool changed = g_hash_table_size(left) > 0;

    for (size_t i = 0; i < info->partition_count; i++) {
        struct table_info_partition *partition = &info->partitions[i];
        const struct table_info_partition *old = table_info_find_partition(before, partition->id);
        if (old && old->version == partition->version) {
            partition->changed_at = old->changed_at;
            continue;
        }
        bool replaces = !old && g_hash_table_remove(left, place_of(partition));
        bool swapped_in =
            !old && long_gap && (replaces || other_index || may_overlap(partition, vacated));
        if (partition->changed_at < before->began_unix || swapped_in)
            partition->changed_at = info->ended_unix;
        changed = true;
    }
    info->dropped_at = g_hash_table_size(left) ? info->ended_unix : before->dropped_at;
    return changed;
}

static bool is_only_in(const struct table_info *info, size_t column, const struct table_info *other)
{
    return !table_info_find(other, info->columns[column].source.name);
}

/* How many of the first columns the other reading has too. */
static size_t count_shared(const struct table_info *info, size_t count,
                           const struct table_info *other)
{
    size_t shared = 0;

    for (size_t i = 0; i < count; i++)
        shared += !is_only_in(info, i, other);
    return shared;
}

/* Whether renames among neighbours of one type could account for a column that the other reading
 * lacks: to drop `a` and call its neighbour `a` looks like dropping the neighbour. */
static bool borders_on_difference(const struct table_info *info, size_t column,
                                  const struct table_info *other)
{
    for (ssize_t step = -1; step <= 1; step += 2) {
        for (size_t i = column + (size_t)step; i < info->column_count; i += (size_t)step) {
            bool alike = g_str_equal(info->columns[i].declared, info->columns[column].declared);
            bool only = is_only_in(info, i, other);
            if (alike && only)
                return true;
            if (!alike && !only)
                break;
        }
    }
    return false;
}

static int64_t count_differences(const struct table_info *info, const struct table_info *before)
{
    size_t count = before->column_count - count_shared(before, before->column_count, info);

    for (size_t i = 0; i < info->column_count; i++) {
        const struct table_info_column *old = table_info_find(before, info->columns[i].source.name);
        count += !old || !g_str_equal(old->declared, info->columns[i].declared);
    }
    return (int64_t)count;
}

/* The jobs between two readings. A rename is none, and no job can both drop and add one name. */
struct jobs {
    int64_t count;
    bool unexplained; /* the lists of columns do not show what all of them did */
    bool unlisted;    /* there may have been more */
};

static struct jobs find_jobs(struct table_info *info, const struct table_info *before)
{
    struct jobs jobs = {.count = info->schema_version - before->schema_version};
    bool rewritten = info->index_id != before->index_id;

    if (!info->versioned)
        return (struct jobs){.count = count_differences(info, before)};
    if (!info->index_id || info->listed_jobs)
        jobs.unlisted = info->ended_unix - before->began_unix > JOBS_ARE_LISTED;
    if (!info->index_id) {
        info->index_id = before->index_id;
        info->schema_version = before->schema_version;
        jobs.count = 0;
        return jobs;
    }
    if (!before->index_id) {
        jobs.count = info->listed_jobs ? info->listed_jobs : info->schema_version;
        rewritten = info->listed_rewrite;
    }
    /* A generated column is added by a rewrite, and has no default to show for it. */
    jobs.unexplained = jobs.count < 0 || (rewritten && jobs.count != 1) ||
                       (jobs.count && jobs.count > count_differences(info, before));
    return jobs;
}

static bool may_stand_for_another(const struct table_info *info, size_t now,
                                  const struct table_info *before, size_t then, struct jobs jobs)
{
    if (jobs.unexplained ||
        !g_str_equal(info->columns[now].declared, before->columns[then].declared))
        return true;
    if (!jobs.count && !jobs.unlisted)
        return now != then;
    return count_shared(info, now, before) != count_shared(before, then, info) ||
           borders_on_difference(before, then, info);
}

/* Another table under the same name came with its partitions, which have times of their own. */
static int64_t time_of_change(const struct table_info *info, const struct table_info *before)
{
    int64_t last = 0;

    if (!info->index_id || info->index_id == before->index_id)
        return info->ended_unix;
    for (size_t i = 0; i < info->partition_count; i++) {
        if (table_info_find_partition(before, info->partitions[i].id))
            return info->ended_unix;
        last = MAX(last, info->partitions[i].changed_at);
    }
    return last ? last : info->ended_unix;
}

static void follow_columns(struct table_info *info, const struct table_info *before)
{
    int64_t changed_at = time_of_change(info, before);
    struct jobs jobs = find_jobs(info, before);

    for (size_t i = 0; i < info->column_count; i++) {
        struct table_info_column *column = &info->columns[i];
        const struct table_info_column *old = table_info_find(before, column->source.name);
        bool changed =
            !old || may_stand_for_another(info, i, before, (size_t)(old - before->columns), jobs);
        bool added = jobs.count > 1 || jobs.unlisted ||
                     (jobs.count && borders_on_difference(info, i, before));
        column->changed_at = changed ? changed_at : old->changed_at;
        column->added_at = changed ? 0 : added ? info->ended_unix : old->added_at;
    }
}

void table_changes_follow(struct table_info *info, const struct table_info *before)
{
    info->first_read_at = before->first_read_at;
    info->written_at = before->written_at;
    info->replaced_at =
        info->versioned == before->versioned ? before->replaced_at : info->ended_unix;
    info->unrest = follow_partitions(info, before) ? MIN(before->unrest, INT_MAX - 1) + 1 : 0;
    follow_columns(info, before);
}
