package standin;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The GET routes that list projects, models, indexes, segments and tables, for one request. */
final class MetadataRoutes {
    private static final Pattern OF_MODEL = Pattern.compile("/models/([^/]+)/(indexes|segments)");
    private static final Pattern OF_SEGMENT = Pattern.compile("/models/([^/]+)/(model_)?segments/multi_partition");
    private static final Pattern PROJECT_CONFIG = Pattern.compile("/projects/([^/]+)/project_config");
    private static final int DEFAULT_PAGE_SIZE = 10;
    private static final int DEFAULT_EXTRA_COLUMNS = 200_000;

    private final Catalog catalog;
    private final Faults faults;
    private final Request request;
    private final Accounts.Account user;

    MetadataRoutes(Catalog catalog, Faults faults, Request request, Accounts.Account user) {
        this.catalog = catalog;
        this.faults = faults;
        this.request = request;
        this.user = user;
    }

    /** The reply's `data`. The caller holds the catalog's lock. */
    ObjectNode answer() {
        boolean open = Request.PUBLIC.equals(request.mediaType());
        Matcher route = OF_MODEL.matcher(request.path);
        if (route.matches() && "segments".equals(route.group(2))) {
            return page("value", segments(model(route.group(1), open)));
        }
        if (route.matches() && open) {
            Model model = model(route.group(1), true);
            return Json.object("project", project().name, "uuid", model.uuid, "model_name", model.name)
                    .setAll(page("indexes", indexes(model, null)));
        }
        Matcher parts = OF_SEGMENT.matcher(request.path);
        if (parts.matches() && open == (parts.group(2) == null)) {
            return page("value", subPartitions(model(parts.group(1), open), request.required("segment_id")));
        }
        Matcher config = PROJECT_CONFIG.matcher(request.path);
        if (config.matches()) {
            JsonNode other = faults.take("version", "metadata", request.path);
            KylinProject project = user.check(catalog.project(config.group(1)), Accounts.Permission.READ);
            return Json.object("project", project.name, "git_commit", "-",
                    "package_version", other == null ? "5.0.2.0" : Json.text(other, "version"));
        }
        return page("value", switch (request.path) {
            case "/projects" -> projects();
            case "/models" -> models();
            case "/tables" -> project().tables.values().stream()
                    .filter(table -> table.sourceType == request.number("source_type", Table.HIVE))
                    .filter(table -> matches("database", table.database, true) && matches("table", table.name, false))
                    .map(Descriptions::table).toList();
            case "/index_plans/index" -> indexes(model(request.required("model"), false),
                    request.parameter("segment_id"));
            case "/snapshots" -> throw new HttpError(500, "KE-010034001",
                    "(Snapshot Management Not Enabled):Snapshot management is not enabled.");
            default -> throw new HttpError(404, "KE-060100201", ": No handler found for GET " + request.path);
        });
    }

    private KylinProject project() {
        return user.check(catalog.project(request.required("project")), Accounts.Permission.READ);
    }

    private Model model(String key, boolean byName) {
        return project().models.values().stream().filter(m -> key.equalsIgnoreCase(byName ? m.name : m.uuid))
                .findFirst().orElseThrow(() -> byName
                        ? new HttpError(500, "KE-010002203", ": Can't find model name \"" + key + "\".")
                        : HttpError.unknown("null"));
    }

    private boolean matches(String parameter, String name, boolean exact) {
        String wanted = request.parameter(parameter);
        return wanted == null || (exact ? name.equalsIgnoreCase(wanted)
                : name.toLowerCase(Locale.ROOT).contains(wanted.toLowerCase(Locale.ROOT)));
    }

    /** Kylin lists none, with no error, for a request without a login and for a user that it cannot look up. */
    private List<ObjectNode> projects() {
        if (user == null || faults.take("no_projects", "metadata", request.path) != null) {
            return List.of();
        }
        boolean exact = "true".equals(request.parameter("exact"));
        return catalog.projects.values().stream().filter(p -> user.mayRead(p) && matches("project", p.name, exact))
                .map(Descriptions::project).toList();
    }

    private List<ObjectNode> models() {
        KylinProject project = project();
        String statuses = request.parameter("status");
        boolean lite = "true".equals(request.parameter("lite"));
        return project.models.values().stream()
                .filter(model -> matches("model_name", model.name, !"false".equals(request.parameter("exact"))))
                .sorted(Comparator.comparingLong((Model model) -> model.modified).reversed())
                .map(model -> spoil(Descriptions.model(model, project.name, lite)))
                .filter(model -> statuses == null || statuses.contains(Json.text(model, "status"))).toList();
    }

    /** Applies the faults whose `matching` option occurs in the model's name. */
    private ObjectNode spoil(ObjectNode model) {
        String name = Json.text(model, "alias");
        if (faults.take("broken_model", "metadata", name) != null) {
            model.retain("uuid", "alias", "name", "last_modified", "mvcc", "version", "fact_table")
                    .put("status", "BROKEN").put("model_broken", true);
        }
        if (faults.take("malformed_model", "metadata", name) != null) {
            model.put("join_tables", 7).put("all_measures", "none").putNull("all_named_columns");
        }
        JsonNode oversized = faults.take("oversized_model", "metadata", name);
        if (oversized != null && model.get("all_named_columns") instanceof ArrayNode columns) {
            for (int i = oversized.path("columns").asInt(DEFAULT_EXTRA_COLUMNS); i > 0; i--) {
                columns.add(Json.object("id", columns.size(), "name", "EXTRA_" + i,
                        "column", Json.text(model, "fact_table_alias") + ".EXTRA_" + i));
            }
        }
        return model;
    }

    private List<ObjectNode> indexes(Model model, String segmentId) {
        List<Model.Segment> segments = model.queryableSegments().stream()
                .filter(segment -> segmentId == null || segmentId.equals(segment.id())).toList();
        return model.layouts.stream().map(layout -> Descriptions.index(model, layout, segments)).toList();
    }

    private List<ObjectNode> segments(Model model) {
        String required = Request.V4.equals(request.mediaType()) ? request.parameter("with_indexes") : null;
        List<String> layouts = required == null ? List.of() : List.of(required.split(","));
        return model.segments.stream()
                .filter(segment -> segment.rows().keySet().stream().map(String::valueOf).toList().containsAll(layouts))
                .map(segment -> Descriptions.segment(model, segment, catalog.zone)).toList();
    }

    private static List<ObjectNode> subPartitions(Model model, String segmentId) {
        return model.segments.stream().filter(segment -> segment.id().equals(segmentId)).findFirst()
                .map(segment -> Descriptions.subPartitions(model, segment)).orElseThrow(() -> new HttpError(500,
                        "KE-010022210", ": Can't find the segment by ID \"" + segmentId + "\"."));
    }

    private ObjectNode page(String key, List<ObjectNode> all) {
        int number = request.number("page_offset", 0);
        int size = request.number("page_size", DEFAULT_PAGE_SIZE);
        JsonNode duplicates = faults.take("duplicate_pages", "metadata", request.path);
        boolean endless = !all.isEmpty() && faults.take("endless_pages", "metadata", request.path) != null;
        long copies = duplicates == null ? 1 : duplicates.path("copies").asLong(2);
        long total = endless ? Integer.MAX_VALUE : all.size() * copies;
        List<ObjectNode> items = new ArrayList<>();
        for (long at = (long) number * size; at < total && items.size() < size; at++) {
            items.add(all.get((int) (at % all.size())));
        }
        return Json.object(key, items, "total_size", total, "offset", number, "limit", size);
    }
}
