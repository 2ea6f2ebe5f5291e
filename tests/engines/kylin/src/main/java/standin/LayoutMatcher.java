package standin;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.calcite.plan.RelOptUtil;
import org.apache.calcite.rel.core.Aggregate;
import org.apache.calcite.rel.core.AggregateCall;
import org.apache.calcite.rex.RexCall;
import org.apache.calcite.rex.RexInputRef;
import org.apache.calcite.rex.RexLiteral;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.rex.RexShuttle;
import org.apache.calcite.rex.RexUtil;
import org.apache.calcite.sql.SqlKind;
import org.apache.calcite.sql.type.SqlTypeName;
import org.apache.calcite.sql.type.SqlTypeUtil;
import org.apache.calcite.util.ImmutableBitSet;
import org.apache.calcite.util.Util;

/** Decides whether one layout can serve a context, and if so runs the context on it. */
final class LayoutMatcher {
    private static final double TOP_N_WEIGHT = 0.3;

    final Model.Layout layout;
    final LayoutReader reader;
    private final JoinMatcher.Match match;
    private final Settings settings;
    private final Expressions expressions;
    private final List<Aggregation.Call> calls = new ArrayList<>();
    private Aggregate aggregate;
    private List<RexNode> filters;
    /** The group keys, or the outputs of a context that does not aggregate. */
    private List<RexNode> keys;
    private double weight = 1;

    LayoutMatcher(JoinMatcher.Match match, Model.Layout layout, Settings settings, Expressions expressions) {
        this.match = match;
        this.layout = layout;
        this.settings = settings;
        this.expressions = expressions;
        this.reader = new LayoutReader(match.model(), layout);
    }

    /** `wanted` is null for a detail query; `sort` is the ordering just above the aggregate, if any. */
    boolean serves(Aggregate wanted, Planner.TopRows sort) {
        aggregate = wanted;
        if (layout.isTable() ? wanted != null && !settings.enabled("use-tableindex-answer-non-raw-query")
                : wanted == null) {
            return false;
        }
        for (Model.Member member : match.joined()) {
            Model.Link link = member.link();
            if (link != null && !link.flatten() && link.toMany() && !reader.derive(member)) {
                return false;
            }
        }
        filters = withStoredColumns(match.filters());
        keys = withStoredColumns(wanted == null ? match.outputs() : outputs(wanted.getGroupSet().asList()));
        if (wanted == null) {
            return provides(Context.concat(filters, keys))
                    || settings.enabled("use-tableindex-answer-select-star.enabled");
        }
        if (!useTopN(sort)) {
            for (AggregateCall call : wanted.getAggCallList()) {
                calls.add(serve(call, outputs(call.getArgList())));
            }
        }
        return !calls.contains(null) && provides(Context.concat(filters, keys));
    }

    /** A key stays swapped for the computed column of a model that was only tried, and then reads as 1. */
    void loseKeys(List<RexNode> computed) {
        keys = keys.stream().map(key -> computed.contains(key) && SqlTypeUtil.isNumeric(key.getType())
                ? aggregate.getCluster().getRexBuilder().makeLiteral(1, key.getType(), true) : key).toList();
    }

    List<Object[]> run(List<Model.Segment> segments) {
        List<Object[]> rows = Operators.filter(reader.read(segments, expressions), expressions.conjunction(filters));
        return aggregate == null ? Operators.map(rows, expressions.compile(keys))
                : Aggregation.run(aggregate, rows, expressions.compile(keys), calls);
    }

    double cost(Model.Segment first) {
        return weight * first.rows().getOrDefault(layout.id(), List.of()).size();
    }

    /** How early in the layout the first filtered column comes. */
    int filterPosition() {
        return RelOptUtil.InputFinder.bits(filters, null).asList().stream().mapToInt(layout.dimensions()::indexOf)
                .filter(position -> position >= 0).min().orElse(Integer.MAX_VALUE);
    }

    private List<RexNode> outputs(List<Integer> fields) {
        return fields.stream().map(match.outputs()::get).toList();
    }

    private boolean provides(List<RexNode> nodes) {
        return RelOptUtil.InputFinder.bits(nodes, null).asList().stream().allMatch(reader::provide);
    }

    /** The number of the column, plain or computed, that the expression equals; otherwise -1. */
    private int column(RexNode node) {
        return node instanceof RexInputRef ref ? ref.getIndex() : match.model().computed.stream()
                .filter(computed -> computed.expression().rex().equals(node)).mapToInt(Model.Computed::number)
                .findFirst().orElse(-1);
    }

    private List<RexNode> withStoredColumns(List<RexNode> nodes) {
        return new RexShuttle() {
            @Override
            public RexNode visitCall(RexCall call) {
                int column = column(call);
                return layout.dimensions().contains(column) ? new RexInputRef(column, call.getType())
                        : super.visitCall(call);
            }
        }.apply(nodes);
    }

    /** Return types play no part: the first measure with the function and the columns is taken. */
    private Model.Measure measure(String function, List<RexNode> args) {
        Set<Integer> columns = args.stream().map(this::column).collect(Collectors.toSet());
        return layout.measures().stream().filter(measure -> measure.function().equals(function)
                && Set.copyOf(measure.columns()).equals(columns)).findFirst().orElse(null);
    }

    private static Expr cell(Model.Measure measure) {
        return measure == null ? null : row -> row[measure.slot()];
    }

    /** Null if the layout cannot give the aggregate. */
    private Aggregation.Call serve(AggregateCall call, List<RexNode> args) {
        String function = Aggregation.function(call);
        if (layout.isTable() || "GROUPING".equals(function)) {
            return fromDimensions(call, args);
        }
        if ("SUM".equals(function)) {
            Expr term = partialSum(args.get(0));
            return term == null ? null : Aggregation.sum(call, term);
        }
        boolean allRows = "COUNT".equals(function)
                && args.stream().allMatch(a -> a instanceof RexLiteral l && !l.isNull());
        List<RexNode> measured = "PERCENTILE_APPROX".equals(function) ? args.subList(0, 1) : args;
        Model.Measure measure = measure(function, allRows ? List.of() : measured);
        if (measure == null && "COUNT".equals(function) && settings.enabled("replace-count-column-with-count-star")) {
            measure = measure("COUNT", List.of());
        }
        if (measure != null) {
            return merge(measure, args);
        }
        boolean distinctCase = "COUNT_DISTINCT".equals(function)
                && withStoredColumns(args).stream().anyMatch(arg -> arg.isA(SqlKind.CASE));
        if (distinctCase && !settings.enabled("convert-count-distinct-expression-enabled")) {
            return null;
        }
        return function.matches("MIN|MAX|COUNT_DISTINCT") ? fromDimensions(call, args) : null;
    }

    private Aggregation.Call fromDimensions(AggregateCall call, List<RexNode> args) {
        List<RexNode> stored = withStoredColumns(args);
        // Of a distinct count's several dimensions, Kylin reads only the first.
        List<RexNode> read = call.isDistinct() ? stored.subList(0, 1) : stored;
        return provides(stored) ? Aggregation.overValues(call, expressions.compile(read)) : null;
    }

    private Aggregation.Call merge(Model.Measure measure, List<RexNode> args) {
        if ("PERCENTILE_APPROX".equals(measure.function())) {
            return Aggregation.percentile(cell(measure), expressions.compile(args.get(1)));
        }
        return new Aggregation.Call(cell(measure), () -> switch (measure.function()) {
            case "COUNT" -> Accumulator.sum(0L);
            case "COUNT_DISTINCT" -> measure.returnType().startsWith("hllc")
                    ? new Accumulator.Gather(new HashSet<>(), values -> Sketches.hyperLogLog(values, measure.size()))
                    : Accumulator.distinct();
            default -> Accumulator.extreme("MAX".equals(measure.function()));
        });
    }

    /** What one stored row adds to SUM(term); null if the layout cannot tell. */
    private Expr partialSum(RexNode term) {
        Expr stored = cell(measure("SUM", List.of(term)));
        if (stored != null) {
            return stored;
        }
        if (RexUtil.isConstant(term)) {
            return times(cell(measure("COUNT", List.of())), expressions.constant(term));
        }
        if (!(term instanceof RexCall call)) {
            return null;
        }
        RexNode first = call.operands.get(0);
        SqlTypeName type = call.getType().getSqlTypeName();
        if (call.isA(SqlKind.CAST) && (type == SqlTypeName.DOUBLE
                || type == SqlTypeName.BIGINT && SqlTypeUtil.isIntType(first.getType()))) {
            return partialSum(first);
        }
        if (!settings.enabled("convert-sum-expression-enabled")) {
            return null;
        }
        if (call.isA(SqlKind.TIMES) && call.operands.stream().anyMatch(RexUtil::isConstant)) {
            int constant = RexUtil.isConstant(first) ? 0 : 1;
            Object factor = expressions.constant(call.operands.get(constant));
            return times(partialSum(call.operands.get(1 - constant)), factor);
        }
        return call.isA(SqlKind.CASE) ? partialSumOfCase(call.operands) : null;
    }

    private Expr partialSumOfCase(List<RexNode> operands) {
        if (operands.size() == 1) {
            return partialSum(operands.get(0));
        }
        List<RexNode> condition = withStoredColumns(operands.subList(0, 1));
        Expr then = partialSum(operands.get(1));
        Expr otherwise = partialSumOfCase(Util.skip(operands, 2));
        if (then == null || otherwise == null || !provides(condition)) {
            return null;
        }
        Expr test = expressions.conjunction(condition);
        return row -> (test.holds(row) ? then : otherwise).eval(row);
    }

    private static Expr times(Expr sum, Object factor) {
        return sum == null ? null : row -> sum.eval(row) instanceof Number n && factor instanceof Number by
                ? Values.decimal(n).multiply(Values.decimal(by)) : null;
    }

    /** Prefers a TOP_N measure, as Kylin does, when the query has just its shape. */
    private boolean useTopN(Planner.TopRows sort) {
        if (sort == null || aggregate.getAggCallList().size() != 1 || sort.field() != keys.size()) {
            return false;
        }
        AggregateCall call = aggregate.getAggCallList().get(0);
        Set<Integer> grouped = keys.stream().map(this::column).collect(Collectors.toSet());
        ImmutableBitSet filtered = RelOptUtil.InputFinder.bits(filters, null);
        for (Model.Measure measure : layout.measures()) {
            if ("TOP_N".equals(measure.function()) && "SUM".equals(Aggregation.function(call))
                    && measure.columns().get(0) == column(outputs(call.getArgList()).get(0))
                    && grouped.equals(Set.copyOf(Util.skip(measure.columns())))
                    && grouped.stream().noneMatch(filtered::get) && sort.count() <= measure.size()) {
                reader.expand(measure);
                calls.add(Aggregation.sum(call, cell(measure)));
                weight = TOP_N_WEIGHT;
                return true;
            }
        }
        return false;
    }
}
