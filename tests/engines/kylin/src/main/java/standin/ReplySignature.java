package standin;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.List;
import java.util.Objects;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** A reply's `signature`. It describes the metadata as it is now, which need not be what the query read. */
final class ReplySignature {
    private ReplySignature() {
    }

    /** Null for an answer without realizations. The caller holds the catalog's lock. */
    static String of(List<? extends JsonNode> realizations, KylinProject project, Accounts.Account user) {
        if (realizations == null || realizations.isEmpty()) {
            return null;
        }
        Stream<String> parts = realizations.stream().map(realization ->
                "Table Snapshot".equals(Json.text(realization, "type")) ? snapshot(realization, project)
                        : index(realization, project));
        return Stream.concat(Stream.of(user.accessSignature(project)), parts).collect(Collectors.joining(","));
    }

    private static String snapshot(JsonNode realization, KylinProject project) {
        return "0;" + joined(Json.strings(realization.path("lookupTables")).stream()
                .map(name -> project.tables.get(name).modified));
    }

    private static String index(JsonNode realization, KylinProject project) {
        Model model = project.models.values().stream().filter(m -> m.uuid.equals(Json.text(realization, "modelId")))
                .findFirst().orElse(null);
        if (model == null || !model.online || model.queryableSegments().isEmpty()) {
            return "";
        }
        long layout = realization.path("layoutId").asLong(-1);
        List<Model.LayoutRecord> records = model.queryableSegments().stream().map(Model.Segment::layouts).toList();
        return String.join(";", "2", joined(records.stream().map(r -> r.created.get(layout)).filter(Objects::nonNull)),
                joined(model.members.stream().map(member -> member.table().modified)),
                joined(records.stream().map(r -> r.written)));
    }

    private static String joined(Stream<Long> times) {
        return times.map(String::valueOf).collect(Collectors.joining("_"));
    }
}
