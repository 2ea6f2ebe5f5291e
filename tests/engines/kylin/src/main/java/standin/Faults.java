package standin;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.TimeUnit;

/** The fault switches, and the waiting of the requests that they hold up. */
final class Faults {
    private static final Set<String> KINDS = Set.of("hang", "delay", "half_reply", "garbage", "http_500", "disconnect",
            "exception", "refuse", "timeout", "busy", "kylin4", "duplicate_pages", "endless_pages", "broken_model",
            "malformed_model", "oversized_model", "warning", "dimension_cap",
            "saml", "unhealthy", "no_projects", "stale_cache", "miscompute", "version", "late_signature");
    private static final Set<String> OF_METADATA = Set.of("duplicate_pages", "endless_pages", "broken_model",
            "malformed_model", "oversized_model", "saml", "unhealthy", "no_projects", "version");

    private final Map<String, ObjectNode> active = new HashMap<>();
    private final List<Waiter> waiters = new ArrayList<>();

    /** How a held request came to go on. */
    enum Wake { RELEASED, STOPPED, ELAPSED }

    /** A held request. */
    private static final class Waiter {
        private final String stopId;
        private Wake wake;

        Waiter(String stopId) {
            this.stopId = stopId;
        }
    }

    synchronized void set(ObjectNode fault) {
        String kind = fault.path("kind").asText();
        if (!KINDS.contains(kind)) {
            throw new Refusal("unknown fault " + kind + "; known are " + new TreeSet<>(KINDS));
        }
        if (!fault.hasNonNull("route")) {
            fault.put("route", OF_METADATA.contains(kind) || "kylin4".equals(kind) ? "all" : "query");
        }
        if (!fault.path("route").asText().matches("query|metadata|cancel|job|all")) {
            throw new Refusal("a fault's route is query, metadata, cancel, job or all");
        }
        active.put(kind, fault);
    }

    synchronized void clear() {
        active.clear();
        waiters.forEach(waiter -> waiter.wake = Wake.RELEASED);
        notifyAll();
    }

    /** The fault's options if it strikes this request, which uses up one of its times; otherwise null. */
    synchronized JsonNode take(String kind, String route, String subject) {
        ObjectNode fault = active.get(kind);
        if (fault == null || !List.of("all", route).contains(Json.text(fault, "route"))
                || !subject.contains(fault.path("matching").asText(""))) {
            return null;
        }
        int times = fault.path("times").asInt();
        if (times > 1) {
            fault.put("times", times - 1);
        } else if (times == 1) {
            active.remove(kind);
        }
        return fault;
    }

    Wake hold(String stopId, double seconds) throws InterruptedException {
        return hold(stopId, seconds, () -> { });
    }

    /** `held` runs once clearing the faults would release the request. */
    synchronized Wake hold(String stopId, double seconds, Runnable held) throws InterruptedException {
        Waiter waiter = new Waiter(stopId);
        waiters.add(waiter);
        held.run();
        long deadline = System.nanoTime() + (long) (seconds * 1e9);
        try {
            while (waiter.wake == null && deadline - System.nanoTime() > 0) {
                TimeUnit.NANOSECONDS.timedWait(this, deadline - System.nanoTime());
            }
        } finally {
            waiters.remove(waiter);
        }
        return waiter.wake == null ? Wake.ELAPSED : waiter.wake;
    }

    /** Whether a held query had this stop id. */
    synchronized boolean stop(String stopId) {
        List<Waiter> found = waiters.stream().filter(waiter -> stopId.equals(waiter.stopId)).toList();
        found.forEach(waiter -> waiter.wake = Wake.STOPPED);
        notifyAll();
        return !found.isEmpty();
    }
}
