#include "router/history/time_parse.h"

#include "common/civil.h"

/* In a URL, a plus sign that nobody escaped arrives as a space. */
static const char pattern[] =
    "^\\s*(?:(?<now>now)|(?<age>\\d{1,6})(?<unit>[smhd])|(?=\\d)"
    "(?:(?<year>\\d{4})-(?<month>\\d\\d)-(?<day>\\d\\d)(?:[T ](?=\\d)|(?=\\s*$)))?"
    "(?:(?<hour>\\d\\d?):(?<minute>\\d\\d)(?::(?<second>\\d\\d)(?<fraction>\\.\\d{1,9})?)?"
    "(?: ?(?:Z|UTC)| ?(?<sign>[-+ ])(?<zone_hour>[01]\\d)(?::?(?<zone_minute>[0-5]\\d))?)?)?)\\s*$";

/* -1 if that part is absent. */
static int number(const GMatchInfo *match, const char *part)
{
    g_autofree char *text = g_match_info_fetch_named(match, part);
    return text && *text ? (int)g_ascii_strtoll(text, NULL, 10) : -1;
}

static char letter(const GMatchInfo *match, const char *part)
{
    g_autofree char *text = g_match_info_fetch_named(match, part);
    return g_ascii_tolower((char)(text ? *text : 0));
}

static int64_t unit_of(char symbol)
{
    return symbol == 's'   ? US_PER_SECOND
           : symbol == 'm' ? US_PER_MINUTE
           : symbol == 'h' ? US_PER_HOUR
                           : US_PER_DAY;
}

static bool read_clock(const GMatchInfo *match, int64_t now, struct period *out)
{
    g_autofree char *fraction = g_match_info_fetch_named(match, "fraction");
    bool dated = number(match, "year") >= 0;
    int hour = number(match, "hour"), second = number(match, "second");
    int64_t length = hour < 0 ? US_PER_DAY : second < 0 ? US_PER_MINUTE : US_PER_SECOND;
    int64_t offset = MAX(number(match, "zone_hour"), 0) * US_PER_HOUR +
                     MAX(number(match, "zone_minute"), 0) * US_PER_MINUTE;

    offset *= letter(match, "sign") == '-' ? -1 : 1;
    struct civil fields = civil_split(now + offset);
    if (dated)
        fields = (struct civil){.year = number(match, "year"),
                                .month = number(match, "month"),
                                .day = number(match, "day")};
    fields.hour = MAX(hour, 0);
    fields.minute = MAX(number(match, "minute"), 0);
    fields.second = MAX(second, 0);
    fields.micro = 0;
    for (size_t i = 1; fraction && i < strlen(fraction) && length > 1; i++) {
        length /= 10;
        fields.micro += (fraction[i] - '0') * (int)length;
    }
    if (!civil_join(&fields, &out->from))
        return false;
    out->from -= offset;
    if (!dated && out->from > now)
        out->from -= US_PER_DAY;
    out->to = out->from + length;
    return true;
}

bool time_parse(const char *name, const char *text, int64_t now, struct period *out,
                struct error *err)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    bool ok = g_regex_match(regex, text, 0, &match);

    if (ok && (letter(match, "now") || letter(match, "unit"))) {
        out->from = now - MAX(number(match, "age"), 0) * unit_of(letter(match, "unit"));
        out->to = out->from + 1;
    } else {
        ok = ok && read_clock(match, now, out);
    }
    if (!ok) {
        error_set(err,
                  "%s must be a time such as 2026-01-31T10:42, 10:42+08:00 or 10:42 (UTC), or an "
                  "age such as 15m, 2h or 7d",
                  name);
        return false;
    }
    /* No record is older, and 0 would mean no bound. */
    *out = (struct period){MAX(out->from, 1), MAX(out->to, 1)};
    return true;
}
