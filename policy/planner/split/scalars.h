/* StarRocks' functions that give the same for the same arguments, and are no aggregates. Only such
 * a function may be applied to groups of rows in place of the rows themselves. */
#pragma once

#include <stdbool.h>

/* name is in lower case. */
bool scalar_is_pure(const char *name);
