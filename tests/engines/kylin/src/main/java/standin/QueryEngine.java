package standin;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.calcite.plan.RelOptUtil;
import org.apache.calcite.rel.type.RelDataTypeField;
import org.apache.calcite.runtime.CalciteException;
import org.apache.calcite.sql.parser.SqlParseException;

/** Answers the body of POST /query, from the result cache where it can. */
final class QueryEngine {
    private static final int MAX_CACHED_QUERIES = 1000;
    private static final int MAX_CACHED_CELLS = 1_000_000;
    private static final int MAX_RESULT_ROWS = 2_000_000;

    private final Catalog catalog;
    private final Map<List<Object>, Answer> cache = new ConcurrentHashMap<>();

    /** What a query produced: rows, or an error. */
    record Answer(List<ObjectNode> columns, List<String[]> rows, String engine, List<ObjectNode> realizations,
            String plan, String error, Set<String> flags) {
        static Answer failed(String error, String... flags) {
            return new Answer(null, null, null, null, null, error, Set.of(flags));
        }

        Answer fromCache() {
            return new Answer(columns, rows, engine, realizations, plan, error,
                    Stream.concat(flags.stream(), Stream.of("cached")).collect(Collectors.toSet()));
        }

        /** Rows come first, and the flags that say whether to trust them last. */
        ObjectNode toJson(String queryId, long duration, String signature) {
            boolean cached = flags.contains("cached");
            boolean timeout = flags.contains("timeout");
            boolean refused = flags.contains("refused");
            boolean stopped = flags.contains("stopped");
            boolean explain = flags.contains("explain");
            return Json.object("columnMetas", columns, "results", rows == null ? null : rows.toArray(),
                    "affectedRowCount", 0, "exceptionMessage", error, "duration", duration, "scanRows", List.of(),
                    "scanBytes", List.of(), "failTimes", -1, "resultRowCount", rows == null ? 0 : rows.size(),
                    "shufflePartitions", 1, "hitExceptionCache", false, "storageCacheUsed", cached,
                    "storageCacheType", cached ? "Ehcache" : null, "queryStatistics", null, "queryId", queryId,
                    "server", "stand-in:7070", "signature", signature, "engineType", engine, "traces", List.of(),
                    "partial", false, "prepare", false, "timeout", timeout, "refused", refused, "stopByUser", stopped,
                    "bigQuery", refused, "explain", explain, "exception", error != null,
                    "vacant", flags.contains("vacant"), "totalScanRows", 0, "totalScanBytes", 0,
                    "query_plan", explain ? Json.object("calcite_plan", plan, "spark_plan", "") : null,
                    "is_explain", explain, "isException", error != null, "cpu_time", 0, "appMasterURL", "",
                    "dataFetchTime", 0, "pushDown", flags.contains("pushDown"), "is_prepare", false,
                    "is_timeout", timeout, "is_refused", refused, "is_stop_by_user", stopped,
                    "realizations", realizations, "executed_plan", null);
        }
    }

    QueryEngine(Catalog catalog) {
        this.catalog = catalog;
    }

    void clearCache() {
        cache.clear();
    }

    /** Null if the request goes past the cache. As in Kylin, forced_to_index is no part of the key. */
    static List<Object> cacheKey(JsonNode request, KylinProject project, String user) {
        JsonNode toggles = request.path("backdoorToggles");
        if (toggles.path("DEBUG_TOGGLE_DISABLE_QUERY_CACHE").asBoolean()
                || project.settings.disabled("cache-enabled")) {
            return null;
        }
        return List.of(Json.text(request, "sql"), project.name, request.path("limit").asInt(),
                request.path("offset").asInt(), request.path("acceptPartial").asBoolean(), toggles, user);
    }

    /** The caller holds the catalog's lock. */
    Answer answer(JsonNode request, KylinProject project, List<Object> key, JsonNode miscomputed) {
        Answer known = key == null ? null : cache.get(key);
        return known != null ? known.fromCache() : attempt(Json.text(request, "sql"), request, project, miscomputed);
    }

    /** As in Kylin, an answer is kept even if its segments have changed since it read them. */
    void keep(List<Object> key, Answer answer) {
        if (key != null && answer.error() == null && !answer.flags().contains("pushDown")
                && (long) answer.rows().size() * answer.columns().size() <= MAX_CACHED_CELLS) {
            if (cache.size() >= MAX_CACHED_QUERIES) {
                cache.clear();
            }
            cache.put(key, answer);
        }
    }

    private Answer attempt(String sql, JsonNode request, KylinProject project, JsonNode miscomputed) {
        QueryText text;
        try {
            text = QueryText.of(sql, request.path("limit").asInt(), request.path("offset").asInt(), project.settings);
        } catch (Refusal e) {
            return Answer.failed(e.getMessage());
        }
        try {
            return run(text, request, project, miscomputed);
        } catch (SqlParseException e) {
            return Answer.failed(e.getMessage());
        } catch (Refusal | Planner.Miss | CalciteException e) {
            return failure(text.sql(), e.getMessage());
        } catch (RuntimeException | AssertionError | StackOverflowError e) {
            e.printStackTrace();
            return failure(text.sql(), e.toString());
        }
    }

    private static Answer failure(String sql, String cause) {
        String message = "Error while executing SQL \"" + sql + "\": " + cause;
        boolean turned = message.chars().filter(c -> c == ':').count() == 2;
        return Answer.failed(turned ? cause + "\nwhile executing SQL: \"" + sql + "\"" : message);
    }

    private Answer run(QueryText text, JsonNode request, KylinProject project, JsonNode miscomputed)
            throws SqlParseException {
        Settings settings = project.settings;
        Frontend.Plan plan = project.frontend(text.sql()).plan(text.sql());
        Expressions expressions = new Expressions(catalog.zone, !settings.enabled("parser.escaped-string-literals"),
                settings.allowsPrecisionLoss());
        expressions.miscompute(miscomputed);
        Planner planner = new Planner(new Chooser(project, catalog.zone, expressions, text.priorities(),
                request.path("partialMatchIndex").asBoolean()), expressions);
        boolean indexOnly = request.path("forced_to_index").asBoolean();
        Supplier<List<Object[]>> rows = null;
        try {
            if (!request.path("forcedToPushDown").asBoolean(settings.enabled("pushdown-force"))) {
                rows = planner.bind(plan.rel());
            }
        } catch (Planner.Miss miss) {
            if (indexOnly || settings.disabled("pushdown-enabled")) {
                throw miss;
            }
        }
        List<RelDataTypeField> fields = plan.columns().getFieldList();
        List<ObjectNode> columns = fields.stream().map(Cells::describe).toList();
        if (rows == null) {
            return new Answer(columns, spell(planner.direct(plan.rel(), catalog.source::read), fields, false), "HIVE",
                    List.of(), null, null, Set.of("pushDown"));
        }
        boolean constant = planner.realizations.isEmpty();
        boolean empty = plan.explain() || planner.skipsData
                || text.isSelectStar() && settings.enabled("return-empty-result-on-select-star");
        List<Object[]> result = empty ? List.of() : rows.get();
        int most = settings.number("kylin.circuit-breaker.threshold.query-result-row-count", MAX_RESULT_ROWS);
        if (result.size() > most) {
            return Answer.failed("Can't get query result, as the rows of query result exceeds the maximum limit \""
                    + most + "\". Please add filters, or contact the admin to adjust the maximum limit.");
        }
        Set<String> flags = plan.explain() ? Set.of("explain") : planner.vacant ? Set.of("vacant") : Set.of();
        return new Answer(columns, spell(result, fields, constant), constant ? "CONSTANTS" : "NATIVE",
                planner.realizations, plan.explain() ? RelOptUtil.toString(plan.rel()) : null, null, flags);
    }

    private static List<String[]> spell(List<Object[]> rows, List<RelDataTypeField> fields, boolean constant) {
        return rows.stream().map(row -> {
            String[] cells = new String[fields.size()];
            Arrays.setAll(cells, i -> constant ? Cells.fromCalcite(row[i], fields.get(i).getType())
                    : Cells.fromSpark(row[i], fields.get(i).getType()));
            return cells;
        }).toList();
    }
}
