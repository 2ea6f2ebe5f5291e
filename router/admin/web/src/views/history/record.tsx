import { useEffect, useState } from "preact/hooks";
import { bytes, count, duration, localIso, percent, timeZone, words } from "../../lib/format";
import { url, useGet } from "../../lib/http";
import { useIsAdmin } from "../../lib/session";
import type { HistoryRecord } from "../../lib/types";
import { Code, Copy, visible } from "../../ui/code";
import { Card, Facts, Names, Page } from "../../ui/layout";
import { Decision, EngineSql } from "../../ui/route";
import { Empty, Loaded, Notice } from "../../ui/states";
import { explainUrl } from "../explain";
import { isMeasured, isStatement, Outcome } from "./columns";
import { CancelDialog, RUNNING_POLL_MS } from "./running";

const PHASES = [
  ["plan_us", "Planning", "none"],
  ["queue_us", "Queue", "split"],
  ["probe_us", "Permission probe", "p50"],
  ["kylin_us", "Kylin", "kylin"],
  ["starrocks_us", "StarRocks", "starrocks"],
] as const;

/** A record has each phase's length but not its start, so the phases are laid end to end. */
function Timeline({ record }: { record: HistoryRecord }) {
  let end = 0;
  const phases = PHASES.flatMap(([key, label, colour]) => {
    const length = record[key];
    if (length === null) return [];
    end += length;
    return [{ label: label as string, colour: colour as string, start: end - length, length }];
  });
  if (!phases.length || record.outcome === "running") return null;
  const total = Math.max(record.duration_us, end, 1);
  if (total > end) phases.push({ label: "Other", colour: "edge", start: end, length: total - end });
  return (
    <Card title="Timeline" hint={duration(record.duration_us)}>
      <ol class="phases">
        {phases.map(({ label, colour, start, length }) => (
          <li key={label}>
            <span>{label}</span>
            <span class="track" aria-hidden="true">
              <span
                style={{
                  left: `min(${(100 * start) / total}%, 100% - 2px)`,
                  width: `${(100 * length) / total}%`,
                  background: `var(--${colour})`,
                }}
              />
            </span>
            <span class="number">{duration(length)}</span>
            <span class="number hint">{percent(length, total)}</span>
          </li>
        ))}
      </ol>
    </Card>
  );
}

const evidence = (age: number) =>
  age
    ? `Last confirmed ${duration(age)} before the statement arrived`
    : "Confirmed after the statement arrived";

function Details({ record }: { record: HistoryRecord }) {
  const others = (name: string, value: string | number | null) =>
    value !== null && <a href={url("/history", { [name]: value })}>{visible(String(value))}</a>;
  const id = (label: string, value: string | null) =>
    value && (
      <span class="id">
        <code>{value}</code>
        <Copy text={value} label={label} />
      </span>
    );
  const measured = isMeasured(record);
  return (
    <Card title="Details">
      <Facts
        facts={[
          ["Outcome", <Outcome record={record} />],
          ["Time", `${localIso(record.time).replace("T", " ")} ${timeZone}`],
          ["Duration", measured && duration(record.duration_us)],
          ["Records lost", record.kind === "gap" && count(record.rows)],
          ["Rows", measured && count(record.rows)],
          ["Sent", measured && bytes(record.bytes)],
          ["Cached", record.cached && "Yes"],
          ["Freshness", record.evidence_age_us !== null && evidence(record.evidence_age_us)],
          ["Kind", words(record.kind)],
          ["User", others("user", record.user)],
          ["Effective user", record.effective_user !== record.user && record.effective_user],
          ["Client", record.client],
          ["Application", others("application", record.application)],
          ["Connection", others("connection_id", record.connection_id || null)],
          ["Catalog", record.catalog],
          ["Database", others("database", record.database)],
          ["Tables", record.tables && <Names names={record.tables.split(",").map(visible)} />],
          ["Fingerprint", others("fingerprint", record.fingerprint)],
          ["Query id", id("the query id", record.query_id)],
          ["Kylin's id", id("Kylin's query id", record.kylin_query_id)],
          ["StarRocks' id", id("StarRocks' query id", record.starrocks_query_id)],
          ["Frontend", record.frontend],
          ["Frontend's connection", record.starrocks_connection_id],
        ]}
      />
    </Card>
  );
}

function Text({ record }: { record: HistoryRecord }) {
  const { sql, sql_bytes, parameters } = record;
  if (!sql) return null;
  const cut = sql_bytes > 65536;
  return (
    <Card
      title={isStatement(record) ? "SQL" : "Event"}
      hint={cut && `the start of ${bytes(sql_bytes)}`}
    >
      <Code sql={isStatement(record)} text={sql} label="SQL" />
      {parameters && (
        <Facts
          facts={parameters.map((value, i) => [
            `Value ${i + 1}`,
            value === null ? <i class="hint">NULL</i> : <code>{visible(value) || "''"}</code>,
          ])}
        />
      )}
    </Card>
  );
}

function Record({ record }: { record: HistoryRecord }) {
  const { reason, detail, error, error_code, kylin_error, outcome } = record;
  const route = reason && record;
  return (
    <>
      {outcome === "error" && (
        <Notice tone="bad">
          <b>Error {error_code}</b> {visible(error ?? "")}
        </Notice>
      )}
      {outcome === "unfinished" && (
        <Notice tone="warn">This statement was still running when turnout last saw it.</Notice>
      )}
      {kylin_error && (
        <Notice tone="warn">
          <b>Kylin was tried first.</b> {visible(kylin_error)}
        </Notice>
      )}
      <div class="columns aside top-aligned">
        <div class="stack">
          <Text record={record} />
          {route ? (
            <Card title="Decision">
              <Decision route={route} />
            </Card>
          ) : (
            detail && <Card title="Note">{visible(detail)}</Card>
          )}
          <Timeline record={record} />
          {route && <EngineSql route={route} />}
        </div>
        <Details record={record} />
      </div>
    </>
  );
}

export function RecordView({ id }: { id: string }) {
  const [running, setRunning] = useState(false);
  const [cancelling, setCancelling] = useState(false);
  const found = useGet<HistoryRecord>(
    `/api/history/${encodeURIComponent(id)}`,
    running ? RUNNING_POLL_MS : 0,
  );
  const record = found.data;
  const isAdmin = useIsAdmin();
  useEffect(() => setRunning(record?.outcome === "running"), [record]);
  return (
    <Page
      title={record && !isStatement(record) ? "Event" : "Statement"}
      hint={<code>{id}</code>}
      actions={
        record?.sql &&
        isStatement(record) && (
          <>
            {running && isAdmin && <button onClick={() => setCancelling(true)}>Cancel…</button>}
            {record.fingerprint && (
              <a class="button" href={url("/history", { fingerprint: record.fingerprint })}>
                All runs
              </a>
            )}
            <a class="button" href={explainUrl(record)}>
              Explain now
            </a>
          </>
        )
      }
    >
      {found.error?.status === 404 && !record ? (
        <div class="card">
          <Empty title="No record has this id">
            It may be past the retention, or from another router.{" "}
            <a href="/history">Search the history</a>
          </Empty>
        </div>
      ) : (
        <Loaded from={found}>{(data) => <Record record={data} />}</Loaded>
      )}
      {cancelling && record && (
        <CancelDialog record={record} onClose={() => setCancelling(false)} />
      )}
    </Page>
  );
}
