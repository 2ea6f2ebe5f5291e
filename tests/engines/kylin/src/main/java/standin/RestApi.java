package standin;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpHandler;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Objects;
import java.util.UUID;
import java.util.stream.Stream;

/** Everything under /kylin/api: login, routing, the envelope, and the faults that strike a whole request. */
final class RestApi implements HttpHandler {
    private static final int QUERY_TIMEOUT_SECONDS = 300;
    private static final String LOGIN = "/user/authentication";
    private static final String OPEN_ROUTES = LOGIN + "|/health|/admin/instance_info|/projects";
    private static final String TIMEOUT =
            "The query exceeds the set time limit of 300s. Current step: Collecting dataset for sparder.";

    private final Catalog catalog;
    private final Accounts accounts;
    private final Faults faults;
    private final RequestLog log;
    private final QueryEngine engine;
    private final Jobs jobs;

    RestApi(Catalog catalog, Accounts accounts, Faults faults, RequestLog log, QueryEngine engine) {
        this.catalog = catalog;
        this.accounts = accounts;
        this.faults = faults;
        this.log = log;
        this.engine = engine;
        this.jobs = new Jobs(catalog, faults, engine);
    }

    @Override
    public void handle(HttpExchange exchange) throws IOException {
        Request request = new Request(exchange);
        try {
            new Handling(request).run();
        } catch (HttpError error) {
            request.send(error.status, Json.MAPPER.writeValueAsBytes(error.toJson(request.url())));
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            exchange.close();
        } catch (RuntimeException e) {
            e.printStackTrace();
            throw e;
        }
    }

    /** One request on its way from login to reply. */
    private final class Handling {
        private final Request request;
        private final long arrived = System.currentTimeMillis();
        private final String route;
        private JsonNode query = Json.object();
        private Accounts.Account user;
        private ObjectNode entry;
        private int status = 200;
        private KylinProject project;
        private List<Object> cacheKey;
        private String signature;

        Handling(Request request) {
            this.request = request;
            if ("POST".equals(request.method) && "/query".equals(request.path)) {
                route = "query";
            } else {
                route = "DELETE".equals(request.method) && request.path.startsWith("/query/") ? "cancel" : "metadata";
            }
        }

        void run() throws IOException, InterruptedException {
            boolean hadSession = accounts.session(request) != null;
            login();
            entry = Json.object("kind", route, "method", request.method, "url", request.url(), "time", arrived,
                    "user", user == null ? null : user.name, "had_session", hadSession, "outcome", "running");
            if ("query".equals(route)) {
                readQuery();
            }
            log.add(entry);
            try {
                reply(produce(hold()));
            } catch (HttpError error) {
                finish("http_" + error.status, "error", error.getMessage());
                throw error;
            }
        }

        /** Leaves `user` null on a route that needs no login. Under SAML, Spring words the refusals. */
        private void login() {
            boolean saml = strikes("saml");
            try {
                user = accounts.login(request);
            } catch (HttpError error) {
                log.add(Json.object("kind", "failed_login", "url", request.url(), "time", arrived,
                        "outcome", error.code, "user", Accounts.credentials(request).get(0)));
                throw saml ? HttpError.bare(401, "Unauthorized") : error;
            }
            if (user == null && !request.path.matches(saml ? LOGIN : OPEN_ROUTES)) {
                accounts.setCookie(request);
                throw saml ? HttpError.bare(401, "Unauthorized")
                        : new HttpError(401, "KE-010003207", ": Can't authenticate. Please login again.");
            }
            if (saml && request.path.startsWith("/admin/") && !user.isSystemAdministrator()) {
                throw HttpError.bare(403, "Forbidden");
            }
        }

        private ObjectNode health() {
            if (request.wantsEnvelope()) {
                throw HttpError.bare(406, "Not Acceptable");
            }
            boolean down = strikes("unhealthy");
            status = down ? 503 : 200;
            return Json.object("status", down ? "DOWN" : "UP");
        }

        private ObjectNode describeUser() {
            if (user == null) {
                throw new HttpError(401, "KE-010003209", ": Can't find authentication information.");
            }
            return Json.object("username", user.name);
        }

        private void readQuery() {
            try {
                query = Json.MAPPER.readTree(request.body);
            } catch (IOException e) {
                throw new HttpError(400, "KE-010000003", "(Invalid Parameter):JSON parse error");
            }
            entry.setAll(Json.object("sql", Json.text(query, "sql"), "project", Json.text(query, "project"),
                    "stop_id", Json.text(query, "stopId"), "request", query, "error", null, "realizations", List.of()));
        }

        private JsonNode fault(String kind) {
            return faults.take(kind, route, query.path("sql").asText(request.url()));
        }

        private boolean strikes(String kind) {
            return fault(kind) != null;
        }

        private void finish(String outcome, Object... fields) {
            log.complete(entry, Json.object(fields).put("outcome", outcome));
        }

        /** Waits as the faults say. Returns the failure that this ends in, or null to go on. */
        private QueryEngine.Answer hold() throws InterruptedException {
            boolean hang = strikes("hang");
            JsonNode delay = hang ? null : fault("delay");
            if (!hang && delay == null) {
                return null;
            }
            Faults.Wake wake = faults.hold(Json.text(query, "stopId"),
                    hang ? QUERY_TIMEOUT_SECONDS : delay.path("seconds").asDouble(1));
            if (wake == Faults.Wake.STOPPED) {
                return QueryEngine.Answer.failed("Stopped by user.", "stopped");
            }
            return hang && wake == Faults.Wake.ELAPSED ? QueryEngine.Answer.failed(TIMEOUT, "timeout") : null;
        }

        private JsonNode produce(QueryEngine.Answer failure) throws InterruptedException {
            if (strikes("http_500")) {
                throw new HttpError(500, "KE-060100201", ": An Exception occurred outside Kylin 5.");
            }
            if (strikes("busy")) {
                throw new HttpError(500, "KE-020032001", ": Query rejected. Caused by query server is too busy");
            }
            if (strikes("kylin4")) {
                return asKylin4();
            }
            if ("query".equals(route)) {
                ObjectNode data = answer(failure);
                return request.wantsEnvelope() ? envelope(data) : data;
            }
            if ("cancel".equals(route)) {
                String stopId = request.path.substring("/query/".length());
                finish("ok", "stop_id", stopId, "matched", faults.stop(stopId));
                return envelope("");
            }
            JsonNode reply = switch (request.path) {
                case "/health" -> health();
                case LOGIN -> envelope(describeUser());
                case "/admin/instance_info" -> envelope(Json.object("instance.timezone", catalog.zone.getId()));
                default -> envelope(BuildRoutes.handles(request)
                        ? new BuildRoutes(catalog, jobs, request, user).answer() : metadata());
            };
            finish("ok");
            return reply;
        }

        private ObjectNode metadata() {
            if (!"GET".equals(request.method)) {
                throw new HttpError(405, "KE-060100201", ": Request method '" + request.method + "' not supported");
            }
            if (!request.wantsEnvelope()) {
                throw new HttpError(406, "KE-060100201", ": Could not find acceptable representation");
            }
            return catalog.reading(new MetadataRoutes(catalog, faults, request, user)::answer);
        }

        private ObjectNode answer(QueryEngine.Answer failure) throws InterruptedException {
            if (request.header("User-Agent").isEmpty()) {
                throw HttpError.unknown("Required request header 'User-Agent' for method parameter type String is not"
                        + " present");
            }
            for (String key : List.of("sql", "project")) {
                if (!query.hasNonNull(key)) {
                    throw HttpError.missing(key);
                }
            }
            if (query.path("forced_to_index").asBoolean() && query.path("forcedToPushDown").asBoolean()) {
                throw new HttpError(500, "KE-020050001", "(Invalid Query Parameters):Cannot force the query to"
                        + " pushdown and index at the same time.");
            }
            if (query.hasNonNull("executeAs")) {
                throw new HttpError(500, "KE-010000003", "(Invalid Parameter):Configuration item"
                        + " \"kylin.query.query-with-execute-as\" is not enabled.");
            }
            String queryId = query.path("queryId").asText(UUID.randomUUID().toString());
            if (!queryId.matches("\\p{XDigit}+(-\\p{XDigit}+){4}")) {
                throw new HttpError(500, "KE-060100201", ": Invalid UUID string: " + queryId);
            }
            QueryEngine.Answer answer = failure != null ? failure : catalog.reading(this::compute);
            if (answer.error() == null && !answer.flags().contains("cached")) {
                holdBeforeSignature();
                signature = catalog.reading(() -> {
                    engine.keep(cacheKey, answer);
                    return ReplySignature.of(answer.realizations(), project, user);
                });
            }
            String outcome = Stream.of("stopped", "timeout", "refused").filter(answer.flags()::contains).findFirst()
                    .orElse(answer.error() == null ? "ok" : "error");
            finish(outcome, "error", answer.error(), "engine", answer.engine(),
                    "realizations", Objects.requireNonNullElse(answer.realizations(), List.of()),
                    "cached", answer.flags().contains("cached"),
                    "rows", answer.rows() == null ? 0 : answer.rows().size());
            return answer.toJson(queryId, System.currentTimeMillis() - arrived, signature);
        }

        private void holdBeforeSignature() throws InterruptedException {
            JsonNode late = fault("late_signature");
            if (late != null) {
                faults.hold(Json.text(query, "stopId"), late.path("seconds").asDouble(QUERY_TIMEOUT_SECONDS),
                        () -> finish("executed"));
            }
        }

        private QueryEngine.Answer compute() {
            project = user.checkQuery(catalog.project(Json.text(query, "project")));
            JsonNode exception = fault("exception");
            if (exception != null) {
                return QueryEngine.Answer.failed(exception.path("message").asText("Job aborted due to stage failure"));
            }
            if (strikes("refuse")) {
                return QueryEngine.Answer.failed("Refuse new big query", "refused");
            }
            if (strikes("timeout")) {
                return QueryEngine.Answer.failed(TIMEOUT, "timeout");
            }
            JsonNode miscomputed = fault("miscompute");
            cacheKey = miscomputed == null ? QueryEngine.cacheKey(query, project, user.name) : null;
            QueryEngine.Answer answer = engine.answer(query, project, cacheKey, miscomputed);
            if (answer.flags().contains("cached")) {
                signature = ReplySignature.of(answer.realizations(), project, user);
            }
            return answer;
        }

        /** Kylin 4 has no envelope, lists things as bare arrays, names cubes, and reports failure as HTTP 500. */
        private JsonNode asKylin4() throws InterruptedException {
            if ("query".equals(route)) {
                ObjectNode data = answer(null);
                if (data.hasNonNull("exceptionMessage")) {
                    throw new HttpError(500, "", Json.text(data, "exceptionMessage"));
                }
                return data.retain("columnMetas", "results", "isException", "exceptionMessage", "duration", "pushDown")
                        .put("cube", "CUBE[name=stand_in]").put("cuboidIds", "1");
            }
            if (!request.path.matches("/projects|/models|/cubes|/tables")) {
                throw new HttpError(404, "", "Not Found");
            }
            finish("ok");
            ArrayNode list = Json.MAPPER.createArrayNode();
            return catalog.reading(() -> list.addAll(catalog.projects.values().stream()
                    .flatMap(p -> "/projects".equals(request.path) ? Stream.of(p.name) : p.models.keySet().stream())
                    .map(name -> Json.object("name", name, "version", "4.0.0.0")).toList()));
        }

        private void reply(JsonNode reply) throws IOException {
            byte[] bytes = Json.MAPPER.writeValueAsBytes(reply);
            if (strikes("disconnect")) {
                finish("disconnect");
                throw new IOException("dropped on purpose");
            } else if (strikes("half_reply")) {
                finish("half_reply");
                request.sendHalf(bytes);
            } else {
                JsonNode garbage = fault("garbage");
                if (garbage != null) {
                    finish("garbage");
                    bytes = garbage.path("body").asText("<html>\0 not JSON").getBytes(StandardCharsets.UTF_8);
                }
                request.send(status, bytes);
            }
        }
    }

    private static ObjectNode envelope(Object data) {
        return Json.object("code", "000", "data", data, "msg", "");
    }
}
