/* Functions of the present time and the connection's time zone. */
#include "policy/planner/bind/function_table.h"

#include "common/civil.h"
#include "policy/planner/bind/date.h"
#include "policy/planner/bind/date_format.h"
#include "policy/planner/bind/number.h"
#include "policy/planner/bind/text.h"

#include <glib.h>
#include <string.h>

static const struct zone *connection_zone(const struct call *c)
{
    if (!c->context->zone)
        analysis_fail(c->an, FAULT_FUNCTION,
                      "%s needs the connection's time zone, and turnout does not know '%.64s'",
                      c->function->name, c->context->zone_name);
    return c->context->zone;
}

static const struct expr *wall_clock(const struct call *c, int64_t unix_us)
{
    int64_t civil = zone_to_civil(connection_zone(c), unix_us);
    return expr_exact(c->an, TYPE_DATETIME, civil_floor(civil, US_PER_SECOND));
}

static const struct expr *make_now(const struct call *c)
{
    int64_t digits = c->a ? call_small_constant(c, c->a) : 0;
    const struct expr *now = wall_clock(c, c->context->now);

    if (digits < 0 || digits > 6)
        call_refuse(c);
    /* Kylin's literals end at milliseconds, and the last whole one is as much the present. */
    int64_t step = (int64_t)power_of_ten(6 - (int)MIN(digits, 3));
    now = expr_exact(c->an, now->type,
                     now->number + civil_floor(c->context->now % US_PER_SECOND, step));
    return call_unit(c) == UNIT_DAY ? date_day(c->an, now) : now;
}

/* Outside these years, releases of StarRocks give 0, NULL or a wider number. */
static int64_t checked_unix_time(const struct call *c, int128 seconds)
{
    if (seconds < 0 || seconds > INT32_MAX)
        call_refuse(c);
    return (int64_t)seconds;
}

static const struct expr *make_unix_timestamp(const struct call *c)
{
    int64_t time = c->context->now;
    const struct expr *e = c->a ? date_narrow(c->an, c->a) : NULL;

    if (e && e->op == OP_NULL)
        return expr_null(c->an, TYPE_BIGINT);
    if (e && connection_zone(c) && e->op != OP_CONSTANT)
        return expr_op(c->an, OP_UNIX_TIME, TYPE_BIGINT, e, NULL);
    if (e && !zone_to_unix(connection_zone(c), (int64_t)e->number, &time))
        call_refuse(c);
    return expr_integer(c->an,
                        checked_unix_time(c, civil_floor(time, US_PER_SECOND) / US_PER_SECOND));
}

static const struct expr *make_from_unixtime(const struct call *c)
{
    const struct expr *seconds = number_cast(c->an, c->a, TYPE_BIGINT);

    if (seconds->op != OP_CONSTANT)
        call_refuse(c);
    const struct expr *time = wall_clock(c, checked_unix_time(c, seconds->number) * US_PER_SECOND);
    return date_format(c->an, time, c->b ? text_constant(c->an, c->b) : "%Y-%m-%d %H:%i:%s");
}

static const struct expr *make_zone_name(const struct call *c)
{
    return expr_string(c->an, c->context->zone_name);
}

static bool is_utc(const char *zone)
{
    return strcmp(zone, "UTC") == 0 || strcmp(zone, "Etc/UTC") == 0 || strcmp(zone, "+00:00") == 0;
}

static const struct expr *make_convert_tz(const struct call *c)
{
    const struct expr *e = date_widen(c->an, c->a);
    const char *from_name = text_constant(c->an, c->b), *to_name = text_constant(c->an, c->c);

    if ((expr_is_widened(e) || e->op == OP_NULL) && is_utc(from_name) && is_utc(to_name))
        return e;

    struct zone *from = zone_open(from_name), *to = zone_open(to_name);
    int64_t time = 0;
    bool known = from && to && e->op == OP_CONSTANT && e->number % US_PER_SECOND == 0 &&
                 zone_to_unix(from, (int64_t)e->number, &time);
    int64_t civil = known ? zone_to_civil(to, time) : 0;

    zone_free(from);
    zone_free(to);
    if (!known)
        call_refuse(c);
    checked_unix_time(c, time / US_PER_SECOND);
    return expr_exact(c->an, TYPE_DATETIME, civil);
}

/* router/verify/replay.c must know each one that reads the clock, or a right answer would differ.
 */
const struct function clock_functions[] = {
    {"now", 0, 1, CLOCK, .make = make_now, .detail = UNIT_SECOND},
    {"current_timestamp", 0, 1, CLOCK, .make = make_now, .detail = UNIT_SECOND},
    {"curdate", 0, 0, CLOCK, .make = make_now, .detail = UNIT_DAY},
    {"current_date", 0, 0, CLOCK, .make = make_now, .detail = UNIT_DAY},
    {"unix_timestamp", 0, 1, CLOCK_BY_DEFAULT, .make = make_unix_timestamp},
    {"from_unixtime", 1, 2, 0, .make = make_from_unixtime},
    {"convert_tz", 3, 3, 0, .make = make_convert_tz},
    {"@@time_zone", 0, 0, 0, .make = make_zone_name},
    {0},
};
