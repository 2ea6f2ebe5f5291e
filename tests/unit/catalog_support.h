/* Catalogs for tests, made by the code that reads Kylin's replies. A mistake in the input fails the
 * running test. */
#pragma once

#include "policy/catalog/catalog_build.h"

/* Parses JSON in which ' stands for " and ` for '. The caller calls json_decref(). */
json_t *support_json(const char *text);

/* Builds a catalog from a compact description, in the same quoting. The caller calls
 * catalog_unref(). Only tables, models, and each model's name and fact are required:
 *
 * {'project': 'ssb', 'zone': 'UTC', 'overrides': {'kylin.query...': 'true'},
 *  'tables': {'SSB.SALES': 'day date, shop integer, price decimal(10,2)',
 *             'SSB.SHOP': 'id integer, city varchar(20)'},
 *  'snapshots': ['SSB.SHOP'],
 *  'models': [{
 *    'name': 'sales', 'fact': 'SSB.SALES',      (the uuid is 'uuid-sales')
 *    'joins': [{'table': 'SSB.SHOP', 'alias': 'S', 'type': 'LEFT', 'on': {'SALES.SHOP': 'S.ID'},
 *               'non_equi': true, 'flattenable': 'normalized', 'relation': 'ONE_TO_MANY'}],
 *    'computed': {'SALES.TWICE': ['SALES.PRICE * 2', 'decimal(21,2)']},
 *    'measures': {'N': 'COUNT(1) bigint', 'TOTAL': 'SUM(SALES.PRICE) decimal(20,2)',
 *                 'SHOPS': 'COUNT_DISTINCT(SALES.SHOP) hllc(10)'},
 *    'indexes': {'1': 'SALES.DAY S.CITY N TOTAL', '20000000001': 'SALES.DAY SALES.PRICE'},
 *    'filter': 'S.CITY = `Oslo`', 'partition': ['SALES.DAY', 'yyyy-MM-dd'],
 *    'parts': {'columns': ['SALES.SHOP'], 'values': [['1'], ['2']]},
 *    'segments': [{'id': 's0', 'start': '2020-01-01', 'end': '2021-01-01', 'rows': 10,
 *                  'created': 1000, 'built': 2000, 'indexes': [1], 'parts': [0]}],
 *    'rest': {'status': 'OFFLINE'}}]}           (overrides keys of the model's REST form)
 *
 * Joins are INNER unless told. Segments are named s0, s1...; their times are in milliseconds, and
 * so are bounds given as numbers. Without start and end a segment is a full build; without indexes
 * or parts it has them all. Without segments a model has one full build. */
struct catalog *support_catalog(const char *text);

/* Kylin's own test model `nmodel_basic` of project `default`, converted from its stored form. NULL,
 * after saying so, if the samples are not beside the repository. */
struct catalog *support_snowflake(void);

/* A file of the Kylin samples, or NULL after saying that they are absent. */
json_t *support_sample(const char *path);
