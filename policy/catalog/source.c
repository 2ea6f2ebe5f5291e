#include "policy/catalog/source_builder.h"

#include "common/clock.h"
#include "common/utf8.h"
#include "policy/catalog/index_bitmap.h"

#include <glib.h>
#include <stdlib.h>
#include <string.h>

#define CLOCKS_AGREE_WITHIN (3 * US_PER_SECOND)

struct sources {
    struct catalog *catalog;
    const struct index_bitmap *index_bitmap; /* NULL once a model is out of the catalog's order */
    GStringChunk *text;
    GPtrArray *blocks;
    GHashTable *tables; /* of struct table */
    GHashTable *facts;  /* of struct name */
    GPtrArray *models;
    GHashTable *unread;       /* why, by unread_key() */
    GHashTable *unread_facts; /* of struct name, in any case */
    int64_t clock_ahead, clock_read_at;
};

struct table {
    struct source_table public;
    GPtrArray *models, *projects;
};

struct name {
    const char *text;
    size_t len;
};

static guint hash_name(const void *key)
{
    const struct name *name = key;
    guint hash = 0;

    for (size_t i = 0; i < name->len; i++)
        hash = hash * 31 + ((unsigned char)name->text[i] | 0x20); /* the same in any case */
    return hash;
}

static gboolean same_name(const void *left, const void *right)
{
    const struct name *a = left, *b = right;
    return a->len == b->len && memcmp(a->text, b->text, a->len) == 0;
}

static gboolean same_name_in_any_case(const void *left, const void *right)
{
    const struct name *a = left, *b = right;
    return a->len == b->len && g_ascii_strncasecmp(a->text, b->text, a->len) == 0;
}

static guint hash_table(const void *key)
{
    const struct source_table *table = key;
    return g_str_hash(table->name) * 31 + g_str_hash(table->database);
}

static gboolean same_table(const void *left, const void *right)
{
    const struct source_table *a = left, *b = right;
    return g_str_equal(a->name, b->name) && g_str_equal(a->database, b->database) &&
           g_str_equal(a->catalog, b->catalog);
}

static void free_table(void *data)
{
    struct table *table = data;
    g_ptr_array_unref(table->models);
    g_ptr_array_unref(table->projects);
    g_free(table);
}

static const char *copy_text(struct sources *sources, const char *text)
{
    return text ? g_string_chunk_insert_const(sources->text, text) : NULL;
}

static void *copy(struct sources *sources, const void *items, size_t count, size_t size)
{
    void *block = g_memdup2(items, count * size);
    g_ptr_array_add(sources->blocks, block);
    return block;
}

struct sources *sources_new(struct catalog *catalog)
{
    struct sources *sources = g_atomic_rc_box_new0(struct sources);

    sources->catalog = catalog ? catalog_ref(catalog) : NULL;
    sources->index_bitmap = catalog ? catalog_index_bitmap(catalog) : NULL;
    sources->text = g_string_chunk_new(4096);
    sources->blocks = g_ptr_array_new_with_free_func(g_free);
    sources->tables = g_hash_table_new_full(hash_table, same_table, free_table, NULL);
    sources->facts = g_hash_table_new(hash_name, same_name);
    sources->models = g_ptr_array_new();
    sources->unread = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    sources->unread_facts = g_hash_table_new(hash_name, same_name_in_any_case);
    return sources;
}

static struct source_version copy_version(struct sources *sources, struct source_version version)
{
    struct source_partition *partitions =
        copy(sources, version.partitions, version.partition_count, sizeof *partitions);

    for (size_t i = 0; i < version.partition_count; i++)
        partitions[i].bounds = copy_text(sources, partitions[i].bounds);
    version.partitions = partitions;
    version.partition_key = copy_text(sources, version.partition_key);
    return version;
}

const struct source_table *sources_add_table(struct sources *sources,
                                             const struct source_table *from)
{
    struct table *table = g_hash_table_lookup(sources->tables, from);
    if (table)
        return &table->public;

    struct source_column *columns =
        copy(sources, from->columns, from->column_count, sizeof *columns);
    uint32_t *keys = g_new(uint32_t, from->column_count);
    g_ptr_array_add(sources->blocks, keys);
    for (size_t i = 0; i < from->column_count; i++) {
        columns[i].name = copy_text(sources, columns[i].name);
        keys[i] = utf8_name_key(columns[i].name);
    }
    table = g_new(struct table, 1);
    table->public = (struct source_table){
        .catalog = copy_text(sources, from->catalog),
        .database = copy_text(sources, from->database),
        .name = copy_text(sources, from->name),
        .columns = columns,
        .column_count = from->column_count,
        .name_keys = keys,
        .version = copy_version(sources, from->version),
        .access_problem = copy_text(sources, from->access_problem),
    };
    table->models = g_ptr_array_new();
    table->projects = g_ptr_array_new();
    g_hash_table_add(sources->tables, table);
    return &table->public;
}

char *source_table_key(const struct source_table *table)
{
    return g_strjoin("\n", table->catalog, table->database, table->name, NULL);
}

static char *unread_key(const char *catalog, const char *database, const char *name)
{
    g_autofree char *lower = g_ascii_strdown(name, -1);

    return g_strjoin("\n", catalog, database, lower, NULL);
}

void sources_add_unread(struct sources *sources, const char *catalog, const char *database,
                        const char *name, bool fact, const char *why)
{
    struct name key = {copy_text(sources, name), strlen(name)};

    g_hash_table_insert(sources->unread, unread_key(catalog, database, name),
                        (void *)copy_text(sources, why));
    if (fact)
        g_hash_table_add(sources->unread_facts, copy(sources, &key, 1, sizeof key));
}

static const struct freshness_state *copy_state(struct sources *sources,
                                                const struct freshness_state *from)
{
    struct freshness_state *state = copy(sources, from, 1, sizeof *state);
    struct freshness_fault *faults = copy(sources, from->faults, from->fault_count, sizeof *faults);

    for (size_t i = 0; i < from->fault_count; i++)
        faults[i].detail = copy_text(sources, faults[i].detail);
    state->faults = faults;
    for (size_t i = 0; i < COUNT_OF(state->trouble); i++)
        state->trouble[i] = copy_text(sources, from->trouble[i]);
    return state;
}

const struct source_model *sources_add_model(struct sources *sources,
                                             const struct source_model *from)
{
    struct source_model *model = copy(sources, from, 1, sizeof *model);

    model->problem = copy_text(sources, from->problem);
    model->tables = copy(sources, from->tables, from->problem ? 1 : from->model->table_count,
                         sizeof *from->tables);
    model->freshness = from->freshness ? copy_state(sources, from->freshness) : NULL;
    model->position = sources->models->len;
    if (sources->index_bitmap &&
        (model->position >= catalog_model_count(sources->catalog) ||
         catalog_model_at(sources->catalog, model->position) != from->model))
        sources->index_bitmap = NULL;
    g_ptr_array_add(sources->models, model);
    if (!from->tables[0])
        return model;

    struct table *fact = g_hash_table_lookup(sources->tables, from->tables[0]);
    struct name name = {fact->public.name, strlen(fact->public.name)};
    g_ptr_array_add(fact->models, model);
    fact->public.models = (const struct source_model *const *)fact->models->pdata;
    fact->public.model_count = fact->models->len;
    const char *project = from->model->project->name;
    if (!g_ptr_array_find_with_equal_func(fact->projects, project, g_str_equal, NULL))
        g_ptr_array_add(fact->projects, (void *)project);
    fact->public.projects = (const char *const *)fact->projects->pdata;
    fact->public.project_count = fact->projects->len;
    g_hash_table_add(sources->facts, copy(sources, &name, 1, sizeof name));
    return model;
}

struct sources *sources_ref(struct sources *sources)
{
    return g_atomic_rc_box_acquire(sources);
}

static void clear(void *data)
{
    struct sources *sources = data;

    g_ptr_array_unref(sources->models);
    g_hash_table_unref(sources->unread_facts);
    g_hash_table_unref(sources->unread);
    g_hash_table_unref(sources->facts);
    g_hash_table_unref(sources->tables);
    g_ptr_array_unref(sources->blocks);
    g_string_chunk_free(sources->text);
    catalog_unref(sources->catalog);
}

void sources_unref(struct sources *sources)
{
    if (sources)
        g_atomic_rc_box_release_full(sources, clear);
}

struct catalog *sources_catalog(const struct sources *sources)
{
    return sources->catalog;
}

const struct source_table *sources_find_table(const struct sources *sources, const char *catalog,
                                              const char *database, const char *name)
{
    struct source_table key = {.catalog = catalog, .database = database, .name = name};
    return g_hash_table_lookup(sources->tables, &key);
}

const char *sources_why_unread(const struct sources *sources, const char *catalog,
                               const char *database, const char *name)
{
    g_autofree char *key = unread_key(catalog, database, name);

    return g_hash_table_lookup(sources->unread, key);
}

bool sources_has_fact_named(const struct sources *sources, const char *name, size_t len)
{
    struct name key = {name, len};

    return g_hash_table_contains(sources->facts, &key) ||
           (g_hash_table_size(sources->unread_facts) &&
            g_hash_table_contains(sources->unread_facts, &key));
}

size_t sources_model_count(const struct sources *sources)
{
    return sources->models->len;
}

const struct source_model *sources_model_at(const struct sources *sources, size_t i)
{
    return sources->models->pdata[i];
}

const struct index_bitmap *sources_index_bitmap(const struct sources *sources)
{
    return sources->index_bitmap && sources->models->len == catalog_model_count(sources->catalog)
               ? sources->index_bitmap
               : NULL;
}

void sources_note_clock(struct sources *sources, int64_t ahead, int64_t read_at)
{
    if (read_at > sources->clock_read_at) {
        sources->clock_ahead = ahead;
        sources->clock_read_at = read_at;
    }
}

int64_t sources_now(const struct sources *sources)
{
    int64_t ours = clock_unix_us();

    if (!sources || !sources->clock_read_at)
        return ours;
    int64_t theirs = clock_calm_us() + sources->clock_ahead;
    return llabs(theirs - ours) <= CLOCKS_AGREE_WITHIN ? ours : theirs;
}
