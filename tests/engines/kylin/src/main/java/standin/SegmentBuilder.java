package standin;

import java.time.ZoneId;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.UUID;
import java.util.function.Function;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Builds segments from the source's rows as they are when the builder is made. */
final class SegmentBuilder {
    private final long started = System.currentTimeMillis();
    private final Model model;
    private final ZoneId zone;
    private final Expressions expressions;
    private final List<Object[]> flatTable;

    /** The joined rows that a build read, and the dimensions that the model had then. */
    record FlatTable(List<Object[]> rows, Set<Integer> dimensions) {
    }

    SegmentBuilder(Model model, Source source, ZoneId zone) {
        this.model = model;
        this.zone = zone;
        this.expressions = new Expressions(zone, true, true);
        int width = model.rowWidth();
        List<Object[]> rows = source.read(model.fact().table()).stream().map(row -> stored(row, width)).toList();
        for (Model.Member lookup : model.lookups()) {
            List<Object[]> lookupRows =
                    source.read(lookup.table()).stream().map(row -> stored(row, row.length)).toList();
            if (model.takesSnapshots) {
                lookup.table().keepSnapshot(lookupRows);
            }
            if (lookup.link().flatten()) {
                rows = join(rows, lookup, lookupRows, expressions);
            }
        }
        for (Model.Computed computed : model.computed) {
            Expr value = expressions.compile(computed.expression().rex());
            rows.forEach(row -> row[computed.number()] = Values.cast(value.eval(row), computed.column().type()));
        }
        this.flatTable = model.filter == null ? rows : Operators.filter(rows, expressions.compile(model.filter.rex()));
    }

    private Object[] stored(Object[] row, int width) {
        Object[] copy = Arrays.copyOf(row, width);
        Arrays.setAll(copy, at -> Dates.stored(copy[at], zone));
        return copy;
    }

    /** Joins a lookup table's rows to rows of the model. */
    static List<Object[]> join(List<Object[]> rows, Model.Member lookup, List<Object[]> lookupRows,
            Expressions expressions) {
        Model.Link link = lookup.link();
        Map<List<Object>, List<Object[]>> byKey = Operators.index(lookupRows, lookup.localPrimaryKey());
        List<Expr> foreignKey = Operators.fields(link.foreignKey());
        Expr further = link.nonEqui() == null ? row -> true : expressions.compile(link.nonEqui().rex());
        List<Object[]> result = new ArrayList<>();
        for (Object[] row : rows) {
            List<Object> key = Values.keys(Expr.evalAll(foreignKey, row));
            int before = result.size();
            for (Object[] partner : key.contains(null) ? List.<Object[]>of() : byKey.getOrDefault(key, List.of())) {
                Object[] joined = Operators.overlay(row, partner, lookup.offset(), row.length);
                if (further.holds(joined)) {
                    result.add(joined);
                }
            }
            if (result.size() == before && !link.inner()) {
                result.add(row);
            }
        }
        return result;
    }

    private List<Object[]> read(long start, long end, List<List<String>> partitions) {
        List<Object[]> rows = flatTable;
        Interval range = model.partitionRange(start, end, zone);
        if (range != Interval.ALL) {
            int column = model.partitionColumn;
            rows = Operators.filter(rows, row -> row[column] != null && range.contains(row[column]));
        }
        if (!model.multiPartitionColumns.isEmpty()) {
            List<Expr> key = Operators.fields(model.multiPartitionColumns);
            Set<List<Object>> built = Operators.index(partitions.stream().map(model::partitionRow).toList(),
                    model.multiPartitionColumns).keySet();
            rows = Operators.filter(rows, row -> built.contains(Values.keys(Expr.evalAll(key, row))));
        }
        return rows;
    }

    /** Builds and adds a segment. A NEW one joins those that it overlaps; any other replaces them. */
    Model.Segment build(long start, long end, String status, Collection<Long> layouts, List<List<String>> partitions) {
        List<Object[]> rows = read(start, end, partitions);
        Map<Long, List<Object[]>> data = new TreeMap<>();
        for (Model.Layout layout : model.layouts) {
            if (layouts.contains(layout.id())) {
                data.put(layout.id(), store(layout, rows));
            }
        }
        if (!data.keySet().containsAll(layouts)) {
            throw new Refusal("model " + model.name + " lacks one of the layouts " + layouts);
        }
        Model.Segment segment = new Model.Segment(UUID.randomUUID().toString(), start, end, status, data, partitions,
                rows.size(), started, System.currentTimeMillis(), new Model.LayoutRecord().write(data.keySet()));
        model.segments.removeIf(old -> !"NEW".equals(status) && old.start() < end && start < old.end());
        model.segments.add(segment);
        model.savedFlatTables.put(segment.id(), new FlatTable(rows, Set.copyOf(model.dimensions)));
        model.segments.sort(Comparator.comparingLong(Model.Segment::start));
        return segment;
    }

    /**
     * Adds the indexes that a segment lacks, from its saved flat table if that has every column. Otherwise the source
     * is read again, and its count replaces the segment's, whatever the older indexes hold. Only saving over an
     * earlier copy leaves a mark.
     */
    void complete(Model.Segment old, Settings settings) {
        boolean saves = !"false".equals(settings.text("kylin.engine.persist-flattable-enabled", "true"));
        FlatTable flat = model.savedFlatTables.get(old.id());
        String status = old.status();
        if (!saves || !flat.dimensions().containsAll(model.dimensions)) {
            flat = new FlatTable(read(old.start(), old.end(), old.partitions()), Set.copyOf(model.dimensions));
            model.savedFlatTables.put(old.id(), flat);
            status = saves ? "WARNING" : status;
        }
        Map<Long, List<Object[]>> data = new TreeMap<>(old.rows());
        for (Model.Layout layout : model.layouts) {
            if (!data.containsKey(layout.id())) {
                data.put(layout.id(), store(layout, flat.rows()));
            }
        }
        Model.Segment built = new Model.Segment(old.id(), old.start(), old.end(), status, data, old.partitions(),
                flat.rows().size(), old.created(), System.currentTimeMillis(), old.layouts().write(data.keySet()));
        model.segments.replaceAll(segment -> segment.id().equals(old.id()) ? built : segment);
    }

    /** Makes one segment of all. It has their rows, the sum of their counts and any WARNING, but a new time. */
    static void merge(Model model) {
        List<Model.Segment> parts = List.copyOf(model.segments);
        Map<Long, List<Object[]>> data = new TreeMap<>();
        FlatTable flat = new FlatTable(new ArrayList<>(), new HashSet<>(model.dimensions));
        for (Model.Segment part : parts) {
            part.rows().forEach((layout, rows) -> data.computeIfAbsent(layout, id -> new ArrayList<>()).addAll(rows));
            flat.rows().addAll(model.savedFlatTables.get(part.id()).rows());
            flat.dimensions().retainAll(model.savedFlatTables.get(part.id()).dimensions());
        }
        String id = UUID.randomUUID().toString();
        String status = parts.stream().anyMatch(part -> "WARNING".equals(part.status())) ? "WARNING" : "READY";
        long now = System.currentTimeMillis();
        model.segments.clear();
        model.segments.add(new Model.Segment(id, parts.get(0).start(), parts.get(parts.size() - 1).end(), status, data,
                parts.get(0).partitions(), parts.stream().mapToInt(Model.Segment::sourceCount).sum(), now, now,
                new Model.LayoutRecord().write(data.keySet())));
        model.savedFlatTables.put(id, flat);
        model.mergedSegments.add(id);
    }

    private List<Object[]> store(Model.Layout layout, List<Object[]> rows) {
        if (rows.isEmpty()) {
            return List.of();
        }
        List<Expr> keys = Operators.fields(layout.dimensions());
        List<Object[]> compact = layout.isTable() ? Operators.map(rows, keys)
                : Aggregation.run(rows, keys, layout.measures().stream().map(SegmentBuilder::call).toList());
        List<Integer> slots = Stream.concat(layout.dimensions().stream(),
                layout.measures().stream().map(Model.Measure::slot)).toList();
        return compact.stream().map(cells -> {
            Object[] row = new Object[model.rowWidth()];
            for (int i = 0; i < cells.length; i++) {
                row[slots.get(i)] = cells[i];
            }
            return row;
        }).toList();
    }

    private static Aggregation.Call call(Model.Measure measure) {
        List<Expr> columns = Operators.fields(measure.columns());
        Expr value = "TOP_N".equals(measure.function()) ? row -> Expr.evalAll(columns, row)
                : Aggregation.tuple(columns);
        Function<Collection<Object>, Object> keep = values -> new Accumulator.Stored(values.toArray());
        return new Aggregation.Call(value, () -> switch (measure.function()) {
            case "COUNT" -> Accumulator.count();
            case "SUM" -> Accumulator.sum(null);
            case "COUNT_DISTINCT" -> new Accumulator.Gather(new HashSet<>(), keep);
            case "PERCENTILE_APPROX" -> new Accumulator.Gather(new ArrayList<>(), keep);
            case "TOP_N" -> new Accumulator.Gather(new ArrayList<>(), values -> top(measure, values));
            default -> Accumulator.extreme("MAX".equals(measure.function()));
        });
    }

    /** Keeps the N keys with the largest sums, each as its key values and then the sum, and forgets the rest. */
    private static Accumulator.Stored top(Model.Measure measure, Collection<Object> values) {
        int keys = measure.columns().size() - 1;
        List<Object[]> sums = Aggregation.run(values.stream().map(Object[].class::cast).toList(),
                Operators.fields(IntStream.rangeClosed(1, keys).boxed().toList()),
                List.of(new Aggregation.Call(row -> row[0], () -> Accumulator.sum(null))));
        return new Accumulator.Stored(sums.stream().sorted(Operators.ordering(row -> row[keys], true, false))
                .limit(measure.size()).toArray());
    }
}
