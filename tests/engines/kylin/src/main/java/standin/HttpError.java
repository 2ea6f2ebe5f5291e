package standin;

import com.fasterxml.jackson.databind.node.ObjectNode;

/** A failure that Kylin reports with an HTTP status and an error envelope. */
final class HttpError extends RuntimeException {
    private static final long serialVersionUID = 1;

    final int status;
    final String code;

    /** `text` follows the code directly, so it starts with a colon or a title in brackets. */
    HttpError(int status, String code, String text) {
        super(code == null ? text : code + text, null, false, false);
        this.status = status;
        this.code = code;
    }

    /** A failure that Spring reports itself, without Kylin's envelope. */
    static HttpError bare(int status, String text) {
        return new HttpError(status, null, text);
    }

    /** An exception that Kylin has no code for. */
    static HttpError unknown(String text) {
        return new HttpError(500, "KE-000000001", "(UNKNOWN ERRORCODE): " + text);
    }

    static HttpError noAccess() {
        return new HttpError(400, "KE-010024001", "(No access):The user doesn't have access.");
    }

    static HttpError missing(String parameter) {
        return new HttpError(400, "KE-010000003", "(Invalid Parameter):Required parameter '" + parameter
                + "' is not present");
    }

    ObjectNode toJson(String url) {
        if (code == null) {
            return Json.object("timestamp", System.currentTimeMillis(), "status", status, "error", getMessage(),
                    "path", url);
        }
        return Json.object("code", "999", "data", null, "msg", getMessage(), "stacktrace", getMessage(),
                "exception", getMessage(), "url", url, "suggestion", null, "error_code", code);
    }
}
