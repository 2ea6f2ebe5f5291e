package standin;

import java.util.List;
import java.util.Locale;
import java.util.UUID;
import org.apache.calcite.rel.type.RelDataType;

/** A table as a project knows it. Kylin's names are upper case; the source's are kept for reading rows. */
final class Table {
    static final int JDBC = 8;
    static final int HIVE = 9;

    final int sourceType;
    final String database;
    final String name;
    final String sourceName;
    final List<Column> columns;
    final String uuid = UUID.randomUUID().toString();
    /** Null without a snapshot. */
    List<Object[]> snapshot;
    long snapshotTime;
    final long created = Clock.next();
    /** A snapshot that is taken or dropped changes it. */
    long modified = created;

    /** `dateFormat` is how the column spells the source's dates, if it is not declared as a date itself. */
    record Column(String name, String datatype, RelDataType type, String dateFormat) {
        Column(String name, String datatype, String dateFormat) {
            this(name.toUpperCase(Locale.ROOT), datatype, Frontend.type(datatype), dateFormat);
        }
    }

    Table(String sourceName, List<Column> columns, int sourceType) {
        String[] parts = sourceName.toUpperCase(Locale.ROOT).split("\\.");
        this.database = parts[0];
        this.name = parts[1];
        this.sourceName = sourceName;
        this.columns = columns;
        this.sourceType = sourceType;
    }

    String identity() {
        return database + "." + name;
    }

    /** Null drops the snapshot. */
    void keepSnapshot(List<Object[]> rows) {
        snapshot = rows;
        snapshotTime = System.currentTimeMillis();
        modified = Clock.next();
    }
}
