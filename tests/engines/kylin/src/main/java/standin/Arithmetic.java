package standin;

import java.math.BigDecimal;
import java.math.RoundingMode;
import org.apache.calcite.rel.type.RelDataType;
import org.apache.calcite.rex.RexCall;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.rex.RexUtil;
import org.apache.calcite.sql.SqlKind;
import org.apache.calcite.sql.type.SqlTypeName;

/** Spark's non-ANSI arithmetic: integers wrap and divide as doubles; overflow and a zero divisor give NULL. */
final class Arithmetic {
    private static final int MAX_DIGITS = 38;
    private static final int MIN_ADJUSTED_SCALE = 6;

    /** The digits of a decimal type. */
    record Digits(int precision, int scale) {
        int whole() {
            return precision - scale;
        }

        /** Gives up fraction digits, down to six, to keep the whole ones. */
        Digits adjusted() {
            if (precision <= MAX_DIGITS) {
                return this;
            }
            return new Digits(MAX_DIGITS, Math.max(MAX_DIGITS - whole(), Math.min(scale, MIN_ADJUSTED_SCALE)));
        }

        /** Without that, a quotient gives up as many whole digits as decimals, and the rest only whole ones. */
        Digits bounded(SqlKind op) {
            int decimals = Math.min(scale, MAX_DIGITS);
            int excess = Math.min(whole(), MAX_DIGITS) + decimals - MAX_DIGITS;
            return new Digits(Math.min(precision, MAX_DIGITS),
                    op == SqlKind.DIVIDE && excess > 0 ? decimals - excess / 2 - 1 : decimals);
        }

        static Digits of(SqlKind op, Digits a, Digits b, boolean precisionLoss) {
            int wider = Math.max(a.scale(), b.scale());
            int quotient = Math.max(MIN_ADJUSTED_SCALE, a.scale() + b.precision() + 1);
            Digits exact = switch (op) {
                case TIMES -> new Digits(a.precision() + b.precision() + 1, a.scale() + b.scale());
                case DIVIDE -> new Digits(a.whole() + b.scale() + quotient, quotient);
                case MOD -> new Digits(Math.min(a.whole(), b.whole()) + wider, wider);
                default -> new Digits(Math.max(a.whole(), b.whole()) + wider + 1, wider);
            };
            return precisionLoss ? exact.adjusted() : exact.bounded(op);
        }
    }

    private Arithmetic() {
    }

    static Object apply(RexCall call, Object left, Object right, boolean precisionLoss) {
        Number a = left instanceof Number n ? n : Values.toDouble(left);
        Number b = right instanceof Number n ? n : Values.toDouble(right);
        SqlKind op = call.getKind();
        if (a == null || b == null || (op == SqlKind.DIVIDE || op == SqlKind.MOD) && b.doubleValue() == 0) {
            return null;
        }
        if (a instanceof Long x && b instanceof Long y && op != SqlKind.DIVIDE) {
            return Values.wrap(integers(op, x, y), call.getType().getSqlTypeName());
        }
        if (Values.isFloating(a) || Values.isFloating(b) || a instanceof Long && b instanceof Long) {
            double result = doubles(op, a.doubleValue(), b.doubleValue());
            boolean single = op != SqlKind.DIVIDE && (a instanceof Float || a instanceof Long)
                    && (b instanceof Float || b instanceof Long);
            return single ? (Object) (float) result : (Object) result;
        }
        BigDecimal x = Values.decimal(a);
        BigDecimal y = Values.decimal(b);
        Digits type = Digits.of(op, digits(call.operands.get(0), x), digits(call.operands.get(1), y), precisionLoss);
        BigDecimal result = switch (op) {
            case PLUS -> x.add(y);
            case MINUS -> x.subtract(y);
            case TIMES -> x.multiply(y);
            case MOD -> x.remainder(y);
            default -> x.divide(y, type.scale(), RoundingMode.HALF_UP);
        };
        return Values.fit(result, type.precision(), type.scale());
    }

    private static Digits digits(RexNode operand, BigDecimal value) {
        RelDataType type = operand.getType();
        int declared = type.getSqlTypeName() == SqlTypeName.BIGINT ? 20 : type.getPrecision();
        int precision = Math.max(value.precision(), RexUtil.isConstant(operand) ? 0 : declared);
        return new Digits(Math.max(precision, value.scale()), value.scale());
    }

    private static long integers(SqlKind op, long a, long b) {
        return switch (op) {
            case PLUS -> a + b;
            case MINUS -> a - b;
            case TIMES -> a * b;
            default -> a % b;
        };
    }

    private static double doubles(SqlKind op, double a, double b) {
        return switch (op) {
            case PLUS -> a + b;
            case MINUS -> a - b;
            case TIMES -> a * b;
            case MOD -> a % b;
            default -> a / b;
        };
    }

    /** Adds two non-null terms of a sum. */
    static Number add(Number a, Number b) {
        if (a instanceof Long x && b instanceof Long y) {
            return x + y;
        }
        if (Values.isFloating(a) || Values.isFloating(b)) {
            return a.doubleValue() + b.doubleValue();
        }
        return Values.decimal(a).add(Values.decimal(b));
    }

    static Object negate(Object value, SqlTypeName type) {
        if (value instanceof Long l) {
            return Values.wrap(-l, type);
        }
        if (value instanceof Float f) {
            return -f;
        }
        return value instanceof BigDecimal d ? d.negate() : (Object) (-Values.toDouble(value));
    }

    static Object round(Number value, int places, RoundingMode mode) {
        if (Values.isFloating(value) && !Double.isFinite(value.doubleValue())) {
            return value;
        }
        BigDecimal rounded = Values.decimal(value).setScale(places, mode);
        if (value instanceof BigDecimal d) {
            return rounded.setScale(Math.max(0, Math.min(places, d.scale())), mode);
        }
        if (value instanceof Float) {
            return rounded.floatValue();
        }
        return value instanceof Long ? (Object) rounded.longValue() : (Object) rounded.doubleValue();
    }

    /** FLOOR or CEIL: decimals stay decimals and the rest become 64-bit integers. */
    static Object whole(Number value, RoundingMode mode) {
        if (Values.isFloating(value)) {
            double d = value.doubleValue();
            return (long) (mode == RoundingMode.FLOOR ? Math.floor(d) : Math.ceil(d));
        }
        return value instanceof BigDecimal d ? d.setScale(0, mode) : value;
    }
}
