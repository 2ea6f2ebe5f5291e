package standin;

import java.util.List;
import java.util.Objects;
import java.util.function.IntFunction;
import org.apache.calcite.plan.RelOptUtil;
import org.apache.calcite.rel.RelNode;
import org.apache.calcite.rel.core.Filter;
import org.apache.calcite.rel.core.Join;
import org.apache.calcite.rel.core.Project;
import org.apache.calcite.rex.RexCall;
import org.apache.calcite.rex.RexInputRef;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.rex.RexUtil;
import org.apache.calcite.sql.SqlKind;
import org.apache.calcite.sql.type.SqlTypeUtil;

/**
 * The tests of columns in the filters above a node, by which Kylin prunes the segments beneath it. It follows a
 * column down by its position alone: through windows and limits, and from an aggregate to whatever its input has there.
 */
record OuterFilters(List<RexNode> terms) {
    static final OuterFilters NONE = new OuterFilters(List.of());

    /** The same for one of the node's inputs. */
    OuterFilters below(RelNode rel, RelNode input) {
        if (rel instanceof Project project) {
            return new OuterFilters(over(project.getProjects()));
        }
        List<RexNode> fields = List.copyOf(rel.getCluster().getRexBuilder().identityProjects(input.getRowType()));
        if (rel instanceof Join join && input != join.getLeft()) {
            int offset = join.getLeft().getRowType().getFieldCount();
            return join.getJoinType().generatesNullsOnRight() ? NONE
                    : new OuterFilters(map(field -> field < offset ? null : fields.get(field - offset)));
        }
        if (input != rel.getInput(0)) {
            return NONE;
        }
        List<RexNode> own = rel instanceof Filter filter ? RelOptUtil.conjunctions(filter.getCondition()) : List.of();
        return new OuterFilters(Context.concat(over(fields), own.stream().filter(OuterFilters::testsColumn).toList()));
    }

    /** The terms over these expressions, as far as they are plain columns. */
    List<RexNode> over(List<RexNode> fields) {
        return map(field -> field < fields.size() && fields.get(field) instanceof RexInputRef ? fields.get(field)
                : null);
    }

    private List<RexNode> map(IntFunction<RexNode> column) {
        return terms.stream().filter(term -> RelOptUtil.InputFinder.bits(term).asList().stream().map(column::apply)
                .allMatch(Objects::nonNull))
                .map(term -> Context.mapColumns(List.of(term), ref -> column.apply(ref.getIndex())).get(0)).toList();
    }

    private static boolean testsColumn(RexNode term) {
        if (!(term instanceof RexCall call)) {
            return false;
        }
        if (call.isA(List.of(SqlKind.AND, SqlKind.OR, SqlKind.NOT))) {
            return call.operands.stream().allMatch(OuterFilters::testsColumn);
        }
        return Context.withoutCast(call.operands.get(0)) instanceof RexInputRef
                && call.operands.stream().skip(1).allMatch(RexUtil::isConstant);
    }

    /** Whether a term has come to compare a date with a number. Kylin fails if that meets a test of the date. */
    static boolean isIllTyped(RexNode term) {
        return term instanceof RexCall call && (call.operands.stream().anyMatch(OuterFilters::isIllTyped)
                || call.operands.stream().anyMatch(operand -> SqlTypeUtil.isNumeric(operand.getType()))
                && !call.operands.stream().allMatch(operand -> SqlTypeUtil.isNumeric(operand.getType()))
                && !call.isA(SqlKind.CAST));
    }
}
