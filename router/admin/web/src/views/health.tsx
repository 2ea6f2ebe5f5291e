/** The parts of the overview that show the present moment. */
import { bytes, count, dateTime, duration, NONE, plural, sentence } from "../lib/format";
import type { Status } from "../lib/types";
import { Badge, Card, Meter, type Tone } from "../ui/layout";
import { Empty, Notice } from "../ui/states";
import { Table } from "../ui/table";

const SHOWN_SUBJECTS = 3;

function ProblemItem({ problem }: { problem: Status["problems"][number] }) {
  const { subject, detail, since } = problem;
  return (
    <li>
      {subject && <code>{subject}: </code>}
      {detail && sentence(detail)} <span class="hint">Since {dateTime(since)}</span>
    </li>
  );
}

/** One notice for each check, however many subjects it fails for. */
function Problems({ problems }: Pick<Status, "problems">) {
  const summaries = [...new Set(problems.map(({ summary }) => summary))];
  return (
    <>
      {summaries.map((summary) => {
        const alike = problems.filter((problem) => problem.summary === summary);
        const items = alike.map((problem) => (
          <ProblemItem key={problem.subject} problem={problem} />
        ));
        return (
          <Notice key={summary} tone={alike[0]?.check === "unversioned" ? "warn" : "bad"}>
            <strong>{sentence(summary)}</strong>
            <ul class="problems">{items.slice(0, SHOWN_SUBJECTS)}</ul>
            {items.length > SHOWN_SUBJECTS && (
              <details>
                <summary>{count(items.length - SHOWN_SUBJECTS)} more</summary>
                <ul class="problems">{items.slice(SHOWN_SUBJECTS)}</ul>
              </details>
            )}
          </Notice>
        );
      })}
    </>
  );
}

export function Alerts({ status }: { status: Status }) {
  const { stopping, starrocks, kylin, history, quarantines } = status;
  return (
    <>
      {stopping && <Notice tone="warn">turnout is stopping and takes no new clients.</Notice>}
      {!starrocks.ready && (
        <Notice tone="bad">No StarRocks frontend takes clients, so nobody can connect.</Notice>
      )}
      {history.failing && <Notice tone="bad">The history cannot be written.</Notice>}
      {(kylin.state === "down" || kylin.breaker === "open") && (
        <Notice tone="warn">Kylin is not answering, so its queries go to StarRocks.</Notice>
      )}
      <Problems problems={status.problems} />
      {quarantines > 0 && (
        <Notice tone="warn">
          {plural(quarantines, "index is", "indexes are")} in quarantine after a wrong answer.{" "}
          <a href="/indexes">See the evidence</a>
        </Notice>
      )}
    </>
  );
}

type Part = [name: string, tone: Tone, state: string, detail: string];

function kylinParts({ state, breaker, nodes, catalog }: Status["kylin"]): Part[] {
  if (state === "not_configured") {
    return [["Kylin", "plain", "Not configured", "Every query goes to StarRocks"]];
  }
  const parts = nodes.map(({ url, up, running, error }): Part => {
    const detail = `${url} · ${error ?? `${count(running)} running`}`;
    return ["Kylin", up ? "good" : "bad", up ? "Up" : "Down", detail];
  });
  if (breaker === "open") parts.push(["Circuit breaker", "bad", "Open", "Kylin gets no queries"]);
  if (breaker === "half_open")
    parts.push(["Circuit breaker", "warn", "Testing", "Trying Kylin again"]);
  const trouble = catalog.error ?? catalog.warning;
  const loaded = `${plural(catalog.models, "model")}, read ${duration(catalog.age_us)} ago`;
  if (catalog.error) parts.push(["Models", "bad", "Failing", catalog.error]);
  else if (catalog.age_us === null) parts.push(["Models", "plain", "Loading", ""]);
  else parts.push(["Models", trouble ? "warn" : "good", "Loaded", trouble ?? loaded]);
  return parts;
}

function historyParts({ failing, written, queued, dropped, shipping }: Status["history"]): Part[] {
  const detail = `${count(written)} written, ${count(queued)} waiting, ${count(dropped)} lost`;
  const tone = failing ? "bad" : dropped ? "warn" : "good";
  const parts: Part[] = [["History", tone, failing ? "Failing" : "Writing", detail]];
  if (shipping) {
    const counts = `${count(shipping.shipped)} shipped, ${count(shipping.pending)} waiting`;
    if (shipping.failing) parts.push(["Shipping", "bad", "Failing", shipping.error ?? counts]);
    else parts.push(["Shipping", "good", "Up", counts]);
  }
  return parts;
}

export function Health({ status }: { status: Status }) {
  const clients = `${count(status.connections)} of ${count(status.max_connections)} clients`;
  const parts: Part[] = [
    ...status.starrocks.frontends.map(({ address, up, draining, connections, error }): Part => {
      const detail = `${address} · ${error ?? plural(connections, "connection")}`;
      if (draining) return ["StarRocks", "warn", "Draining", detail];
      return ["StarRocks", up ? "good" : "bad", up ? "Up" : "Down", detail];
    }),
    ...kylinParts(status.kylin),
    ...historyParts(status.history),
  ];
  return (
    <Card title="Health" hint={`${clients} · ${bytes(status.memory_bytes)} of memory`} flush>
      <Table
        label="Health"
        rows={parts}
        columns={[
          { title: "Part", cell: ([name]) => name },
          { title: "State", cell: ([, tone, state]) => <Badge tone={tone}>{state}</Badge> },
          { title: "Detail", kind: "wrap", cell: (part) => <span class="hint">{part[3]}</span> },
        ]}
      />
    </Card>
  );
}

export function Queues({ queues }: Pick<Status, "queues">) {
  const load = (used: number, limit: number, colour: string) => (
    <>
      {count(used)} <span class="hint">/ {limit ? count(limit) : NONE}</span>{" "}
      <Meter parts={[[colour, used]]} of={limit} />
    </>
  );
  return (
    <Card title="Queues" actions={<a href="/running">Running queries</a>} flush>
      {queues.length ? (
        <Table
          label="Queues"
          rows={queues}
          columns={[
            {
              title: "Queue",
              kind: "fill",
              cell: ({ name, limit_per_user }) => (
                <>
                  {name}{" "}
                  {limit_per_user > 0 && (
                    <span class="hint aside">{count(limit_per_user)} for each user</span>
                  )}
                </>
              ),
            },
            { title: "Running", kind: "number", cell: (q) => load(q.running, q.limit, "accent") },
            {
              title: "Waiting",
              kind: "number",
              cell: (q) => load(q.waiting, q.max_waiting, "split"),
            },
            { title: "Refused", kind: "number", cell: (queue) => count(queue.refused) },
          ]}
        />
      ) : (
        <Empty title="No queues">
          The <a href="/policy">policy</a> defines them.
        </Empty>
      )}
    </Card>
  );
}
