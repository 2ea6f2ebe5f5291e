package standin;

import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.calcite.avatica.util.Casing;
import org.apache.calcite.avatica.util.Quoting;
import org.apache.calcite.config.CalciteConnectionConfig;
import org.apache.calcite.config.CalciteConnectionProperty;
import org.apache.calcite.config.NullCollation;
import org.apache.calcite.jdbc.CalciteSchema;
import org.apache.calcite.jdbc.JavaTypeFactoryImpl;
import org.apache.calcite.plan.RelOptCluster;
import org.apache.calcite.plan.RelOptPredicateList;
import org.apache.calcite.plan.RelOptUtil;
import org.apache.calcite.plan.hep.HepPlanner;
import org.apache.calcite.plan.hep.HepProgram;
import org.apache.calcite.prepare.CalciteCatalogReader;
import org.apache.calcite.rel.RelNode;
import org.apache.calcite.rel.RelRoot;
import org.apache.calcite.rel.core.Aggregate;
import org.apache.calcite.rel.core.Filter;
import org.apache.calcite.rel.core.Join;
import org.apache.calcite.rel.core.JoinRelType;
import org.apache.calcite.rel.core.Project;
import org.apache.calcite.rel.core.RelFactories;
import org.apache.calcite.rel.core.TableScan;
import org.apache.calcite.rel.logical.LogicalFilter;
import org.apache.calcite.rel.rules.AggregateReduceFunctionsRule;
import org.apache.calcite.rel.type.RelDataType;
import org.apache.calcite.rel.type.RelDataTypeFactory;
import org.apache.calcite.rex.RexBuilder;
import org.apache.calcite.rex.RexExecutor;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.rex.RexSimplify;
import org.apache.calcite.rex.RexUtil;
import org.apache.calcite.schema.impl.AbstractSchema;
import org.apache.calcite.schema.impl.AbstractTable;
import org.apache.calcite.sql.SqlKind;
import org.apache.calcite.sql.SqlNode;
import org.apache.calcite.sql.SqlOperatorTable;
import org.apache.calcite.sql.parser.SqlParseException;
import org.apache.calcite.sql.parser.SqlParser;
import org.apache.calcite.sql.type.SqlTypeName;
import org.apache.calcite.sql.validate.SqlConformanceEnum;
import org.apache.calcite.sql.validate.SqlValidator;
import org.apache.calcite.sql.validate.SqlValidatorUtil;
import org.apache.calcite.sql2rel.RelFieldTrimmer;
import org.apache.calcite.sql2rel.SqlToRelConverter;
import org.apache.calcite.sql2rel.StandardConvertletTable;
import org.apache.calcite.util.ImmutableBitSet;

/** Parses, validates and plans SQL with Calcite, configured as Kylin configures it. */
final class Frontend {
    private static final int MAX_IDENTIFIER_LENGTH = 300;
    private static final Pattern EXPLAIN = Pattern.compile("(?i)explain\\s+(plan\\s+for\\s+)?");
    private static final SqlOperatorTable OPERATORS = Signatures.table();
    private static final JavaTypeFactoryImpl TYPES = new JavaTypeFactoryImpl(new TypeSystem(false, false));
    private static final HepProgram REDUCE_AVERAGES = HepProgram.builder().addRuleInstance(
            AggregateReduceFunctionsRule.Config.DEFAULT.withFunctionsToReduce(SqlKind.AVG_AGG_FUNCTIONS).toRule())
            .build();
    private static final SqlToRelConverter.Config CONVERSION =
            SqlToRelConverter.config().withExpand(true).withInSubQueryThreshold(Integer.MAX_VALUE);
    /** Calcite's own executor compiles Java for each constant; the interpreter folds them instead. */
    private static final RexExecutor NO_FOLDING = (builder, constants, reduced) -> reduced.addAll(constants);

    private final CalciteCatalogReader catalog;
    private final JavaTypeFactoryImpl types;
    private final SqlConformanceEnum conformance;

    /** A statement's plan and the columns that it returns. */
    record Plan(RelNode rel, RelDataType columns, boolean explain) {
    }

    /** A table as Calcite sees it: the source's columns, then the computed columns that are visible. */
    static final class Relation extends AbstractTable {
        final Table table;
        final List<Table.Column> columns;

        Relation(Table table, List<Table.Column> computed) {
            this.table = table;
            this.columns = Stream.concat(table.columns.stream(), computed.stream()).toList();
        }

        static Relation of(TableScan scan) {
            return scan.getTable().unwrap(Relation.class);
        }

        @Override
        public RelDataType getRowType(RelDataTypeFactory factory) {
            return factory.createStructType(columns.stream().map(Table.Column::type).toList(),
                    columns.stream().map(Table.Column::name).toList());
        }
    }

    Frontend(List<Relation> relations, String defaultDatabase, Settings settings) {
        CalciteSchema root = CalciteSchema.createRootSchema(false, false);
        for (Relation relation : relations) {
            CalciteSchema database = root.getSubSchema(relation.table.database, true);
            (database != null ? database : root.add(relation.table.database, new AbstractSchema()))
                    .add(relation.table.name, relation);
        }
        types = new JavaTypeFactoryImpl(
                new TypeSystem(settings.enabled("improved-sum-decimal-precision.enabled"),
                        settings.allowsPrecisionLoss()));
        conformance = SqlConformanceEnum.valueOf(
                settings.text("kylin.query.calcite.extras-props.conformance", "DEFAULT").toUpperCase(Locale.ROOT));
        catalog = new CalciteCatalogReader(root, List.of(defaultDatabase), types,
                CalciteConnectionConfig.DEFAULT.set(CalciteConnectionProperty.CASE_SENSITIVE, "false"));
    }

    /** The nullable type for a Kylin type name such as `decimal(19,4)`. */
    static RelDataType type(String name) {
        String[] parts = name.toUpperCase(Locale.ROOT).split("\\W+");
        SqlTypeName base = SqlTypeName.get(parts[0]);
        if (base == null) {
            throw new Refusal("unknown type " + name);
        }
        RelDataType type = switch (parts.length) {
            case 1 -> TYPES.createSqlType(base);
            case 2 -> TYPES.createSqlType(base, Integer.parseInt(parts[1]));
            default -> TYPES.createSqlType(base, Integer.parseInt(parts[1]), Integer.parseInt(parts[2]));
        };
        return TYPES.createTypeWithNullability(type, true);
    }

    static RexSimplify simplifier(RexBuilder builder) {
        return new RexSimplify(builder, RelOptPredicateList.EMPTY, NO_FOLDING);
    }

    Plan plan(String sql) throws SqlParseException {
        Matcher explain = EXPLAIN.matcher(sql);
        boolean explained = explain.lookingAt();
        SqlNode query = parse(explained ? sql.substring(explain.end()) : sql);
        SqlToRelConverter converter = converter();
        RelRoot root = converter.convertQuery(query, true, true);
        RelNode rel = sinkJoinKeys(converter.decorrelate(query, root.project()));
        if (hasAverage(rel)) {
            HepPlanner planner = new HepPlanner(REDUCE_AVERAGES);
            planner.setRoot(rel);
            rel = planner.findBestExp();
        }
        rel = new RelFieldTrimmer(null, RelFactories.LOGICAL_BUILDER.create(rel.getCluster(), null)).trim(rel);
        return new Plan(rel, root.validatedRowType, explained);
    }

    /** An expression over the columns of a FROM list, numbered from left to right. */
    RexNode expression(String expression, String from) {
        try {
            RelNode rel = converter().convertQuery(parse("SELECT " + expression + " FROM " + from), true, true).rel;
            return simplifier(rel.getCluster().getRexBuilder()).simplify(((Project) rel).getProjects().get(0));
        } catch (SqlParseException e) {
            throw new Refusal("cannot parse " + expression + ": " + e.getMessage());
        }
    }

    private SqlNode parse(String sql) throws SqlParseException {
        return SqlParser.create(sql, SqlParser.config().withQuoting(Quoting.DOUBLE_QUOTE)
                .withUnquotedCasing(Casing.TO_UPPER).withQuotedCasing(Casing.UNCHANGED).withCaseSensitive(false)
                .withIdentifierMaxLength(MAX_IDENTIFIER_LENGTH).withConformance(conformance)).parseQuery();
    }

    private SqlToRelConverter converter() {
        SqlValidator validator = SqlValidatorUtil.newValidator(OPERATORS, catalog, types, SqlValidator.Config.DEFAULT
                .withConformance(conformance).withIdentifierExpansion(true).withTypeCoercionFactory(Coercion::new)
                .withDefaultNullCollation(NullCollation.LOW));
        HepPlanner planner = new HepPlanner(REDUCE_AVERAGES);
        planner.setExecutor(NO_FOLDING);
        return new SqlToRelConverter(null, validator, catalog, RelOptCluster.create(planner, new RexBuilder(types)),
                StandardConvertletTable.INSTANCE, CONVERSION);
    }

    private static boolean hasAverage(RelNode rel) {
        return rel instanceof Aggregate aggregate && aggregate.getAggCallList().stream()
                .anyMatch(call -> SqlKind.AVG_AGG_FUNCTIONS.contains(call.getAggregation().getKind()))
                || rel.getInputs().stream().anyMatch(Frontend::hasAverage);
    }

    /** Turns equalities in WHERE into conditions of the inner joins below, which is what makes comma joins match. */
    private static RelNode sinkJoinKeys(RelNode original) {
        List<RelNode> inputs = original.getInputs().stream().map(Frontend::sinkJoinKeys).toList();
        RelNode rel = inputs.equals(original.getInputs()) ? original : original.copy(original.getTraitSet(), inputs);
        if (!(rel instanceof Filter filter) || !(filter.getInput() instanceof Join)) {
            return rel;
        }
        RexBuilder builder = rel.getCluster().getRexBuilder();
        RelNode joins = filter.getInput();
        List<RexNode> kept = new ArrayList<>();
        for (RexNode term : RelOptUtil.conjunctions(RexUtil.pullFactors(builder, filter.getCondition()))) {
            RelNode sunk = Context.isColumnEquality(term) ? sink(joins, term) : null;
            if (sunk == null) {
                kept.add(term);
            } else {
                joins = sunk;
            }
        }
        return kept.isEmpty() ? joins : LogicalFilter.create(joins, RexUtil.composeConjunction(builder, kept));
    }

    /** Null unless an inner join has the equality's columns on opposite sides. */
    private static RelNode sink(RelNode rel, RexNode equality) {
        if (!(rel instanceof Join join) || join.getJoinType().generatesNullsOnLeft()) {
            return null;
        }
        int width = join.getLeft().getRowType().getFieldCount();
        ImmutableBitSet columns = RelOptUtil.InputFinder.bits(equality);
        if (columns.length() <= width) {
            RelNode left = sink(join.getLeft(), equality);
            return left == null ? null : join.copy(join.getTraitSet(), List.of(left, join.getRight()));
        }
        if (join.getJoinType() != JoinRelType.INNER || columns.nth(0) >= width) {
            return null;
        }
        RexNode condition = RexUtil.composeConjunction(rel.getCluster().getRexBuilder(),
                List.of(join.getCondition(), equality));
        return join.copy(join.getTraitSet(), condition, join.getLeft(), join.getRight(), JoinRelType.INNER, false);
    }
}
