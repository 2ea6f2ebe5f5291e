package standin;

import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import java.util.stream.Stream;
import org.apache.calcite.plan.RelOptUtil;
import org.apache.calcite.rel.RelNode;
import org.apache.calcite.rel.core.Filter;
import org.apache.calcite.rel.core.Join;
import org.apache.calcite.rel.core.JoinRelType;
import org.apache.calcite.rel.core.Project;
import org.apache.calcite.rel.core.TableScan;
import org.apache.calcite.rex.RexCall;
import org.apache.calcite.rex.RexInputRef;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.rex.RexShuttle;
import org.apache.calcite.sql.SqlKind;
import org.apache.calcite.sql.type.SqlTypeUtil;
import org.apache.calcite.util.ImmutableBitSet;

/**
 * A join tree of plain tables with its filters and output expressions: the part of a plan that one index must serve.
 * Columns are numbered through the tables in order.
 */
record Context(List<Scan> scans, List<Edge> edges, List<RexNode> filters, List<RexNode> outputs) {
    /** A table whose columns start at `offset`. */
    record Scan(Frontend.Relation relation, int offset) {
        int end() {
            return offset + relation.columns.size();
        }
    }

    /** A join between two of the tables; `residue` is what its condition has beyond the keys. */
    record Edge(boolean inner, List<Integer> leftKeys, List<Integer> rightKeys, List<RexNode> residue) {
        Edge shift(int by) {
            return new Edge(inner, leftKeys.stream().map(key -> key + by).toList(),
                    rightKeys.stream().map(key -> key + by).toList(), Context.shift(residue, by));
        }
    }

    /** Null if the plan has to be cut into smaller contexts. */
    static Context of(RelNode rel) {
        if (rel instanceof TableScan scan) {
            return new Context(List.of(new Scan(Frontend.Relation.of(scan), 0)), List.of(), List.of(),
                    List.copyOf(rel.getCluster().getRexBuilder().identityProjects(rel.getRowType())));
        }
        if (rel instanceof Join join) {
            return of(join);
        }
        if (!(rel instanceof Filter || rel instanceof Project project && !project.containsOver())) {
            return null;
        }
        Context input = of(rel.getInput(0));
        if (input == null) {
            return null;
        }
        if (rel instanceof Filter filter) {
            List<RexNode> terms = substitute(RelOptUtil.conjunctions(filter.getCondition()), input.outputs());
            return new Context(input.scans(), input.edges(), concat(input.filters(), terms), input.outputs());
        }
        return new Context(input.scans(), input.edges(), input.filters(),
                substitute(((Project) rel).getProjects(), input.outputs()));
    }

    private static Context of(Join join) {
        boolean inner = join.getJoinType() == JoinRelType.INNER;
        Context left = inner || join.getJoinType() == JoinRelType.LEFT ? of(join.getLeft()) : null;
        Context right = left == null ? null : of(join.getRight());
        if (right == null || left.table(0) == right.table(0) || !inner && (!right.filters().isEmpty()
                || !right.outputs().stream().allMatch(RexInputRef.class::isInstance))) {
            return null;
        }
        int width = left.scans().get(left.scans().size() - 1).end();
        List<RexNode> outputs = concat(left.outputs(), shift(right.outputs(), width));
        Edge edge = new Edge(inner, new ArrayList<>(), new ArrayList<>(), new ArrayList<>());
        for (RexNode written : substitute(RelOptUtil.conjunctions(join.getCondition()), outputs)) {
            RexNode term = withPlainKeys(written);
            ImmutableBitSet columns = RelOptUtil.InputFinder.bits(term);
            boolean spans = !columns.isEmpty() && columns.nth(0) < width && columns.length() > width;
            if (spans && isColumnEquality(term)) {
                edge.leftKeys().add(columns.nth(0));
                edge.rightKeys().add(columns.nth(1));
            } else if (spans && (term.isA(SqlKind.EQUALS) || term.isA(SqlKind.IS_NOT_DISTINCT_FROM))) {
                return null;
            } else {
                edge.residue().add(term);
            }
        }
        List<Scan> shifted = right.scans().stream().map(s -> new Scan(s.relation(), s.offset() + width)).toList();
        Context joined = new Context(concat(left.scans(), shifted),
                concat(concat(left.edges(), right.edges().stream().map(e -> e.shift(width)).toList()), List.of(edge)),
                concat(left.filters(), shift(right.filters(), width)), outputs);
        boolean twoTables = Stream.of(edge.leftKeys(), edge.rightKeys())
                .allMatch(keys -> keys.stream().map(joined::scanOf).distinct().count() == 1);
        return twoTables ? joined : null;
    }

    static RexNode withoutCast(RexNode node) {
        return node.isA(SqlKind.CAST) ? ((RexCall) node).operands.get(0) : node;
    }

    /** Kylin drops the cast with which Calcite widens one of two integer keys. */
    private static RexNode withPlainKeys(RexNode term) {
        if (!term.isA(SqlKind.EQUALS) || !(term instanceof RexCall call)) {
            return term;
        }
        List<RexNode> keys = call.operands.stream().map(Context::withoutCast).toList();
        return Stream.concat(keys.stream(), call.operands.stream())
                .allMatch(key -> SqlTypeUtil.isIntType(key.getType()))
                && keys.stream().allMatch(RexInputRef.class::isInstance) ? call.clone(call.getType(), keys) : term;
    }

    static boolean isColumnEquality(RexNode term) {
        return term.isA(SqlKind.EQUALS)
                && ((RexCall) withPlainKeys(term)).operands.stream().allMatch(RexInputRef.class::isInstance)
                && RelOptUtil.InputFinder.bits(term).cardinality() == 2;
    }

    Table table(int scan) {
        return scans.get(scan).relation().table;
    }

    int scanOf(int column) {
        int scan = 0;
        while (column >= scans.get(scan).end()) {
            scan++;
        }
        return scan;
    }

    static List<RexNode> mapColumns(List<RexNode> nodes, Function<RexInputRef, RexNode> replace) {
        return new RexShuttle() {
            @Override
            public RexNode visitInputRef(RexInputRef ref) {
                return replace.apply(ref);
            }
        }.apply(nodes);
    }

    private static List<RexNode> substitute(List<RexNode> nodes, List<RexNode> inputs) {
        return mapColumns(nodes, ref -> inputs.get(ref.getIndex()));
    }

    private static List<RexNode> shift(List<RexNode> nodes, int by) {
        return mapColumns(nodes, ref -> new RexInputRef(ref.getIndex() + by, ref.getType()));
    }

    static <T> List<T> concat(List<T> a, List<T> b) {
        return Stream.concat(a.stream(), b.stream()).toList();
    }
}
