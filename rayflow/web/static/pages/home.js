// What needs attention now.

import { counted, dim, empty, following, h, heading, link, number } from "../dom.js";
import { at, dagPath, instanceName, runPath, taskPath } from "../paths.js";
import { get } from "../server.js";
import { badge, tone } from "../states.js";
import { lasted, relative } from "../time.js";

const item = (href, title, detail, aside) =>
  h("a.item", { href }, h("span", null, h("strong", null, title), h("small.dim", null, detail)), dim(aside));

function failure({ dag_id, run_id, tasks: [task], cause, end_date }) {
  if (!task)
    return item(at(run_id ? runPath(dag_id, run_id) : dagPath(dag_id)), dag_id, cause, relative(end_date));
  const title = `${dag_id} / ${instanceName(task.task_id, task.map_index)}`;
  return item(
    at(taskPath(dag_id, run_id, task.task_id, task.map_index)),
    title,
    task.cause,
    relative(end_date),
  );
}

const running = (run) =>
  item(at(runPath(run.dag_id, run.run_id)), run.dag_id, run.run_id, lasted(run) || "queued");
const asking = ({ task, subject }) => item(at(taskPath(...task)), subject, `${task[0]} / ${task[2]}`);
const late = ({ dag_id, run_id, due }) =>
  run_id
    ? item(at(runPath(dag_id, run_id)), dag_id, `${run_id} has missed a deadline`)
    : item(at(dagPath(dag_id)), dag_id, "A scheduled run has not started", ["due ", relative(due)]);

const LISTS = [
  ["failing", "Failing", "failed", failure, "No DAG's last run failed.", at("/dags", { show: "failing" })],
  ["asking", "Waiting for a person", "deferred", asking, "Nobody is being waited for.", at("/approvals")],
  ["running", "Running", "running", running, "Nothing is running.", at("/dags", { show: "running" })],
  ["late", "Late", "up_for_reschedule", late, "Everything is on time."],
];

function list(data, [key, title, state, draw, whenEmpty, all]) {
  const { total, first } = data[key];
  const colour = total ? (key === "late" ? "retry" : tone(state)) : "none";
  return h(
    "section.card",
    { "aria-label": title },
    h(
      "header",
      null,
      h(`span.count.${colour}`, null, number(total)),
      h("h2", null, title),
      total > first.length && (all ? link(all, "See all") : dim(`The first ${first.length}`)),
    ),
    total ? first.map(draw) : empty(whenEmpty),
  );
}

function health({ schedulers, triggerers, dag_processors, has_leader }, nodes, dashboard) {
  const service = (noun, found, well = found.length > 0) =>
    h(
      "span",
      { title: found.map((each) => `${each.name} on ${each.machine}`).join("\n") },
      badge(well ? "success" : "failed", well ? counted(found.length, noun) : `No ${noun}`),
    );
  return [
    service("scheduler", schedulers, has_leader),
    service("triggerer", triggerers),
    service("DAG processor", dag_processors),
    nodes > 0 && badge("success", counted(nodes, "node")),
    dashboard &&
      h("a", { href: `${dashboard.replace(/\/$/, "")}/#/cluster`, target: "_blank" }, "Ray nodes ↗"),
  ];
}

const broken = (files) =>
  files.length > 0 &&
  h(
    "section.notice.failed",
    null,
    h("h2", null, `${counted(files.length, "DAG file")} did not load`),
    files
      .slice(0, 100)
      .map(({ path, error, details }) =>
        h(
          "details",
          null,
          h("summary", null, h("strong", null, path), ` ${error}`),
          h("pre", null, details || error),
        ),
      ),
  );

export default function home() {
  // Apart, so that an error that is being read stays open while the lists change.
  let data;
  const top = following(
    "div",
    () => [data.health, data.nodes, data.ray_dashboard],
    ([state, nodes, dashboard]) => heading("Home", state && health(state, nodes, dashboard)),
  );
  const errors = following(
    "div",
    () => [data.broken, data.dags > 0],
    ([files, any]) => [
      broken(files),
      !any &&
        h(
          "p.notice.running",
          null,
          "No DAG is here yet. Put a DAG file in the DAG folder, and it appears by itself.",
        ),
    ],
  );
  const lists = following(
    "div.cards",
    () => data,
    () => LISTS.map((each) => list(data, each)),
  );
  async function refresh() {
    data = await get("/ui/home");
    await Promise.all([top, errors, lists].map((part) => part.refresh()));
  }
  return { element: h("div.sheet.stack", null, top, errors, lists), refresh };
}
