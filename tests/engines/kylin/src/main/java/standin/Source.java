package standin;

import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/** The database from which builds, snapshots and push-down read. */
record Source(String host, int port, String user, String password) {
    private static final String COLUMNS = "SELECT column_name, IF(column_type = 'tinyint(1)', 'boolean', data_type),"
            + " numeric_precision, numeric_scale, character_maximum_length FROM information_schema.columns"
            + " WHERE table_schema = ? AND table_name = ? ORDER BY ordinal_position";

    private Connection connect() throws SQLException {
        return DriverManager.getConnection("jdbc:mariadb://" + host + ":" + port + "/?tinyInt1isBit=false", user,
                password);
    }

    /** `types` and `dateFormats` are keyed by the source's column names. */
    Table describe(String name, Map<String, String> types, Map<String, String> dateFormats, int sourceType) {
        String[] parts = name.split("\\.");
        if (parts.length != 2) {
            throw new Refusal("a table is written database.table, not " + name);
        }
        List<Table.Column> columns = new ArrayList<>();
        try (Connection connection = connect(); PreparedStatement statement = connection.prepareStatement(COLUMNS)) {
            statement.setString(1, parts[0]);
            statement.setString(2, parts[1]);
            ResultSet found = statement.executeQuery();
            while (found.next()) {
                String column = found.getString(1);
                String natural = kylinType(found, sourceType);
                String declared = types.getOrDefault(column, natural);
                boolean respelled = natural.matches("date|timestamp") && !declared.matches("date|timestamp");
                String usual = declared.contains("char") ? "yyyy-MM-dd" : "yyyyMMdd";
                columns.add(new Table.Column(column, declared,
                        respelled ? dateFormats.getOrDefault(column, usual) : null));
            }
        } catch (SQLException e) {
            throw new Refusal("cannot describe " + name + ": " + e.getMessage());
        }
        if (columns.isEmpty()) {
            throw new Refusal("the source has no table " + name);
        }
        return new Table(name, columns, sourceType);
    }

    /** Whether any database has a table whose name differs from this one's only by case. */
    boolean hasTwin(Table table) {
        String sql = "SELECT 1 FROM information_schema.tables WHERE UPPER(table_name) = ? AND BINARY table_name <> ?";
        try (Connection connection = connect(); PreparedStatement statement = connection.prepareStatement(sql)) {
            statement.setString(1, table.name);
            statement.setString(2, table.sourceName.split("\\.")[1]);
            return statement.executeQuery().next();
        } catch (SQLException e) {
            throw new Refusal("cannot list the source's tables: " + e.getMessage());
        }
    }

    private static String kylinType(ResultSet column, int sourceType) throws SQLException {
        String type = column.getString(2);
        return switch (type) {
            case "boolean", "tinyint", "smallint", "bigint", "double", "date" -> type;
            case "float" -> sourceType == Table.JDBC ? "double" : type;
            case "int", "mediumint" -> "integer";
            case "decimal" -> "decimal(" + column.getInt(3) + "," + column.getInt(4) + ")";
            case "datetime", "timestamp" -> "timestamp";
            case "char", "varchar" -> type + "(" + column.getInt(5) + ")";
            default -> "varchar(4096)";
        };
    }

    List<Object[]> read(Table table) {
        String sql = table.columns.stream().map(column -> "`" + column.name() + "`")
                .collect(Collectors.joining(",", "SELECT ", " FROM `" + table.sourceName.replace(".", "`.`") + "`"));
        List<Object[]> rows = new ArrayList<>();
        List<Map<String, Object>> parsed = table.columns.stream()
                .<Map<String, Object>>map(c -> new HashMap<>()).toList();
        try (Connection connection = connect(); ResultSet found = connection.createStatement().executeQuery(sql)) {
            while (found.next()) {
                Object[] row = new Object[table.columns.size()];
                for (int i = 0; i < row.length; i++) {
                    Table.Column column = table.columns.get(i);
                    String text = found.getString(i + 1);
                    row[i] = text == null ? null : parsed.get(i).computeIfAbsent(text, t -> convert(t, column));
                }
                rows.add(row);
            }
        } catch (SQLException e) {
            throw new Refusal("cannot read " + table.sourceName + ": " + e.getMessage());
        }
        return rows;
    }

    private static Object convert(String text, Table.Column column) {
        return Values.cast(column.dateFormat() == null ? text
                : Dates.format(Dates.timestamp(text), column.dateFormat()), column.type());
    }
}
