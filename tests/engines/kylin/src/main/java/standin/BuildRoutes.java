package standin;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The public routes that define indexes, start builds and list jobs, for one request. */
record BuildRoutes(Catalog catalog, Jobs jobs, Request request, Accounts.Account user) {
    private static final Pattern OF_MODEL = Pattern.compile("/models/([^/]+)/(indexes|segments)");
    private static final String COUNT_ALL = "COUNT_ALL";

    static boolean handles(Request request) {
        return "GET".equals(request.method) ? Set.of("/jobs", "/index_plans/rule").contains(request.path)
                : Request.PUBLIC.equals(request.mediaType())
                        && (request.path.startsWith("/index_plans/") || OF_MODEL.matcher(request.path).matches());
    }

    /** The reply's `data`. */
    Object answer() {
        if ("GET".equals(request.method) && "/index_plans/rule".equals(request.path)) {
            return jobs.writing(this::rule);
        }
        if ("GET".equals(request.method)) {
            request.required("time_filter");
            if (request.parameter("project") != null) {
                catalog.reading(() -> project(request.parameter("project")));
            }
            List<ObjectNode> found = jobs.list(request.parameter("project"), request.parameter("key"));
            return Json.object("value", found, "total_size", found.size(), "offset", 0, "limit", 10);
        }
        return jobs.writing(this::change);
    }

    private Object change() {
        if ("DELETE".equals(request.method) && "/index_plans/index".equals(request.path)) {
            return deleteIndexes(model(request.required("project"), request.required("model_name")));
        }
        JsonNode body = body();
        Matcher route = OF_MODEL.matcher(request.path);
        String project = required(body, "project").asText();
        if ("PUT".equals(request.method) && "/index_plans/rule_based_index_diff".equals(request.path)) {
            return difference(modelWithId(project, required(body, "model_id").asText()), body);
        }
        if (!route.matches()) {
            if (!"PUT".equals(request.method) || !"/index_plans/agg_groups".equals(request.path)) {
                throw new HttpError(404, "KE-060100201", ": No handler found for " + request.path);
            }
            return addGroups(model(project, required(body, "model").asText()), required(body, "aggregation_groups"));
        }
        Model model = model(project, route.group(1));
        return switch (request.method + " " + route.group(2)) {
            case "POST indexes" -> buildIndexes(project, model);
            case "POST segments" -> buildSegment(project, model, body);
            case "PUT segments" -> refresh(project, model, body);
            default -> throw new HttpError(405, "KE-060100201", ": Request method not supported");
        };
    }

    private JsonNode body() {
        if (!request.header("Content-Type").startsWith("application/json")) {
            throw new HttpError(500, "KE-060100201", ": Content type not supported");
        }
        try {
            return Json.MAPPER.readTree(request.body);
        } catch (IOException e) {
            throw invalid("JSON parse error");
        }
    }

    private static JsonNode required(JsonNode body, String key) {
        if (!body.hasNonNull(key)) {
            throw HttpError.missing(key);
        }
        return body.get(key);
    }

    private static HttpError invalid(String why) {
        return new HttpError(500, "KE-010000003", "(Invalid Parameter):" + why);
    }

    private KylinProject project(String name) {
        return user.check(catalog.project(name), request.path.startsWith("/index_plans/")
                ? Accounts.Permission.MANAGEMENT : Accounts.Permission.OPERATION);
    }

    private Model model(String project, String name) {
        Model model = project(project).models.get(name);
        if (model == null) {
            throw new HttpError(500, "KE-010002203", ": Can't find model name \"" + name + "\".");
        }
        return model;
    }

    private Model modelWithId(String project, String uuid) {
        return project(project).models.values().stream().filter(model -> model.uuid.equals(uuid))
                .findFirst().orElseThrow(() -> new HttpError(500, "KE-010002202", ": Can't find model id."));
    }

    /** One group for each index. As in Kylin, the cap reads 0 whatever it is. */
    private ObjectNode rule() {
        return Json.object("global_dim_cap", 0, "aggregation_groups",
                groupsOf(modelWithId(request.required("project"), request.required("model"))));
    }

    private static List<ObjectNode> groupsOf(Model model) {
        return model.layouts.stream().map(layout -> Json.object("includes", layout.dimensions(), "select_rule",
                Json.object("mandatory_dims", layout.dimensions()))).toList();
    }

    private ObjectNode difference(Model model, JsonNode body) {
        String groups = Json.MAPPER.valueToTree(groupsOf(model)).toString();
        if (!required(body, "aggregation_groups").toString().equals(groups)) {
            throw invalid("the stand-in compares only the model's own groups");
        }
        return Json.object("index_plan_id", model.uuid, "increase_layouts", jobs.uncapped(model, "diff"),
                "decrease_layouts", 0, "rollback_layouts", 0);
    }

    private static List<String> upper(JsonNode names) {
        return Json.list(names, name -> name.asText().toUpperCase(Locale.ROOT));
    }

    private ObjectNode addGroups(Model model, JsonNode groups) {
        List<ObjectNode> specs = Json.list(groups, group -> layoutOf(model, group));
        int before = model.layouts.size();
        for (ObjectNode spec : specs) {
            new ModelReader(model).addLayout(spec);
            Model.Layout added = model.layouts.get(model.layouts.size() - 1);
            if (model.layouts.stream().anyMatch(old -> old != added && old.measures().equals(added.measures())
                    && Set.copyOf(old.dimensions()).equals(Set.copyOf(added.dimensions())))) {
                model.layouts.remove(added);
            }
        }
        return Json.object("added_layouts_size", model.layouts.size() - before + jobs.uncapped(model, "add"),
                "removed_layouts_size", 0, "recovered_layouts_size", 0);
    }

    private static ObjectNode layoutOf(Model model, JsonNode group) {
        List<String> dimensions = upper(required(group, "dimensions"));
        if (dimensions.isEmpty() || new HashSet<>(dimensions).size() < dimensions.size()) {
            throw invalid("a group needs dimensions, each of them once");
        }
        if (!model.dimensions.stream().map(model.columnNames::get).toList().containsAll(dimensions)) {
            throw invalid("a dimension of the group is not a dimension of the model");
        }
        if (!Set.copyOf(upper(group.path("mandatory_dims"))).equals(Set.copyOf(dimensions))) {
            throw invalid("the stand-in takes only groups whose dimensions are all mandatory");
        }
        List<String> names = new ArrayList<>(Json.strings(group.path("measures")));
        names.add(COUNT_ALL);
        return Json.object("dimensions", dimensions, "measures", names.stream().map(name -> model.measures.stream()
                .filter(measure -> measure.name().equals(name)).findFirst()
                .orElseThrow(() -> invalid("a measure of the group is not in the model")).spec()).toList());
    }

    private String deleteIndexes(Model model) {
        for (String id : request.required("index_ids").split(",")) {
            if (!model.layouts.removeIf(layout -> id.equals(Long.toString(layout.id())))) {
                throw invalid("the model has no index " + id);
            }
            model.segments.forEach(segment -> segment.dropLayout(Long.parseLong(id)));
        }
        return "";
    }

    private static List<Long> layouts(Model model) {
        return model.layouts.stream().map(Model.Layout::id).toList();
    }

    private SegmentBuilder builder(Model model) {
        return new SegmentBuilder(model, catalog.source, catalog.zone);
    }

    private ObjectNode buildIndexes(String project, Model model) {
        List<Model.Segment> lacking = model.queryableSegments().stream()
                .filter(segment -> !segment.rows().keySet().containsAll(layouts(model))).toList();
        if (lacking.isEmpty()) {
            return Json.object("type", model.segments.isEmpty() ? "NO_SEGMENT" : "NO_LAYOUT", "job_id", null);
        }
        return Json.object("type", "NORM_BUILD", "job_id", jobs.start(project, model, lacking, () -> {
            SegmentBuilder builder = builder(model);
            lacking.forEach(segment -> builder.complete(segment, catalog.project(project).settings));
        }));
    }

    private ObjectNode buildSegment(String project, Model model, JsonNode body) {
        if (!required(body, "start").asText().matches("\\d+") || !required(body, "end").asText().matches("\\d+")) {
            throw invalid("start and end must be milliseconds since 1970");
        }
        long start = body.get("start").asLong();
        long end = body.get("end").asLong();
        if (start >= end) {
            throw invalid("the range is empty");
        }
        if (model.segments.stream().anyMatch(old -> old.start() < end && start < old.end())) {
            throw new HttpError(500, "KE-010022202",
                    ": Can't build segment. The specified data range overlaps with the built segments.");
        }
        List<List<String>> partitions = body.path("build_all_sub_partitions").asBoolean() ? model.partitionValues
                : Json.list(body.path("sub_partition_values"), Json::strings);
        String id = jobs.start(project, model, List.of(),
                () -> builder(model).build(start, end, "READY", layouts(model), partitions));
        return Json.object("jobs", List.of(Json.object("job_name", "INC_BUILD", "job_id", id)));
    }

    private ObjectNode refresh(String project, Model model, JsonNode body) {
        List<String> ids = Json.strings(required(body, "ids"));
        List<Model.Segment> chosen = model.segments.stream().filter(segment -> ids.contains(segment.id())).toList();
        if (!"REFRESH".equals(body.path("type").asText("REFRESH")) || chosen.size() != ids.size()) {
            throw invalid("the stand-in only refreshes, and only segments that exist");
        }
        return Json.object("jobs", chosen.stream().map(s -> Json.object("job_name", "INDEX_REFRESH", "job_id",
                jobs.start(project, model, List.of(s), () -> builder(model).build(s.start(), s.end(), "READY",
                        s.rows().keySet(), s.partitions())))).toList());
    }
}
