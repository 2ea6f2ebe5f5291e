package standin;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import java.util.UUID;

/** A project: its settings, tables and models. */
final class KylinProject {
    final String name;
    final String uuid = UUID.randomUUID().toString();
    final long created = System.currentTimeMillis();
    final Map<String, String> overrides = new TreeMap<>();
    final Map<String, Table> tables = new TreeMap<>();
    final Map<String, Model> models = new TreeMap<>(String.CASE_INSENSITIVE_ORDER);
    final Settings settings;
    String defaultDatabase = "DEFAULT";

    KylinProject(String name, Map<String, String> serverSettings) {
        this.name = name;
        this.settings = new Settings(serverSettings, overrides);
    }

    /** Loads the table if the project lacks it. */
    Table table(String sourceName, Source source) {
        return tables.computeIfAbsent(sourceName.toUpperCase(Locale.ROOT),
                key -> source.describe(sourceName, Map.of(), Map.of(), Table.HIVE));
    }

    Model model(String alias) {
        Model model = models.get(alias);
        if (model == null) {
            throw new Refusal("project " + name + " has no model " + alias);
        }
        return model;
    }

    /** Computed columns can be named in any query, but `*` shows them only if the project exposes them. */
    Frontend frontend(String sql) {
        boolean expose = settings.enabled("metadata.expose-computed-column");
        String upper = sql.toUpperCase(Locale.ROOT);
        List<Frontend.Relation> relations = new ArrayList<>();
        for (Table table : tables.values()) {
            Map<String, Table.Column> computed = new LinkedHashMap<>();
            models.values().stream().filter(model -> model.fact().table() == table)
                    .flatMap(model -> model.computed.stream()).map(Model.Computed::column)
                    .filter(column -> expose || upper.contains(column.name()))
                    .forEach(column -> computed.putIfAbsent(column.name(), column));
            relations.add(new Frontend.Relation(table, List.copyOf(computed.values())));
        }
        return new Frontend(relations, defaultDatabase, settings);
    }
}
