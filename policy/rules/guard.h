/* Recognises the scans that are known to take StarRocks down. */
#pragma once

#include "parser/sql/statement.h"
#include "policy/rules/ruleset.h"

enum {
    GUARD_MAX_PARTITION_TEXT = 256,
};

struct table_facts {
    const char *reader; /* a static name, such as Paimon or Avro, if it is read through JNI */
    uint32_t columns;   /* 0 if unknown */
    /* The names in its PARTITION BY, each with its NUL, and then an empty one. */
    char partition_columns[GUARD_MAX_PARTITION_TEXT];
};

/* What the type in SHOW CATALOGS says of a table. For a Hive table that is only a suspicion, until
 * table_facts_read_definition() has seen its format. catalog_type is NULL if it is unknown. */
struct table_facts table_facts_of_catalog(const char *catalog_type, const char *table);

/* Adds what the text of SHOW CREATE TABLE says. */
void table_facts_read_definition(struct table_facts *facts, const char *definition);

/* Whether either guard could object to this use, so that the table's facts are worth having. */
bool guard_needs_facts(const struct guard_config *config, const struct statement_use *use);

/* What each guard says. */
struct guard_finding {
    enum guard_action jni, wide;
};

struct guard_finding guard_check(const struct guard_config *config, const struct statement_use *use,
                                 const struct table_facts *facts);

/* For a scan whose table cannot be named, and so cannot be looked up: it may be queued, no more. */
struct guard_finding guard_suspect(const struct guard_config *config,
                                   const struct statement_use *use);

/* Whether the guards look at this use at all. */
bool guard_is_scan(const struct statement_use *use);

/* The most that they could say of some table beneath it. */
struct guard_finding guard_fear(const struct guard_config *config, const struct statement_use *use,
                                bool mysql);

/* What a statement can do to pass the guard on wide tables. */
void guard_advise(const struct guard_config *config, const struct table_facts *facts,
                  struct error *advice);
