import { h, link } from "../dom.js";
import { at, dagPath, runPath } from "../paths.js";
import { resourcePage } from "../resource.js";
import { when } from "../time.js";

const subject = ({ dag_id, run_id, task_id }) =>
  dag_id &&
  link(
    at(run_id ? runPath(dag_id, run_id) : dagPath(dag_id)),
    [dag_id, run_id, task_id].filter(Boolean).join(" / "),
  );

export default () =>
  resourcePage({
    title: "Audit log",
    noun: "entry",
    path: "/api/v2/eventLogs",
    listed: "event_logs",
    order: "-when",
    columns: ["When", "Who", "What", "Where", "Details"],
    row: (entry) => [
      when(entry.when),
      entry.owner,
      h("strong", null, entry.event.replaceAll("_", " ").replace(/^post\b/, "add").replace(/^patch\b/, "edit")),
      subject(entry),
      entry.extra !== "{}" && h("code.clipped", { title: entry.extra }, entry.extra),
    ],
  });
