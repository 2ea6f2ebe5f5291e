/* Reads Kylin's list of a model's segments as it arrives, and compares it with the catalog's.
 * No I/O. */
#pragma once

#include "common/reason.h"
#include "policy/catalog/catalog.h"

struct kylin_segment_list;

/* Borrows the model. */
struct kylin_segment_list *kylin_segment_list_new(const struct catalog_model *model);
void kylin_segment_list_free(struct kylin_segment_list *list); /* accepts NULL */

/* False once the list is known to be malformed, or is past KYLIN_SEGMENT_LIST_MAX_BYTES. */
bool kylin_segment_list_feed(struct kylin_segment_list *list, const char *bytes, size_t len);

/* Call once, after the last byte. False, and a verdict, unless the segments are the model's. */
bool kylin_segment_list_finish(struct kylin_segment_list *list, struct verdict *verdict);

enum {
    KYLIN_SEGMENT_LIST_MAX_BYTES = 256 << 20
};
