package standin;

import java.time.LocalDateTime;
import java.time.ZoneId;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.UUID;
import org.apache.calcite.rel.type.RelDataType;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.sql.type.SqlTypeUtil;

/**
 * A model with its layouts and segments.
 *
 * <p>Columns are numbered through all its tables in order, then the computed columns. A stored row has a cell for
 * each of them, filled only for the layout's dimensions, and after those a cell for each measure.
 */
final class Model {
    static final long FIRST_TABLE_INDEX = 20_000_000_000L;

    final String name;
    final String uuid = UUID.randomUUID().toString();
    final long created = System.currentTimeMillis();
    final List<Member> members = new ArrayList<>();
    /** ALIAS.COLUMN, by column number. */
    final List<String> columnNames = new ArrayList<>();
    final List<Table.Column> columns = new ArrayList<>();
    final Set<Integer> dimensions = new TreeSet<>();
    final List<Computed> computed = new ArrayList<>();
    final List<Measure> measures = new ArrayList<>();
    final List<Layout> layouts = new ArrayList<>();
    final List<Segment> segments = new ArrayList<>();
    /** By segment id. */
    final Map<String, SegmentBuilder.FlatTable> savedFlatTables = new HashMap<>();
    /** The ids of the segments that a merge made. */
    final List<String> mergedSegments = new ArrayList<>();
    Condition filter;
    /** -1 if the model is not partitioned. */
    int partitionColumn = -1;
    String partitionFormat;
    List<Integer> multiPartitionColumns = List.of();
    List<List<String>> partitionValues = List.of();
    String modelType;
    int storageType;
    boolean online;
    boolean takesSnapshots;
    int cost;
    long modified = created;
    long revision;
    /** When an index was last defined. Kylin gives that time to every index of the model's groups. */
    long indexesModified = created;

    /** One of the model's tables, whose columns start at `offset`. The fact table has no link. */
    record Member(String alias, Table table, int offset, Link link) {
        boolean owns(int column) {
            return column >= offset && column < offset + table.columns.size();
        }

        List<Integer> localPrimaryKey() {
            return link.primaryKey().stream().map(column -> column - offset).toList();
        }
    }

    /** How a lookup table is joined. */
    record Link(boolean inner, List<Integer> foreignKey, List<Integer> primaryKey, String relation, boolean flatten,
            Condition nonEqui) {
        boolean toMany() {
            return relation.endsWith("_TO_MANY");
        }
    }

    /** An expression as metadata shows it, and parsed. */
    record Condition(String sql, RexNode rex) {
    }

    /** A computed column and its number. */
    record Computed(Table.Column column, int number, Condition expression) {
    }

    /** A measure, stored in cell `slot`. COUNT(*) has no columns; TOP_N has the summed one, then its keys. */
    record Measure(String spec, String name, String function, List<Integer> columns, String returnType, int slot) {
        /** The first number in the return type: 10 for hllc(10). */
        int size() {
            return Integer.parseInt(returnType.split("\\D+")[1]);
        }
    }

    /** An aggregate or table index. */
    record Layout(long id, List<Integer> dimensions, List<Measure> measures) {
        boolean isTable() {
            return id >= FIRST_TABLE_INDEX;
        }
    }

    /** Built data for [start, end) in epoch milliseconds, by layout id. */
    record Segment(String id, long start, long end, String status, Map<Long, List<Object[]>> rows,
            List<List<String>> partitions, int sourceCount, long created, long built, LayoutRecord layouts) {
        boolean isFull() {
            return end == Long.MAX_VALUE;
        }

        void dropLayout(long layout) {
            if (rows.remove(layout) != null) {
                layouts.write(rows.keySet());
            }
        }
    }

    /** When each layout of a segment was created, by id, and when that list was last written. */
    static final class LayoutRecord {
        final Map<Long, Long> created = new HashMap<>();
        long written;

        LayoutRecord write(Set<Long> layouts) {
            created.keySet().retainAll(layouts);
            long now = Clock.next();
            layouts.forEach(layout -> created.putIfAbsent(layout, now));
            written = Clock.next();
            return this;
        }
    }

    Model(String name) {
        this.name = name;
    }

    Member fact() {
        return members.get(0);
    }

    List<Member> lookups() {
        return members.subList(1, members.size());
    }

    Member owner(int column) {
        return members.stream().filter(member -> member.owns(column)).findFirst().orElse(fact());
    }

    Member parent(Member lookup) {
        return owner(lookup.link().foreignKey().get(0));
    }

    int rowWidth() {
        return columns.size() + measures.size();
    }

    List<Segment> queryableSegments() {
        return segments.stream().filter(segment -> !"NEW".equals(segment.status())).toList();
    }

    void touch() {
        modified = Math.max(modified + 1, System.currentTimeMillis());
        revision++;
    }

    /** The partition values that a time range covers, as the partition column spells them in the given zone. */
    Interval partitionRange(long start, long end, ZoneId zone) {
        if (partitionColumn < 0 || end == Long.MAX_VALUE) {
            return Interval.ALL;
        }
        return new Interval(partitionValue(start, zone), true, partitionValue(end, zone), false);
    }

    private Object partitionValue(long millis, ZoneId zone) {
        RelDataType type = columns.get(partitionColumn).type();
        LocalDateTime time = Dates.ofMillis(millis, zone);
        return Values.cast(SqlTypeUtil.isDatetime(type) ? time : Dates.format(time, partitionFormat), type);
    }

    /** A row that has only the multi-partition columns filled. */
    Object[] partitionRow(List<String> values) {
        Object[] row = new Object[columns.size()];
        for (int i = 0; i < values.size(); i++) {
            int column = multiPartitionColumns.get(i);
            row[column] = Values.cast(values.get(i), columns.get(column).type());
        }
        return row;
    }
}
