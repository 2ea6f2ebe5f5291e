package standin;

import java.util.List;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** A statement after the rewrites that Kylin applies to its text, and the models that its hint names. */
record QueryText(String sql, List<String> priorities) {
    // A hint reaches to the last end of a comment on its line.
    private static final Pattern QUOTED_OR_COMMENT =
            Pattern.compile("'[^']*+'|\"[^\"]*+\"|(--[^\\n]*+|/\\*\\+[^\\n]*\\*/|/\\*.*?\\*/)", Pattern.DOTALL);
    private static final Pattern HINT = pattern("/\\*\\+\\s*MODEL_PRIORITY\\s*\\(([^)]*)\\)");
    private static final Pattern WORD_BREAK = Pattern.compile("[\\p{P}&&[^._'\"`]]|\\s+");
    private static final Pattern SELECT_STAR = pattern("^select\\s+\\*");
    private static final Pattern QUERY = pattern("^[\\s(]*(select|with|explain)\\b");
    // The next four apply to the whole text, string literals and quoted names included.
    private static final Pattern SUM_OF_CONVERT = pattern(
            "\\s*SUM\\s*\\(\\s*\\{\\s*fn\\s+convert\\s*\\(\\s*([^\\s,]+)\\s*,\\s*(SQL_)?DOUBLE\\s*\\)\\s*}\\s*\\)");
    private static final Pattern ESCAPED_EXTRACT = pattern("\\{\\s*fn\\s+(EXTRACT\\(.*?\\))\\s*}");
    private static final Pattern SUM_OF_NUMBER = pattern("\\s*\\bSUM\\s*\\(\\s*(-?\\d+(\\.\\d+)?)\\s*\\)\\s*");
    private static final Pattern INTERVAL_OF_FLOOR =
            pattern("\\b(interval\\s+)floor\\((\\d+)[\\d.]*\\)(?=\\s+(second|minute|hour|day|month|year))");

    private static Pattern pattern(String regex) {
        return Pattern.compile(regex, Pattern.CASE_INSENSITIVE);
    }

    static QueryText of(String original, int limit, int offset, Settings settings) {
        Matcher hint = HINT.matcher(original);
        List<String> priorities = hint.find() ? List.of(hint.group(1).strip().toLowerCase(Locale.ROOT)
                .split("\\s*,\\s*")) : List.of();
        String sql = QUOTED_OR_COMMENT.matcher(original).replaceAll(m -> m.group(1) == null ? "$0" : " ")
                .replace('\r', ' ').strip();
        while (sql.endsWith(";")) {
            sql = sql.substring(0, sql.length() - 1).strip();
        }
        if (!QUERY.matcher(sql).find()) {
            throw new Refusal("This SQL is not supported at the moment. Please try a different SQL.");
        }
        sql = SUM_OF_CONVERT.matcher(appendLimit(sql, limit, offset, settings)).replaceAll(" SUM($1)");
        sql = ESCAPED_EXTRACT.matcher(sql).replaceAll("$1");
        sql = SUM_OF_NUMBER.matcher(sql).replaceAll(m -> "1".equals(m.group(1)) ? " COUNT(1) " : " $1 * COUNT(1) ");
        return new QueryText(INTERVAL_OF_FLOOR.matcher(sql).replaceAll("$1'$2'"), priorities);
    }

    private static String appendLimit(String sql, int requested, int offset, Settings settings) {
        int most = settings.number("kylin.query.max-result-rows", 0);
        int limit = most > 0 && (requested <= 0 || most < requested) ? most : requested;
        if (limit <= 0 && SELECT_STAR.matcher(sql).find()) {
            limit = settings.number("kylin.query.force-limit", -1);
        }
        if (limit <= 0 && offset <= 0) {
            return sql;
        }
        List<String> words = List.of(WORD_BREAK.split(sql.toLowerCase(Locale.ROOT)));
        return sql + (limit > 0 && !words.contains("limit") ? "\nLIMIT " + limit : "")
                + (offset > 0 && !words.contains("offset") ? "\nOFFSET " + offset : "");
    }

    boolean isSelectStar() {
        return SELECT_STAR.matcher(sql).find();
    }
}
