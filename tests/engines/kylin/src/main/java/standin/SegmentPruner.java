package standin;

import java.time.ZoneId;
import java.util.List;
import org.apache.calcite.plan.RelOptUtil;
import org.apache.calcite.rex.RexCall;
import org.apache.calcite.rex.RexInputRef;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.rex.RexUtil;
import org.apache.calcite.sql.SqlKind;

/** Decides which segments a filter can touch. Nothing here asks whether they cover it. */
final class SegmentPruner {
    private static final int MAX_CONJUNCTS = 300;

    private final Model model;
    private final List<RexNode> filters;
    private final Expressions expressions;

    SegmentPruner(Model model, List<RexNode> filters, Expressions expressions) {
        this.model = model;
        this.filters = filters;
        this.expressions = expressions;
    }

    /** Null if the filter selects a multi-partition value that one of the remaining segments has not built. */
    List<Model.Segment> prune(Settings settings, ZoneId zone) {
        List<Model.Segment> segments = model.queryableSegments();
        if (!settings.disabled("heterogeneous-segment-enabled")
                && filters.size() <= settings.number("kylin.query.filter-condition-count", MAX_CONJUNCTS)) {
            segments = segments.stream().filter(segment -> segment.isFull() || filters.stream().allMatch(
                    term -> mayHold(term, model.partitionRange(segment.start(), segment.end(), zone)))).toList();
        }
        List<RexNode> onPartitions = filters.stream().filter(term -> !RexUtil.isConstant(term)
                && model.multiPartitionColumns.containsAll(RelOptUtil.InputFinder.bits(term).asList())).toList();
        if (onPartitions.isEmpty()) {
            return segments;
        }
        Expr wanted = expressions.conjunction(onPartitions);
        List<List<String>> selected = model.partitionValues.stream()
                .filter(values -> wanted.holds(model.partitionRow(values))).toList();
        if (selected.isEmpty()) {
            return List.of();
        }
        return segments.stream().allMatch(segment -> segment.partitions().containsAll(selected)) ? segments : null;
    }

    private boolean mayHold(RexNode term, Interval range) {
        if (!(term instanceof RexCall call)) {
            return true;
        }
        List<RexNode> operands = call.operands;
        return switch (call.getKind()) {
            case AND -> operands.stream().allMatch(operand -> mayHold(operand, range));
            case OR -> operands.stream().anyMatch(operand -> mayHold(operand, range));
            case IS_NULL -> !isPartitionColumn(operands.get(0));
            case SEARCH -> !isPartitionColumn(operands.get(0))
                    || expressions.intervals(call).stream().anyMatch(range::overlaps);
            case EQUALS, LESS_THAN, LESS_THAN_OR_EQUAL, GREATER_THAN, GREATER_THAN_OR_EQUAL ->
                    mayCompare(operands.get(0), call.getKind(), operands.get(1), range)
                            && mayCompare(operands.get(1), call.getKind().reverse(), operands.get(0), range);
            default -> true;
        };
    }

    private boolean mayCompare(RexNode column, SqlKind kind, RexNode other, Interval range) {
        if (!isPartitionColumn(column) || !RexUtil.isConstant(other)) {
            return true;
        }
        Object value = expressions.constant(other);
        return value != null && range.overlaps(switch (kind) {
            case EQUALS -> new Interval(value, true, value, true);
            case LESS_THAN, LESS_THAN_OR_EQUAL -> new Interval(null, false, value, kind != SqlKind.LESS_THAN);
            default -> new Interval(value, kind != SqlKind.GREATER_THAN, null, false);
        });
    }

    /** Kylin overlooks a cast. */
    private boolean isPartitionColumn(RexNode node) {
        return Context.withoutCast(node) instanceof RexInputRef ref && ref.getIndex() == model.partitionColumn;
    }
}
