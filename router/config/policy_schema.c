#include "router/config/policy_schema.h"

#include "common/json_member.h"
#include "common/suggest.h"
#include "router/config/settings_value.h"

#include <glib.h>
#include <stdlib.h>
#include <string.h>

static PRINTF_LIKE(2, 3) bool fail(struct policy_problem *problem, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    error_vset(&problem->cause, format, args);
    va_end(args);
    return false;
}

int64_t policy_schema_duration(const json_t *value)
{
    int64_t duration = 0;

    settings_value_parse_duration(json_string_value(value), &duration, &(struct error){0});
    return duration;
}

static bool check(const json_t *schema, json_t *value, struct policy_problem *problem);

/* Leaves the path at the fault if there is one. */
static bool check_at(const char *key, size_t index, const json_t *schema, json_t *value,
                     struct policy_problem *problem)
{
    size_t len = strlen(problem->path);
    char *end = problem->path + len;

    if (key)
        g_snprintf(end, sizeof problem->path - len, "%s%.100s", len ? "." : "", key);
    else
        g_snprintf(end, sizeof problem->path - len, "[%zu]", index);
    if (!g_utf8_validate(end, -1, (const char **)&end))
        *end = '\0';
    if (!schema || !check(schema, value, problem))
        return false;
    problem->path[len] = '\0';
    return true;
}

/* The key of the object below this one that has such a key, or NULL. */
static const char *find_below(json_t *properties, const char *wanted)
{
    const char *key;
    json_t *child;

    json_object_foreach (properties, key, child)
        if (json_object_get(json_object_get(child, "properties"), wanted))
            return key;
    return NULL;
}

static bool refuse_key(json_t *properties, const char *key, struct policy_problem *problem)
{
    struct suggestion suggestion = {.typed = key};
    const char *known, *below = find_below(properties, key);
    g_autoptr(GString) all = g_string_new("");
    json_t *unused;

    json_object_foreach (properties, known, unused) {
        suggest_consider(&suggestion, known);
        if (*known != '$')
            g_string_append_printf(all, "%s%s", all->len ? ", " : "", known);
    }
    check_at(key, 0, NULL, NULL, problem);
    if (below)
        return fail(problem, "unknown key here; it belongs inside \"%s\"", below);
    if (suggestion.best)
        return fail(problem, "unknown key; did you mean \"%s\"?", suggestion.best);
    return fail(problem, "unknown key; the keys here are %s", all->str);
}

static bool check_object(const json_t *schema, json_t *object, struct policy_problem *problem)
{
    json_t *properties = json_object_get(schema, "properties"), *child;
    const char *key;
    size_t i;

    json_object_foreach (object, key, child) {
        const json_t *inner = json_object_get(properties, key);
        if (!inner)
            return refuse_key(properties, key, problem);
        if (!check_at(key, 0, inner, child, problem))
            return false;
    }
    json_array_foreach (json_object_get(schema, "required"), i, child)
        if (!json_object_get(object, json_string_value(child)))
            return fail(problem, "\"%s\" is missing", json_string_value(child));
    if (!json_object_size(object) && json_object_get(schema, "minProperties"))
        return fail(problem, "it is empty");
    json_object_foreach (properties, key, child)
        if (!json_object_get(object, key) && json_object_get(child, "default"))
            json_object_set(object, key, json_object_get(child, "default"));
    return true;
}

static bool check_array(const json_t *schema, json_t *array, struct policy_problem *problem)
{
    json_int_t most = member_integer(schema, "maxItems");
    json_t *item;
    size_t i;

    if (!json_array_size(array) && json_object_get(schema, "minItems"))
        return fail(problem, "the list is empty; leave the key out to match everything");
    if ((json_int_t)json_array_size(array) > most)
        return fail(problem, "the list has more than %lld entries", most);
    json_array_foreach (array, i, item)
        if (!check_at(NULL, i, json_object_get(schema, "items"), item, problem))
            return false;
    return true;
}

static bool check_string(const json_t *schema, const char *text, struct policy_problem *problem)
{
    const char *pattern = member_text_or_null(schema, "pattern");
    json_int_t most = member_integer(schema, "maxLength");

    if (member_text_or_null(schema, "format"))
        return settings_value_parse_duration(text, &(int64_t){0}, &problem->cause);
    if (!*text && json_object_get(schema, "minLength"))
        return fail(problem, "it is empty");
    if (most && g_utf8_strlen(text, -1) > most)
        return fail(problem, "it is longer than %lld characters", most);
    if (pattern && !g_regex_match_simple(pattern, text, G_REGEX_DOLLAR_ENDONLY, 0))
        return fail(problem, "'%s' is not of the form %s", text,
                    json_string_value(json_array_get(json_object_get(schema, "examples"), 0)));
    return true;
}

static bool check_number(const json_t *schema, double number, struct policy_problem *problem)
{
    double least = json_number_value(json_object_get(schema, "minimum"));
    double most = json_number_value(json_object_get(schema, "maximum"));

    return (number >= least && number <= most) ||
           fail(problem, "%.16g is out of range; it must be from %.16g to %.16g", number, least,
                most);
}

static bool check_choice(const json_t *choices, const json_t *value, struct policy_problem *problem)
{
    struct suggestion suggestion = {.typed = json_is_string(value) ? json_string_value(value) : ""};
    g_autoptr(GString) all = g_string_new("");
    json_t *choice;
    size_t i;

    json_array_foreach (choices, i, choice) {
        if (json_equal(choice, value) || (json_is_number(choice) && json_is_real(value) &&
                                          json_number_value(choice) == json_real_value(value)))
            return true;
        g_autofree char *text = json_dumps(choice, JSON_ENCODE_ANY);
        g_string_append_printf(all, "%s%s", i ? ", " : "", text);
        if (json_is_string(choice))
            suggest_consider(&suggestion, json_string_value(choice));
    }
    if (suggestion.best)
        return fail(problem, "unknown value; did you mean \"%s\"?", suggestion.best);
    bool quoted = json_is_string(value) && !json_is_string(json_array_get(choices, 0));
    return fail(problem, "it must be %s%s%s", json_array_size(choices) > 1 ? "one of " : "",
                all->str, quoted ? ", without quotes" : "");
}

static bool check(const json_t *schema, json_t *value, struct policy_problem *problem)
{
    const char *type = member_text_or_null(schema, "type");
    const json_t *choices = json_object_get(schema, "enum");
    double number = json_number_value(value);

    if (choices)
        return check_choice(choices, value, problem);
    if (strcmp(type, "object") == 0)
        return json_is_object(value) ? check_object(schema, value, problem)
                                     : fail(problem, "expected an object, in { }");
    if (strcmp(type, "array") == 0)
        return json_is_array(value) ? check_array(schema, value, problem)
                                    : fail(problem, "expected a list, in [ ]");
    if (strcmp(type, "boolean") == 0)
        return json_is_boolean(value) || fail(problem, "expected true or false, without quotes");
    if (strcmp(type, "string") == 0)
        return json_is_string(value) ? check_string(schema, json_string_value(value), problem)
               : member_text_or_null(schema, "format")
                   ? fail(problem, "expected a duration in quotes, such as \"30s\"")
                   : fail(problem, "expected text, in quotes");
    if (!json_is_number(value))
        return fail(problem, "expected a number, without quotes");
    if (!check_number(schema, number, problem))
        return false;
    return strcmp(type, "number") == 0 || number == (double)(int64_t)number ||
           fail(problem, "expected a whole number");
}

bool policy_schema_apply(json_t *document, struct policy_problem *problem)
{
    static const char *const sections[] = {"guards", "routing", "breaker"}, *const guards[] = {
                                                                                "jni", "wide"};
    json_auto_t *schema = json_loads(ruleset_schema, 0, NULL);

    for (size_t i = 0; i < COUNT_OF(sections); i++)
        if (!json_object_get(document, sections[i]))
            json_object_set_new(document, sections[i], json_object());
    for (size_t i = 0; i < COUNT_OF(guards); i++)
        if (!json_object_get(json_object_get(document, "guards"), guards[i]))
            json_object_set_new(json_object_get(document, "guards"), guards[i], json_object());

    return check(schema, document, problem);
}

struct cursor {
    const char *at, *end;
};

static void skip_punctuation(struct cursor *c)
{
    while (c->at < c->end && strchr(" \t\r\n,:", *c->at))
        c->at++;
}

/* Takes one value, and what separates it from the next. NULL at the end of a list or object. */
static json_t *take_value(struct cursor *c)
{
    json_error_t error;
    json_t *value = json_loadb(c->at, (size_t)(c->end - c->at),
                               JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, &error);

    if (value) {
        c->at += error.position;
        skip_punctuation(c);
    }
    return value;
}

/* From the opening bracket to the entry that the path starts with. Returns the rest of the path,
 * and the entry's start; NULL if there is none. */
static const char *descend(struct cursor *c, const char *path, const char **start)
{
    bool in_list = *c->at == '[';
    char *rest = NULL;
    size_t index = in_list ? strtoul(path + 1, &rest, 10) : 0;

    c->at++;
    skip_punctuation(c);
    for (size_t i = 0;; i++) {
        const char *entry = c->at;
        if (in_list && i == index) {
            *start = entry;
            return rest + (*rest == ']');
        }
        json_auto_t *key = in_list ? NULL : take_value(c);
        size_t len = json_string_length(key);
        if (len && strncmp(path, json_string_value(key), len) == 0 && strchr(".[", path[len])) {
            *start = entry;
            return path + len;
        }
        json_auto_t *value = take_value(c);
        if (!value)
            return NULL;
    }
}

void policy_schema_locate(const char *text, size_t len, struct policy_problem *problem)
{
    struct cursor c = {text, text + len};

    skip_punctuation(&c);
    const char *start = c.at, *path = problem->path;
    while (*path && c.at < c.end && strchr("[{", *c.at))
        if (!(path = descend(&c, path + (*path == '.'), &start)))
            break;

    problem->line = problem->column = 1;
    for (const char *at = text; at < start; at = g_utf8_next_char(at)) {
        problem->line += *at == '\n';
        problem->column = *at == '\n' ? 1 : problem->column + 1;
    }
}
