package standin;

import com.fasterxml.jackson.databind.JsonNode;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Base64;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.UUID;

/** Users, their sessions, and the lock-out after failed logins. */
final class Accounts {
    private static final long[] LOCK_SECONDS = {0, 0, 30, 60, 300, 600, 1800, 86_400, 259_200, Integer.MAX_VALUE};
    private static final int MAX_SESSIONS = 10_000;

    private final String cookieName = (UUID.randomUUID().toString() + UUID.randomUUID()).replace("-", "");
    private final Map<String, Account> accounts = new TreeMap<>(String.CASE_INSENSITIVE_ORDER);
    private final Map<String, Account> sessions = new HashMap<>();
    private final String firstUser;
    private final String firstPassword;

    /** What a user may do in a project. Each includes those before it. */
    enum Permission { READ, OPERATION, MANAGEMENT, ADMINISTRATION }

    /** A user. Without a list of projects, it has its permission in all of them. */
    static final class Account {
        final String name;
        private final String password;
        private final List<String> projects;
        private final Permission permission;
        private final boolean dataQuery;
        private final boolean disabled;
        private final long granted = Clock.next();
        private int failures;
        private long lockedUntil;

        Account(JsonNode spec) {
            name = Json.text(spec, "user");
            password = Json.text(spec, "password");
            projects = spec.hasNonNull("projects") ? Json.strings(spec.path("projects")) : null;
            permission = Permission.valueOf(spec.path("permission").asText("ADMINISTRATION"));
            dataQuery = spec.path("data_query").asBoolean(true);
            disabled = spec.path("disabled").asBoolean();
        }

        boolean isSystemAdministrator() {
            return projects == null && permission == Permission.ADMINISTRATION;
        }

        /** The first part of a reply's signature. */
        String accessSignature(KylinProject project) {
            return permission == Permission.ADMINISTRATION ? "ADMIN" : project.name + ".u." + name + ";" + granted;
        }

        boolean mayRead(KylinProject project) {
            return projects == null || projects.contains(project.name);
        }

        KylinProject check(KylinProject project, Permission needed) {
            if (!mayRead(project) || permission.compareTo(needed) < 0) {
                throw HttpError.noAccess();
            }
            return project;
        }

        KylinProject checkQuery(KylinProject project) {
            if (!dataQuery) {
                throw HttpError.noAccess();
            }
            return check(project, Permission.READ);
        }
    }

    Accounts(String user, String password) {
        this.firstUser = user;
        this.firstPassword = password;
        reset();
    }

    synchronized void reset() {
        accounts.clear();
        set(Json.object("user", firstUser, "password", firstPassword));
    }

    /** Also ends the account's sessions. */
    synchronized void set(JsonNode spec) {
        Account account = new Account(spec);
        accounts.put(account.name, account);
        endSessions(account.name);
    }

    synchronized void endSessions(String user) {
        sessions.values().removeIf(account -> account.name.equalsIgnoreCase(user));
    }

    /** The account of the request's session cookie, or null. */
    synchronized Account session(Request request) {
        return Arrays.stream(request.header("Cookie").split(";\\s*")).map(sessions::get).filter(Objects::nonNull)
                .findFirst().orElse(null);
    }

    /** The user and password of a Basic header; empty if there is none. */
    static List<String> credentials(Request request) {
        String header = request.header("Authorization");
        try {
            byte[] pair = Base64.getDecoder().decode(header.startsWith("Basic ") ? header.substring(6) : "");
            List<String> parts = List.of(new String(pair, StandardCharsets.UTF_8).split(":", 2));
            return parts.size() == 2 ? parts : List.of();
        } catch (IllegalArgumentException e) {
            return List.of();
        }
    }

    /** Accepts a session, or checks the password and opens one. Null for a request with neither. */
    synchronized Account login(Request request) {
        List<String> given = credentials(request);
        Account known = session(request);
        if (known != null && (given.isEmpty() || known.name.equalsIgnoreCase(given.get(0)))) {
            return known;
        }
        if (given.isEmpty()) {
            return null;
        }
        Account account = accounts.get(given.get(0));
        long now = System.currentTimeMillis();
        if (account != null && now < account.lockedUntil) {
            throw new HttpError(400, "KE-010003005", "(User Locked):For security concern, account " + account.name
                    + " has been locked.");
        }
        if (account != null && account.disabled) {
            throw new HttpError(401, "KE-010003008", "(Login Failed):This user is disabled. Please contact admin.");
        }
        if (account == null || !account.password.equals(given.get(1))) {
            if (account != null) {
                account.lockedUntil = now + 1000 * LOCK_SECONDS[Math.min(account.failures++, LOCK_SECONDS.length - 1)];
            }
            throw new HttpError(401, "KE-010003208", ": Invalid username or password. Please check and try again.");
        }
        account.failures = 0;
        if (sessions.size() >= MAX_SESSIONS) {
            sessions.clear();
        }
        sessions.put(setCookie(request), account);
        return account;
    }

    /** A request that is turned away for want of a login gets one too, which stands for nobody. */
    String setCookie(Request request) {
        String cookie = cookieName + "=" + UUID.randomUUID();
        request.setHeader("Set-Cookie", cookie + "; Path=/kylin; HttpOnly");
        return cookie;
    }
}
