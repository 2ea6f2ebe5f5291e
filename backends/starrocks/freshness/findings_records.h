/* Turns what the check remembers into the records of format 1, and back. Those that read add
 * `shift` to every time, and fail on a record that lacks a member. */
#pragma once

#include "backends/starrocks/freshness/check_memory.h"
#include "backends/starrocks/freshness/scans.h"
#include "backends/starrocks/metadata/table_info.h"

#include <jansson.h>

/* Each adds members to the record, and returns it. */
json_t *findings_records_write_model(json_t *record, const struct check_memory *memory);
json_t *findings_records_write_segment(json_t *record, const struct segment_memory *memory);
json_t *findings_records_write_lookup(json_t *record, const struct lookup_memory *memory);
json_t *findings_records_write_table(json_t *record, const struct table_info *table_info);

/* NULL if a cell is not UTF-8. */
json_t *findings_records_write_scan(const struct scan_record *scan);

bool findings_records_read_model(const json_t *record, int64_t shift, struct check_memory *memory);
bool findings_records_read_segment(const json_t *record, int64_t shift,
                                   struct segment_memory *memory);
bool findings_records_read_lookup(const json_t *record, int64_t shift,
                                  struct lookup_memory *memory);

/* The caller frees the result, or the scan's rows. */
struct table_info *findings_records_read_table(const json_t *record, int64_t shift);
bool findings_records_read_scan(const json_t *record, struct scan_record *scan);

/* Stands for the part of a memory that a later process could not find out again. */
uint64_t findings_records_digest(const struct check_memory *memory);
