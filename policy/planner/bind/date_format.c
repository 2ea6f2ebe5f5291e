#include "policy/planner/bind/date_format.h"

#include "common/civil.h"
#include "policy/planner/bind/date.h"
#include "policy/planner/bind/date_week.h"
#include "policy/planner/bind/text.h"

#include <glib.h>
#include <string.h>
#include <time.h>

/* Longer Java patterns come before their prefixes. */
static const struct code {
    char mysql;
    const char *java, *strftime;
    const char *at_midnight; /* for a time of day */
} codes[] = {
    {'Y', "yyyy", "%04Y", NULL}, {'y', "yy", "%y", NULL},  {'M', "MMMM", "%B", NULL},
    {'b', "MMM", "%b", NULL},    {'m', "MM", "%m", NULL},  {'c', "M", "%-m", NULL},
    {'d', "dd", "%d", NULL},     {'e', "d", "%-d", NULL},  {'j', "DDD", "%j", NULL},
    {'W', "EEEE", "%A", NULL},   {'a', "EEE", "%a", NULL}, {'H', "HH", "%H", "00"},
    {'k', "H", "%-H", "0"},      {'i', "mm", "%M", "00"},  {'s', "ss", "%S", "00"},
    {'S', "ss", "%S", "00"},
};

static const struct code *code_for(char mysql)
{
    for (size_t i = 0; i < COUNT_OF(codes); i++)
        if (codes[i].mysql == mysql)
            return &codes[i];
    return NULL;
}

/* Characters that stand for themselves in a Java pattern. */
static bool is_plain(char c)
{
    return g_ascii_isdigit(c) || (c && strchr("-/:., _", c));
}

struct pieces {
    struct analysis *an;
    const struct expr *date;
    expr_list done;
    const char *run; /* the piece being gathered */
    bool run_is_pattern;
    char last_letter;
};

static void end_run(struct pieces *p)
{
    struct expr node = {.op = OP_FORMAT, .type = TYPE_STRING, .text = p->run};

    if (*p->run && p->run_is_pattern) {
        node.args = expr_pair(p->an, p->date, NULL);
        LIST_ADD(p->an, p->done, expr_make(p->an, node));
    } else if (*p->run) {
        LIST_ADD(p->an, p->done, expr_string(p->an, p->run));
    }
    p->run = "";
}

/* letter is that of a Java field, or 0: two fields with one letter would read as a longer one. */
static void add(struct pieces *p, bool pattern, char letter, const char *text)
{
    pattern &= p->date->op != OP_CONSTANT;
    if (pattern != p->run_is_pattern || (pattern && letter && letter == p->last_letter))
        end_run(p);
    p->run = analysis_printf(p->an, "%s%s", p->run, text);
    p->run_is_pattern = pattern;
    p->last_letter = letter;
}

static void add_code(struct pieces *p, char mysql)
{
    const struct code *code = code_for(mysql);
    char text[32];

    if (!code)
        analysis_fail(p->an, FAULT_FUNCTION, "the date format %%%c has no equal Kylin form",
                      g_ascii_isgraph(mysql) ? mysql : '?');
    if (p->date->op == OP_CONSTANT) {
        time_t seconds = civil_floor((int64_t)p->date->number, US_PER_SECOND) / US_PER_SECOND;
        struct tm tm;
        strftime(text, sizeof text, code->strftime, gmtime_r(&seconds, &tm));
        add(p, false, 0, text);
    } else if (code->at_midnight && expr_is(p->date, SQL_TYPE_DATE)) {
        add(p, true, 0, code->at_midnight);
    } else {
        add(p, true, code->java[0],
            (char[]){'%', code_for((char)(mysql == 'S' ? 's' : mysql))->mysql, 0});
    }
}

/* Kylin refuses Java's patterns for weeks. False if the code is none of them. */
static bool add_week_code(struct pieces *p, char mysql)
{
    static const char weeks[] = "UuVv"; /* by mode */
    const char *week = mysql ? strchr(weeks, mysql) : NULL;

    if (!week && mysql != 'X' && mysql != 'x')
        return false;
    end_run(p);
    const struct expr *number = week ? date_week(p->an, p->date, (int)(week - weeks))
                                     : date_week_year(p->an, p->date, mysql == 'x');
    LIST_ADD(p->an, p->done, text_pad(p->an, number, week ? 2 : 4, "0"));
    return true;
}

/* Kylin formats a date before 1583 in the Julian calendar, which has the same months and days but
 * other weekdays and leap years. False if the code depends on neither. */
static bool add_calendar_code(struct pieces *p, char mysql)
{
    static const int64_t saturday = 2 * US_PER_DAY; /* 1970-01-03 */
    struct analysis *an = p->an;

    if (p->date->op == OP_CONSTANT || (mysql != 'j' && mysql != 'W' && mysql != 'a'))
        return false;
    end_run(p);
    if (mysql == 'j') {
        LIST_ADD(an, p->done, text_pad(an, date_part(an, UNIT_DAY_OF_YEAR, p->date), 3, "0"));
        return true;
    }
    struct pieces name = {.an = an, .done = p->done, .run = ""};
    name.date = date_day(an, date_add(an, UNIT_DAY, expr_exact(an, TYPE_DATE, saturday),
                                      date_part(an, UNIT_DAY_OF_WEEK, p->date)));
    add_code(&name, mysql);
    end_run(&name);
    p->done = name.done;
    return true;
}

static void add_format(struct pieces *p, const char *format)
{
    for (const char *at = format; *at; at++) {
        if (*at != '%')
            add(p, is_plain(*at), 0, (char[]){*at, 0});
        else if (*++at == 'T')
            add_format(p, "%H:%i:%s");
        else if (*at == 'f' && expr_is(p->date, SQL_TYPE_DATE))
            add(p, true, 0, "000000");
        else if (!add_week_code(p, *at) && !add_calendar_code(p, *at))
            add_code(p, *at);
    }
}

const struct expr *date_format(struct analysis *an, const struct expr *e, const char *format)
{
    struct pieces p = {.an = an, .date = date_narrow(an, e), .run = ""};

    if (p.date->op == OP_NULL)
        return expr_null(an, TYPE_STRING);
    /* StarRocks limits the length of the result, and takes a few Java patterns for formats. */
    if (strlen(format) > 40 || !strchr(format, '%'))
        analysis_fail(an, FAULT_FUNCTION, "the date format has no equal Kylin form");
    add_format(&p, format);
    end_run(&p);
    return text_concat(an, p.done);
}

bool date_format_sorts(const char *format)
{
    const char *order = "YmdHis";

    for (const char *at = strchr(format, '%'); at; at = strchr(at + 1, '%'))
        if (at[1] != *order++)
            return false;
    return *order != 'Y';
}

const char *date_format_in_java(struct analysis *an, const char *format)
{
    const char *java = "";

    for (const char *at = format; *at; at++)
        java = *at == '%' ? analysis_printf(an, "%s%s", java, code_for(*++at)->java)
                          : analysis_printf(an, "%s%c", java, *at);
    return java;
}

const char *date_format_from_java(struct analysis *an, const char *java)
{
    const char *format = "";

    while (*java) {
        size_t i = 0;
        while (i < COUNT_OF(codes) && !g_str_has_prefix(java, codes[i].java))
            i++;
        if (i < COUNT_OF(codes)) {
            format = analysis_printf(an, "%s%%%c", format, codes[i].mysql);
            java += strlen(codes[i].java);
        } else if (is_plain(*java)) {
            format = analysis_printf(an, "%s%c", format, *java++);
        } else {
            return NULL;
        }
    }
    return format;
}
