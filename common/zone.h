/* Time zones, named as StarRocks and Java name them. Safe to share between threads. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct zone;

/* Takes `Asia/Shanghai`, `UTC`, `+08:00`, Java's `GMT+8` (east of Greenwich, unlike POSIX) and
 * StarRocks' `CST` (Shanghai). NULL for an unknown name. The caller calls zone_free(). */
struct zone *zone_open(const char *name);
void zone_free(struct zone *zone); /* accepts NULL */

/* Its name in the tz database, or NULL if its offset has never changed. It lives with the zone. */
const char *zone_name_if_changing(const struct zone *zone);

/* The civil time (common/civil.h) that the zone's clocks show at a Unix time. */
int64_t zone_to_civil(const struct zone *zone, int64_t unix_us);

/* The reverse. False if the clocks skip that time or show it twice. */
bool zone_to_unix(const struct zone *zone, int64_t civil, int64_t *unix_us);
bool zone_skips(const struct zone *zone, int64_t civil);
