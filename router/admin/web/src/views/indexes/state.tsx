import { words } from "../../lib/format";
import type { Model } from "../../lib/types";
import { Code } from "../../ui/code";
import { Badge, Card, type Tone } from "../../ui/layout";

const TONES: Record<Model["state"], Tone> = {
  ready: "good",
  partial: "warn",
  unchecked: "warn",
  unusable: "bad",
  unversioned: "warn",
};

const NAMES: Partial<Record<Model["state"], string>> = {
  partial: "Partly usable",
  unversioned: "No versions",
};

export function ModelState({ state }: Pick<Model, "state">) {
  return <Badge tone={TONES[state]}>{NAMES[state] ?? words(state)}</Badge>;
}

/** Nothing, unless one of them is in the state `unversioned`. */
export function StalenessAdvice({ models }: { models: Model[] }) {
  const lines = models.flatMap((model) => model.staleness_line ?? []);
  if (!lines.length) return null;
  const several = lines.length > 1;
  return (
    <Card title="Allow staleness" hint="for models with a table that has no versions">
      <p>
        StarRocks answers the queries of {several ? "these models" : "this model"} for now. If
        answers that lag the source will do, add {several ? "these lines" : "this line"} under{" "}
        <code>models:</code> in the settings, and restart turnout. If a model already has an entry
        there, add <code>max_staleness</code> to that one.
      </p>
      <Code text={lines.join("\n")} label="Settings to add" />
    </Card>
  );
}

export interface Range {
  start: string | null;
  end: string | null;
}

export function rangeText({ start, end }: Range): string {
  if (start !== null && end !== null) return `${start} to ${end}`;
  if (start !== null) return `from ${start}`;
  return end === null ? "all rows" : `before ${end}`;
}

export function newestFirst<T extends Range>(ranges: T[]): T[] {
  return ranges.toSorted((a, b) =>
    (b.start ?? "").localeCompare(a.start ?? "", "en", { numeric: true }),
  );
}
