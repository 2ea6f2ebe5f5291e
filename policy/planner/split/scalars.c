#include "policy/planner/split/scalars.h"

#include "policy/planner/bind/functions.h"

#include <string.h>

/* Besides those that policy/planner/bind/functions.h knows. */
static const char names[] =
    " acos append_trailing_char_if_absent ascii asin atan atan2 bin bit_shift_left bit_shift_right"
    " bit_shift_right_logical cbrt char concat_ws conv cos cosh cot crc32 date_diff date_slice"
    " dayofweek_iso days_diff degrees divide e ends_with exp field find_in_set format_bytes"
    " from_base64 get_json_bool hex hex_decode_string hours_add hours_diff hours_sub initcap instr"
    " isnotnull jodatime_format json_exists json_length json_query length ln locate log log10 log2"
    " lower lpad ltrim md5 md5sum microseconds_add microseconds_sub milliseconds_add"
    " milliseconds_sub minutes_add minutes_diff minutes_sub money_format months_diff"
    " murmur_hash3_32 negative next_day null_or_empty parse_json parse_url pi pmod positive pow"
    " power previous_day quarters_add quarters_sub add_months radians regexp_count regexp_extract"
    " regexp_replace repeat reverse right rpad rtrim sec_to_time seconds_add seconds_diff"
    " seconds_sub sha2 sin sinh sm3 space split_part sqrt square starts_with str_to_jodatime strcmp"
    " strleft strpos strright substring_index tan tanh time_slice time_to_sec timediff"
    " timestampdiff to_base64 to_iso8601 to_tera_date to_tera_timestamp translate truncate unhex"
    " upper url_decode url_encode url_extract_host url_extract_parameter weekday weeks_diff"
    " xx_hash3_64 years_diff yearweek ";

bool scalar_is_pure(const char *name)
{
    size_t len = strlen(name);

    if (function_kind(name) != FUNCTION_UNKNOWN)
        return function_kind(name) == FUNCTION_SCALAR;
    for (const char *at = strstr(names, name); len && at && !strchr(name, ' ');
         at = strstr(at + 1, name))
        if (at[-1] == ' ' && at[len] == ' ')
            return true;
    return false;
}
