#include "common/zone.h"

#include "common/civil.h"

#include <glib.h>
#include <stdio.h>
#include <string.h>

/* struct zone is GLib's GTimeZone under our name. */
static GTimeZone *glib_zone(const struct zone *zone)
{
    return (GTimeZone *)zone;
}

struct zone *zone_open(const char *name)
{
    char offset[16];

    if (strcmp(name, "CST") == 0)
        name = "Asia/Shanghai";
    if ((g_str_has_prefix(name, "GMT") || g_str_has_prefix(name, "UTC")) &&
        (name[3] == '+' || name[3] == '-'))
        name += 3;
    if (name[0] == '+' || name[0] == '-') {
        /* GLib wants two digits for the hour. */
        if (name[1] && (!name[2] || name[2] == ':')) {
            snprintf(offset, sizeof offset, "%c0%.8s", name[0], name + 1);
            name = offset;
        }
    } else if (!g_ascii_isalpha(name[0]) || strchr(name, '.') ||
               (!strchr(name, '/') && strpbrk(name, "0123456789"))) {
        /* GLib would read these as a path or as a POSIX rule. */
        return NULL;
    }
    return (struct zone *)g_time_zone_new_identifier(name);
}

void zone_free(struct zone *zone)
{
    if (zone)
        g_time_zone_unref(glib_zone(zone));
}

const char *zone_name_if_changing(const struct zone *zone)
{
    bool changing =
        g_time_zone_find_interval(glib_zone(zone), G_TIME_TYPE_UNIVERSAL, G_MAXINT32) > 0;
    return changing ? g_time_zone_get_identifier(glib_zone(zone)) : NULL;
}

static int64_t offset_at(const struct zone *zone, int64_t unix_us)
{
    gint64 seconds = civil_floor(unix_us, US_PER_SECOND) / US_PER_SECOND;
    gint interval = g_time_zone_find_interval(glib_zone(zone), G_TIME_TYPE_UNIVERSAL, seconds);
    return g_time_zone_get_offset(glib_zone(zone), interval) * US_PER_SECOND;
}

int64_t zone_to_civil(const struct zone *zone, int64_t unix_us)
{
    return unix_us + offset_at(zone, unix_us);
}

bool zone_to_unix(const struct zone *zone, int64_t civil, int64_t *unix_us)
{
    int64_t early = civil - offset_at(zone, civil - US_PER_DAY);
    int64_t late = civil - offset_at(zone, civil + US_PER_DAY);
    bool early_fits = zone_to_civil(zone, early) == civil;
    bool late_fits = zone_to_civil(zone, late) == civil;

    *unix_us = early_fits ? early : late;
    return early == late ? early_fits : early_fits != late_fits;
}

bool zone_skips(const struct zone *zone, int64_t civil)
{
    int64_t time;

    zone_to_unix(zone, civil, &time);
    return zone_to_civil(zone, time) != civil;
}
