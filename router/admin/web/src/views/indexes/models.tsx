import { bytes, count, duration, plural, sentence, words } from "../../lib/format";
import { url, useGet } from "../../lib/http";
import { here, useLocation } from "../../lib/location";
import type { Model, Reply } from "../../lib/types";
import { Card, Meter, Page } from "../../ui/layout";
import { bounds, PeriodPicker, periodOf } from "../../ui/period";
import { modelUrl } from "../../ui/route";
import { Empty, Loaded } from "../../ui/states";
import { Table } from "../../ui/table";
import { QuarantineCard } from "./quarantines";
import { ModelState, StalenessAdvice } from "./state";

export const INDEXES_POLL_MS = 5000;

function trouble({ problem, gap_count: gaps, quarantine_count: held }: Model): string {
  if (problem) return sentence(problem);
  return [gaps && plural(gaps, "gap"), held && `${plural(held, "index", "indexes")} in quarantine`]
    .filter(Boolean)
    .join(", ");
}

function Models({ models }: { models: Model[] }) {
  const { last } = useLocation().params;
  const href = (model: Model) => url(modelUrl(model.project, model.name), { last });
  const most = Math.max(...models.map((model) => model.hits));
  if (!models.length) {
    return (
      <Empty title="No models">
        turnout lists the models of the Kylin projects that the setting <code>databases</code>{" "}
        names. The <a href="/">overview</a> shows whether it can read them.
      </Empty>
    );
  }
  return (
    <Table
      label="Models"
      rows={models}
      id={href}
      href={href}
      columns={[
        {
          title: "Model",
          cell: (model) => (
            <a href={href(model)}>
              <b>{model.name}</b>
            </a>
          ),
        },
        { title: "Project", cell: (model) => model.project },
        { title: "Fact table", cell: (model) => <code>{model.fact_table}</code> },
        {
          title: "State",
          kind: "fill",
          cell: (model) => (
            <>
              <ModelState state={model.state} />{" "}
              <span class="hint aside" title={trouble(model)}>
                {trouble(model)}
              </span>
            </>
          ),
        },
        {
          title: "Freshness",
          cell: ({ freshness, max_staleness_us: allowed }) =>
            words(freshness) + (allowed ? `, may lag ${duration(allowed)}` : ""),
        },
        { title: "Check age", kind: "number", cell: (model) => duration(model.check_age_us) },
        { title: "Indexes", kind: "number", cell: (model) => count(model.index_count) },
        { title: "Segments", kind: "number", cell: (model) => count(model.segment_count) },
        { title: "Size", kind: "number", cell: (model) => bytes(model.bytes) },
        {
          title: "Hits",
          kind: "number",
          cell: ({ hits }) => (
            <>
              {count(hits)} <Meter parts={[["kylin", hits]]} of={most} />
            </>
          ),
        },
      ]}
    />
  );
}

export function IndexesView() {
  const { params } = useLocation();
  const period = periodOf(params, "7d");
  const models = useGet<Reply<"/api/indexes">>(
    url("/api/indexes", { since: bounds(period).from }),
    INDEXES_POLL_MS,
  );
  const quarantines = useGet<Reply<"/api/quarantines">>("/api/quarantines", INDEXES_POLL_MS);
  const reload = () => {
    models.reload();
    quarantines.reload();
  };
  // A record of a query over several models names them all.
  const wanted = params.model?.split(/,\s*/);
  const shown = (items: Model[]) => items.filter(({ name }) => wanted?.includes(name) ?? true);
  return (
    <Page
      title="Indexes"
      hint="Kylin's models, as turnout can use them."
      actions={<PeriodPicker period={period} recent />}
    >
      <Card
        title="Models"
        actions={wanted && <a href={here({ model: null })}>Show all models</a>}
        flush
      >
        <Loaded from={models}>{({ items }) => <Models models={shown(items)} />}</Loaded>
      </Card>
      <StalenessAdvice models={shown(models.data?.items ?? [])} />
      <Loaded from={quarantines}>
        {({ items }) =>
          items.length ? (
            items.map((entry) => (
              <QuarantineCard key={entry.id} entry={entry} onReleased={reload} />
            ))
          ) : (
            <Card title="Quarantine" flush>
              <Empty title="No index is in quarantine">
                If a sampled answer of Kylin's differs from StarRocks', its index is set aside and
                shown here with the evidence.
              </Empty>
            </Card>
          )
        }
      </Loaded>
    </Page>
  );
}
