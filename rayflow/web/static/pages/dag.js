// A DAG: its heading, one view of it, and beside that the run or task that is chosen.

import { backfill, pauseSwitch, trigger } from "../actions/start.js";
import { calendar } from "../dag/calendar.js";
import { code, docs } from "../dag/code.js";
import { runPanel } from "../dag/run_panel.js";
import { runList, taskList } from "../dag/lists.js";
import { gantt, graph, grid } from "../dag/stages.js";
import { taskPanel } from "../dag/task_panel.js";
import { trends } from "../dag/trends.js";
import { button, counted, dim, fill, following, h, tabs } from "../dom.js";
import { at, dagPath, here, parameter, runPath, taskPath } from "../paths.js";
import { get } from "../server.js";
import { relative } from "../time.js";

const OF_A_RUN = { grid, graph, gantt, tasks: taskList };
const OF_THE_DAG = { runs: runList, calendar, trends, code, docs };
const NAMES = {
  grid: "Grid",
  graph: "Graph",
  gantt: "Gantt",
  tasks: "Tasks",
  runs: "Runs",
  calendar: "Calendar",
  trends: "Durations",
  code: "Code",
  docs: "Docs",
};

function title(dag) {
  const may = dag.may_operate && dag.in_folder;
  const about = [
    h("code", null, dag.schedule || "on demand"),
    dag.paused ? "paused" : dag.next_run && ["next run ", relative(dag.next_run)],
    counted(dag.task_count, "task"),
    dag.owners.join(", "),
    dag.description,
  ].filter(Boolean);
  return [
    h(
      "div.heading",
      null,
      pauseSwitch(dag),
      h("h1", null, dag.name ?? dag.dag_id),
      dag.tags.map((tag) => h("a.tag", { href: at("/dags", { tag }) }, tag)),
      h(
        "div.tools",
        null,
        may && dag.repeats && button("Backfill", () => backfill(dag)),
        may && button("Trigger", () => trigger(dag.dag_id), "primary"),
      ),
    ),
    dim(about.map((each, place) => [place > 0 && " · ", each])),
    dag.problems.map((text) => h("p.notice.retry", null, text)),
  ];
}

export default function dagPage({ dag: id }) {
  /** What the views share: the address's parts, the DAG's facts and the chosen run's summary. */
  const scene = {
    dag: id,
    href: (run, task, index) =>
      at(task ? taskPath(id, run, task, index) : runPath(id, run), {
        view: scene.view === "grid" ? null : scene.view,
        before: parameter("before"),
      }),
  };
  const head = following("header.stack", () => scene.facts, title);
  const bar = following(
    "div",
    () => [location.href, scene.latest, Boolean(scene.facts.doc)],
    () => {
      const address = (view) => {
        if (view in OF_THE_DAG) return at(`${dagPath(id)}/${view}`);
        if (scene.run) return here({ view: view === "grid" ? null : view, page: null, state: null });
        if (view === "grid") return at(dagPath(id));
        return scene.latest
          ? at(runPath(id, scene.latest), { view })
          : view === "graph" && at(`${dagPath(id)}/graph`);
      };
      const offered = Object.entries(NAMES).filter(
        ([view]) => address(view) && (view !== "docs" || scene.facts.doc),
      );
      return tabs(
        offered.map(([view, name]) => [view, name, address(view)]),
        scene.view,
      );
    },
  );
  const left = h("div.left"),
    right = h("aside", { "aria-label": "Details" });
  // Until the DAG is known to exist.
  const element = h("div.dag", { hidden: true }, head, bar, h("div.split", null, left, right));
  let stage,
    panel,
    panelKey,
    moves = 0;

  function move({ tab, run, task, index }) {
    const view = tab ?? (run && Object.hasOwn(OF_A_RUN, parameter("view")) ? parameter("view") : "grid");
    const key = JSON.stringify([run, task, index]),
      changed = view !== scene.view;
    moves++;
    Object.assign(scene, { view, run, task, index });
    if (changed) fill(left, (stage = { ...OF_A_RUN, ...OF_THE_DAG }[view](scene)).element);
    if (key !== panelKey) panel = run ? (task ? taskPanel : runPanel)(scene) : null;
    if (key !== panelKey) fill(right, panel?.element);
    panelKey = key;
    right.hidden = !panel;
  }

  async function refresh() {
    const mine = moves;
    const [facts, summary] = await Promise.all([
      get(`/ui${dagPath(id)}`),
      scene.run && get(`/ui${runPath(id, scene.run)}`),
    ]);
    if (mine !== moves) return;
    Object.assign(scene, { facts, summary, latest: facts.latest_run });
    element.hidden = false;
    await Promise.all([head, bar, stage, panel].map((part) => part?.refresh()));
  }
  return { element, move, refresh };
}
