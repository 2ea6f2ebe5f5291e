package standin;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpHandler;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.time.ZoneId;
import java.util.List;
import java.util.Map;

/** POST /control/COMMAND, through which tests arrange the stand-in. Real Kylin has nothing like it. */
record ControlApi(Catalog catalog, Accounts accounts, Faults faults, RequestLog log, QueryEngine engine)
        implements HttpHandler {
    @Override
    public void handle(HttpExchange exchange) throws IOException {
        Request request = new Request(exchange);
        try {
            ObjectNode reply = command(request.path, (ObjectNode) Json.MAPPER.readTree(request.body));
            request.send(200, Json.MAPPER.writeValueAsBytes(reply));
        } catch (RuntimeException | JsonProcessingException e) {
            e.printStackTrace();
            request.send(400, String.valueOf(e.getMessage()).getBytes(StandardCharsets.UTF_8));
        }
    }

    private ObjectNode command(String name, ObjectNode args) {
        ObjectNode reply = Json.object();
        switch (name) {
            case "set_fault" -> faults.set(args);
            case "clear_faults" -> faults.clear();
            case "requests" -> reply.setAll(Json.object("requests", log.read(Json.text(args, "kind"))));
            case "clear_requests" -> log.clear();
            case "set_user" -> accounts.set(args);
            case "end_sessions" -> accounts.endSessions(Json.text(args, "user"));
            default -> {
                catalog.lock.writeLock().lock();
                try {
                    if (faults.take("stale_cache", "query", name) == null) {
                        engine.clearCache();
                    }
                    changeCatalog(name, args, reply);
                } finally {
                    catalog.lock.writeLock().unlock();
                }
            }
        }
        return reply;
    }

    private void changeCatalog(String name, ObjectNode args, ObjectNode reply) {
        switch (name) {
            case "reset" -> {
                faults.clear();
                accounts.reset();
                catalog.reset();
                log.clear();
            }
            case "set_time_zone" -> catalog.zone = ZoneId.of(Json.text(args, "zone"));
            case "set_server_settings" -> override(catalog.serverSettings, args);
            case "define_project" -> project(args).defaultDatabase = Json.text(args, "default_database");
            case "drop_project" -> catalog.projects.remove(Json.text(args, "project"));
            case "set_overrides" -> override(project(args).overrides, args);
            case "load_table" -> loadTable(project(args), args);
            case "take_snapshot" -> table(args).keepSnapshot(catalog.source.read(table(args)));
            case "drop_snapshot" -> table(args).keepSnapshot(null);
            case "define_model" -> defineModel(project(args), args.path("model"), reply);
            case "drop_model" -> project(args).models.remove(model(args).name);
            case "set_online" -> {
                model(args).online = args.path("online").asBoolean();
                model(args).touch();
            }
            case "add_index" -> reply.put("id", new ModelReader(model(args)).addLayout(args.path("index")));
            case "build_segment" -> reply.put("id", build(model(args), builder(model(args)), args.path("segment")));
            case "refresh_segments" -> {
                SegmentBuilder builder = builder(model(args));
                segments(args).forEach(s -> builder.build(s.start(), s.end(), "READY", s.rows().keySet(),
                        s.partitions()));
            }
            case "build_indexes" -> {
                SegmentBuilder builder = builder(model(args));
                segments(args).forEach(segment -> builder.complete(segment, project(args).settings));
            }
            case "merge_segments" -> SegmentBuilder.merge(model(args));
            case "drop_segments" -> model(args).segments.removeAll(segments(args));
            case "corrupt_index" -> corrupt(model(args), args.path("layout"));
            default -> throw new Refusal("unknown command " + name);
        }
    }

    private KylinProject project(JsonNode args) {
        return catalog.projects.computeIfAbsent(Json.text(args, "project"),
                name -> new KylinProject(name, catalog.serverSettings));
    }

    private Table table(JsonNode args) {
        return project(args).table(Json.text(args, "table"), catalog.source);
    }

    private Model model(JsonNode args) {
        return project(args).model(Json.text(args, "model"));
    }

    private SegmentBuilder builder(Model model) {
        return new SegmentBuilder(model, catalog.source, catalog.zone);
    }

    private static void override(Map<String, String> settings, JsonNode args) {
        Json.map(args.path("overrides")).forEach((key, value) -> settings.compute(key, (k, old) -> value));
    }

    private void loadTable(KylinProject project, JsonNode args) {
        String url = Json.text(args, "jdbc_url");
        Table table = catalog.source.describe(Json.text(args, "table"), Json.map(args.path("types")),
                Json.map(args.path("date_formats")), url == null ? Table.HIVE : Table.JDBC);
        // Without that parameter, Kylin takes the name's spelling from the tables of every database.
        if (url != null && !url.contains("nullCatalogMeansCurrent=true") && catalog.source.hasTwin(table)) {
            throw new Refusal("another database has a table " + table.name + " in another spelling");
        }
        for (Model model : project.models.values()) {
            if (model.members.stream().anyMatch(member -> member.table().identity().equals(table.identity()))) {
                throw new Refusal("drop model " + model.name + " before loading " + table.sourceName + " again");
            }
        }
        project.tables.put(table.identity(), table);
    }

    private void defineModel(KylinProject project, JsonNode spec, ObjectNode reply) {
        Model model = ModelReader.read(spec, project, catalog.source);
        SegmentBuilder builder = builder(model);
        List<String> segments = Json.list(spec.path("segments"), segment -> build(model, builder, segment));
        project.models.put(model.name, model);
        reply.setAll(Json.object("uuid", model.uuid, "layouts", model.layouts.stream().map(Model.Layout::id).toList(),
                "segments", segments));
    }

    private String build(Model model, SegmentBuilder builder, JsonNode spec) {
        boolean full = !spec.hasNonNull("start") && !spec.hasNonNull("end");
        if (!full && model.partitionColumn < 0) {
            throw new Refusal("model " + model.name + " has no partition column, so it can only be built in full");
        }
        List<Long> layouts = spec.hasNonNull("layouts") ? Json.list(spec.path("layouts"), JsonNode::asLong)
                : model.layouts.stream().map(Model.Layout::id).toList();
        List<List<String>> partitions = spec.hasNonNull("partitions")
                ? Json.list(spec.path("partitions"), Json::strings) : model.partitionValues;
        if (!model.partitionValues.containsAll(partitions)) {
            throw new Refusal("model " + model.name + " does not define all of " + partitions);
        }
        return builder.build(full ? 0 : millis(spec, "start"), full ? Long.MAX_VALUE : millis(spec, "end"),
                Json.text(spec, "status"), layouts, partitions).id();
    }

    private long millis(JsonNode args, String key) {
        if (Dates.timestamp(Json.text(args, key)) == null) {
            throw new Refusal(key + " must be a date or a date and time, not " + args.get(key));
        }
        return Dates.seconds(Json.text(args, key), catalog.zone) * 1000;
    }

    private List<Model.Segment> segments(JsonNode args) {
        List<Model.Segment> all = List.copyOf(model(args).segments);
        if (!args.hasNonNull("containing")) {
            return all;
        }
        long time = millis(args, "containing");
        List<Model.Segment> found = all.stream().filter(s -> s.start() <= time && time < s.end()).toList();
        if (found.isEmpty()) {
            throw new Refusal("no segment contains " + args.get("containing"));
        }
        return found;
    }

    /** Adds one to every stored sum and count. */
    private static void corrupt(Model model, JsonNode onlyLayout) {
        for (Model.Layout layout : model.layouts) {
            if (onlyLayout.asLong(layout.id()) != layout.id()) {
                continue;
            }
            List<Integer> slots = layout.measures().stream().filter(m -> m.function().matches("SUM|COUNT"))
                    .map(Model.Measure::slot).toList();
            model.segments.stream().flatMap(segment -> segment.rows().getOrDefault(layout.id(), List.of()).stream())
                    .forEach(row -> slots.forEach(
                            slot -> row[slot] = row[slot] instanceof Number n ? Arithmetic.add(n, 1L) : null));
        }
    }
}
