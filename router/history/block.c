#include "router/history/block.h"

#include <xxhash.h>

static void set_mark(struct marks *marks, uint64_t bit)
{
    bit %= 8 * sizeof marks->bits;
    marks->bits[bit / 8] |= 1 << bit % 8;
}

static void mark_hash(struct marks *marks, uint64_t hash)
{
    set_mark(marks, hash);
    set_mark(marks, hash >> 32);
}

void marks_add_value(struct marks *marks, enum record_column_id column, const char *text,
                     size_t len)
{
    /* Seeded by the name, since the columns' numbers are not part of the format. */
    const char *name = record_columns[column].name;
    mark_hash(marks, XXH3_64bits_withSeed(text, len, (uint64_t)name[0] << 8 | (uint64_t)name[1]));
}

void marks_add_number(struct marks *marks, enum record_column_id column, int64_t number)
{
    int64_t portable = GINT64_TO_LE(number);
    marks_add_value(marks, column, (const char *)&portable, sizeof portable);
}

/* Only the last part of each name, so that a search may leave out the database. */
void marks_add_tables(struct marks *marks, const char *list)
{
    int64_t hash = 0;

    for (const char *at = list;; at++) {
        if (*at == ',' || !*at)
            marks_add_number(marks, COLUMN_TABLES, hash);
        if (!*at)
            return;
        hash = *at == ',' || *at == '.' ? 0 : (hash * 131 + ((uint8_t)*at | 0x20)) & 0xffffffffffff;
    }
}

void marks_add_text(struct marks *marks, const char *text, size_t len)
{
    uint32_t window = 0;

    for (size_t i = 0; i < len; i++) {
        window = (window << 8 | (uint8_t)text[i] | 0x20) & 0xffffff; /* in any case of letters */
        if (i >= 2)
            set_mark(marks, (uint32_t)(window * UINT64_C(2654435761)) >> (32 - BLOCK_MARK_BITS));
    }
}

bool marks_contain(const struct marks *marks, const struct marks *wanted)
{
    uint8_t missing = 0;

    for (size_t i = 0; i < sizeof marks->bits; i++)
        missing |= wanted->bits[i] & ~marks->bits[i];
    return !missing;
}

void block_clear(struct block *block)
{
    *block = (struct block){.first_time = INT64_MAX};
}

static void add_time(struct block *block, int64_t time)
{
    block->first_time = MIN(block->first_time, time);
    block->last_time = MAX(block->last_time, time);
}

void block_add_row(struct block *block, const struct record_row *row)
{
    static const enum record_column_id values[] = {
        COLUMN_USER,   COLUMN_APPLICATION, COLUMN_DATABASE, COLUMN_KIND,  COLUMN_OUTCOME,
        COLUMN_ENGINE, COLUMN_REASON,      COLUMN_RULE,     COLUMN_MODEL, COLUMN_FINGERPRINT};
    static const enum record_column_id measures[BLOCK_MEASURES] = {COLUMN_DURATION_US, COLUMN_ROWS,
                                                                   COLUMN_BYTES};
    const struct record_cell *cells = row->cells, *cell;
    struct marks *marks = &block->marks;
    int64_t time = cells[COLUMN_TIME].number, end = time + cells[COLUMN_DURATION_US].number;

    add_time(block, time);
    if (record_cell_is(&cells[COLUMN_OUTCOME], "unfinished"))
        end += BLOCK_UNFINISHED_SLACK;
    block->last_end = MAX(block->last_end, end);
    for (int i = 0; i < BLOCK_MEASURES; i++)
        block->max[i] = MAX(block->max[i], cells[measures[i]].number);

    /* A mark for every query id would fill the filter, and its time finds it as well. */
    cell = &cells[COLUMN_QUERY_ID];
    if (record_time_of_id(cell->text, &time))
        add_time(block, time);
    else
        marks_add_value(marks, COLUMN_QUERY_ID, cell->text, cell->len);
    if ((cell = &cells[COLUMN_STARROCKS_QUERY_ID])->present)
        marks_add_value(marks, COLUMN_QUERY_ID, cell->text, cell->len);
    if ((cell = &cells[COLUMN_EFFECTIVE_USER])->present)
        marks_add_value(marks, COLUMN_USER, cell->text, cell->len);
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        if ((cell = &cells[values[i]])->present)
            marks_add_value(marks, values[i], cell->text, cell->len);
    }
    if (cells[COLUMN_INDEX].present)
        marks_add_number(marks, COLUMN_INDEX, cells[COLUMN_INDEX].number);
    /* Neighbouring connections share a mark, for the same reason. */
    marks_add_number(marks, COLUMN_CONNECTION_ID,
                     cells[COLUMN_CONNECTION_ID].number >> BLOCK_CONNECTION_SHIFT);
    marks_add_tables(marks, cells[COLUMN_TABLES].text);
    marks_add_text(marks, cells[COLUMN_SQL].text, cells[COLUMN_SQL].len);
}

void block_merge(struct block *into, const struct block *from)
{
    into->first_time = MIN(into->first_time, from->first_time);
    into->last_time = MAX(into->last_time, from->last_time);
    into->last_end = MAX(into->last_end, from->last_end);
    for (int i = 0; i < BLOCK_MEASURES; i++)
        into->max[i] = MAX(into->max[i], from->max[i]);
    for (size_t i = 0; i < sizeof into->marks.bits; i++)
        into->marks.bits[i] |= from->marks.bits[i];
}

void block_read(struct db *db, int64_t key, bool with_marks, struct block *block)
{
    sqlite3_stmt *select = db_query(db,
                                    "SELECT first_time, last_time, last_end, max_duration,"
                                    " max_rows, max_bytes, marks FROM blocks WHERE id = ?",
                                    &key, 1);

    block_clear(block);
    while (db_next(db, select)) {
        const void *bits = with_marks ? sqlite3_column_blob(select, 6) : NULL;
        block->first_time = sqlite3_column_int64(select, 0);
        block->last_time = sqlite3_column_int64(select, 1);
        block->last_end = sqlite3_column_int64(select, 2);
        for (int i = 0; i < BLOCK_MEASURES; i++)
            block->max[i] = sqlite3_column_int64(select, 3 + i);
        if (bits && sqlite3_column_bytes(select, 6) == sizeof block->marks)
            memcpy(&block->marks, bits, sizeof block->marks);
        else if (with_marks)
            memset(&block->marks, 0xff, sizeof block->marks);
    }
}

void block_write(struct db *db, int64_t key, const struct block *b)
{
    sqlite3_stmt *replace =
        db_query(db, "REPLACE INTO blocks VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                 DB_NUMBERS(key, b->first_time, b->last_time, b->last_end, b->max[BLOCK_DURATION],
                            b->max[BLOCK_ROWS], b->max[BLOCK_BYTES]));

    sqlite3_bind_blob(replace, 8, &b->marks, sizeof b->marks, SQLITE_STATIC);
    db_next(db, replace);
}
