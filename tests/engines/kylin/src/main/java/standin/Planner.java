package standin;

import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.Function;
import java.util.function.Supplier;
import org.apache.calcite.plan.RelOptUtil;
import org.apache.calcite.rel.RelFieldCollation;
import org.apache.calcite.rel.RelNode;
import org.apache.calcite.rel.core.Aggregate;
import org.apache.calcite.rel.core.Filter;
import org.apache.calcite.rel.core.Join;
import org.apache.calcite.rel.core.Project;
import org.apache.calcite.rel.core.Sort;
import org.apache.calcite.rel.core.TableScan;
import org.apache.calcite.rex.RexInputRef;
import org.apache.calcite.rex.RexLiteral;
import org.apache.calcite.rex.RexUtil;

/** Cuts a plan into contexts and binds each to an index or a snapshot. The rest runs as on Spark. */
final class Planner {
    private static final int MAX_CUTS = 10;

    final List<ObjectNode> realizations = new ArrayList<>();
    boolean vacant;
    /** Kylin returns no rows at all once a context that does not aggregate has no segment to read. */
    boolean skipsData;
    private final Chooser chooser;
    private final Expressions expressions;
    private final Operators operators;
    private int cuts;

    /** The largest `count` rows by one field. */
    record TopRows(int field, int count) {
    }

    /** No index serves one of the plan's contexts. */
    static final class Miss extends RuntimeException {
        private static final long serialVersionUID = 1;

        Miss(String message) {
            super(message, null, false, false);
        }
    }

    Planner(Chooser chooser, Expressions expressions) {
        this.chooser = chooser;
        this.expressions = expressions;
        this.operators = new Operators(expressions);
    }

    /** Matches now, and reads when the result is asked for. */
    Supplier<List<Object[]>> bind(RelNode rel) {
        return bind(rel, null, false, OuterFilters.NONE);
    }

    private Supplier<List<Object[]>> bind(RelNode rel, TopRows sort, boolean limitedBelowAggregate,
            OuterFilters outer) {
        Aggregate aggregate = rel instanceof Aggregate a ? a : null;
        Context context = Context.of(aggregate == null ? rel : aggregate.getInput());
        if (context == null) {
            boolean limited = rel.getInputs().size() == 1 && (limitedBelowAggregate || aggregate != null
                    && hasLimit(aggregate.getInput()));
            return above(rel, input -> bind(input, sortBelow(rel, sort), limited && !(input instanceof Aggregate),
                    outer.below(rel, input)));
        }
        Table alone = context.scans().size() == 1 && context.table(0).snapshot != null ? context.table(0) : null;
        List<JoinMatcher.Match> models = chooser.models(context);
        Chooser.Candidate chosen = limitedBelowAggregate || alone != null && aggregate == null ? null
                : chooser.choose(models, aggregate, sort, outer);
        if (chosen != null) {
            return fromIndex(rel, chosen);
        }
        if (alone != null && RelOptUtil.InputFinder.bits(Context.concat(context.filters(), context.outputs()), null)
                .length() <= alone.columns.size()) {
            realizations.add(snapshot(alone));
            return () -> direct(rel, table -> table.snapshot);
        }
        Miss miss = new Miss((models.isEmpty() ? "No model" : "No realization") + " found for OlapContext, "
                + describe(context, aggregate));
        if (context.scans().size() == 1) {
            throw miss;
        }
        if (++cuts > MAX_CUTS) {
            throw new Miss("too many unmatched joins in this query, please check it or create"
                    + " corresponding realization.");
        }
        try {
            return cutAtJoin(rel);
        } catch (Miss smaller) {
            throw cuts > MAX_CUTS ? smaller : miss;
        }
    }

    /** Runs a plan over whole tables. */
    List<Object[]> direct(RelNode rel, Function<Table, List<Object[]>> tables) {
        if (rel instanceof TableScan scan) {
            int width = scan.getRowType().getFieldCount();
            return tables.apply(Frontend.Relation.of(scan).table).stream().map(r -> Arrays.copyOf(r, width)).toList();
        }
        return operators.run(rel, rel.getInputs().stream().map(input -> direct(input, tables)).toList());
    }

    private Supplier<List<Object[]>> cutAtJoin(RelNode rel) {
        return above(rel, rel instanceof Join ? this::bind : this::cutAtJoin);
    }

    private Supplier<List<Object[]>> above(RelNode rel, Function<RelNode, Supplier<List<Object[]>>> bindInput) {
        List<Supplier<List<Object[]>>> inputs = rel.getInputs().stream().map(bindInput).toList();
        return () -> operators.run(rel, inputs.stream().map(Supplier::get).toList());
    }

    private Supplier<List<Object[]>> fromIndex(RelNode rel, Chooser.Candidate chosen) {
        Model model = chosen.match().model();
        LayoutMatcher layout = chosen.layout();
        long refreshed = model.segments.stream().mapToLong(Model.Segment::built).max().orElse(0);
        if (layout == null || chosen.isVacant()) {
            vacant |= chosen.isVacant();
            skipsData |= !(rel instanceof Aggregate);
            realizations.add(realization(model.uuid, model.name, null, null, List.of(), refreshed,
                    chosen.match().partial()));
            return () -> direct(rel, table -> List.of());
        }
        boolean conflict = chosen.pruning().size() > 1 && Frontend.simplifier(rel.getCluster().getRexBuilder())
                .simplifyUnknownAsFalse(RexUtil.composeConjunction(rel.getCluster().getRexBuilder(),
                        chosen.pruning())).isAlwaysFalse();
        String type = layout.layout.isTable() ? "Table Index" : "Agg Index";
        realizations.add(realization(model.uuid, model.name, conflict ? null : layout.layout.id(),
                conflict ? "Filter Conflict" : type, List.of(), refreshed, chosen.match().partial()));
        if (conflict) {
            return () -> layout.run(List.of());
        }
        layout.reader.lacking().forEach(table -> realizations.add(snapshot(table)));
        return () -> layout.run(chosen.segments());
    }

    private static ObjectNode snapshot(Table table) {
        return realization("null", table.identity(), null, "Table Snapshot", List.of(table.identity()),
                table.snapshotTime, false);
    }

    private static ObjectNode realization(String modelId, String alias, Long layoutId, String type,
            List<String> lookupTables, long refreshed, boolean partial) {
        return Json.object("modelId", modelId, "modelAlias", alias, "layoutId", layoutId, "type", type,
                "storageType", 1, "lookupTables", lookupTables, "lastDataRefreshTime", refreshed, "valid", true,
                "layoutExist", true, "streamingLayout", false, "partialMatchModel", partial, "loadingData", false,
                "buildingIndex", false);
    }

    private static boolean hasLimit(RelNode rel) {
        return rel instanceof Sort sort && sort.fetch != null
                || (rel instanceof Project || rel instanceof Filter) && hasLimit(rel.getInput(0));
    }

    /** Carries a descending ORDER BY ... LIMIT down through projections. */
    private static TopRows sortBelow(RelNode rel, TopRows above) {
        if (rel instanceof Sort sort && sort.fetch != null && sort.getCollation().getKeys().size() == 1) {
            RelFieldCollation key = sort.getCollation().getFieldCollations().get(0);
            return key.direction.isDescending() ? new TopRows(key.getFieldIndex(), RexLiteral.intValue(sort.fetch))
                    : null;
        }
        if (above != null && rel instanceof Project project
                && project.getProjects().get(above.field()) instanceof RexInputRef ref) {
            return new TopRows(ref.getIndex(), above.count());
        }
        return null;
    }

    private static String describe(Context context, Aggregate aggregate) {
        List<String> columns = RelOptUtil.InputFinder.bits(Context.concat(context.filters(), context.outputs()), null)
                .asList().stream().map(column -> {
                    Context.Scan scan = context.scans().get(context.scanOf(column));
                    return scan.relation().columns.get(column - scan.offset()).name();
                }).toList();
        return "tables " + context.scans().stream().map(scan -> scan.relation().table.identity()).toList()
                + ", columns " + columns + (aggregate == null ? "" : ", aggregations " + aggregate.getAggCallList());
    }
}
