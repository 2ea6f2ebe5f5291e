package standin;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.Collection;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.calcite.rel.type.RelDataType;
import org.apache.calcite.sql.type.SqlTypeUtil;

/** Makes a model, and its layouts, from the specification that the control API receives. */
final class ModelReader {
    private static final Pattern MEASURE = Pattern.compile(
            "(SUM|COUNT|MIN|MAX|COUNT_DISTINCT|TOP_N|PERCENTILE_APPROX)\\(([^)]+)\\)\\s*(.*)");
    private static final Pattern STRING_OR_NAME = Pattern.compile("'[^']*'|(?<![\\w.])[A-Za-z_][\\w.]*+(?!\\s*\\()");
    private static final int INDEX_ID_STEP = 10_000;

    private final Model model;

    ModelReader(Model model) {
        this.model = model;
    }

    static Model read(JsonNode spec, KylinProject project, Source source) {
        Model model = new Model(Json.text(spec, "name"));
        ModelReader reader = new ModelReader(model);
        reader.addTable(project.table(Json.text(spec, "fact"), source), null, null);
        spec.path("joins").forEach(join ->
                reader.addTable(project.table(Json.text(join, "table"), source), Json.text(join, "alias"), join));
        Json.map(spec.path("computed")).forEach(reader::addComputed);
        reader.addMeasure("COUNT(*)");
        Json.strings(spec.path("measures")).forEach(reader::addMeasure);
        model.filter = reader.condition(Json.text(spec, "filter"), model.members);
        if (spec.hasNonNull("partition")) {
            model.partitionColumn = reader.column(Json.text(spec, "partition"));
            model.partitionFormat = Json.text(spec, "partition_format");
        }
        model.multiPartitionColumns = reader.columns(Json.strings(spec.path("multi_partition")));
        model.partitionValues = Json.list(spec.path("partition_values"), Json::strings);
        model.dimensions.addAll(reader.columns(Json.strings(spec.path("dimensions"))));
        spec.path("indexes").forEach(reader::addLayout);
        model.modelType = Json.text(spec, "model_type");
        model.storageType = spec.path("storage_type").asInt();
        model.online = spec.path("online").asBoolean();
        model.takesSnapshots = spec.path("snapshots").asBoolean();
        model.cost = spec.path("cost").asInt();
        return model;
    }

    private void addTable(Table table, String givenAlias, JsonNode join) {
        String alias = givenAlias == null ? table.name : givenAlias.toUpperCase(Locale.ROOT);
        if (model.members.stream().anyMatch(member -> member.alias().equals(alias))) {
            throw new Refusal("model " + model.name + " uses the alias " + alias + " twice");
        }
        Map<String, String> keys = join == null ? Map.of() : Json.map(join.path("on"));
        List<Integer> foreignKey = columns(keys.keySet());
        Model.Member member = new Model.Member(alias, table, model.columns.size(), null);
        table.columns.forEach(column -> addColumn(alias, column));
        if (join != null) {
            List<Integer> primaryKey = columns(keys.values().stream()
                    .map(key -> key.contains(".") ? key : alias + "." + key).toList());
            Model.Condition nonEqui = condition(Json.text(join, "non_equi"),
                    Stream.concat(model.members.stream(), Stream.of(member)).toList());
            member = new Model.Member(alias, table, member.offset(), new Model.Link(
                    "INNER".equalsIgnoreCase(Json.text(join, "type")), foreignKey, primaryKey,
                    Json.text(join, "relation"), join.path("flatten").asBoolean(), nonEqui));
        }
        model.members.add(member);
    }

    private void addColumn(String alias, Table.Column column) {
        model.columnNames.add(alias + "." + column.name());
        model.columns.add(column);
    }

    private void addComputed(String name, String sql) {
        Model.Condition expression = condition(sql, model.members);
        RelDataType type = expression.rex().getType();
        String datatype = SqlTypeUtil.isCharacter(type) ? "VARCHAR" : type.toString().replace(" ", "");
        Table.Column column = new Table.Column(name, datatype.replace("TIMESTAMP(0)", "TIMESTAMP"), null);
        model.computed.add(new Model.Computed(column, model.columns.size(), expression));
        addColumn(model.fact().alias(), column);
    }

    /** Metadata shows every column of an expression as ALIAS.COLUMN. */
    private Model.Condition condition(String sql, List<Model.Member> members) {
        if (sql == null) {
            return null;
        }
        String qualified = STRING_OR_NAME.matcher(sql).replaceAll(
                m -> matches(m.group()).isEmpty() ? "$0" : model.columnNames.get(column(m.group())));
        String from = members.stream().map(member -> String.format("\"%s\".\"%s\" \"%s\"", member.table().database,
                member.table().name, member.alias())).collect(Collectors.joining(", "));
        List<Frontend.Relation> relations = members.stream().map(Model.Member::table).distinct()
                .map(table -> new Frontend.Relation(table, List.of())).toList();
        Frontend frontend = new Frontend(relations, "DEFAULT", new Settings(Map.of(), Map.of()));
        return new Model.Condition(qualified, frontend.expression(quoteColumns(model, qualified, "\""), from));
    }

    static String quoteColumns(Model model, String sql, String quote) {
        return STRING_OR_NAME.matcher(sql).replaceAll(m -> model.columnNames.contains(m.group())
                ? quote + m.group().replace(".", quote + "." + quote) + quote : "$0");
    }

    private void addMeasure(String spec) {
        Matcher parts = MEASURE.matcher(spec);
        if (!parts.matches()) {
            throw new Refusal("cannot read the measure " + spec);
        }
        if (model.measures.stream().anyMatch(measure -> measure.spec().equals(spec))) {
            return;
        }
        String function = parts.group(1);
        List<Integer> columns = "*".equals(parts.group(2)) ? List.of()
                : columns(List.of(parts.group(2).strip().split("\\s*,\\s*")));
        String name = function + (columns.isEmpty() ? "_ALL" : columns.stream()
                .map(column -> "_" + model.columns.get(column).name()).collect(Collectors.joining()));
        boolean taken = model.measures.stream().anyMatch(measure -> measure.name().equals(name));
        model.measures.add(new Model.Measure(spec, taken ? name + "_" + model.measures.size() : name, function, columns,
                parts.group(3).isEmpty() ? returnType(function, columns) : parts.group(3), model.rowWidth()));
    }

    private String returnType(String function, List<Integer> columns) {
        return switch (function) {
            case "COUNT" -> "bigint";
            case "COUNT_DISTINCT" -> "bitmap";
            case "TOP_N" -> "topn(100,4)";
            case "PERCENTILE_APPROX" -> "percentile(100)";
            case "SUM" -> sumType(model.columns.get(columns.get(0)).type());
            default -> model.columns.get(columns.get(0)).datatype().toLowerCase(Locale.ROOT);
        };
    }

    private static String sumType(RelDataType type) {
        if (SqlTypeUtil.isDecimal(type)) {
            return "decimal(" + Math.min(38, type.getPrecision() + 10) + "," + type.getScale() + ")";
        }
        return SqlTypeUtil.isIntType(type) ? "bigint" : "double";
    }

    long addLayout(JsonNode spec) {
        boolean table = spec.path("table").asBoolean();
        long id = spec.hasNonNull("id") ? spec.path("id").asLong() : model.layouts.stream()
                .filter(layout -> layout.isTable() == table).mapToLong(layout -> layout.id() + INDEX_ID_STEP).max()
                .orElse(table ? Model.FIRST_TABLE_INDEX + 1 : 1);
        if (id >= Model.FIRST_TABLE_INDEX != table || model.layouts.stream().anyMatch(layout -> layout.id() == id)) {
            throw new Refusal("the layout id " + id + " is taken, or wrong for this kind of index");
        }
        List<String> wanted = Json.strings(spec.path("measures"));
        List<Model.Measure> measures = model.measures.stream().filter(measure -> !spec.hasNonNull("measures")
                || measure.columns().isEmpty() || wanted.contains(measure.spec())).toList();
        if (!measures.stream().map(Model.Measure::spec).toList().containsAll(wanted)) {
            throw new Refusal("model " + model.name + " lacks one of the measures " + wanted);
        }
        List<Integer> dimensions = columns(Json.strings(spec.path("dimensions")));
        for (int column : dimensions) {
            Model.Link link = model.owner(column).link();
            if (link != null && !link.flatten()) {
                throw new Refusal("an index cannot store " + model.columnNames.get(column) + ": it is not flattened");
            }
        }
        model.dimensions.addAll(dimensions);
        model.indexesModified = System.currentTimeMillis();
        model.layouts.add(new Model.Layout(id, dimensions, table ? List.of() : measures));
        return id;
    }

    private List<Integer> columns(Collection<String> names) {
        return names.stream().map(this::column).toList();
    }

    private int column(String name) {
        List<Integer> found = matches(name);
        if (found.size() != 1) {
            throw new Refusal("model " + model.name + " has " + found.size() + " columns named " + name);
        }
        return found.get(0);
    }

    private List<Integer> matches(String name) {
        String upper = name.toUpperCase(Locale.ROOT);
        return IntStream.range(0, model.columns.size()).boxed().filter(
                i -> model.columnNames.get(i).equals(upper) || model.columns.get(i).name().equals(upper)).toList();
    }
}
