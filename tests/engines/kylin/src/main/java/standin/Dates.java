package standin;

import java.math.BigDecimal;
import java.sql.Timestamp;
import java.text.SimpleDateFormat;
import java.time.DateTimeException;
import java.time.DayOfWeek;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.ZoneId;
import java.time.format.DateTimeFormatter;
import java.time.format.DateTimeFormatterBuilder;
import java.time.format.ResolverStyle;
import java.time.temporal.ChronoField;
import java.time.temporal.ChronoUnit;
import java.time.temporal.IsoFields;
import java.time.temporal.TemporalAccessor;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Spark's calendar functions. Timestamps are wall-clock times in the server's zone. */
final class Dates {
    private static final Pattern TEXT = Pattern.compile(
            "(\\d{4})(?:-(\\d\\d?)(?:-(\\d\\d?)(?:[ T](\\d\\d?)(?::(\\d\\d?)(?::(\\d\\d?)(\\.\\d{1,9})?)?)?)?)?)?");
    private static final DateTimeFormatter TIMESTAMP = new DateTimeFormatterBuilder()
            .appendPattern("uuuu-MM-dd HH:mm:ss").appendFraction(ChronoField.NANO_OF_SECOND, 0, 6, true).toFormatter();
    private static final Map<String, DateTimeFormatter> PATTERNS = new ConcurrentHashMap<>();
    private static final int MAX_PATTERNS = 1000;
    private static final int LAST_JULIAN_YEAR = 1582;
    private static final LocalDate FIRST_GREGORIAN_DAY = LocalDate.parse("1582-10-15");
    private static final int SKIPPED_DAYS = 10;

    private Dates() {
    }

    static boolean isTemporal(Object value) {
        return value instanceof LocalDate || value instanceof LocalDateTime;
    }

    static LocalDate date(Object value) {
        if (value instanceof LocalDate d) {
            return d;
        }
        LocalDateTime time = timestamp(value);
        return time == null ? null : time.toLocalDate();
    }

    static LocalDateTime timestamp(Object value) {
        if (value instanceof LocalDate d) {
            return d.atStartOfDay();
        }
        if (value instanceof LocalDateTime t) {
            return t;
        }
        Matcher m = TEXT.matcher(value instanceof String s ? s.strip() : "");
        if (!m.matches()) {
            return null;
        }
        int nanos = m.group(7) == null ? 0 : new BigDecimal(m.group(7)).movePointRight(9).intValue();
        try {
            return LocalDateTime.of(part(m, 1, 0), part(m, 2, 1), part(m, 3, 1), part(m, 4, 0), part(m, 5, 0),
                    part(m, 6, 0), nanos);
        } catch (DateTimeException e) {
            return null;
        }
    }

    private static int part(Matcher m, int group, int absent) {
        return m.group(group) == null ? absent : Integer.parseInt(m.group(group));
    }

    static String text(LocalDateTime time) {
        return TIMESTAMP.format(time);
    }

    /** A value as a build keeps it: a day or a time that does not exist for Kylin moves forward. */
    static Object stored(Object value, ZoneId zone) {
        if (value instanceof LocalDateTime time) {
            return time.with((LocalDate) stored(time.toLocalDate(), zone)).atZone(zone).toLocalDateTime();
        }
        boolean skipped = value instanceof LocalDate day && day.isBefore(FIRST_GREGORIAN_DAY)
                && !day.isBefore(FIRST_GREGORIAN_DAY.minusDays(SKIPPED_DAYS));
        return skipped ? FIRST_GREGORIAN_DAY : value;
    }

    static long seconds(Object value, ZoneId zone) {
        return timestamp(value).atZone(zone).toEpochSecond();
    }

    static LocalDateTime ofMillis(long millis, ZoneId zone) {
        return LocalDateTime.ofInstant(Instant.ofEpochMilli(millis), zone);
    }

    /** Kylin's own month arithmetic, in which the last day of a month stays the last day. */
    static LocalDateTime addMonthsKeepingEnd(LocalDateTime time, long months) {
        LocalDateTime moved = time.plusMonths(months);
        boolean last = time.getDayOfMonth() == time.toLocalDate().lengthOfMonth();
        return last ? moved.withDayOfMonth(moved.toLocalDate().lengthOfMonth()) : moved;
    }

    static long extract(String unit, LocalDateTime time) {
        return switch (unit) {
            case "YEAR" -> time.getYear();
            case "QUARTER" -> time.get(IsoFields.QUARTER_OF_YEAR);
            case "MONTH" -> time.getMonthValue();
            case "WEEK" -> time.get(IsoFields.WEEK_OF_WEEK_BASED_YEAR);
            case "DOY" -> time.getDayOfYear();
            case "DAY" -> time.getDayOfMonth();
            case "DOW" -> time.getDayOfWeek().getValue() % 7 + 1;
            case "HOUR" -> time.getHour();
            case "MINUTE" -> time.getMinute();
            case "SECOND" -> time.getSecond();
            default -> throw new Refusal("Unsupported function " + unit);
        };
    }

    /** Null for an unknown unit. */
    static LocalDateTime truncate(String unit, LocalDateTime time) {
        LocalDateTime day = time.truncatedTo(ChronoUnit.DAYS);
        return switch (unit.toUpperCase(Locale.ROOT)) {
            case "YEAR", "YYYY", "YY" -> day.withDayOfYear(1);
            case "QUARTER" -> day.with(IsoFields.DAY_OF_QUARTER, 1);
            case "MONTH", "MM", "MON" -> day.withDayOfMonth(1);
            case "WEEK" -> day.with(DayOfWeek.MONDAY);
            case "DAY", "DD" -> day;
            case "HOUR" -> time.truncatedTo(ChronoUnit.HOURS);
            case "MINUTE" -> time.truncatedTo(ChronoUnit.MINUTES);
            case "SECOND" -> time.truncatedTo(ChronoUnit.SECONDS);
            default -> null;
        };
    }

    static LocalDateTime ceil(String unit, LocalDateTime time) {
        LocalDateTime floor = truncate(unit, time);
        if (floor == null || floor.equals(time)) {
            return floor;
        }
        return "QUARTER".equals(unit) ? floor.plusMonths(3) : floor.plus(1, ChronoUnit.valueOf(unit + "S"));
    }

    static String format(LocalDateTime time, String pattern) {
        if (time.getYear() > LAST_JULIAN_YEAR) {
            return formatter(pattern).format(time);
        }
        // The old formatter keeps the year, month and day, and takes them for those of the Julian calendar.
        return new SimpleDateFormat(pattern, Locale.US).format(Timestamp.valueOf(time));
    }

    /** Null if the text does not fit the pattern. */
    static LocalDateTime parse(String text, String pattern) {
        try {
            TemporalAccessor parsed = formatter(pattern).parse(text);
            return LocalDateTime.of(field(parsed, ChronoField.YEAR, 1970), field(parsed, ChronoField.MONTH_OF_YEAR, 1),
                    field(parsed, ChronoField.DAY_OF_MONTH, 1), field(parsed, ChronoField.HOUR_OF_DAY, 0),
                    field(parsed, ChronoField.MINUTE_OF_HOUR, 0), field(parsed, ChronoField.SECOND_OF_MINUTE, 0),
                    field(parsed, ChronoField.NANO_OF_SECOND, 0));
        } catch (DateTimeException e) {
            return null;
        }
    }

    private static int field(TemporalAccessor parsed, ChronoField field, int absent) {
        return parsed.isSupported(field) ? parsed.get(field) : absent;
    }

    private static DateTimeFormatter formatter(String pattern) {
        if (PATTERNS.size() > MAX_PATTERNS) {
            PATTERNS.clear();
        }
        return PATTERNS.computeIfAbsent(pattern, Dates::compile);
    }

    private static DateTimeFormatter compile(String pattern) {
        // Odd pieces are quoted text. Strict parsing needs the proleptic year, u, in place of y.
        String[] pieces = pattern.split("'", -1);
        for (int i = 0; i < pieces.length; i += 2) {
            if (pieces[i].matches(".*[YWwuec].*")) {
                throw new Refusal("All week-based patterns are unsupported since Spark 3.0, detected in " + pattern);
            }
            pieces[i] = pieces[i].replace('y', 'u');
        }
        return DateTimeFormatter.ofPattern(String.join("'", pieces), Locale.US).withResolverStyle(ResolverStyle.STRICT);
    }
}
