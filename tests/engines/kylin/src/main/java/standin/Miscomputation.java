package standin;

import com.fasterxml.jackson.databind.JsonNode;
import java.math.BigDecimal;
import java.math.RoundingMode;
import java.time.LocalDate;
import java.time.LocalDateTime;
import org.apache.calcite.rex.RexCall;

/** The fault {@code miscompute}: one operator gives wrong results, as another release or Gluten might. */
final class Miscomputation {
    private Miscomputation() {
    }

    /** The fault is null while it is off. */
    static Expr apply(JsonNode fault, RexCall call, Expr right) {
        if (fault == null || !call.getOperator().getName().equalsIgnoreCase(fault.path("operator").asText())
                || !call.getType().getSqlTypeName().name().matches(fault.path("type").asText(".*"))) {
            return right;
        }
        return row -> spoil(right.eval(row));
    }

    private static Object spoil(Object value) {
        if (value instanceof BigDecimal number) {
            return number.setScale(2, RoundingMode.HALF_UP).setScale(number.scale(), RoundingMode.HALF_UP);
        }
        if (value instanceof Double number) {
            return (double) number.floatValue();
        }
        if (value instanceof Long number) {
            return number + 1;
        }
        if (value instanceof Boolean truth) {
            return !truth;
        }
        if (value instanceof LocalDate day) {
            return day.plusDays(1);
        }
        if (value instanceof LocalDateTime time) {
            return time.plusDays(1);
        }
        return value instanceof String text ? text + "?" : value;
    }
}
