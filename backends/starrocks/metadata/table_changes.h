/* Dates a table's changes by comparing each reading with the one before, which may be from before a
 * restart. */
#pragma once

#include "backends/starrocks/metadata/table_info.h"

/* Settles the times of changes in table_info. */
void table_changes_follow(struct table_info *table_info, const struct table_info *before);
