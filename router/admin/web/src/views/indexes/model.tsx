import { bytes, count, dateTime, duration, NONE, sentence, words } from "../../lib/format";
import { url, useGet } from "../../lib/http";
import { useLocation } from "../../lib/location";
import type { ModelDetail, Reply } from "../../lib/types";
import { Badge, Card, Names, Page } from "../../ui/layout";
import { bounds, type Period, PeriodPicker, periodOf } from "../../ui/period";
import { modelUrl } from "../../ui/route";
import { Empty, Loaded, Notice } from "../../ui/states";
import { Table } from "../../ui/table";
import { INDEXES_POLL_MS } from "./models";
import { QuarantineCard } from "./quarantines";
import { ModelState, newestFirst, rangeText, StalenessAdvice } from "./state";
import { GAP_NAMES, SegmentTimeline } from "./timeline";

function Indexes({ model, period }: { model: ModelDetail; period: Period }) {
  return (
    <Card title="Indexes" flush>
      <Table
        label="Indexes"
        rows={model.indexes}
        columns={[
          {
            title: "Index",
            cell: ({ id, quarantined }) => (
              <>
                {id} {quarantined && <Badge tone="bad">In quarantine</Badge>}
              </>
            ),
          },
          { title: "Kind", cell: (index) => words(index.kind) },
          {
            title: "Dimensions",
            kind: "wrap",
            cell: (index) => <Names names={index.dimensions} />,
          },
          { title: "Measures", kind: "wrap", cell: (index) => <Names names={index.measures} /> },
          {
            title: "Segments",
            kind: "number",
            cell: (index) => `${index.built_segments} of ${model.segment_count}`,
          },
          { title: "Size", kind: "number", cell: (index) => bytes(index.bytes) },
          {
            title: "Hits",
            kind: "number",
            cell: ({ id, hits }) => (
              <a href={url("/history", { ...period, model: model.name, index: id })}>
                {count(hits)}
              </a>
            ),
          },
        ]}
      />
    </Card>
  );
}

/** An empty list vouches for the segments only as far as they have been checked. */
function NoGaps({ model: { freshness, state } }: { model: ModelDetail }) {
  if (freshness === "trust") {
    return <Empty title="Not checked">The settings say to trust this model's segments.</Empty>;
  }
  if (state === "unchecked" || state === "unusable") {
    return <Empty title="Not known">There is no recent check of this model.</Empty>;
  }
  if (state === "unversioned") {
    return <Empty title="None found">Without versions, a check can miss a change.</Empty>;
  }
  const fresh = freshness === "strict" ? "a fresh segment" : "a segment; changes are tolerated";
  return <Empty title="No gaps">Every source row is in {fresh}.</Empty>;
}

function Segments({ model }: { model: ModelDetail }) {
  return (
    <div class="columns top-aligned capped">
      <Card title="Segments" flush>
        {model.segments.length ? (
          <Table
            label="Segments"
            rows={newestFirst(model.segments)}
            columns={[
              { title: "Range", cell: rangeText },
              { title: "Built", cell: ({ built_at }) => (built_at ? dateTime(built_at) : NONE) },
              {
                title: "Source rows",
                kind: "number",
                cell: (segment) => count(segment.source_rows),
              },
              {
                title: "Indexes",
                kind: "number",
                cell: (s) => `${s.built_indexes} of ${model.index_count}`,
              },
            ]}
          />
        ) : (
          <Empty title="Nothing is built yet" />
        )}
      </Card>
      <Card title="Gaps" hint="ranges for which Kylin is not used" flush>
        {model.gaps.length ? (
          <Table
            label="Gaps"
            rows={newestFirst(model.gaps)}
            columns={[
              { title: "Range", cell: rangeText },
              { title: "State", cell: ({ kind }) => <Badge tone="warn">{GAP_NAMES[kind]}</Badge> },
              { title: "Why", kind: "wrap", cell: (gap) => sentence(gap.detail) },
            ]}
          />
        ) : (
          <NoGaps model={model} />
        )}
      </Card>
    </div>
  );
}

export function ModelView({ project, name }: { project: string; name: string }) {
  const period = periodOf(useLocation().params, "7d");
  const path = url(`/api${modelUrl(project, name)}`, { since: bounds(period).from });
  const found = useGet<ModelDetail>(path, INDEXES_POLL_MS);
  const quarantines = useGet<Reply<"/api/quarantines">>("/api/quarantines", INDEXES_POLL_MS);
  const reload = () => {
    found.reload();
    quarantines.reload();
  };
  const { data } = found;
  const checked = data?.check_age_us != null && `, checked ${duration(data.check_age_us)} ago`;
  return (
    <Page
      title={name}
      hint={
        data && (
          <>
            <ModelState state={data.state} /> Project {project} · {data.tables.join(", ")} ·
            freshness {data.freshness}
            {data.max_staleness_us > 0 && `, may lag ${duration(data.max_staleness_us)}`}
            {checked}
          </>
        )
      }
      actions={<PeriodPicker period={period} recent />}
    >
      <Loaded from={found}>
        {(model) => (
          <>
            {model.problem && <Notice tone="warn">{sentence(model.problem)}</Notice>}
            <StalenessAdvice models={[model]} />
            <Card
              title="Timeline"
              hint={model.partition_column ? `by ${model.partition_column}` : "not partitioned"}
            >
              <SegmentTimeline model={model} />
            </Card>
            {quarantines.data?.items
              .filter((entry) => entry.project === project && entry.model === name)
              .map((entry) => (
                <QuarantineCard key={entry.id} entry={entry} onReleased={reload} />
              ))}
            <Indexes model={model} period={period} />
            <Segments model={model} />
          </>
        )}
      </Loaded>
    </Page>
  );
}
