package standin;

import com.fasterxml.jackson.databind.JsonNode;
import com.google.common.collect.Range;
import java.math.BigDecimal;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.ZoneId;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.IntPredicate;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.apache.calcite.rel.type.RelDataType;
import org.apache.calcite.rex.RexCall;
import org.apache.calcite.rex.RexInputRef;
import org.apache.calcite.rex.RexLiteral;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.rex.RexUnknownAs;
import org.apache.calcite.rex.RexUtil;
import org.apache.calcite.sql.SqlKind;
import org.apache.calcite.sql.fun.SqlLikeOperator;
import org.apache.calcite.sql.fun.SqlStdOperatorTable;
import org.apache.calcite.sql.type.SqlTypeName;
import org.apache.calcite.sql.type.SqlTypeUtil;
import org.apache.calcite.util.DateString;
import org.apache.calcite.util.NlsString;
import org.apache.calcite.util.Sarg;
import org.apache.calcite.util.TimestampString;

/** Compiles Calcite's expressions into closures that behave as Kylin's translation to Spark does. */
final class Expressions {
    private static final Object[] NO_ROW = {};

    private final ZoneId zone;
    private final boolean unescapeLiterals;
    private JsonNode miscomputed;
    private final boolean precisionLoss;

    Expressions(ZoneId zone, boolean unescapeLiterals, boolean precisionLoss) {
        this.zone = zone;
        this.unescapeLiterals = unescapeLiterals;
        this.precisionLoss = precisionLoss;
    }

    /** Takes the options of the fault {@code miscompute}, or null. */
    void miscompute(JsonNode fault) {
        miscomputed = fault;
    }

    List<Expr> compile(List<RexNode> nodes) {
        return nodes.stream().map(this::compile).toList();
    }

    Expr compile(RexNode node) {
        if (node instanceof RexInputRef ref) {
            int index = ref.getIndex();
            return row -> row[index];
        }
        if (RexUtil.isConstant(node)) {
            Object value = constant(node);
            return row -> value;
        }
        if (node instanceof RexCall call) {
            return Miscomputation.apply(miscomputed, call, call(call));
        }
        throw new Refusal("Unsupported expression " + node);
    }

    Expr conjunction(List<RexNode> nodes) {
        return logical(compile(nodes), false);
    }

    Object constant(RexNode node) {
        return node instanceof RexCall call ? fold(call) : literal((RexLiteral) node);
    }

    /** Calcite evaluates constants before Spark sees them, and in a few cases it answers differently. */
    private Object fold(RexCall call) {
        RelDataType type = call.getType();
        if ("CONCAT".equals(call.getOperator().getName())) {
            return call.operands.stream().map(this::constant).map(v -> v == null ? "null" : Values.text(v))
                    .collect(Collectors.joining());
        }
        if (call.isA(SqlKind.FLOOR) && call.operands.size() == 2 && "WEEK".equals(constant(call.operands.get(1)))) {
            LocalDateTime time = Dates.timestamp(constant(call.operands.get(0)));
            return time == null ? null : Values.cast(Dates.truncate("WEEK", time.plusDays(1)).minusDays(1), type);
        }
        Object value = call(call).eval(NO_ROW);
        if (call.isA(SqlKind.CAST) && value instanceof String text && type.getPrecision() > 0) {
            return Strings.substring(text, 1, type.getPrecision());
        }
        return value instanceof Double && SqlTypeUtil.isIntType(type) ? Values.cast(value, type) : value;
    }

    private Object literal(RexLiteral literal) {
        if (literal.isNull()) {
            return null;
        }
        SqlTypeName type = literal.getType().getSqlTypeName();
        if (SqlTypeName.INTERVAL_TYPES.contains(type)) {
            long amount = literal.getValueAs(Long.class);
            return SqlTypeName.YEAR_INTERVAL_TYPES.contains(type) ? amount : amount / 1000;
        }
        return switch (literal.getTypeName()) {
            case DATE -> value(literal.getValueAs(DateString.class), type);
            case TIMESTAMP -> value(literal.getValueAs(TimestampString.class), type);
            default -> value(literal.getValue(), type);
        };
    }

    /** The run-time form of a literal's value or of a search argument's bound. */
    Object value(Object raw, SqlTypeName type) {
        if (raw instanceof NlsString text) {
            return unescapeLiterals ? Strings.unescape(text.getValue()) : text.getValue();
        }
        if (raw instanceof BigDecimal number) {
            if (SqlTypeName.INT_TYPES.contains(type) && number.scale() <= 0) {
                return number.longValue();
            }
            return SqlTypeName.APPROX_TYPES.contains(type) ? (Object) number.doubleValue() : number;
        }
        if (raw instanceof DateString) {
            return LocalDate.parse(raw.toString());
        }
        if (raw instanceof TimestampString) {
            return Dates.timestamp(raw.toString());
        }
        return raw instanceof Boolean ? raw : raw.toString();
    }

    /** The ranges that a SEARCH call tests its first operand against. */
    List<Interval> intervals(RexCall search) {
        RexLiteral literal = (RexLiteral) search.operands.get(1);
        SqlTypeName type = literal.getType().getSqlTypeName();
        Sarg<?> sarg = literal.getValueAs(Sarg.class);
        List<Interval> intervals = new ArrayList<>();
        for (Range<?> range : sarg.rangeSet.asRanges()) {
            intervals.add(Interval.of(range, bound -> value(bound, type)));
        }
        return intervals;
    }

    private Expr call(RexCall call) {
        if (call.isA(SqlKind.SEARCH)) {
            return search(call);
        }
        List<Expr> args = compile(call.operands);
        Expr first = args.isEmpty() ? null : args.get(0);
        return switch (call.getKind()) {
            case AND -> logical(args, false);
            case OR -> logical(args, true);
            case NOT -> strict(args, a -> !(Boolean) a[0]);
            case IS_NULL -> row -> first.eval(row) == null;
            case IS_NOT_NULL -> row -> first.eval(row) != null;
            case IS_TRUE -> first::holds;
            case IS_NOT_TRUE -> row -> !first.holds(row);
            case IS_FALSE -> row -> Boolean.FALSE.equals(first.eval(row));
            case IS_NOT_FALSE -> row -> !Boolean.FALSE.equals(first.eval(row));
            case IS_NOT_DISTINCT_FROM ->
                    row -> Objects.equals(Values.key(first.eval(row)), Values.key(args.get(1).eval(row)));
            case EQUALS -> comparison(call, args, order -> order == 0);
            case NOT_EQUALS -> comparison(call, args, order -> order != 0);
            case LESS_THAN -> comparison(call, args, order -> order < 0);
            case LESS_THAN_OR_EQUAL -> comparison(call, args, order -> order <= 0);
            case GREATER_THAN -> comparison(call, args, order -> order > 0);
            case GREATER_THAN_OR_EQUAL -> comparison(call, args, order -> order >= 0);
            case CASE -> choice(args);
            case COALESCE -> coalesce(args);
            case CAST -> cast(call, first);
            case REINTERPRET, PLUS_PREFIX -> first;
            case MINUS_PREFIX -> strict(args, a -> Arithmetic.negate(a[0], call.getType().getSqlTypeName()));
            case PLUS, MINUS, TIMES, DIVIDE, MOD -> arithmetic(call, args);
            case LIKE -> like(call, args);
            default -> named(call, args);
        };
    }

    private Expr named(RexCall call, List<Expr> args) {
        return switch (call.getOperator().getName()) {
            case "IF" -> choice(args);
            case "IFNULL", "NVL" -> coalesce(args);
            case "ISNULL" -> row -> args.get(0).eval(row) == null;
            default -> strict(args, Functions.of(call, zone));
        };
    }

    private Expr cast(RexCall call, Expr operand) {
        RelDataType from = call.operands.get(0).getType();
        RelDataType to = call.getType();
        if (SqlTypeUtil.isInterval(to)) {
            return operand;
        }
        if (from.getSqlTypeName() == SqlTypeName.TIMESTAMP && SqlTypeUtil.isNumeric(to)) {
            return strict(List.of(operand), a -> Values.cast(Dates.seconds(a[0], zone), to));
        }
        return row -> Values.cast(operand.eval(row), to);
    }

    private static Expr strict(List<Expr> args, Expr function) {
        return row -> {
            Object[] values = Expr.evalAll(args, row);
            for (Object value : values) {
                if (value == null) {
                    return null;
                }
            }
            return function.eval(values);
        };
    }

    private static Expr logical(List<Expr> args, Boolean decisive) {
        Expr[] terms = args.toArray(Expr[]::new);
        return row -> {
            Boolean result = !decisive;
            for (Expr term : terms) {
                Object value = term.eval(row);
                if (decisive.equals(value)) {
                    return decisive;
                }
                if (value == null) {
                    result = null;
                }
            }
            return result;
        };
    }

    private static Expr choice(List<Expr> args) {
        return row -> {
            int at = 0;
            while (at + 1 < args.size() && !args.get(at).holds(row)) {
                at += 2;
            }
            return args.get(Math.min(at + 1, args.size() - 1)).eval(row);
        };
    }

    private static Expr coalesce(List<Expr> args) {
        return args.stream().reduce((first, second) -> row -> {
            Object value = first.eval(row);
            return value != null ? value : second.eval(row);
        }).orElseThrow();
    }

    private static Expr comparison(RexCall call, List<Expr> args, IntPredicate test) {
        boolean onDates = call.operands.stream().anyMatch(o -> o.getType().getSqlTypeName() == SqlTypeName.DATE);
        Expr left = onDates ? cutToDate(call.operands.get(0), args.get(0)) : args.get(0);
        Expr right = onDates ? cutToDate(call.operands.get(1), args.get(1)) : args.get(1);
        return row -> {
            Integer order = Values.compareCoercing(left.eval(row), right.eval(row));
            return order == null ? null : (Object) test.test(order);
        };
    }

    private static Expr cutToDate(RexNode operand, Expr compiled) {
        return operand instanceof RexInputRef ? compiled : row -> Dates.date(compiled.eval(row));
    }

    private Expr search(RexCall call) {
        Expr operand = compile(call.operands.get(0));
        List<Interval> intervals = intervals(call);
        RexUnknownAs nullAs = ((RexLiteral) call.operands.get(1)).getValueAs(Sarg.class).nullAs;
        Boolean ofNull = nullAs == RexUnknownAs.UNKNOWN ? null : (Boolean) (nullAs == RexUnknownAs.TRUE);
        return row -> {
            Object value = operand.eval(row);
            if (value == null) {
                return ofNull;
            }
            for (Interval interval : intervals) {
                if (interval.contains(value)) {
                    return true;
                }
            }
            return false;
        };
    }

    private Expr like(RexCall call, List<Expr> args) {
        String escape = args.size() > 2 ? (String) constant(call.operands.get(2)) : "\\";
        boolean negated = ((SqlLikeOperator) call.getOperator()).isNegated();
        Map<Object, Pattern> patterns = new HashMap<>();
        return strict(args, a -> negated != patterns.computeIfAbsent(a[1], p -> Strings.like((String) p, escape))
                .matcher(Values.text(a[0])).matches());
    }

    private Expr arithmetic(RexCall call, List<Expr> args) {
        if (SqlTypeUtil.isDatetime(call.getType())) {
            return shift(call, args);
        }
        if (SqlTypeUtil.isDatetime(call.operands.get(0).getType())) {
            boolean months = SqlTypeName.YEAR_INTERVAL_TYPES.contains(call.getType().getSqlTypeName());
            return strict(args, a -> months ? ChronoUnit.MONTHS.between(Dates.date(a[1]), Dates.date(a[0]))
                    : (Dates.seconds(a[0], zone) - Dates.seconds(a[1], zone)) * 1000);
        }
        if (call.getOperator() == SqlStdOperatorTable.DIVIDE_INTEGER) {
            return strict(args, a -> Values.toLong(Arithmetic.apply(call, a[0], a[1], precisionLoss)));
        }
        Expr left = args.get(0);
        Expr right = args.get(1);
        return row -> Arithmetic.apply(call, left.eval(row), right.eval(row), precisionLoss);
    }

    /** Adds an interval: months by Kylin's calendar, anything else as whole epoch seconds. */
    private Expr shift(RexCall call, List<Expr> args) {
        int at = SqlTypeUtil.isInterval(call.operands.get(0).getType()) ? 0 : 1;
        boolean months = SqlTypeName.YEAR_INTERVAL_TYPES.contains(call.operands.get(at).getType().getSqlTypeName());
        int sign = call.isA(SqlKind.MINUS) ? -1 : 1;
        return strict(args, a -> {
            long amount = sign * Values.toLong(a[at]);
            LocalDateTime from = Dates.timestamp(a[1 - at]);
            return Values.cast(months ? Dates.addMonthsKeepingEnd(from, amount)
                    : Dates.ofMillis((Dates.seconds(from, zone) + amount) * 1000, zone), call.getType());
        });
    }
}
