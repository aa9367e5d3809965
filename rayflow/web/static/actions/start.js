// Pausing, triggering and backfilling a DAG.

import { ask, toast } from "../dialog.js";
import { checkbox, counted, field, h, select, table } from "../dom.js";
import { apiDag, at, dagPath, runPath } from "../paths.js";
import { go, refresh } from "../router.js";
import { get, send, typedJson } from "../server.js";
import { clock, fromField, when, zone } from "../time.js";
import { paramsForm } from "./params.js";

const setPaused = (dag, is_paused) => send("PATCH", apiDag(dag), { is_paused });

export function pauseSwitch({ dag_id, paused, may_operate, in_folder }) {
  if (!in_folder) return null;
  if (!may_operate) return paused && h("span.tag", null, "paused");
  const box = h("input.switch", {
    type: "checkbox",
    role: "switch",
    checked: !paused,
    "aria-label": `${dag_id} is active`,
  });
  box.title = paused ? "Paused" : "Active";
  box.onchange = () =>
    setPaused(dag_id, !box.checked).then(refresh, (error) => {
      box.checked = !box.checked;
      toast(error.message, "failed");
    });
  return box;
}

export async function trigger(dagId) {
  const dag = await get(`/ui${dagPath(dagId)}`);
  const params = paramsForm(dag.params);
  const [runId, date, extra] = [
    h("input"),
    h("input", { type: "datetime-local" }),
    h("textarea.code", { placeholder: "{}" }),
  ];
  const unpause = dag.paused && checkbox("Unpause the DAG, so that the run can start", true);
  const more = h(
    "details",
    null,
    h("summary", null, "More options"),
    field("Run id", runId),
    field(`Logical date (${zone})`, date),
    field("Other conf, as JSON", extra),
  );

  async function submit() {
    const other = typedJson(extra.value || "{}", "The conf");
    if (other?.constructor !== Object) throw new Error("The conf must be a JSON object.");
    const run = await send("POST", `${apiDag(dagId)}/dagRuns`, {
      dag_run_id: runId.value || null,
      logical_date: date.value ? fromField(date.value) : null,
      conf: { ...params.values(), ...other },
    });
    if (unpause?.input?.checked)
      await setPaused(dagId, false).catch((error) => toast(error.message, "failed"));
    go(at(runPath(dagId, run.dag_run_id)));
  }
  ask(`Trigger ${dagId}`, [params.fields, more, unpause], { action: "Trigger", submit });
}

export function backfill(dag) {
  // In an empty field, a browser's date picker would put in the present time of day.
  const yesterday = clock(Date.now() - 86400e3).slice(0, 10);
  const [from, to] = ["00:00", "23:59"].map((time) =>
    h("input", { type: "datetime-local", required: true, value: `${yesterday}T${time}` }),
  );
  const again = select(
    [
      ["none", "Leave them"],
      ["failed", "Run the failed ones again"],
      ["completed", "Run all again"],
    ],
    "none",
  );
  const most = h("input", { type: "number", min: 1, value: 10, required: true });
  const backwards = checkbox("Newest first");
  const request = () => ({
    dag_id: dag.dag_id,
    from_date: fromField(from.value),
    to_date: fromField(to.value),
    reprocess_behavior: again.value,
    max_active_runs: Number(most.value),
    run_backwards: backwards.input.checked,
  });

  async function preview() {
    if (!from.value || !to.value) return "Choose both dates to see the runs.";
    const { backfills, total_entries } = await send("POST", "/api/v2/backfills/dry_run", request());
    const rows = backfills.slice(0, 100).map((run) => [when(run.logical_date)]);
    return [
      h("strong", null, counted(total_entries, "run")),
      table(["Logical date"], rows, "No date in this range would run."),
    ];
  }
  const body = [
    h("div.pair", null, field(`From (${zone})`, from), field("To", to)),
    h("div.pair", null, field("Dates that have a run", again), field("Runs at once", most)),
    backwards,
    dag.paused && h("p.notice.retry", null, "The DAG is paused, so the backfill waits until it is unpaused."),
  ];
  const submit = () =>
    send("POST", "/api/v2/backfills", request()).then(() => go(at(`${dagPath(dag.dag_id)}/runs`)));
  ask(`Backfill ${dag.dag_id}`, body, { action: "Start backfill", preview, submit });
}
