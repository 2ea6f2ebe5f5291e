#include "router/config/settings_value.h"

#include "common/clock.h"
#include "common/escape.h"
#include "common/input.h"
#include "common/zone.h"
#include "router/config/settings.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <errno.h>
#include <glib.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DIGITS "0123456789"

/* Largest first. Of the names for one factor, the first is the one printed. */
struct unit {
    const char *name;
    int64_t factor;
};

static const struct unit counts[] = {{"", 1}, {0}};

static const struct unit durations[] = {
    {"d", US_PER_DAY},
    {"h", US_PER_HOUR},
    {"m", US_PER_MINUTE},
    {"min", US_PER_MINUTE},
    {"s", US_PER_SECOND},
    {"ms", US_PER_MS},
    {"us", 1},
    {0},
};

#define BINARY_UNIT(letter, shift)                                                                 \
    {letter "B", INT64_C(1) << (shift)}, {letter "iB", INT64_C(1) << (shift)},                     \
    {                                                                                              \
        letter, INT64_C(1) << (shift)                                                              \
    }

static const struct unit sizes[] = {
    BINARY_UNIT("T", 40),
    BINARY_UNIT("G", 30),
    BINARY_UNIT("M", 20),
    BINARY_UNIT("K", 10),
    {"B", 1},
    {0},
};

static const struct unit *units_of(enum setting_type type)
{
    return type == SETTING_DURATION ? durations : type == SETTING_SIZE ? sizes : counts;
}

/* A double, so that a huge number fails the range check instead of wrapping round. */
static bool parse_quantity(enum setting_type type, const char *text, double *value)
{
    const char *at = text + strspn(text, DIGITS);

    if (at == text)
        return false;
    if (type != SETTING_COUNT && at[0] == '.' && g_ascii_isdigit(at[1]))
        at += 1 + strspn(at + 1, DIGITS);
    at += strspn(at, " ");
    /* `1M` could be meant as a month. */
    if (type == SETTING_DURATION && strcmp(at, "M") == 0)
        return false;
    for (const struct unit *unit = units_of(type); unit->name; unit++) {
        if (g_ascii_strcasecmp(at, unit->name) == 0) {
            *value = round(g_ascii_strtod(text, NULL) * (double)unit->factor);
            return true;
        }
    }
    *value = 0;
    return strcmp(text, "0") == 0;
}

static bool parse_number(const struct setting *row, const char *text, int64_t *out,
                         struct error *err)
{
    double value = 0, min = 0, max = 0;

    if (!parse_quantity(row->type, text + (text[0] == '-'), &value)) {
        error_set(err, "'%s' is not %s", text,
                  row->type == SETTING_DURATION ? "a duration such as 250ms, 5s, 10m, 2h or 30d"
                  : row->type == SETTING_SIZE   ? "a size such as 512KB, 64MB or 1GB"
                                                : "a whole number");
        return false;
    }
    parse_quantity(row->type, row->min, &min);
    parse_quantity(row->type, row->max, &max);
    if (text[0] == '-' || value < min || value > max) {
        error_set(err, "%s is out of range; it must be from %s to %s", text, row->min, row->max);
        return false;
    }
    *out = (int64_t)value;
    return true;
}

static bool parse_bool(const char *text, bool *out, struct error *err)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on"};

    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (g_ascii_strcasecmp(text, words[i]) == 0) {
            *out = i % 2 == 1;
            return true;
        }
    }
    error_set(err, "'%s' is neither true nor false", text);
    return false;
}

static bool parse_choice(const struct setting *row, const char *text, unsigned *out,
                         struct error *err)
{
    for (unsigned i = 0; row->choices[i]; i++) {
        if (g_ascii_strcasecmp(text, row->choices[i]) == 0) {
            *out = i;
            return true;
        }
    }
    error_set(err, "'%s' is not one of: %s", text, row->choices[0]);
    for (size_t i = 1; row->choices[i]; i++)
        error_set(err, "%s, %s", err->text, row->choices[i]);
    return false;
}

static bool keep(const struct settings_context *context, const char *text, const char **out,
                 struct error *err)
{
    *out = arena_strdup(context->arena, text);
    if (!*out)
        error_set(err, SETTINGS_TOO_LARGE);
    return *out != NULL;
}

static bool parse_path(const struct settings_context *context, const char *text, const char **out,
                       struct error *err)
{
    if (text[0] == '~') {
        error_set(err, "'~' is not expanded; write the whole path");
        return false;
    }
    g_autofree char *path =
        g_path_is_absolute(text) ? g_strdup(text) : g_build_filename(context->folder, text, NULL);
    return keep(context, path, out, err);
}

static bool check_readable(const char *path, struct error *err)
{
    int code = g_file_test(path, G_FILE_TEST_IS_DIR) ? EISDIR : access(path, R_OK) ? errno : 0;

    if (code)
        error_set(err, "cannot read %s: %s", path, strerror(code));
    return code == 0;
}

/* The messages do not quote the URL, which may hold a password. */
static bool parse_url(const struct settings_context *context, const char *text, const char **out,
                      struct error *err)
{
    CURLU *parsed = curl_url();
    CURLUcode code = curl_url_set(parsed, CURLUPART_URL, text, 0);
    char *url = NULL;
    bool ok = false;

    if (g_ascii_strncasecmp(text, "http://", 7) != 0 &&
        g_ascii_strncasecmp(text, "https://", 8) != 0) {
        error_set(err, "a URL starts with http:// or https://, as in http://kylin:7070");
    } else if (strpbrk(text, "@?#")) {
        error_set(err, "the URL must hold no account, query or fragment: http://kylin:7070");
    } else if (code != CURLUE_OK || (code = curl_url_get(parsed, CURLUPART_URL, &url, 0))) {
        error_set(err, "the URL is not valid: %s", curl_url_strerror(code));
    } else {
        /* People copy the address of the web interface, or of the API. */
        static const char *const endings[] = {"/", "/api", "/kylin"};
        char *path = strchrnul(strstr(url, "://") + 3, '/');
        for (size_t i = 0; i < COUNT_OF(endings); i++) {
            if (g_str_has_suffix(path, endings[i]))
                path[strlen(path) - strlen(endings[i])] = '\0';
        }
        ok = keep(context, url, out, err);
    }
    curl_free(url);
    curl_url_cleanup(parsed);
    return ok;
}

static bool check_zone(const char *name, struct error *err)
{
    struct zone *zone = zone_open(name);

    if (!zone) {
        error_set(err, "'%s' is not a time zone such as Asia/Shanghai, UTC or +08:00", name);
        return false;
    }
    zone_free(zone);
    return true;
}

static bool parse_table(const struct settings_context *context, const char *text,
                        struct monitor_vouched *out, struct error *err)
{
    char **parts = g_strsplit(text, ".", 4);
    const char *star = strchr(text, '*');
    bool ok = g_strv_length(parts) == 3 && *parts[0] && *parts[1] && *parts[2] &&
              !strchr(text, '`') && (!star || (star[1] == '\0' && star[-1] == '.'));

    if (!ok)
        error_set(err, "'%s' is not of the form catalog.database.table or catalog.database.*",
                  text);
    ok = ok && keep(context, parts[0], &out->catalog, err) &&
         keep(context, parts[1], &out->database, err) && keep(context, parts[2], &out->table, err);
    g_strfreev(parts);
    return ok;
}

/* Refuses text that would be taken literally although its writer meant something else. */
static bool check_plain(const char *text, struct error *err)
{
    const char *problem = NULL;

    if (!*text)
        problem = "the value is empty";
    else if (strstr(text, "${"))
        problem = "${...} is not expanded; only secrets come from the environment";
    else if (!g_utf8_validate(text, -1, NULL))
        problem = "the value is not UTF-8";
    for (const char *at = text; !problem && *at; at = g_utf8_next_char(at)) {
        gunichar c = g_utf8_get_char(at);
        bool at_edge = at == text || !*g_utf8_next_char(at);
        if (g_unichar_iscntrl(c) || g_unichar_type(c) == G_UNICODE_FORMAT)
            problem = "the value holds a line break or an invisible character";
        else if (at_edge && g_unichar_isspace(c))
            problem = "the value starts or ends with a space, perhaps a non-breaking one";
        else if (at == text && c >= 0x2018 && c <= 0x201f)
            problem = "the value is in curly quotes; use straight ones";
    }
    if (problem)
        error_set(err, "%s", problem);
    return !problem;
}

bool settings_value_parse(const struct settings_context *context, const struct setting *row,
                          const char *text, void *out, struct error *err)
{
    if (!check_plain(text, err))
        return false;
    switch (row->type) {
    case SETTING_TEXT:
        return keep(context, text, out, err);
    case SETTING_PATH:
        return parse_path(context, text, out, err);
    case SETTING_FILE:
        return parse_path(context, text, out, err) &&
               (!context->open_files || check_readable(*(const char **)out, err));
    case SETTING_URL:
        return parse_url(context, text, out, err);
    case SETTING_ZONE:
        return check_zone(text, err) && keep(context, text, out, err);
    case SETTING_BOOL:
        return parse_bool(text, out, err);
    case SETTING_CHOICE:
        return parse_choice(row, text, out, err);
    case SETTING_COUNT:
    case SETTING_DURATION:
    case SETTING_SIZE:
        return parse_number(row, text, out, err);
    case SETTING_ADDRESS:
    case SETTING_LISTENER:
        return address_parse(text, row->type == SETTING_LISTENER, row->port, out, err);
    case SETTING_NETWORK:
        return network_parse(text, out, err);
    case SETTING_TABLE:
        return parse_table(context, text, out, err);
    case SETTING_GROUP:
    case SETTING_LIST:
    case SETTING_SECRET:
        break;
    }
    abort();
}

bool settings_value_parse_duration(const char *text, int64_t *out, struct error *err)
{
    static const struct setting row = {.type = SETTING_DURATION, .min = "0s", .max = "30d"};

    return check_plain(text, err) && parse_number(&row, text, out, err);
}

bool settings_value_secret(const struct settings_context *context, bool is_file, const char *name,
                           const char **out, struct error *err)
{
    buf_auto_t secret = {.limit = SETTINGS_SECRET_LIMIT};
    const char *path;

    *out = "";
    if (!context->open_files)
        return true;
    if (is_file)
        return check_plain(name, err) && parse_path(context, name, &path, err) &&
               input_read_secret(path, &secret, err) && keep(context, secret.data, out, err);
    const char *value = getenv(name);
    if (!value) {
        error_set(err, "the environment variable %s is not set%s", name,
                  name[0] == '$' ? "; write its name without '$'" : "");
        return false;
    }
    return keep(context, value, out, err);
}

static void print_number(enum setting_type type, int64_t value, struct buf *out)
{
    const struct unit *unit = units_of(type);

    while (value % unit->factor != 0)
        unit++;
    buf_addf(out, "%" PRId64 "%s", value / unit->factor, value ? unit->name : "");
}

void settings_value_print_duration(int64_t value, struct buf *out)
{
    print_number(SETTING_DURATION, value, out);
}

static void print_network(const struct network *network, struct buf *out)
{
    struct in6_addr ip;
    char text[INET6_ADDRSTRLEN];

    memcpy(&ip, network->bytes, sizeof ip);
    if (IN6_IS_ADDR_V4MAPPED(&ip) && network->bits >= 96)
        buf_addf(out, "%s/%d", inet_ntop(AF_INET, network->bytes + 12, text, sizeof text),
                 network->bits - 96);
    else
        buf_addf(out, "%s/%d", inet_ntop(AF_INET6, &ip, text, sizeof text), network->bits);
}

void settings_value_print(const struct setting *row, const void *value, struct buf *out)
{
    const char *const *text = value;
    const struct address *address = value;
    const struct monitor_vouched *table = value;
    char formatted[ADDRESS_TEXT_SIZE];

    switch (row->type) {
    case SETTING_SECRET:
        buf_adds(out, *text ? "(hidden)" : "");
        break;
    case SETTING_TEXT:
    case SETTING_PATH:
    case SETTING_FILE:
    case SETTING_URL:
    case SETTING_ZONE:
        if (*text)
            escape_plain(out, *text, strlen(*text));
        break;
    case SETTING_BOOL:
        buf_adds(out, *(const bool *)value ? "true" : "false");
        break;
    case SETTING_CHOICE:
        buf_adds(out, row->choices[*(const unsigned *)value]);
        break;
    case SETTING_COUNT:
    case SETTING_DURATION:
    case SETTING_SIZE:
        print_number(row->type, *(const int64_t *)value, out);
        break;
    case SETTING_ADDRESS:
    case SETTING_LISTENER:
        buf_adds(out, address->host[0] ? address_format(address, formatted) : "");
        break;
    case SETTING_NETWORK:
        print_network(value, out);
        break;
    case SETTING_TABLE:
        buf_addf(out, "%s.%s.%s", table->catalog, table->database, table->table);
        break;
    case SETTING_GROUP:
    case SETTING_LIST:
        abort();
    }
}
