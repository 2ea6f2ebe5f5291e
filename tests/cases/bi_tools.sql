-- Statements in the shapes that BI tools send, over the demo's models. They were written by a
-- model, and their routes are model-labelled. Each follows a line with its route and its name:
--   kylin      an index can give the same answer
--   split      an index has the aggregates, but Kylin would finish the query otherwise
--   starrocks  no index can
--   either     an index could, after a rewrite that is not expected of turnout

-- kylin: superset/year grain with a time range in microseconds
SELECT DATE(DATE_SUB(lo_orderdate, INTERVAL DAYOFYEAR(lo_orderdate) - 1 DAY)) AS lo_orderdate, sum(lo_quantity) AS `SUM(lo_quantity)`
FROM ssb.lineorder
WHERE lo_orderdate >= STR_TO_DATE('1993-01-01 00:00:00.000000', '%Y-%m-%d %H:%i:%s.%f') AND lo_orderdate < STR_TO_DATE('1997-06-15 13:45:10.000000', '%Y-%m-%d %H:%i:%s.%f')
GROUP BY DATE(DATE_SUB(lo_orderdate, INTERVAL DAYOFYEAR(lo_orderdate) - 1 DAY)) ORDER BY `SUM(lo_quantity)` DESC, 1 LIMIT 10000;

-- kylin: superset/week starting Monday
SELECT DATE(DATE_SUB(lo_orderdate, INTERVAL DAYOFWEEK(DATE_SUB(lo_orderdate, INTERVAL 1 DAY)) - 1 DAY)) AS __timestamp, COUNT(*) AS count
FROM lineorder WHERE lo_orderdate >= STR_TO_DATE('1996-11-01', '%Y-%m-%d') AND lo_orderdate < STR_TO_DATE('1997-02-01', '%Y-%m-%d')
GROUP BY DATE(DATE_SUB(lo_orderdate, INTERVAL DAYOFWEEK(DATE_SUB(lo_orderdate, INTERVAL 1 DAY)) - 1 DAY)) LIMIT 50000;

-- kylin: superset/hour grain of a date
SELECT DATE_ADD(DATE(lo_orderdate), INTERVAL HOUR(lo_orderdate) HOUR) AS lo_orderdate, max(lo_revenue) AS `MAX(lo_revenue)`
FROM ssb.lineorder WHERE lo_orderdate >= STR_TO_DATE('1994-02-01', '%Y-%m-%d') AND lo_orderdate < STR_TO_DATE('1994-09-01', '%Y-%m-%d')
GROUP BY DATE_ADD(DATE(lo_orderdate), INTERVAL HOUR(lo_orderdate) HOUR) LIMIT 10000;

-- kylin: superset/pie with a filter that includes NULL
SELECT lo_shipmode AS lo_shipmode, count(DISTINCT lo_custkey) AS `COUNT_DISTINCT(lo_custkey)`
FROM ssb.lineorder WHERE (lo_orderpriority IS NULL OR lo_orderpriority IN ('1-URGENT', '2-HIGH')) AND (lo_shipmode NOT IN ('MAIL'))
GROUP BY lo_shipmode ORDER BY `COUNT_DISTINCT(lo_custkey)` DESC, 1 LIMIT 100;

-- kylin: superset/case-insensitive LIKE
SELECT lo_shipmode AS lo_shipmode, sum(lo_revenue) AS `SUM(lo_revenue)` FROM ssb.lineorder
WHERE lower(lo_shipmode) LIKE lower('%Air%') GROUP BY lo_shipmode LIMIT 1000;

-- kylin: superset/custom SQL in WHERE and HAVING
SELECT lo_orderpriority AS lo_orderpriority, AVG(lo_revenue) AS `AVG(lo_revenue)` FROM ssb.lineorder
WHERE ((lo_discount between 1 and 3) AND (lo_quantity<25)) GROUP BY lo_orderpriority HAVING ((SUM(lo_revenue) > 1000)) ORDER BY 1 LIMIT 1000;

-- split: superset/ratio metric
SELECT lo_shipmode AS lo_shipmode, (SUM(lo_revenue) - SUM(lo_supplycost)) / NULLIF(SUM(lo_revenue), 0) AS margin,
  ROUND(100.0 * SUM(lo_supplycost) / SUM(lo_revenue), 2) AS `cost %`
FROM ssb.lineorder GROUP BY lo_shipmode LIMIT 1000;

-- kylin: superset/calculated column
SELECT case when lo_quantity < 10 then 'small' when lo_quantity < 30 then 'medium' else 'large' end AS size, COUNT(*) AS count
FROM ssb.lineorder GROUP BY case when lo_quantity < 10 then 'small' when lo_quantity < 30 then 'medium' else 'large' end LIMIT 1000;

-- kylin: superset/sorted by a metric that is not shown
SELECT lo_discount AS lo_discount, COUNT(*) AS count FROM ssb.lineorder GROUP BY lo_discount ORDER BY sum(lo_revenue) DESC LIMIT 5;

-- kylin: superset/series limit on two columns
SELECT DATE(DATE_SUB(lo_orderdate, INTERVAL DAYOFYEAR(lo_orderdate) - 1 DAY)) AS lo_orderdate, lo_shipmode AS lo_shipmode, lo_orderpriority AS lo_orderpriority, AVG(lo_revenue) AS `AVG(lo_revenue)`
FROM ssb.lineorder INNER JOIN (SELECT lo_shipmode AS lo_shipmode__, lo_orderpriority AS lo_orderpriority__, sum(lo_revenue) AS mme_inner__
  FROM ssb.lineorder GROUP BY lo_shipmode, lo_orderpriority ORDER BY mme_inner__ DESC LIMIT 4) AS series_limit
ON lo_shipmode = lo_shipmode__ AND lo_orderpriority = lo_orderpriority__
GROUP BY DATE(DATE_SUB(lo_orderdate, INTERVAL DAYOFYEAR(lo_orderdate) - 1 DAY)), lo_shipmode, lo_orderpriority LIMIT 10000;

-- kylin: superset/series limit with a distinct count
SELECT YEAR(lo_orderdate) AS y, lo_shipmode AS lo_shipmode, count(DISTINCT lo_custkey) AS customers
FROM ssb.lineorder JOIN (SELECT lo_shipmode AS lo_shipmode__, sum(lo_revenue) AS mme_inner__ FROM ssb.lineorder GROUP BY lo_shipmode ORDER BY mme_inner__ DESC LIMIT 3) AS anon_1
ON lo_shipmode = lo_shipmode__ GROUP BY YEAR(lo_orderdate), lo_shipmode LIMIT 10000;

-- kylin: superset/series limit over a joined virtual dataset
SELECT d_year AS d_year, c_nation AS c_nation, sum(lo_revenue) AS `SUM(lo_revenue)`
FROM (SELECT l.*, d.d_year, c.c_nation FROM ssb.lineorder l LEFT JOIN ssb.dates d ON l.lo_orderdate = d.d_datekey LEFT JOIN ssb.customer c ON l.lo_custkey = c.c_custkey) AS virtual_table
JOIN (SELECT c_nation AS c_nation__, sum(lo_revenue) AS mme_inner__
  FROM (SELECT l.*, d.d_year, c.c_nation FROM ssb.lineorder l LEFT JOIN ssb.dates d ON l.lo_orderdate = d.d_datekey LEFT JOIN ssb.customer c ON l.lo_custkey = c.c_custkey) AS virtual_table
  GROUP BY c_nation ORDER BY mme_inner__ DESC LIMIT 5) AS series_limit ON c_nation = c_nation__
GROUP BY d_year, c_nation LIMIT 10000;

-- kylin: superset/virtual dataset as a CTE
WITH base AS (SELECT lo_orderdate AS ds, lo_shipmode, upper(lo_shipmode) AS shout, lo_extendedprice * lo_discount AS rebate FROM ssb.lineorder WHERE lo_quantity > 5),
__cte AS (SELECT * FROM base)
SELECT lo_shipmode AS lo_shipmode, sum(rebate) AS `SUM(rebate)` FROM __cte WHERE ds >= STR_TO_DATE('1995-01-01', '%Y-%m-%d') GROUP BY lo_shipmode LIMIT 1000;

-- kylin: superset/virtual dataset that is already grouped
SELECT AVG(daily) AS `AVG(daily)`, max(daily) AS `MAX(daily)`
FROM (SELECT lo_orderdate, SUM(lo_revenue) AS daily FROM ssb.lineorder GROUP BY 1 ORDER BY 1) AS virtual_table LIMIT 50000;

-- kylin: superset/virtual dataset with unused columns of every kind
SELECT mode AS mode, COUNT(*) AS count
FROM (SELECT lo_shipmode AS mode, crc32(lo_orderkey) AS bucket, hex(lo_custkey) AS tag, md5(lo_tax) AS tax, log2(lo_quantity + 1) AS lg FROM ssb.lineorder) AS virtual_table
GROUP BY mode LIMIT 1000;

-- kylin: superset/range filter bounds
SELECT min(lo_quantity) AS min, max(lo_quantity) AS max FROM ssb.lineorder LIMIT 1000;

-- kylin: superset/filter search
SELECT lo_orderpriority AS lo_orderpriority FROM ssb.lineorder WHERE lower(lo_orderpriority) LIKE lower('%HIGH%') GROUP BY lo_orderpriority ORDER BY lo_orderpriority ASC LIMIT 1000;

-- kylin: superset/server pagination
SELECT lo_orderdate AS lo_orderdate, sum(lo_revenue) AS `SUM(lo_revenue)` FROM ssb.lineorder GROUP BY lo_orderdate ORDER BY `SUM(lo_revenue)` DESC, 1 LIMIT 20, 10;

-- kylin: superset/catalog in the name
SELECT lo_shipmode AS lo_shipmode, count(lo_revenue) AS `COUNT(lo_revenue)` FROM default_catalog.ssb.lineorder WHERE 1 = 1 AND true GROUP BY lo_shipmode LIMIT 100;

-- kylin: superset/average of a dimension
SELECT lo_shipmode AS lo_shipmode, AVG(lo_discount) AS `AVG(lo_discount)`, sum(lo_discount) AS `SUM(lo_discount)` FROM ssb.lineorder GROUP BY lo_shipmode LIMIT 100;

-- kylin: superset/count_if metric
SELECT lo_shipmode AS lo_shipmode, count_if(lo_discount > 5) AS generous, COUNT(*) AS count FROM ssb.lineorder GROUP BY lo_shipmode LIMIT 100;

-- starrocks: superset/histogram reads rows
SELECT lo_quantity AS lo_quantity FROM ssb.lineorder WHERE lo_orderdate < STR_TO_DATE('1992-02-01', '%Y-%m-%d') LIMIT 10000;

-- starrocks: superset/other time column
SELECT DATE(lo_commitdate) AS lo_commitdate, COUNT(*) AS count FROM ssb.lineorder WHERE lo_orderdate < '1992-03-01' GROUP BY DATE(lo_commitdate) LIMIT 10000;

-- starrocks: superset/standard deviation
SELECT lo_shipmode AS lo_shipmode, ROUND(STDDEV_POP(lo_revenue)) AS spread FROM ssb.lineorder GROUP BY lo_shipmode LIMIT 100;

-- starrocks: superset/dataset filtered on a measure
SELECT COUNT(*) AS count FROM (SELECT * FROM ssb.lineorder WHERE lo_revenue > 1000000) AS virtual_table LIMIT 50000;

-- kylin: metabase/week
-- Metabase:: userID: 1 queryType: MBQL queryHash: 6f1c
SELECT STR_TO_DATE(CONCAT(YEARWEEK(`lineorder`.`lo_orderdate`), ' Sunday'), '%X%V %W') AS `lo_orderdate`, SUM(`lineorder`.`lo_revenue`) AS `sum` FROM `lineorder`
GROUP BY STR_TO_DATE(CONCAT(YEARWEEK(`lineorder`.`lo_orderdate`), ' Sunday'), '%X%V %W') ORDER BY STR_TO_DATE(CONCAT(YEARWEEK(`lineorder`.`lo_orderdate`), ' Sunday'), '%X%V %W') ASC;

-- kylin: metabase/week starting Monday
SELECT DATE_ADD(STR_TO_DATE(CONCAT(YEARWEEK(DATE_ADD(`lineorder`.`lo_orderdate`, INTERVAL -1 day)), ' Sunday'), '%X%V %W'), INTERVAL 1 day) AS `lo_orderdate`, COUNT(*) AS `count` FROM `lineorder`
WHERE `lineorder`.`lo_orderdate` BETWEEN date '1994-12-01' AND date '1995-01-31'
GROUP BY DATE_ADD(STR_TO_DATE(CONCAT(YEARWEEK(DATE_ADD(`lineorder`.`lo_orderdate`, INTERVAL -1 day)), ' Sunday'), '%X%V %W'), INTERVAL 1 day);

-- kylin: metabase/quarter
SELECT STR_TO_DATE(CONCAT(YEAR(`lineorder`.`lo_orderdate`), '-', ((QUARTER(`lineorder`.`lo_orderdate`) * 3) - 2), '-01'), '%Y-%m-%d') AS `lo_orderdate`, AVG(`lineorder`.`lo_revenue`) AS `avg` FROM `lineorder`
GROUP BY STR_TO_DATE(CONCAT(YEAR(`lineorder`.`lo_orderdate`), '-', ((QUARTER(`lineorder`.`lo_orderdate`) * 3) - 2), '-01'), '%Y-%m-%d')
ORDER BY STR_TO_DATE(CONCAT(YEAR(`lineorder`.`lo_orderdate`), '-', ((QUARTER(`lineorder`.`lo_orderdate`) * 3) - 2), '-01'), '%Y-%m-%d') ASC;

-- kylin: metabase/day of week
SELECT COALESCE(NULLIF((DAYOFWEEK(`lineorder`.`lo_orderdate`) + 6) % 7, 0), 7) AS `lo_orderdate`, COUNT(*) AS `count` FROM `lineorder`
GROUP BY COALESCE(NULLIF((DAYOFWEEK(`lineorder`.`lo_orderdate`) + 6) % 7, 0), 7) ORDER BY 1 ASC;

-- kylin: metabase/week of year
SELECT CEIL(DAYOFYEAR(STR_TO_DATE(CONCAT(YEARWEEK(`lineorder`.`lo_orderdate`), ' Sunday'), '%X%V %W')) / 7.0) AS `week`, COUNT(*) AS `count` FROM `lineorder` GROUP BY 1 ORDER BY 1 ASC;

-- kylin: metabase/week in mode 6
SELECT WEEK(`lineorder`.`lo_orderdate`, 6) AS `week`, COUNT(*) AS `count` FROM `lineorder` GROUP BY WEEK(`lineorder`.`lo_orderdate`, 6) ORDER BY 1 ASC;

-- kylin: metabase/previous years
SELECT COUNT(*) AS `count` FROM `lineorder`
WHERE (`lineorder`.`lo_orderdate` >= MAKEDATE(YEAR(DATE_ADD(NOW(6), INTERVAL -90 year)), 1)) AND (`lineorder`.`lo_orderdate` < MAKEDATE(YEAR(NOW(6)), 1));

-- kylin: metabase/previous months
SELECT SUM(`lineorder`.`lo_revenue`) AS `sum` FROM `lineorder`
WHERE (`lineorder`.`lo_orderdate` >= STR_TO_DATE(CONCAT(DATE_FORMAT(DATE_ADD(NOW(6), INTERVAL -900 month), '%Y-%m'), '-01'), '%Y-%m-%d'))
  AND (`lineorder`.`lo_orderdate` < STR_TO_DATE(CONCAT(DATE_FORMAT(NOW(6), '%Y-%m'), '-01'), '%Y-%m-%d'));

-- kylin: metabase/before this week
SELECT COUNT(*) AS `count` FROM `lineorder` WHERE `lineorder`.`lo_orderdate` < STR_TO_DATE(CONCAT(YEARWEEK(NOW(6)), ' Sunday'), '%X%V %W');

-- kylin: metabase/zoned bounds
SELECT `lineorder`.`lo_shipmode` AS `lo_shipmode`, COUNT(*) AS `count` FROM `lineorder`
WHERE (`lineorder`.`lo_orderdate` >= convert_tz('1995-03-01 00:00:00.000', 'UTC', @@session.time_zone)) AND (`lineorder`.`lo_orderdate` < convert_tz('1995-09-01 00:00:00.000', '+02:00', @@session.time_zone))
GROUP BY `lineorder`.`lo_shipmode` ORDER BY `lineorder`.`lo_shipmode` ASC;

-- kylin: metabase/contains
SELECT COUNT(*) AS `count` FROM `lineorder` WHERE LOWER(`lineorder`.`lo_orderpriority`) LIKE '%urgent%';

-- kylin: metabase/does not contain
SELECT SUM(`lineorder`.`lo_quantity`) AS `sum` FROM `lineorder` WHERE (NOT (LOWER(`lineorder`.`lo_shipmode`) LIKE '%ai%')) OR (`lineorder`.`lo_shipmode` IS NULL);

-- kylin: metabase/not empty
SELECT COUNT(DISTINCT `lineorder`.`lo_custkey`) AS `count` FROM `lineorder`
WHERE (`lineorder`.`lo_shipmode` IS NOT NULL) AND ((`lineorder`.`lo_shipmode` <> '') OR (`lineorder`.`lo_shipmode` IS NULL));

-- kylin: metabase/share
SELECT `lineorder`.`lo_shipmode` AS `lo_shipmode`, SUM(CASE WHEN `lineorder`.`lo_discount` > 4 THEN 1 ELSE 0.0 END) / COUNT(*) AS `share` FROM `lineorder`
GROUP BY `lineorder`.`lo_shipmode` ORDER BY `lineorder`.`lo_shipmode` ASC;

-- kylin: metabase/custom ratio
SELECT `lineorder`.`lo_discount` AS `lo_discount`, SUM(`lineorder`.`lo_revenue`) / NULLIF(SUM(`lineorder`.`lo_quantity`), 0) AS `per unit` FROM `lineorder` GROUP BY `lineorder`.`lo_discount` ORDER BY 1 ASC;

-- kylin: metabase/cumulative sum
SELECT `source`.`lo_orderdate` AS `lo_orderdate`, SUM(SUM(`source`.`lo_revenue`)) OVER (ORDER BY `source`.`lo_orderdate` ASC ROWS UNBOUNDED PRECEDING) AS `sum`
FROM (SELECT MAKEDATE(YEAR(`lineorder`.`lo_orderdate`), 1) AS `lo_orderdate`, `lineorder`.`lo_revenue` AS `lo_revenue` FROM `lineorder`) AS `source`
GROUP BY `source`.`lo_orderdate` ORDER BY `source`.`lo_orderdate` ASC;

-- kylin: metabase/offset
SELECT `source`.`y` AS `y`, SUM(`source`.`lo_revenue`) AS `sum`, LAG(SUM(`source`.`lo_revenue`), 1) OVER (ORDER BY `source`.`y` ASC) AS `before`
FROM (SELECT YEAR(`lineorder`.`lo_orderdate`) AS `y`, `lineorder`.`lo_revenue` AS `lo_revenue` FROM `lineorder`) AS `source` GROUP BY `source`.`y` ORDER BY `source`.`y` ASC;

-- kylin: metabase/two implicit joins
SELECT `customer__via__lo_custkey`.`c_region` AS `customer__via__lo_custkey__c_region`, `part__via__lo_partkey`.`p_category` AS `part__via__lo_partkey__p_category`, SUM(`lineorder`.`lo_supplycost`) AS `sum`
FROM `lineorder` LEFT JOIN `customer` AS `customer__via__lo_custkey` ON `lineorder`.`lo_custkey` = `customer__via__lo_custkey`.`c_custkey`
LEFT JOIN `part` AS `part__via__lo_partkey` ON `lineorder`.`lo_partkey` = `part__via__lo_partkey`.`p_partkey`
WHERE `customer__via__lo_custkey`.`c_mktsegment` = 'BUILDING' GROUP BY `customer__via__lo_custkey`.`c_region`, `part__via__lo_partkey`.`p_category` ORDER BY 1 ASC, 2 ASC;

-- kylin: metabase/join to a subselect of the lookup
SELECT `Customer`.`c_nation` AS `Customer__c_nation`, COUNT(*) AS `count` FROM `lineorder`
LEFT JOIN (SELECT `customer`.`c_custkey` AS `c_custkey`, `customer`.`c_name` AS `c_name`, `customer`.`c_nation` AS `c_nation` FROM `customer`) AS `Customer` ON `lineorder`.`lo_custkey` = `Customer`.`c_custkey`
GROUP BY `Customer`.`c_nation` ORDER BY `count` DESC, `Customer`.`c_nation` ASC LIMIT 10;

-- kylin: metabase/custom column
SELECT `source`.`label` AS `label`, COUNT(*) AS `count`
FROM (SELECT `lineorder`.`lo_tax` AS `lo_tax`, CONCAT(`lineorder`.`lo_shipmode`, ' / ', SUBSTRING(`lineorder`.`lo_orderpriority`, 1, 1)) AS `label` FROM `lineorder`) AS `source`
GROUP BY `source`.`label` ORDER BY `source`.`label` ASC;

-- kylin: metabase/bins with an offset
SELECT (FLOOR(((`lineorder`.`lo_quantity` - 1.0) / 7.5)) * 7.5) + 1.0 AS `lo_quantity`, COUNT(*) AS `count` FROM `lineorder`
GROUP BY (FLOOR(((`lineorder`.`lo_quantity` - 1.0) / 7.5)) * 7.5) + 1.0 ORDER BY 1 ASC;

-- kylin: metabase/summary of a summary
SELECT `source`.`count` AS `count`, COUNT(*) AS `count_2` FROM (SELECT `lineorder`.`lo_orderdate` AS `lo_orderdate`, COUNT(*) AS `count` FROM `lineorder` GROUP BY `lineorder`.`lo_orderdate` ORDER BY `lineorder`.`lo_orderdate` ASC) AS `source`
GROUP BY `source`.`count` ORDER BY `source`.`count` ASC;

-- kylin: metabase/two questions joined
SELECT `source`.`lo_shipmode` AS `lo_shipmode`, `source`.`sum` AS `sum`, `Question 7`.`sum` AS `Question 7__sum`
FROM (SELECT `lineorder`.`lo_shipmode` AS `lo_shipmode`, SUM(`lineorder`.`lo_revenue`) AS `sum` FROM `lineorder` GROUP BY `lineorder`.`lo_shipmode`) AS `source`
LEFT JOIN (SELECT `lineorder`.`lo_shipmode` AS `lo_shipmode`, SUM(`lineorder`.`lo_revenue`) AS `sum` FROM `lineorder` WHERE `lineorder`.`lo_discount` = 0 GROUP BY `lineorder`.`lo_shipmode`) AS `Question 7`
ON `source`.`lo_shipmode` = `Question 7`.`lo_shipmode` LIMIT 2000;

-- kylin: metabase/datetimeDiff in months
SELECT `source`.`age` AS `age`, COUNT(*) AS `count` FROM (SELECT TIMESTAMPDIFF(month, DATE(`lineorder`.`lo_orderdate`), DATE('1996-02-29')) AS `age` FROM `lineorder`) AS `source` GROUP BY `source`.`age` ORDER BY 1 ASC;

-- kylin: metabase/field values
SELECT `lineorder`.`lo_orderpriority` AS `lo_orderpriority` FROM `lineorder` GROUP BY `lineorder`.`lo_orderpriority` ORDER BY `lineorder`.`lo_orderpriority` ASC LIMIT 1000;

-- starrocks: metabase/fingerprint sample
SELECT `lineorder`.`lo_revenue` AS `lo_revenue`, SUBSTRING(`lineorder`.`lo_shipmode`, 1, 1234) AS `substring1` FROM `lineorder` LIMIT 10000;

-- starrocks: metabase/bins of a measure
SELECT FLOOR((`lineorder`.`lo_revenue` / 1000000.0)) * 1000000.0 AS `lo_revenue`, COUNT(*) AS `count` FROM `lineorder` GROUP BY FLOOR((`lineorder`.`lo_revenue` / 1000000.0)) * 1000000.0;

-- starrocks: metabase/distinct parts
SELECT COUNT(DISTINCT `lineorder`.`lo_partkey`) AS `count` FROM `lineorder`;

-- kylin: grafana/daily series by metric
SELECT UNIX_TIMESTAMP(lo_orderdate) DIV 86400 * 86400 AS "time", lo_shipmode AS metric, sum(lo_revenue) AS "revenue"
FROM lineorder WHERE lo_orderdate BETWEEN FROM_UNIXTIME(820461723) AND FROM_UNIXTIME(823140123) GROUP BY 1, 2 ORDER BY 1, 2;

-- kylin: grafana/bucket by casts
SELECT cast(cast(UNIX_TIMESTAMP(lo_orderdate)/(604800) as signed)*604800 as signed) AS time_sec, count(*) AS value
FROM ssb.lineorder WHERE lo_orderdate >= FROM_UNIXTIME(788918400) AND lo_orderdate <= FROM_UNIXTIME(820454399) GROUP BY 1 ORDER BY 1;

-- kylin: grafana/bucket by floor
SELECT floor(unix_timestamp(lo_orderdate)/2592000)*2592000 AS 'time', avg(lo_revenue) AS 'average' FROM ssb.lineorder
WHERE lo_orderdate BETWEEN FROM_UNIXTIME(757382400) AND FROM_UNIXTIME(788918400) GROUP BY 1 ORDER BY floor(unix_timestamp(lo_orderdate)/2592000)*2592000;

-- kylin: grafana/epoch filter
SELECT UNIX_TIMESTAMP(lo_orderdate) as time_sec, SUM(lo_quantity) as value, 'units' as metric FROM lineorder
WHERE UNIX_TIMESTAMP(lo_orderdate) >= 852076800 AND UNIX_TIMESTAMP(lo_orderdate) <= 854755200 GROUP BY lo_orderdate ORDER BY lo_orderdate ASC;

-- kylin: grafana/milliseconds
SELECT UNIX_TIMESTAMP(lo_orderdate) * 1000 AS time, COUNT(*) AS orders FROM lineorder
WHERE lo_orderdate BETWEEN FROM_UNIXTIME(852076800000 DIV 1000) AND FROM_UNIXTIME(854755200000/1000) GROUP BY 1 ORDER BY 1;

-- kylin: grafana/column as time
SELECT lo_orderdate AS "time", SUM(lo_revenue) / 100 AS "dollars" FROM ssb.lineorder
WHERE lo_orderdate BETWEEN FROM_UNIXTIME(883612800) AND FROM_UNIXTIME(886291199) AND lo_shipmode IN ('AIR','RAIL','SHIP') GROUP BY lo_orderdate ORDER BY lo_orderdate LIMIT 50;

-- kylin: grafana/variable query
SELECT DISTINCT lo_shipmode AS __text, lo_shipmode AS __value FROM lineorder WHERE lo_shipmode LIKE '%' ORDER BY 1;

-- kylin: grafana/variable of years
SELECT DISTINCT YEAR(lo_orderdate) FROM lineorder ORDER BY 1 DESC;

-- kylin: grafana/All in a variable
SELECT count(*) FROM lineorder WHERE ('All' = 'All' OR lo_tax = 3) AND lo_discount IN ('1','2','3');

-- kylin: grafana/stat with the range's end as time
SELECT 883612800 AS time, SUM(lo_revenue) AS total FROM lineorder WHERE lo_orderdate < FROM_UNIXTIME(883612800);

-- kylin: grafana/series in columns
SELECT UNIX_TIMESTAMP(lo_orderdate) DIV 2592000 * 2592000 AS "time", SUM(IF(lo_shipmode = 'AIR', lo_revenue, 0)) AS air, SUM(lo_shipmode = 'RAIL') AS rail, COUNT(CASE WHEN lo_discount = 0 THEN 1 END) AS plain
FROM lineorder WHERE lo_orderdate BETWEEN FROM_UNIXTIME(694224000) AND FROM_UNIXTIME(725846399) GROUP BY 1 ORDER BY 1;

-- kylin: grafana/label from two columns
SELECT CONCAT_WS(' - ', lo_shipmode, lo_discount) AS metric, SUM(lo_quantity) AS value FROM lineorder GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 15;

-- kylin: grafana/period against period
SELECT (SELECT SUM(lo_revenue) FROM lineorder WHERE lo_orderdate BETWEEN FROM_UNIXTIME(820454400) AND FROM_UNIXTIME(852076799)) AS current_period,
  (SELECT SUM(lo_revenue) FROM lineorder WHERE lo_orderdate BETWEEN DATE_SUB(FROM_UNIXTIME(820454400), INTERVAL 1 YEAR) AND DATE_SUB(FROM_UNIXTIME(852076799), INTERVAL 1 YEAR)) AS previous_period;

-- kylin: grafana/union of series
SELECT 'revenue' AS metric, SUM(lo_revenue) AS value FROM lineorder UNION ALL SELECT 'cost', SUM(lo_supplycost) FROM lineorder UNION ALL SELECT 'orders', COUNT(*) FROM lineorder;

-- kylin: grafana/moving average
SELECT time, AVG(v) OVER (ORDER BY time ROWS BETWEEN 2 PRECEDING AND CURRENT ROW) AS smooth
FROM (SELECT DATE_FORMAT(lo_orderdate, '%Y-%m-01') AS time, SUM(lo_revenue) AS v FROM lineorder GROUP BY 1) t ORDER BY time;

-- kylin: grafana/age of the newest row
SELECT TIMESTAMPDIFF(DAY, MAX(lo_orderdate), '1999-01-01') AS days, DATEDIFF(MAX(lo_orderdate), MIN(lo_orderdate)) AS span FROM lineorder;

-- kylin: grafana/padded month
SELECT CONCAT(YEAR(lo_orderdate), '-', LPAD(MONTH(lo_orderdate), 2, '0')) AS month, SUM(lo_revenue) AS revenue FROM lineorder GROUP BY 1 ORDER BY 1;

-- kylin: grafana/ISO week label
SELECT DATE_FORMAT(lo_orderdate, '%x-W%v') AS week, COUNT(*) AS orders FROM lineorder WHERE lo_orderdate >= '1992-12-01' AND lo_orderdate < '1993-02-01' GROUP BY 1 ORDER BY 1;

-- either: grafana/bucket back to a time
SELECT FROM_UNIXTIME(UNIX_TIMESTAMP(lo_orderdate) DIV 604800 * 604800) AS time, COUNT(*) AS orders FROM lineorder WHERE lo_orderdate >= '1998-01-01' GROUP BY 1 ORDER BY 1;

-- either: grafana/regular expression variable
SELECT lo_shipmode, COUNT(*) FROM lineorder WHERE lo_shipmode REGEXP '^(AIR|RAIL)$' GROUP BY 1;

-- starrocks: grafana/annotations
SELECT UNIX_TIMESTAMP(lo_orderdate) AS time, lo_orderkey AS `text`, lo_shipmode AS tags FROM lineorder WHERE lo_orderdate BETWEEN FROM_UNIXTIME(883612800) AND FROM_UNIXTIME(891388800);

-- starrocks: grafana/largest cost
SELECT MAX(lo_supplycost) FROM lineorder;

-- kylin: tableau/year and quarter
SELECT YEAR(`lineorder`.`lo_orderdate`) AS `yr_lo_orderdate_ok`, QUARTER(`lineorder`.`lo_orderdate`) AS `qr_lo_orderdate_ok`, SUM(`lineorder`.`lo_revenue`) AS `sum_lo_revenue_ok` FROM `lineorder` GROUP BY 1, 2;

-- kylin: tableau/quarter truncation
SELECT ADDDATE(CONCAT(DATE_FORMAT(`lineorder`.`lo_orderdate`, '%Y-'), (3*(FLOOR((MONTH(`lineorder`.`lo_orderdate`)-1)/3))+1), '-01 00:00:00'), INTERVAL 0 SECOND) AS `tqr_lo_orderdate_ok`, SUM(1) AS `cnt_lineorder_ok` FROM `lineorder` GROUP BY 1;

-- kylin: tableau/week truncation
SELECT ADDDATE(FROM_DAYS(TO_DAYS(`lineorder`.`lo_orderdate`) - (DAYOFWEEK(`lineorder`.`lo_orderdate`) - 1)), INTERVAL 0 SECOND) AS `twk_lo_orderdate_ok`, AVG(`lineorder`.`lo_revenue`) AS `avg_lo_revenue_ok`
FROM `lineorder` WHERE (YEAR(`lineorder`.`lo_orderdate`) = 1996) GROUP BY 1;

-- kylin: tableau/week number
SELECT FLOOR((7 + DAYOFYEAR(`lineorder`.`lo_orderdate`) - 1 + DAYOFWEEK(DATE_FORMAT(`lineorder`.`lo_orderdate`, '%Y-01-01 00:00:00')) - 1) / 7) AS `wk_lo_orderdate_ok`, COUNT(1) AS `cnt` FROM `lineorder` GROUP BY 1;

-- kylin: tableau/month and year as a number
SELECT ((YEAR(`lineorder`.`lo_orderdate`) * 100) + MONTH(`lineorder`.`lo_orderdate`)) AS `my_lo_orderdate_ok`, COUNT(DISTINCT `lineorder`.`lo_custkey`) AS `ctd_lo_custkey_ok`
FROM `lineorder` WHERE (((YEAR(`lineorder`.`lo_orderdate`) * 100) + MONTH(`lineorder`.`lo_orderdate`)) IN (199401, 199402, 199512)) GROUP BY 1;

-- kylin: tableau/date range
SELECT `lineorder`.`lo_shipmode` AS `lo_shipmode`, SUM(`lineorder`.`lo_quantity`) AS `sum_lo_quantity_ok` FROM `lineorder`
WHERE ((`lineorder`.`lo_orderdate` >= TIMESTAMP('1993-04-01 00:00:00')) AND (`lineorder`.`lo_orderdate` <= TIMESTAMP('1994-03-31 23:59:59'))) GROUP BY 1;

-- kylin: tableau/exclude filter
SELECT `lineorder`.`lo_orderpriority` AS `lo_orderpriority`, MIN(`lineorder`.`lo_revenue`) AS `min_lo_revenue_ok` FROM `lineorder`
WHERE (CASE WHEN (`lineorder`.`lo_shipmode` IN ('AIR', 'FOB')) THEN 0 ELSE 1 END <> 0) GROUP BY 1;

-- kylin: tableau/ATTR
SELECT `lineorder`.`lo_discount` AS `lo_discount`, MIN(`lineorder`.`lo_shipmode`) AS `TEMP(attr_lo_shipmode_nk)(1)(0)`, MAX(`lineorder`.`lo_shipmode`) AS `TEMP(attr_lo_shipmode_nk)(2)(0)`, COUNT(`lineorder`.`lo_shipmode`) AS `TEMP(attr_lo_shipmode_nk)(3)(0)` FROM `lineorder` GROUP BY 1;

-- kylin: tableau/safe division
SELECT `lineorder`.`lo_shipmode` AS `lo_shipmode`, (CASE WHEN SUM(`lineorder`.`lo_revenue`) = 0 THEN NULL ELSE SUM(`lineorder`.`lo_supplycost`) / SUM(`lineorder`.`lo_revenue`) END) AS `usr_Calculation_1_ok` FROM `lineorder` GROUP BY 1;

-- kylin: tableau/ZN
SELECT SUM(IFNULL(`lineorder`.`lo_revenue`, 0)) AS `sum_Calculation_2_ok`, AVG(IFNULL(`lineorder`.`lo_revenue`, 0)) AS `avg_Calculation_2_ok` FROM `lineorder` HAVING (COUNT(1) > 0);

-- kylin: tableau/IIF with three outcomes
SELECT (CASE WHEN (`lineorder`.`lo_quantity` > 25) THEN 'Bulk' WHEN NOT (`lineorder`.`lo_quantity` > 25) THEN 'Retail' ELSE NULL END) AS `Calculation_3`, SUM(`lineorder`.`lo_revenue`) AS `sum_lo_revenue_ok` FROM `lineorder` GROUP BY 1;

-- kylin: tableau/boolean dimension
SELECT (`lineorder`.`lo_discount` >= 5) AS `Calculation_4`, ISNULL(`lineorder`.`lo_shipmode`) AS `Calculation_5`, COUNT(1) AS `cnt` FROM `lineorder` GROUP BY 1, 2;

-- kylin: tableau/CONTAINS
SELECT SUM(`lineorder`.`lo_revenue`) AS `sum_lo_revenue_ok` FROM `lineorder` WHERE (LOCATE('AIR', `lineorder`.`lo_shipmode`) > 0) HAVING (COUNT(1) > 0);

-- kylin: tableau/wildcard filter
SELECT `lineorder`.`lo_shipmode` AS `lo_shipmode` FROM `lineorder` WHERE (INSTR(LOWER(`lineorder`.`lo_shipmode`), 'ai') > 0) GROUP BY 1 ORDER BY `lo_shipmode` ASC;

-- kylin: tableau/STARTSWITH
SELECT COUNT(1) AS `cnt` FROM `lineorder` WHERE (LEFT(`lineorder`.`lo_orderpriority`, CHAR_LENGTH('1-')) = '1-') HAVING (COUNT(1) > 0);

-- kylin: tableau/ENDSWITH
SELECT COUNT(1) AS `cnt` FROM `lineorder` WHERE (RIGHT(RTRIM(`lineorder`.`lo_shipmode`), LENGTH('AIR')) = 'AIR') HAVING (COUNT(1) > 0);

-- kylin: tableau/bins
SELECT FLOOR(`lineorder`.`lo_quantity` / 5) AS `Quantity (bin)`, COUNT(`lineorder`.`lo_quantity`) AS `cnt_lo_quantity_ok` FROM `lineorder` GROUP BY 1;

-- kylin: tableau/group of members
SELECT (CASE WHEN (`customer`.`c_region` IN ('AMERICA', 'EUROPE')) THEN 'West' ELSE `customer`.`c_region` END) AS `Region (group)`, SUM(`lineorder`.`lo_revenue`) AS `sum_lo_revenue_ok`
FROM `lineorder` LEFT JOIN `customer` ON (`lineorder`.`lo_custkey` = `customer`.`c_custkey`) GROUP BY 1;

-- kylin: tableau/star of inner joins
SELECT `part`.`p_mfgr` AS `p_mfgr`, `supplier`.`s_nation` AS `s_nation`, SUM((`lineorder`.`lo_extendedprice` * `lineorder`.`lo_discount`)) AS `sum_Calculation_6_ok`
FROM `lineorder` INNER JOIN `customer` ON (`lineorder`.`lo_custkey` = `customer`.`c_custkey`) INNER JOIN `dates` ON (`lineorder`.`lo_orderdate` = `dates`.`d_datekey`)
INNER JOIN `part` ON (`lineorder`.`lo_partkey` = `part`.`p_partkey`) INNER JOIN `supplier` ON (`lineorder`.`lo_suppkey` = `supplier`.`s_suppkey`)
WHERE ((`customer`.`c_region` = 'ASIA') AND (`dates`.`d_year` >= 1994) AND (`dates`.`d_year` <= 1996)) GROUP BY 1, 2;

-- kylin: tableau/condition filter with a null-safe join
SELECT `lineorder`.`lo_orderpriority` AS `lo_orderpriority`, SUM(`lineorder`.`lo_revenue`) AS `sum_lo_revenue_ok` FROM `lineorder`
INNER JOIN (SELECT `lineorder`.`lo_shipmode` AS `lo_shipmode` FROM `lineorder` GROUP BY 1 HAVING (SUM(`lineorder`.`lo_quantity`) > 100)) `t0` ON (`lineorder`.`lo_shipmode` <=> `t0`.`lo_shipmode`) GROUP BY 1;

-- kylin: tableau/FIXED on a dimension
SELECT `t0`.`lo_shipmode` AS `lo_shipmode`, AVG(`t1`.`__measure__0`) AS `avg_Calculation_7_ok`
FROM (SELECT `lineorder`.`lo_shipmode` AS `lo_shipmode`, `lineorder`.`lo_discount` AS `lo_discount` FROM `lineorder` GROUP BY 1, 2) `t0`
INNER JOIN (SELECT `lineorder`.`lo_discount` AS `lo_discount`, SUM(`lineorder`.`lo_revenue`) AS `__measure__0` FROM `lineorder` GROUP BY 1) `t1`
ON ((`t0`.`lo_discount` = `t1`.`lo_discount`) OR ((`t0`.`lo_discount` IS NULL) AND (`t1`.`lo_discount` IS NULL))) GROUP BY 1;

-- kylin: tableau/table-wide level of detail
SELECT `lineorder`.`lo_shipmode` AS `lo_shipmode`, SUM(`lineorder`.`lo_revenue`) AS `sum_lo_revenue_ok` FROM `lineorder`
CROSS JOIN (SELECT MAX(YEAR(`lineorder`.`lo_orderdate`)) AS `__measure__0` FROM `lineorder` HAVING (COUNT(1) > 0)) `t0` WHERE (YEAR(`lineorder`.`lo_orderdate`) = `t0`.`__measure__0`) GROUP BY 1;

-- kylin: tableau/constant dimension
SELECT 'All' AS `Calculation_8`, SUM(`lineorder`.`lo_revenue`) AS `sum_lo_revenue_ok` FROM `lineorder` GROUP BY 1;

-- kylin: tableau/DATEDIFF in days
SELECT (TO_DAYS(DATE('1998-12-31')) - TO_DAYS(`lineorder`.`lo_orderdate`)) DIV 365 AS `Calculation_9`, COUNT(1) AS `cnt` FROM `lineorder` GROUP BY 1;

-- kylin: tableau/net of a percentage
SELECT SUM((`lineorder`.`lo_revenue` * (1 - (`lineorder`.`lo_discount` * 0.01)))) AS `sum_Calculation_10_ok` FROM `lineorder` HAVING (COUNT(1) > 0);

-- either: tableau/UPPER as a dimension
SELECT UPPER(`lineorder`.`lo_shipmode`) AS `Calculation_11`, COUNT(1) AS `cnt` FROM `lineorder` GROUP BY 1;

-- starrocks: tableau/profit by row
SELECT MAX((`lineorder`.`lo_revenue` - `lineorder`.`lo_supplycost`)) AS `max_Calculation_12_ok` FROM `lineorder` HAVING (COUNT(1) > 0);

-- starrocks: tableau/days to commit
SELECT AVG(TO_DAYS(`lineorder`.`lo_commitdate`) - TO_DAYS(`lineorder`.`lo_orderdate`)) AS `avg_Calculation_13_ok` FROM `lineorder` HAVING (COUNT(1) > 0);

-- kylin: looker/date with a range
-- Looker Query Context '{"user_id":12,"history_slug":"9a1b","instance_slug":"c3d4"}'
SELECT (DATE(lineorder.lo_orderdate)) AS `lineorder.order_date`, COALESCE(SUM(lineorder.lo_revenue), 0) AS `lineorder.total_revenue` FROM ssb.lineorder AS lineorder
WHERE ((( lineorder.lo_orderdate ) >= ((TIMESTAMP('1997-03-01'))) AND ( lineorder.lo_orderdate ) < ((DATE_ADD(TIMESTAMP('1997-03-01'),INTERVAL 1 month))))) GROUP BY 1 ORDER BY 1 DESC LIMIT 500;

-- kylin: looker/week
SELECT (DATE_FORMAT(TIMESTAMP(DATE(DATE_ADD(lineorder.lo_orderdate,INTERVAL (0 - MOD((DAYOFWEEK(lineorder.lo_orderdate) - 1) - 1 + 7, 7)) day))), '%Y-%m-%d')) AS `lineorder.order_week`, COUNT(*) AS `lineorder.count`
FROM ssb.lineorder AS lineorder GROUP BY 1 ORDER BY 1 DESC LIMIT 20;

-- kylin: looker/quarter
SELECT (DATE_FORMAT(TIMESTAMP(CONCAT(YEAR(lineorder.lo_orderdate), '-', LPAD(((QUARTER(lineorder.lo_orderdate) - 1) * 3) + 1, 2, '0'), '-01')), '%Y-%m')) AS `lineorder.order_quarter`, COUNT(*) AS `lineorder.count`
FROM ssb.lineorder AS lineorder GROUP BY 1 ORDER BY 1 DESC LIMIT 500;

-- kylin: looker/quarter of year and weekday
SELECT (CONCAT('Q', CAST(QUARTER(lineorder.lo_orderdate) AS CHAR))) AS `lineorder.quarter_of_year`, (DATE_FORMAT(lineorder.lo_orderdate,'%W')) AS `lineorder.day_of_week`,
  (MOD((DAYOFWEEK(lineorder.lo_orderdate) - 1) - 1 + 7, 7)) AS `lineorder.day_of_week_index`, COUNT(*) AS `lineorder.count` FROM ssb.lineorder AS lineorder GROUP BY 1, 2, 3 ORDER BY 1, 3 LIMIT 500;

-- kylin: looker/fiscal year
SELECT (YEAR(DATE_ADD(TIMESTAMP(DATE_FORMAT(lineorder.lo_orderdate,'%Y-%m-01')), INTERVAL -3 month))) AS `lineorder.fiscal_year`, AVG(lineorder.lo_revenue) AS `lineorder.average_revenue` FROM ssb.lineorder AS lineorder GROUP BY 1 ORDER BY 1 LIMIT 500;

-- kylin: looker/last days
SELECT COUNT(*) AS `lineorder.count` FROM ssb.lineorder AS lineorder
WHERE ((( lineorder.lo_orderdate ) >= ((DATE_ADD(CURDATE(),INTERVAL -29999 day))) AND ( lineorder.lo_orderdate ) < ((DATE_ADD(DATE_ADD(CURDATE(),INTERVAL -29999 day),INTERVAL 30000 day))))) LIMIT 500;

-- kylin: looker/tiers
SELECT CASE WHEN lineorder.lo_quantity < 10 THEN '0' WHEN lineorder.lo_quantity >= 10 AND lineorder.lo_quantity < 30 THEN '1' WHEN lineorder.lo_quantity >= 30 THEN '2' ELSE '3' END AS `lineorder.tier__sort_`,
  CASE WHEN lineorder.lo_quantity < 10 THEN 'Below 10' WHEN lineorder.lo_quantity >= 10 AND lineorder.lo_quantity < 30 THEN '10 to 29' WHEN lineorder.lo_quantity >= 30 THEN '30 or Above' ELSE 'Undefined' END AS `lineorder.tier`,
  COUNT(*) AS `lineorder.count` FROM ssb.lineorder AS lineorder GROUP BY 1, 2 ORDER BY 1 LIMIT 500;

-- kylin: looker/filtered measures
SELECT customer.c_region AS `customer.region`, COALESCE(SUM(CASE WHEN (supplier.s_region = 'ASIA') THEN lineorder.lo_revenue ELSE NULL END), 0) AS `lineorder.asian_revenue`,
  COUNT(CASE WHEN (supplier.s_region = 'ASIA') THEN 1 ELSE NULL END) AS `lineorder.asian_count`, AVG(CASE WHEN (supplier.s_region = 'ASIA') THEN lineorder.lo_revenue ELSE NULL END) AS `lineorder.asian_average`
FROM ssb.lineorder AS lineorder LEFT JOIN ssb.customer AS customer ON lineorder.lo_custkey = customer.c_custkey LEFT JOIN ssb.supplier AS supplier ON lineorder.lo_suppkey = supplier.s_suppkey GROUP BY 1 ORDER BY 2 DESC LIMIT 500;

-- either: looker/filtered distinct count
SELECT lineorder.lo_shipmode AS `lineorder.ship_mode`, COUNT(DISTINCT CASE WHEN (lineorder.lo_discount > 5) THEN lineorder.lo_custkey ELSE NULL END) AS `lineorder.bargain_customers` FROM ssb.lineorder AS lineorder GROUP BY 1 ORDER BY 1 LIMIT 500;

-- kylin: looker/case-insensitive filter
SELECT COUNT(*) AS `lineorder.count` FROM ssb.lineorder AS lineorder LEFT JOIN ssb.customer AS customer ON lineorder.lo_custkey = customer.c_custkey
WHERE (UPPER(customer.c_nation) = UPPER('china') OR UPPER(customer.c_nation) IN (UPPER('Peru'), 'KENYA')) LIMIT 500;

-- kylin: looker/not blank
SELECT COUNT(*) AS `lineorder.count` FROM ssb.lineorder AS lineorder WHERE ((lineorder.lo_shipmode IS NOT NULL AND LENGTH(lineorder.lo_shipmode) <> 0)) LIMIT 500;

-- kylin: looker/suggestions
SELECT lineorder.lo_shipmode AS `lineorder.ship_mode` FROM ssb.lineorder AS lineorder WHERE (lineorder.lo_shipmode LIKE '%R%' OR lineorder.lo_shipmode LIKE '% R%') GROUP BY 1 ORDER BY 1 LIMIT 1000;

-- split: looker/pivot by ranks
SELECT * FROM (SELECT *, DENSE_RANK() OVER (ORDER BY z___min_rank) AS z___pivot_row_rank, RANK() OVER (PARTITION BY z__pivot_col_rank ORDER BY z___min_rank) AS z__pivot_col_ordering
FROM (SELECT *, MIN(z___rank) OVER (PARTITION BY `lineorder.year`) AS z___min_rank
FROM (SELECT *, RANK() OVER (ORDER BY `lineorder.year` DESC, z__pivot_col_rank) AS z___rank
FROM (SELECT *, DENSE_RANK() OVER (ORDER BY CASE WHEN `lineorder.ship_mode` IS NULL THEN 1 ELSE 0 END, `lineorder.ship_mode`) AS z__pivot_col_rank
FROM (SELECT lineorder.lo_shipmode AS `lineorder.ship_mode`, (YEAR(lineorder.lo_orderdate)) AS `lineorder.year`, COUNT(*) AS `lineorder.count` FROM ssb.lineorder AS lineorder GROUP BY 1, 2) ww) bb
WHERE z__pivot_col_rank <= 16384) aa) xx) zz WHERE z___pivot_row_rank <= 500 OR z__pivot_col_ordering = 1 ORDER BY z___pivot_row_rank, z__pivot_col_rank;

-- kylin: looker/derived table of totals
WITH mode_facts AS (SELECT lo_shipmode, SUM(lo_revenue) AS lifetime, MIN(lo_orderdate) AS first_order FROM ssb.lineorder GROUP BY 1)
SELECT (DATE(mode_facts.first_order)) AS `mode_facts.first_date`, COALESCE(SUM(lineorder.lo_quantity), 0) AS `lineorder.units`
FROM ssb.lineorder AS lineorder LEFT JOIN mode_facts ON lineorder.lo_shipmode = mode_facts.lo_shipmode GROUP BY 1 ORDER BY 1 LIMIT 500;

-- kylin: looker/measure filter
SELECT part.p_category AS `part.category`, COUNT(DISTINCT lineorder.lo_custkey) AS `lineorder.customers` FROM ssb.lineorder AS lineorder LEFT JOIN ssb.part AS part ON lineorder.lo_partkey = part.p_partkey
GROUP BY 1 HAVING (NOT (COUNT(DISTINCT lineorder.lo_custkey) <= 20)) ORDER BY 2 DESC, 1 LIMIT 500;

-- kylin: looker/converted to the same zone
SELECT (DATE_FORMAT(CONVERT_TZ(lineorder.lo_orderdate,'UTC','UTC'),'%Y-%m')) AS `lineorder.order_month`, COUNT(*) AS `lineorder.count` FROM ssb.lineorder AS lineorder GROUP BY 1 ORDER BY 1 LIMIT 500;

-- either: looker/converted to another zone
SELECT (DATE_FORMAT(CONVERT_TZ(lineorder.lo_orderdate,'UTC','America/New_York'),'%Y-%m')) AS `lineorder.order_month`, COUNT(*) AS `lineorder.count` FROM ssb.lineorder AS lineorder GROUP BY 1 ORDER BY 1 LIMIT 500;

-- starrocks: looker/symmetric aggregate
SELECT SUM(DISTINCT lineorder.lo_orderkey * 100000000 + lineorder.lo_ordtotalprice) - SUM(DISTINCT lineorder.lo_orderkey * 100000000) AS `orders.total` FROM ssb.lineorder AS lineorder LIMIT 500;

-- starrocks: looker/list measure
SELECT lineorder.lo_discount AS `lineorder.discount`, GROUP_CONCAT(DISTINCT lineorder.lo_tax ORDER BY lineorder.lo_tax) AS `lineorder.taxes` FROM ssb.lineorder AS lineorder GROUP BY 1 ORDER BY 1 LIMIT 500;

-- starrocks: looker/lookup column in no index
SELECT customer.c_city AS `customer.city`, COUNT(*) AS `lineorder.count` FROM ssb.lineorder AS lineorder LEFT JOIN ssb.customer AS customer ON lineorder.lo_custkey = customer.c_custkey GROUP BY 1 ORDER BY 1 LIMIT 500;

-- kylin: powerbi/card
select sum(cast(`lo_revenue` as DOUBLE)) as `C1` from `ssb`.`lineorder`;

-- kylin: powerbi/blank totals dropped
select `lo_shipmode`, `C1`, `C2` from (select `lo_shipmode`, sum(cast(`lo_revenue` as DOUBLE)) as `C1`, count(1) as `C2` from `ssb`.`lineorder` group by `lo_shipmode`) as `ITBL` where not `C1` is null or not `C2` is null LIMIT 1000001;

-- kylin: powerbi/average as sum and count
select `lo_discount`, sum(cast(`lo_revenue` as DOUBLE)) as `C1`, count(`lo_revenue`) as `C2` from (select `lo_discount`, `lo_revenue`, `lo_tax` from `ssb`.`lineorder` where `lo_shipmode` in ('AIR', 'MAIL')) as `ITBL` group by `lo_discount` LIMIT 1000001;

-- kylin: powerbi/slicer
select `lo_orderpriority` from `ssb`.`lineorder` group by `lo_orderpriority` order by `lo_orderpriority` LIMIT 101;

-- kylin: powerbi/slicer's next page
select `lo_orderpriority` from (select `lo_orderpriority` from `ssb`.`lineorder` where `lo_orderpriority` > '2-HIGH' and not `lo_orderpriority` is null) as `ITBL` group by `lo_orderpriority` order by `lo_orderpriority` LIMIT 102;

-- kylin: powerbi/date slicer bounds
select min(`lo_orderdate`) as `C1`, max(`lo_orderdate`) as `C2` from `ssb`.`lineorder`;

-- kylin: powerbi/dates cast to timestamps
select sum(`lo_quantity`) as `C1` from (select `lo_quantity`, cast(`lo_orderdate` as DATETIME) as `C1` from `ssb`.`lineorder`) as `ITBL` where `C1` < cast('1996-01-01 00:00:00' as DATETIME) and `C1` >= cast('1995-01-01 00:00:00' as DATETIME);

-- kylin: powerbi/number filter through a double
select count(1) as `C1` from (select cast(`lo_quantity` as DOUBLE) as `C1` from `ssb`.`lineorder`) as `ITBL` where `C1` >= 1.000000000000000E+001 and `C1` <= 2.500000000000000E+001;

-- kylin: powerbi/keys cast to doubles
select `ITBL`.`c_region`, sum(`OTBL`.`lo_revenue`) as `C1` from (select `lo_revenue`, cast(`lo_custkey` as DOUBLE) as `C1` from `ssb`.`lineorder`) as `OTBL`
left outer join (select `c_region`, cast(`c_custkey` as DOUBLE) as `C1` from `ssb`.`customer`) as `ITBL` on (`OTBL`.`C1` = `ITBL`.`C1`) group by `ITBL`.`c_region` LIMIT 1000001;

-- kylin: powerbi/three nested joins with a filter
select `d_year`, `s_region`, sum(cast(`lo_supplycost` as DOUBLE)) as `C1` from (select `OTBL`.`lo_supplycost`, `OTBL`.`d_year`, `OTBL`.`s_region`, `ITBL`.`c_mktsegment`, `ITBL`.`c_name` from (
  select `OTBL`.`lo_custkey`, `OTBL`.`lo_supplycost`, `OTBL`.`d_year`, `ITBL`.`s_region`, `ITBL`.`s_city` from (
    select `OTBL`.`lo_custkey`, `OTBL`.`lo_suppkey`, `OTBL`.`lo_supplycost`, `ITBL`.`d_year` from `ssb`.`lineorder` as `OTBL` left outer join `ssb`.`dates` as `ITBL` on (`OTBL`.`lo_orderdate` = `ITBL`.`d_datekey`)
  ) as `OTBL` left outer join `ssb`.`supplier` as `ITBL` on (`OTBL`.`lo_suppkey` = `ITBL`.`s_suppkey`)
) as `OTBL` left outer join `ssb`.`customer` as `ITBL` on (`OTBL`.`lo_custkey` = `ITBL`.`c_custkey`) where `ITBL`.`c_mktsegment` = 'MACHINERY') as `ITBL` group by `d_year`, `s_region` LIMIT 1000001;

-- kylin: powerbi/pairs of values
select sum(`lo_revenue`) as `C1` from `ssb`.`lineorder` where (`lo_shipmode` = 'AIR' and `lo_discount` = 1) or (`lo_shipmode` = 'RAIL' and `lo_discount` = 2) or (`lo_shipmode` is null and `lo_discount` = 3);

-- kylin: powerbi/distinct count of a dimension with its blank
select count(distinct(`lo_shipmode`)) + max(case when `lo_shipmode` is null then 1 else 0 end) as `C1` from `ssb`.`lineorder`;

-- kylin: powerbi/top N with blanks sorted
select `lo_shipmode`, `C1` from (select `lo_shipmode`, `C1`, case when `C1` is not null then `C1` else 0 end as `C2`, case when `C1` is null then 0 else 1 end as `C3`
from (select `lo_shipmode`, sum(`lo_revenue`) as `C1` from `ssb`.`lineorder` group by `lo_shipmode`) as `ITBL`) as `ITBL` order by `C2` desc, `C3` desc LIMIT 3;

-- kylin: powerbi/semi join to the top N
select `OTBL`.`lo_discount`, sum(`OTBL`.`lo_quantity`) as `C1` from `ssb`.`lineorder` as `OTBL`
inner join (select `lo_shipmode` from (select `lo_shipmode`, sum(`lo_revenue`) as `C1` from `ssb`.`lineorder` group by `lo_shipmode` order by `C1` desc LIMIT 8) as `ITBL`) as `ITBL`
on ((`OTBL`.`lo_shipmode` = `ITBL`.`lo_shipmode` and not `OTBL`.`lo_shipmode` is null) or (`OTBL`.`lo_shipmode` is null and `ITBL`.`lo_shipmode` is null)) group by `OTBL`.`lo_discount` LIMIT 1000001;

-- kylin: powerbi/text contains
select count(1) as `C1` from `ssb`.`lineorder` where case when locate('HIGH', `lo_orderpriority`) is null then 0 else locate('HIGH', `lo_orderpriority`) end >= 1;

-- kylin: powerbi/year to date
select `C1`, sum(`lo_revenue`) as `C2` from (select `lo_revenue`, timestampadd(day, 1 - dayofmonth(`lo_orderdate`), `lo_orderdate`) as `C1` from `ssb`.`lineorder` where year(`lo_orderdate`) = 1997 and month(`lo_orderdate`) <= 6) as `ITBL` group by `C1`;

-- kylin: powerbi/sum as a decimal
select `lo_shipmode`, sum(cast(`lo_revenue` as DECIMAL(38, 6))) as `C1` from `ssb`.`lineorder` group by `lo_shipmode` LIMIT 1000001;

-- kylin: powerbi/count of groups
select count(1) as `C1` from (select distinct `lo_shipmode`, `lo_orderpriority` from `ssb`.`lineorder`) as `ITBL`;

-- either: powerbi/blank as text
select coalesce(`lo_discount`, '(Blank)') as `C1`, count(1) as `C2` from `ssb`.`lineorder` group by coalesce(`lo_discount`, '(Blank)');

-- starrocks: powerbi/inner join to one lookup
select `ITBL`.`s_region`, sum(`OTBL`.`lo_revenue`) as `C1` from `ssb`.`lineorder` as `OTBL` inner join `ssb`.`supplier` as `ITBL` on (`OTBL`.`lo_suppkey` = `ITBL`.`s_suppkey`) group by `ITBL`.`s_region` LIMIT 1000001;

-- starrocks: powerbi/sum of a column with no measure
select sum(cast(`lo_extendedprice` as DOUBLE)) as `C1` from `ssb`.`lineorder`;

-- split: analyst/share of the total
SELECT lo_shipmode, SUM(lo_revenue) * 100.0 / SUM(SUM(lo_revenue)) OVER () AS pct FROM lineorder GROUP BY lo_shipmode ORDER BY 1;

-- kylin: analyst/year over year
WITH y AS (SELECT EXTRACT(YEAR FROM lo_orderdate) AS yr, SUM(lo_revenue) AS r FROM lineorder GROUP BY 1)
SELECT a.yr, a.r, ROUND((a.r - b.r) / b.r * 100, 1) AS growth FROM y a LEFT JOIN y b ON a.yr = b.yr + 1 ORDER BY a.yr;

-- split: analyst/best month of each year
SELECT yr, m, r FROM (SELECT YEAR(lo_orderdate) yr, MONTH(lo_orderdate) m, SUM(lo_revenue) r, ROW_NUMBER() OVER (PARTITION BY YEAR(lo_orderdate) ORDER BY SUM(lo_revenue) DESC) n FROM lineorder GROUP BY 1, 2) t WHERE n = 1 ORDER BY yr;

-- kylin: analyst/latest day
SELECT SUM(lo_revenue) FROM lineorder WHERE lo_orderdate = (SELECT MAX(lo_orderdate) FROM lineorder);

-- kylin: analyst/last days before the latest
SELECT COUNT(*) FROM lineorder WHERE lo_orderdate > (SELECT DATE_SUB(MAX(lo_orderdate), INTERVAL 90 DAY) FROM lineorder);

-- kylin: analyst/above the average
SELECT lo_discount, SUM(lo_revenue) AS r FROM lineorder GROUP BY 1 HAVING r > (SELECT SUM(lo_revenue) / COUNT(DISTINCT lo_discount) FROM lineorder) ORDER BY r DESC;

-- kylin: analyst/all but the best
SELECT lo_shipmode, COUNT(*) FROM lineorder WHERE lo_shipmode NOT IN (SELECT lo_shipmode FROM lineorder WHERE lo_shipmode LIKE '%AIR' GROUP BY 1) GROUP BY 1;

-- kylin: analyst/month by a substring
SELECT SUBSTR(lo_orderdate, 1, 7) AS ym, SUM(lo_revenue) FROM lineorder WHERE CAST(lo_orderdate AS CHAR) LIKE '1995%' GROUP BY 1 ORDER BY 1;

-- kylin: analyst/year of the week
SELECT YEARWEEK(lo_orderdate, 1) AS yw, SUM(lo_quantity) FROM lineorder WHERE lo_orderdate BETWEEN '1992-12-01' AND '1994-01-31' GROUP BY yw ORDER BY yw;

-- either: analyst/thousands by row
SELECT lo_shipmode, SUM(lo_revenue / 1000) FROM lineorder GROUP BY 1;

-- either: analyst/dates as numbers
SELECT COUNT(*) FROM lineorder WHERE lo_orderdate >= 19950101;
