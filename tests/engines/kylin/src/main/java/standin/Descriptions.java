package standin;

import com.fasterxml.jackson.databind.node.ObjectNode;
import java.time.ZoneId;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.BiFunction;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Metadata objects in the form of Kylin's REST replies. */
final class Descriptions {
    private static final String VERSION = "5.0.2.0";
    private static final String RANGE_CLASS =
            "org.apache.kylin.metadata.model.SegmentRange$TimePartitionedSegmentRange";
    private static final int FIRST_MEASURE_ID = 100_000;
    private static final int BYTES_PER_CELL = 8;

    private Descriptions() {
    }

    static ObjectNode project(KylinProject project) {
        return Json.object("uuid", project.uuid, "last_modified", project.created, "create_time", project.created,
                "version", VERSION, "name", project.name, "owner", "ADMIN", "status", "ENABLED",
                "default_database", project.defaultDatabase, "description", "",
                "override_kylin_properties", Map.copyOf(project.overrides));
    }

    static ObjectNode table(Table table) {
        List<ObjectNode> columns = numbered(table.columns, (id, column) -> Json.object("id", Integer.toString(id + 1),
                "name", column.name(), "datatype", column.datatype(), "cardinality", null));
        return Json.object("uuid", table.uuid, "last_modified", table.modified, "create_time", table.created,
                "version", VERSION, "name", table.name, "columns", columns,
                "source_type", table.sourceType, "table_type", "TABLE", "last_snapshot_path",
                table.snapshot == null ? null : "table_snapshot/" + table.identity() + "/" + table.snapshotTime,
                "snapshot_last_modified", table.snapshot == null ? 0 : table.snapshotTime, "database", table.database);
    }

    static ObjectNode model(Model model, String project, boolean lite) {
        List<ObjectNode> holes = holes(model);
        ObjectNode node = Json.object("uuid", model.uuid, "last_modified", model.modified,
                "create_time", model.created, "version", VERSION, "mvcc", model.revision, "alias", model.name,
                "name", model.name, "project", project, "owner", "ADMIN", "fact_table", model.fact().table().identity(),
                "fact_table_alias", model.fact().alias(), "management_type", "MODEL_BASED",
                "join_tables", model.lookups().stream().map(lookup -> join(model, lookup)).toList(),
                "filter_condition", model.filter == null ? "" : model.filter.sql(),
                "partition_desc", model.partitionColumn < 0 ? null : Json.object(
                        "partition_date_column", model.columnNames.get(model.partitionColumn),
                        "partition_date_start", 0, "partition_date_format", model.partitionFormat,
                        "partition_type", "APPEND"),
                "multi_partition_desc", model.multiPartitionColumns.isEmpty() ? null : Json.object(
                        "columns", names(model, model.multiPartitionColumns), "partitions",
                        numbered(model.partitionValues, (id, values) -> Json.object("id", id, "values", values))),
                "computed_columns", model.computed.stream().map(computed -> computed(model, computed)).toList(),
                "model_type", model.modelType, "storage_type", model.storageType, "status", status(model, holes),
                "segment_holes", holes, "model_broken", false, "total_indexes", model.layouts.size(),
                "last_build_time", model.segments.stream().mapToLong(Model.Segment::built).max().orElse(0));
        if (!lite) {
            node.setAll(Json.object(
                    "all_named_columns", numbered(model.columnNames, (id, name) -> namedColumn(model, id)),
                    "all_measures", numbered(model.measures, (id, measure) -> measure(model, id, measure)),
                    "simplified_tables", model.members.stream().map(member -> simplified(model, member)).toList()));
        }
        return node;
    }

    private static ObjectNode simplified(Model model, Model.Member member) {
        Stream<Table.Column> computed = model.computed.stream().filter(c -> member == model.fact())
                .map(Model.Computed::column);
        return Json.object("table", member.table().identity(), "columns",
                Stream.concat(member.table().columns.stream(), computed).map(column -> Json.object(
                        "name", column.name(), "datatype", column.datatype(), "cardinality", 0,
                        "is_computed_column", !member.table().columns.contains(column))).toList());
    }

    private static String status(Model model, List<ObjectNode> holes) {
        List<Model.Segment> segments = model.queryableSegments();
        if (!model.online || segments.isEmpty()) {
            return "OFFLINE";
        }
        boolean whole = holes.isEmpty() && segments.stream().allMatch(
                segment -> "READY".equals(segment.status()) && segment.rows().size() == model.layouts.size());
        return whole ? "ONLINE" : "WARNING";
    }

    private static List<ObjectNode> holes(Model model) {
        List<Model.Segment> all = model.segments;
        return IntStream.range(1, all.size()).filter(i -> all.get(i - 1).end() < all.get(i).start())
                .mapToObj(i -> range(all.get(i - 1).end(), all.get(i).start())).toList();
    }

    private static ObjectNode range(long start, long end) {
        return Json.object("@class", RANGE_CLASS, "date_range_start", start, "date_range_end", end);
    }

    private static ObjectNode join(Model model, Model.Member lookup) {
        Model.Link link = lookup.link();
        return Json.object("table", lookup.table().identity(), "kind", "LOOKUP", "alias", lookup.alias(),
                "join", Json.object("type", link.inner() ? "INNER" : "LEFT",
                        "primary_key", names(model, link.primaryKey()), "foreign_key", names(model, link.foreignKey()),
                        "non_equi_join_condition", link.nonEqui() == null ? null
                                : Json.object("type", "EXPRESSION", "op", "AND", "expr", link.nonEqui().sql())),
                "flattenable", link.flatten() ? "flatten" : "normalized", "join_relation_type", link.relation());
    }

    private static ObjectNode computed(Model model, Model.Computed computed) {
        String sql = computed.expression().sql();
        return Json.object("tableIdentity", model.fact().table().identity(), "tableAlias", model.fact().alias(),
                "columnName", computed.column().name(), "expression", sql,
                "innerExpression", ModelReader.quoteColumns(model, sql, "`"), "datatype", computed.column().datatype());
    }

    private static ObjectNode namedColumn(Model model, int id) {
        ObjectNode node = Json.object("id", id, "name", model.columnNames.get(id).replace('.', '_'),
                "column", model.columnNames.get(id));
        return model.dimensions.contains(id) ? node.put("status", "DIMENSION") : node;
    }

    private static ObjectNode measure(Model model, int position, Model.Measure measure) {
        List<ObjectNode> parameters = measure.columns().isEmpty()
                ? List.of(Json.object("type", "constant", "value", "1"))
                : names(model, measure.columns()).stream().map(n -> Json.object("type", "column", "value", n)).toList();
        return Json.object("name", measure.name(), "function", Json.object("expression", measure.function(),
                "parameters", parameters, "returntype", measure.returnType()), "id", FIRST_MEASURE_ID + position);
    }

    /** ONLINE means built in at least one of the given segments. */
    static ObjectNode index(Model model, Model.Layout layout, List<Model.Segment> segments) {
        List<ObjectNode> order = Stream.concat(
                names(model, layout.dimensions()).stream().map(name -> columnOrder(name, "column")),
                layout.measures().stream().map(measure -> columnOrder(measure.name(), "measure"))).toList();
        List<List<Object[]>> built = segments.stream().map(segment -> segment.rows().get(layout.id()))
                .filter(Objects::nonNull).toList();
        return Json.object("id", layout.id(), "status", built.isEmpty() ? "NO_BUILD" : "ONLINE",
                "source", layout.isTable() ? "CUSTOM_TABLE_INDEX" : "CUSTOM_AGG_INDEX", "col_order", order,
                "shard_by_columns", List.of(), "sort_by_columns", List.of(),
                "data_size", built.stream().mapToLong(List::size).sum() * order.size() * BYTES_PER_CELL, "usage", 0,
                "last_modified", model.indexesModified, "storage_type", 20);
    }

    private static ObjectNode columnOrder(String key, String kind) {
        return Json.object("key", key, "value", kind, "cardinality", null);
    }

    static ObjectNode segment(Model model, Model.Segment segment, ZoneId zone) {
        String name = segment.isFull() ? "FULL_BUILD" : Stream.of(segment.start(), segment.end())
                .map(millis -> Dates.format(Dates.ofMillis(millis, zone), "yyyyMMddHHmmss"))
                .collect(Collectors.joining("_"));
        String shown = Map.of("READY", "ONLINE", "NEW", "LOADING").getOrDefault(segment.status(), segment.status());
        return Json.object("id", segment.id(), "name", name, "create_time_utc", segment.created(),
                "status", segment.status(), "segRange", range(segment.start(), segment.end()),
                "timeRange", model.mergedSegments.contains(segment.id())
                        ? Json.object("start", segment.start(), "end", segment.end()) : null,
                "last_build_time", segment.built(), "source_count", segment.sourceCount(),
                "multi_partitions", List.of(), "status_to_display", shown, "index_count", segment.rows().size(),
                "index_count_total", model.layouts.size(), "multi_partition_count", segment.partitions().size(),
                "multi_partition_count_total", model.partitionValues.size(),
                "last_modified", 0, "last_modified_time", segment.built(),
                "row_count", segment.rows().values().stream().mapToLong(List::size).sum());
    }

    static List<ObjectNode> subPartitions(Model model, Model.Segment segment) {
        return segment.partitions().stream().map(values -> Json.object("id", model.partitionValues.indexOf(values),
                "values", values, "status", "NEW".equals(segment.status()) ? "LOADING" : "ONLINE",
                "last_modified_time", segment.built())).toList();
    }

    private static List<String> names(Model model, List<Integer> columns) {
        return columns.stream().map(model.columnNames::get).toList();
    }

    private static <T> List<ObjectNode> numbered(List<T> items, BiFunction<Integer, T, ObjectNode> describe) {
        return IntStream.range(0, items.size()).mapToObj(i -> describe.apply(i, items.get(i))).toList();
    }
}
