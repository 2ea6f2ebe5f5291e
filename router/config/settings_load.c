#include "router/config/settings_load.h"

#include "router/config/settings_check.h"

#include <glib.h>
#include <sched.h>
#include <string.h>

enum {
    ARENA_LIMIT = 16 << 20,
    MAX_DEFAULT_WORKERS = 16,
};

static struct settings *settings_new(struct settings_reader *r)
{
    r->context.arena = arena_new(ARENA_LIMIT);
    struct settings *s = arena_alloc(r->context.arena, sizeof *s);

    s->arena = r->context.arena;
    return s;
}

/* The defaults that no row can state. */
static void derive(struct settings_reader *r, struct settings *s)
{
    cpu_set_t processors;

    if (s->workers == 0 && sched_getaffinity(0, sizeof processors, &processors) == 0)
        s->workers = MIN(CPU_COUNT(&processors), MAX_DEFAULT_WORKERS);
    else if (s->workers == 0) /* more processors than a cpu_set_t holds */
        s->workers = MAX_DEFAULT_WORKERS;

    for (size_t i = 0; i < s->database_count; i++) {
        struct monitor_mapping *database = (struct monitor_mapping *)&s->databases[i];
        if (!database->kylin_database)
            database->kylin_database = database->database;
    }

    for (size_t i = 0; i < s->model_count; i++) {
        g_autofree char *own = g_strdup_printf("models[%zu].max_staleness", i);
        if (!settings_reader_has(r, own))
            ((struct monitor_model *)&s->models[i])->max_staleness = s->freshness.max_staleness;
    }

    g_autofree char *path = g_build_filename(s->data_dir, HISTORY_FILE_NAME, NULL);
    s->history.path = arena_strdup(s->arena, path);
    if (!s->history.path)
        settings_reader_fail(r, "", SETTINGS_TOO_LARGE);
}

static struct settings *finish(struct settings_reader *r, struct settings *s)
{
    if (s && r->problem_count == 0) {
        derive(r, s);
        settings_check(r, s);
    }
    settings_reader_close(r);
    if (r->problem_count == 0)
        return s;
    arena_free(r->context.arena);
    return NULL;
}

struct settings *settings_load(const char *path, enum settings_use use, struct buf *problems)
{
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    g_autofree char *folder = g_path_get_dirname(absolute);
    struct settings_reader r = {
        .file = path,
        .context = {.folder = folder, .open_files = use == SETTINGS_FOR_SERVER},
        .problems = problems,
    };
    struct settings *s = settings_new(&r);

    settings_reader_load(&r, s);
    return finish(&r, s);
}

static void read_flag(struct settings_reader *r, const char *flag, const char *text,
                      enum setting_type type, int port, void *out)
{
    const struct setting row = {.type = type, .port = port};
    struct error err;

    if (text && !settings_value_parse(&r->context, &row, text, out, &err))
        settings_reader_fail(r, flag, "%s", err.text);
}

struct settings *settings_from_flags(const struct settings_flags *flags, struct buf *problems)
{
    g_autofree char *folder = g_get_current_dir();
    struct settings_reader r = {.context = {.folder = folder}, .problems = problems};
    struct settings *s = settings_new(&r);

    if (!flags->starrocks) {
        settings_reader_fail(&r, "--starrocks", "this flag is required without --config");
        return finish(&r, NULL);
    }
    struct settings_frontend *frontend = arena_alloc(s->arena, sizeof *frontend);
    settings_reader_defaults(&r, s);
    s->starrocks.frontends = frontend;
    s->starrocks.frontend_count = 1;
    read_flag(&r, "--starrocks", flags->starrocks, SETTING_ADDRESS, SETTINGS_STARROCKS_PORT,
              &frontend->address);
    read_flag(&r, "--listen", flags->listen, SETTING_LISTENER, SETTINGS_PORT, &s->listen);
    read_flag(&r, "--admin", flags->admin, SETTING_LISTENER, SETTINGS_ADMIN_PORT, &s->admin.listen);
    read_flag(&r, "--data-dir", flags->data_dir, SETTING_PATH, 0, &s->data_dir);
    return finish(&r, s);
}

static void print_setting(const struct setting *row, const char *path, const char *parent,
                          bool with_secrets, struct buf *out)
{
    const char *value = parent + row->offset;

    if (row->type == SETTING_GROUP) {
        for (const struct setting *child = row->rows; child->name; child++) {
            g_autofree char *inner = g_strconcat(path, *path ? "." : "", child->name, NULL);
            print_setting(child, inner, value, with_secrets, out);
        }
    } else if (row->type == SETTING_LIST) {
        const char *items;
        size_t count;
        memcpy(&items, value, sizeof items);
        memcpy(&count, parent + row->count_offset, sizeof count);
        for (size_t i = 0; i < count; i++) {
            g_autofree char *inner = g_strdup_printf("%s[%zu]", path, i);
            print_setting(row->rows, inner, items + i * row->item_size, with_secrets, out);
        }
    } else {
        buf_addf(out, "%s: ", path);
        size_t before = out->len;
        bool reveal = with_secrets && row->type == SETTING_SECRET;
        settings_value_print(reveal ? &(struct setting){.type = SETTING_TEXT} : row, value, out);
        buf_adds(out, out->len > before ? "\n" : "(not set)\n");
    }
}

void settings_print(const struct settings *settings, struct buf *out)
{
    print_setting(&settings_root, "", (const char *)settings, false, out);
}

static void compare(const struct setting *row, const char *path, const char *a, const char *b,
                    void (*changed)(const char *name, void *arg), void *arg)
{
    if (row->type == SETTING_GROUP) {
        for (const struct setting *child = row->rows; child->name; child++) {
            g_autofree char *inner = g_strconcat(path, *path ? "." : "", child->name, NULL);
            compare(child, inner, a + row->offset, b + row->offset, changed, arg);
        }
        return;
    }
    buf_auto_t a_text = {.limit = ARENA_LIMIT}, b_text = a_text;
    print_setting(row, path, a, true, &a_text);
    print_setting(row, path, b, true, &b_text);
    if (a_text.failed || b_text.failed || g_strcmp0(a_text.data, b_text.data) != 0)
        changed(path, arg);
}

void settings_compare(const struct settings *a, const struct settings *b,
                      void (*changed)(const char *name, void *arg), void *arg)
{
    compare(&settings_root, "", (const char *)a, (const char *)b, changed, arg);
}

void settings_free(struct settings *settings)
{
    if (settings)
        arena_free(settings->arena);
}
