#include "router/config/settings_reader.h"

#include "common/escape.h"
#include "common/input.h"
#include "common/suggest.h"

#include <glib.h>
#include <stdlib.h>
#include <string.h>

enum {
    PATH_SIZE = 128,
    MAX_NESTING = 32,
    PROBLEM_SIZE = 8192,
};

static void report(struct settings_reader *r, const yaml_mark_t *mark, const char *path,
                   const char *cause)
{
    struct settings_problem problem = {mark ? mark->line : 0, {.limit = PROBLEM_SIZE}};
    size_t place = r->problem_count++;

    if (place >= SETTINGS_PROBLEM_LIMIT)
        return;
    if (mark) {
        escape_plain(&problem.text, r->file, strlen(r->file));
        buf_addf(&problem.text, ":%zu:%zu: ", mark->line + 1, mark->column + 1);
    }
    if (*path)
        buf_addf(&problem.text, "%s: ", path);
    escape_plain(&problem.text, cause, strlen(cause));
    for (; place > 0 && r->found[place - 1].line > problem.line; place--)
        r->found[place] = r->found[place - 1];
    r->found[place] = problem;
}

PRINTF_LIKE(4, 5)
static void fail(struct settings_reader *r, const yaml_node_t *node, const char *path,
                 const char *format, ...)
{
    struct error cause;
    va_list args;

    va_start(args, format);
    error_vset(&cause, format, args);
    va_end(args);
    report(r, node ? &node->start_mark : NULL, path, cause.text);
}

static const char *join(char out[PATH_SIZE], const char *path, const char *name)
{
    g_snprintf(out, PATH_SIZE, "%s%s%s", path, *path ? "." : "", name);
    return out;
}

static yaml_node_t *node_at(struct settings_reader *r, int index)
{
    return yaml_document_get_node(&r->document, index);
}

/* NULL unless the node is a scalar that a C string can hold. */
static const char *text_of(const yaml_node_t *node)
{
    if (node->type != YAML_SCALAR_NODE)
        return NULL;
    const char *text = (const char *)node->data.scalar.value;
    return strlen(text) == node->data.scalar.length ? text : NULL;
}

static bool is_null(const yaml_node_t *node)
{
    const char *text = text_of(node);
    return text && node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
           (!*text || strcmp(text, "~") == 0 || g_ascii_strcasecmp(text, "null") == 0);
}

static yaml_node_pair_t *find_pair(struct settings_reader *r, const yaml_node_t *map,
                                   const char *name)
{
    if (!map || map->type != YAML_MAPPING_NODE)
        return NULL;
    for (yaml_node_pair_t *p = map->data.mapping.pairs.start; p < map->data.mapping.pairs.top;
         p++) {
        if (g_strcmp0(text_of(node_at(r, p->key)), name) == 0)
            return p;
    }
    return NULL;
}

static size_t item_count(const yaml_node_t *list)
{
    if (list->type != YAML_SEQUENCE_NODE)
        return 1; /* a list of one may be written without its dash */
    return (size_t)(list->data.sequence.items.top - list->data.sequence.items.start);
}

static const yaml_node_t *item_at(struct settings_reader *r, const yaml_node_t *list, size_t i)
{
    return list->type == YAML_SEQUENCE_NODE ? node_at(r, list->data.sequence.items.start[i]) : list;
}

/* Lists the places that have a setting of this name: the usual sign of wrong indentation. */
static void find_homes(const struct setting *row, const char *path, const char *name,
                       struct buf *homes)
{
    char inner[PATH_SIZE];

    if (row->type == SETTING_LIST)
        row = row->rows;
    for (const struct setting *child = row->rows; child && child->name; child++) {
        if (strcmp(child->name, name) == 0)
            buf_addf(homes, "%s%s%s", homes->len ? " or " : "", *path ? "under " : "",
                     *path ? path : "at the top level");
        find_homes(child, join(inner, path, child->name), name, homes);
    }
}

static void fail_unknown(struct settings_reader *r, const struct setting *group,
                         const yaml_node_t *key, const char *path)
{
    struct suggestion guess = {.typed = text_of(key)};
    buf_auto_t homes = {.limit = sizeof(struct error)}, known = homes;

    /* `password:secret` without its space reads as one key, which must not be shown. */
    if (guess.typed[strcspn(guess.typed, ":=")]) {
        fail(r, key, path, "expected 'name: value', with a space after the colon");
        return;
    }
    find_homes(&settings_root, "", guess.typed, &homes);
    for (const struct setting *row = group->rows; row->name; row++) {
        suggest_consider(&guess, row->name);
        buf_addf(&known, "%s%s", known.len ? ", " : "", row->name);
    }
    if (homes.len && (!guess.best || guess.distance > 1))
        fail(r, key, path, "'%s' belongs %s; check the indentation", guess.typed, homes.data);
    else if (guess.best)
        fail(r, key, path, "unknown setting '%s'; did you mean '%s'?", guess.typed, guess.best);
    else
        fail(r, key, path, "unknown setting '%s'; the settings here are %s", guess.typed,
             known.data ? known.data : "");
}

/* False if some key is wrong. */
static bool check_keys(struct settings_reader *r, const struct setting *group,
                       const yaml_node_t *map, const char *path)
{
    size_t before = r->problem_count;

    for (yaml_node_pair_t *p = map->data.mapping.pairs.start;
         p < map->data.mapping.pairs.top && r->problem_count <= SETTINGS_PROBLEM_LIMIT; p++) {
        const yaml_node_t *key = node_at(r, p->key);
        const char *name = text_of(key);
        const struct setting *row = group->rows;

        while (name && row->name && strcmp(row->name, name) != 0)
            row++;
        if (!name)
            fail(r, key, path, "expected the name of a setting");
        else if (!row->name)
            fail_unknown(r, group, key, path);
        else if (find_pair(r, map, name) != p)
            fail(r, key, path, "'%s' is set twice; the first is on line %zu", name,
                 node_at(r, find_pair(r, map, name)->key)->start_mark.line + 1);
    }
    return r->problem_count == before;
}

static void read_setting(struct settings_reader *r, const struct setting *row,
                         const yaml_node_t *node, const char *path, char *parent);

/* node is NULL for a group that the file leaves out, which takes its defaults. */
static void read_group(struct settings_reader *r, const struct setting *group,
                       const yaml_node_t *node, const char *path, char *out)
{
    bool shorthand = node && group->shorthand && node->type != YAML_MAPPING_NODE;
    char inner[PATH_SIZE];

    if (node && !shorthand && node->type != YAML_MAPPING_NODE) {
        fail(r, node, path, "expected lines of 'name: value', such as '%s: ...'",
             group->rows->name);
        return;
    }
    /* After a mistyped key, to say that the right one is missing would only be noise. */
    bool report_missing = node && (shorthand || check_keys(r, group, node, path));

    for (const struct setting *row = group->rows; row->name; row++) {
        const yaml_node_pair_t *pair = find_pair(r, node, row->name);
        const yaml_node_t *value = pair ? node_at(r, pair->value) : NULL;
        bool is_list = row->type == SETTING_LIST;

        if (shorthand && row == group->rows) {
            read_setting(r, row, node, path, out);
            continue;
        }
        /* This is what remains when everything under a heading is commented out. */
        if (value && (is_list || row->type == SETTING_GROUP) &&
            (is_null(value) || (is_list && item_count(value) == 0)))
            value = NULL;
        if (!value && row->required && report_missing)
            fail(r, pair ? node_at(r, pair->key) : node, path, "'%s' is %s", row->name,
                 pair ? "empty" : "missing");
        read_setting(r, row, value, join(inner, path, row->name), out);
    }
}

static void read_list(struct settings_reader *r, const struct setting *row, const yaml_node_t *node,
                      const char *path, char *parent)
{
    size_t count = item_count(node);
    char inner[PATH_SIZE];

    if (count > row->max_items) {
        fail(r, node, path, "%zu items are more than the limit of %zu", count, row->max_items);
        return;
    }
    char *items = arena_array(r->context.arena, count, row->item_size);
    if (!items) {
        fail(r, node, path, SETTINGS_TOO_LARGE);
        return;
    }
    memcpy(parent + row->offset, &items, sizeof items);
    memcpy(parent + row->count_offset, &count, sizeof count);
    for (size_t i = 0; i < count; i++) {
        g_snprintf(inner, sizeof inner, "%s[%zu]", path, i);
        read_setting(r, row->rows, item_at(r, node, i), inner, items + i * row->item_size);
    }
}

/* Quotes nothing that could be the secret itself. */
static void read_secret(struct settings_reader *r, const yaml_node_t *node, const char *path,
                        const char **out)
{
    const yaml_node_pair_t *file = find_pair(r, node, "file");
    const yaml_node_pair_t *pair = file ? file : find_pair(r, node, "env");
    const char *name = pair ? text_of(node_at(r, pair->value)) : NULL;
    struct error err;

    if (!name || !*name || node->data.mapping.pairs.top - node->data.mapping.pairs.start != 1)
        fail(r, node, path, "secrets are not kept in this file; write {env: NAME} or {file: PATH}");
    else if (!settings_value_secret(&r->context, file != NULL, name, out, &err))
        fail(r, node, path, "%s", err.text);
}

static void read_value(struct settings_reader *r, const struct setting *row,
                       const yaml_node_t *node, const char *path, void *out)
{
    const char *text = node ? text_of(node) : row->fallback;
    bool is_address = row->type == SETTING_ADDRESS || row->type == SETTING_LISTENER;
    struct error err;

    if (node && is_null(node))
        fail(r, node, path, "the value is missing");
    else if (node && !text)
        fail(r, node, path, "expected a single value%s",
             is_address ? ": HOST:PORT, with no space, and in quotes if it has brackets" : "");
    else if (text && !settings_value_parse(&r->context, row, text, out, &err))
        fail(r, node, path, "%s", err.text);
}

static void read_setting(struct settings_reader *r, const struct setting *row,
                         const yaml_node_t *node, const char *path, char *parent)
{
    void *out = parent + row->offset;

    if (r->problem_count > SETTINGS_PROBLEM_LIMIT)
        return;
    if (row->type == SETTING_GROUP)
        read_group(r, row, node, path, out);
    else if (node && row->type == SETTING_LIST)
        read_list(r, row, node, path, parent);
    else if (node && row->type == SETTING_SECRET)
        read_secret(r, node, path, out);
    else
        read_value(r, row, node, path, out);
}

/* Advice on the slips that libyaml's own words do not explain. */
static const char *syntax_hint(const char *line)
{
    size_t len = strcspn(line, "\r\n");

    if (memchr(line, '\t', strspn(line, " \t-")))
        return "; indent with spaces, not tabs";
    if (g_str_has_prefix(line, "```"))
        return "; remove the Markdown fence";
    if (memmem(line, len, "]:", 2))
        return "; put an IPv6 address in quotes";
    if (memchr(line, '*', len))
        return "; put a value that starts with * in quotes";
    return "; check the indentation and the colons of this line and the one before";
}

static void fail_syntax(struct settings_reader *r, const yaml_parser_t *parser,
                        const struct buf *text)
{
    bool bad_byte = parser->error == YAML_READER_ERROR;
    yaml_mark_t mark = parser->problem_mark;
    size_t line = 0, start = 0;
    struct error cause;

    for (size_t i = 0; i < text->len && (bad_byte ? i < parser->problem_offset : line < mark.line);
         i++) {
        if (text->data[i] == '\n') {
            line++;
            start = i + 1;
        }
    }
    error_set(&cause, "not valid YAML: %s", parser->problem ? parser->problem : "out of memory");
    if (bad_byte)
        mark = (yaml_mark_t){.line = line, .column = parser->problem_offset - start};
    if (parser->context && parser->context_mark.line != mark.line)
        error_set(&cause, "%s (%s from line %zu)", cause.text, parser->context,
                  parser->context_mark.line + 1);
    error_set(&cause, "%s%s", cause.text,
              bad_byte ? "; save the file as UTF-8" : syntax_hint(text->data + start));
    report(r, &mark, "", cause.text);
}

/* A pass over the events first: libyaml's time grows with the square of the nesting, and loading
 * one document would not notice settings in a second. */
static bool check_shape(struct settings_reader *r, yaml_parser_t *parser, const struct buf *text)
{
    int depth = 0, documents = 0;

    for (;;) {
        yaml_event_t event;
        if (!yaml_parser_parse(parser, &event)) {
            fail_syntax(r, parser, text);
            return false;
        }
        yaml_event_type_t type = event.type;
        yaml_mark_t mark = event.start_mark;
        bool empty = type == YAML_SCALAR_EVENT && event.data.scalar.length == 0;
        yaml_event_delete(&event);

        bool opens = type == YAML_MAPPING_START_EVENT || type == YAML_SEQUENCE_START_EVENT;
        documents += type == YAML_DOCUMENT_START_EVENT;
        depth += opens - (type == YAML_MAPPING_END_EVENT || type == YAML_SEQUENCE_END_EVENT);
        if (depth > MAX_NESTING) {
            report(r, &mark, "", "the text is nested too deeply");
            return false;
        }
        if (documents > 1 && (opens || (type == YAML_SCALAR_EVENT && !empty))) {
            report(r, &mark, "", "this is in a second YAML document; remove the '---' above it");
            return false;
        }
        if (type == YAML_STREAM_END_EVENT)
            return true;
    }
}

/* Text copied from a web page has them. As indentation or after a colon, one looks right and makes
 * libyaml stumble on some later line. */
static bool check_spaces(struct settings_reader *r, const struct buf *text)
{
    yaml_mark_t mark = {0};
    bool in_comment = false;

    for (size_t i = 0; i < text->len; i++, mark.column++) {
        const char *at = text->data + i;
        if (*at == '\n') {
            mark = (yaml_mark_t){.line = mark.line + 1, .column = (size_t)-1};
            in_comment = false;
        }
        in_comment |= *at == '#';
        if (!in_comment && at[0] == '\xc2' && at[1] == '\xa0' &&
            (i == 0 || strchr("\n :-", at[-1]))) {
            report(r, &mark, "", "this is a non-breaking space; use a plain one");
            return false;
        }
    }
    return true;
}

static bool parse(struct settings_reader *r, const struct buf *text, bool load)
{
    yaml_parser_t parser;

    if (!yaml_parser_initialize(&parser)) {
        report(r, NULL, "", "out of memory");
        return false;
    }
    yaml_parser_set_input_string(&parser, (const unsigned char *)text->data, text->len);
    bool ok = load ? yaml_parser_load(&parser, &r->document) : check_shape(r, &parser, text);
    if (!ok && load)
        fail_syntax(r, &parser, text);
    yaml_parser_delete(&parser);
    return ok;
}

/* A newer format is refused as a whole, rather than key by key. */
static bool check_version(struct settings_reader *r, const yaml_node_t *root)
{
    const yaml_node_pair_t *pair = find_pair(r, root, "version");
    const yaml_node_t *version = pair ? node_at(r, pair->value) : NULL;

    if (version && g_strcmp0(text_of(version), "1") != 0) {
        fail(r, version, "version", "this turnout reads only version 1 of the settings format");
        return false;
    }
    return true;
}

void settings_reader_load(struct settings_reader *r, void *out)
{
    buf_auto_t text = {.limit = SETTINGS_FILE_LIMIT};
    struct error err;

    if (!input_read(r->file, &text, &err)) {
        report(r, NULL, "", err.text);
    } else if (check_spaces(r, &text) && parse(r, &text, false) && parse(r, &text, true)) {
        const yaml_node_t *root = yaml_document_get_root_node(&r->document);
        if (!root || is_null(root))
            report(r, &(yaml_mark_t){0}, "", "the file holds no settings");
        else if (check_version(r, root))
            read_group(r, &settings_root, root, "", out);
    }
}

void settings_reader_defaults(struct settings_reader *r, void *out)
{
    read_group(r, &settings_root, NULL, "", out);
}

/* Sets *place to the key or item at path, or to the last one found on the way there. */
static bool locate(struct settings_reader *r, const char *path, const yaml_node_t **place)
{
    const yaml_node_t *node = yaml_document_get_root_node(&r->document);
    char name[PATH_SIZE], *end;

    for (*place = node; node && *path;) {
        if (*path == '[') {
            size_t i = strtoul(path + 1, &end, 10);
            if (i >= item_count(node))
                return false;
            *place = node = item_at(r, node, i);
            path = end + 1;
            continue;
        }
        path += *path == '.';
        size_t len = strcspn(path, ".[");
        g_strlcpy(name, path, MIN(len + 1, sizeof name));
        const yaml_node_pair_t *pair = find_pair(r, node, name);
        if (!pair)
            return false;
        *place = node_at(r, pair->key);
        node = node_at(r, pair->value);
        path += len;
    }
    return node != NULL;
}

bool settings_reader_has(struct settings_reader *r, const char *path)
{
    const yaml_node_t *place;
    return locate(r, path, &place);
}

void settings_reader_fail(struct settings_reader *r, const char *path, const char *format, ...)
{
    const yaml_node_t *place;
    struct error cause;
    va_list args;

    va_start(args, format);
    error_vset(&cause, format, args);
    va_end(args);
    locate(r, path, &place);
    report(r, place ? &place->start_mark : NULL, path, cause.text);
}

void settings_reader_close(struct settings_reader *r)
{
    for (size_t i = 0; i < r->problem_count && i < SETTINGS_PROBLEM_LIMIT; i++) {
        struct buf *text = &r->found[i].text;
        buf_addf(r->problems, "%s\n", text->data ? text->data : "");
        buf_free(text);
    }
    if (r->problem_count > SETTINGS_PROBLEM_LIMIT)
        buf_adds(r->problems, "further problems are not shown\n");
    yaml_document_delete(&r->document);
}
