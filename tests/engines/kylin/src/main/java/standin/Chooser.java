package standin;

import java.time.ZoneId;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.function.Predicate;
import org.apache.calcite.plan.RelOptUtil;
import org.apache.calcite.rel.core.Aggregate;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.util.Util;

/** Picks the model and layout for a context. Neither exactness nor coverage has a say. */
final class Chooser {
    private final KylinProject project;
    private final Settings settings;
    private final ZoneId zone;
    private final Expressions expressions;
    private final List<String> priorities;
    private final boolean partialIndexes;

    /** A model that can answer. Without `layout`, it has no segment left to read after `pruning`. */
    record Candidate(JoinMatcher.Match match, LayoutMatcher layout, List<Model.Segment> segments,
            List<RexNode> pruning) {
        double cost() {
            return layout == null ? 0 : layout.cost(segments.get(0));
        }

        boolean isVacant() {
            return layout != null && segments.stream().noneMatch(s -> s.rows().containsKey(layout.layout.id()));
        }
    }

    Chooser(KylinProject project, ZoneId zone, Expressions expressions, List<String> priorities,
            boolean partialIndexes) {
        this.project = project;
        this.settings = project.settings;
        this.zone = zone;
        this.expressions = expressions;
        this.priorities = priorities;
        this.partialIndexes = partialIndexes;
    }

    /** The usable models that have the context's joins. */
    List<JoinMatcher.Match> models(Context context) {
        boolean hintedOnly = !priorities.isEmpty() && settings.enabled("use-only-in-priorities");
        return project.models.values().stream()
                .filter(model -> model.online && !model.queryableSegments().isEmpty())
                .filter(model -> !hintedOnly || rank(model) < priorities.size())
                .map(model -> JoinMatcher.match(context, model, settings)).filter(Objects::nonNull).toList();
    }

    /** Null if none of the models has a fitting layout. */
    Candidate choose(List<JoinMatcher.Match> models, Aggregate aggregate, Planner.TopRows sort, OuterFilters outer) {
        Candidate chosen = models.stream().map(m -> candidate(m, aggregate, sort, outer)).filter(Objects::nonNull)
                .min(Comparator.comparing((Candidate c) -> c.layout() == null).thenComparing(Candidate::isVacant)
                        .thenComparingInt(c -> rank(c.match().model())).thenComparingInt(c -> c.match().model().cost)
                        .thenComparingDouble(Candidate::cost).thenComparing(c -> c.match().model().uuid))
                .orElse(null);
        if (chosen != null && chosen.layout() != null && aggregate != null) {
            Table fact = chosen.match().model().fact().table();
            chosen.layout().loseKeys(project.models.values().stream()
                    .filter(model -> model.fact().table() == fact).flatMap(model -> model.computed.stream())
                    .map(computed -> computed.expression().rex()).toList());
        }
        return chosen;
    }

    private int rank(Model model) {
        int rank = priorities.indexOf(model.name.toLowerCase(Locale.ROOT));
        return rank < 0 ? priorities.size() : rank;
    }

    private Candidate candidate(JoinMatcher.Match match, Aggregate aggregate, Planner.TopRows sort,
            OuterFilters outer) {
        List<RexNode> pruning = new ArrayList<>(match.filters());
        for (RexNode term : outer.over(match.outputs())) {
            if (!OuterFilters.isIllTyped(term)) {
                pruning.add(term);
            } else if (RelOptUtil.InputFinder.bits(term).intersects(RelOptUtil.InputFinder.bits(pruning, null))) {
                throw new Refusal("unexpected error when choose layout");
            }
        }
        List<Model.Segment> segments = new SegmentPruner(match.model(), pruning, expressions).prune(settings, zone);
        if (segments == null || segments.isEmpty()) {
            return segments == null ? null : new Candidate(match, null, segments, pruning);
        }
        List<LayoutMatcher> fitting = match.model().layouts.stream()
                .map(layout -> new LayoutMatcher(match, layout, settings, expressions))
                .filter(matcher -> matcher.serves(aggregate, sort))
                .sorted(Comparator.comparing((LayoutMatcher m) -> m.layout.isTable())
                        .thenComparing(m -> m.reader.derives()).thenComparingDouble(m -> m.cost(segments.get(0)))
                        .thenComparingInt(LayoutMatcher::filterPosition)
                        .thenComparingInt(m -> m.layout.dimensions().size())
                        .thenComparingInt(m -> m.layout.measures().size())).toList();
        boolean vacantAllowed = settings.text("kylin.query.index-match-rules", "").contains("use-vacant-indexes");
        return fitting.stream().filter(matcher -> isBuilt(matcher.layout, segments)).findFirst()
                .or(() -> fitting.stream().filter(matcher -> vacantAllowed).findFirst())
                .map(matcher -> new Candidate(match, matcher, segments, pruning)).orElse(null);
    }

    private boolean isBuilt(Model.Layout layout, List<Model.Segment> segments) {
        Predicate<Model.Segment> has = segment -> segment.rows().containsKey(layout.id());
        if (settings.disabled("heterogeneous-segment-enabled")) {
            return has.test(Util.last(segments));
        }
        return partialIndexes ? segments.stream().anyMatch(has) : segments.stream().allMatch(has);
    }
}
