package standin;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.apache.calcite.util.Util;

/** Reads a layout's rows with the columns that a query needs, deriving those that it does not store. */
final class LayoutReader {
    private final Model model;
    private final Model.Layout layout;
    /** A join key that the layout lacks, to the opposite key that it has. */
    private final Map<Integer, Integer> equivalents = new HashMap<>();
    private final Set<Model.Member> derived = new LinkedHashSet<>();
    private Model.Measure expanded;

    LayoutReader(Model model, Model.Layout layout) {
        this.model = model;
        this.layout = layout;
    }

    /** Reads a row for each key that a TOP_N measure kept, with the key's sum in the measure's cell. */
    void expand(Model.Measure topN) {
        expanded = topN;
    }

    /** Arranges for the column to be read, if it can be. */
    boolean provide(int column) {
        if (layout.dimensions().contains(column) || expanded != null && expanded.columns().lastIndexOf(column) > 0) {
            return true;
        }
        Model.Link own = model.owner(column).link();
        if (own != null && own.inner() && !own.toMany() && substitute(column, own.primaryKey(), own.foreignKey())) {
            return true;
        }
        return derive(model.owner(column)) || model.lookups().stream().map(Model.Member::link).anyMatch(
                link -> link.inner() && !link.toMany() && substitute(column, link.foreignKey(), link.primaryKey()));
    }

    private boolean substitute(int column, List<Integer> keys, List<Integer> opposite) {
        int at = keys.indexOf(column);
        if (at < 0 || !layout.dimensions().contains(opposite.get(at))) {
            return false;
        }
        equivalents.put(column, opposite.get(at));
        return true;
    }

    /** Arranges for a lookup table's snapshot to be joined, if it can be. */
    boolean derive(Model.Member lookup) {
        Model.Link link = lookup.link();
        if (link == null || lookup.table().snapshot == null || link.flatten() && link.toMany()
                || !layout.dimensions().containsAll(link.foreignKey())) {
            return false;
        }
        derived.add(lookup);
        return true;
    }

    boolean derives() {
        return !derived.isEmpty() || !equivalents.isEmpty();
    }

    /** The tables of the columns that the layout lacks, which Kylin calls snapshots even if it reads none. */
    List<Table> lacking() {
        return Stream.concat(derived.stream(), equivalents.keySet().stream().map(model::owner))
                .map(Model.Member::table).distinct().toList();
    }

    List<Object[]> read(List<Model.Segment> segments, Expressions expressions) {
        List<Object[]> rows = new ArrayList<>();
        segments.forEach(segment -> rows.addAll(segment.rows().getOrDefault(layout.id(), List.of())));
        List<Object[]> result = expanded == null ? rows : rows.stream().flatMap(this::keptKeys).toList();
        if (!equivalents.isEmpty()) {
            result = result.stream().map(row -> {
                Object[] copy = row.clone();
                equivalents.forEach((lacking, stored) -> copy[lacking] = row[stored]);
                return copy;
            }).toList();
        }
        for (Model.Member lookup : derived) {
            result = joinSnapshot(result, lookup, expressions);
        }
        return result;
    }

    /** A column that the layout stores keeps its value from the build, whatever the snapshot now says. */
    private List<Object[]> joinSnapshot(List<Object[]> rows, Model.Member lookup, Expressions expressions) {
        List<Integer> stored = layout.dimensions().stream().filter(lookup::owns).toList();
        if (stored.isEmpty()) {
            return SegmentBuilder.join(rows, lookup, lookup.table().snapshot, expressions);
        }
        int width = model.rowWidth();
        List<Object[]> doubled = rows.stream().map(row -> Operators.overlay(row, row, width, 2 * width)).toList();
        return SegmentBuilder.join(doubled, lookup, lookup.table().snapshot, expressions).stream().map(row -> {
            stored.forEach(column -> row[column] = row[width + column]);
            return Arrays.copyOf(row, width);
        }).toList();
    }

    private Stream<Object[]> keptKeys(Object[] row) {
        List<Integer> keys = Util.skip(expanded.columns());
        return Arrays.stream(((Accumulator.Stored) row[expanded.slot()]).members()).map(member -> {
            Object[] kept = (Object[]) member;
            Object[] copy = row.clone();
            for (int i = 0; i < keys.size(); i++) {
                copy[keys.get(i)] = kept[i];
            }
            copy[expanded.slot()] = kept[keys.size()];
            return copy;
        });
    }
}
