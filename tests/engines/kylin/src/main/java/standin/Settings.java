package standin;

import java.util.Map;

/** Kylin settings in effect for a project: its overrides over the server's. */
record Settings(Map<String, String> server, Map<String, String> project) {
    String text(String key, String absent) {
        return project.getOrDefault(key, server.getOrDefault(key, absent));
    }

    int number(String key, int absent) {
        return Integer.parseInt(text(key, Integer.toString(absent)));
    }

    boolean allowsPrecisionLoss() {
        return Boolean.parseBoolean(
                text("kylin.storage.columnar.spark-conf.spark.sql.decimalOperations.allowPrecisionLoss", "false"));
    }

    /** A `kylin.query.` switch that is off by default. */
    boolean enabled(String name) {
        return Boolean.parseBoolean(text("kylin.query." + name, "false"));
    }

    /** A `kylin.query.` switch that is on by default. */
    boolean disabled(String name) {
        return !Boolean.parseBoolean(text("kylin.query." + name, "true"));
    }
}
