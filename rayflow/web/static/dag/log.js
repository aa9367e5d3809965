// The log of a try. It holds a few windows of it at a time, and follows its end while the try runs.

import { button, counted, dim, empty, fill, following, h, number, searchBox, tabs } from "../dom.js";
import { at, here, parameter } from "../paths.js";
import { get } from "../server.js";
import { sign } from "../states.js";

const MOST_WINDOWS = 6;
const LINE = /^(\[\d{4}-[^\]]*\] )(?:(ERROR|CRITICAL|WARNING) - )?/;
const COLOUR_CODES = /\x1b\[[0-9;]*m/g;

/** Neighbouring plain lines share one node, so that a window of short lines stays quick. */
function lines(text) {
  const pieces = [];
  let level;
  for (const line of text.replace(COLOUR_CODES, "").split(/(?<=\n)/)) {
    const [, stamp = "", found] = LINE.exec(line) ?? [];
    if (stamp) level = found;
    if (line.startsWith("Traceback ")) level = "ERROR";
    const kind = level ? (level === "WARNING" ? "warning" : "error") : "";
    if (stamp) pieces.push(["dim", stamp]);
    if (pieces.at(-1)?.[0] === kind) pieces.at(-1)[1] += line.slice(stamp.length);
    else pieces.push([kind, line.slice(stamp.length)]);
  }
  return pieces.map(([kind, part]) => (kind ? h(`span.${kind}`, null, part) : part));
}

function whyEmpty({ instance, tries, imported_tries }, attempt) {
  if (imported_tries.includes(attempt)) return "This try was imported from Airflow, which has its log.";
  if (tries.some((each) => each.try_number === attempt)) return "This try wrote no log.";
  return instance?.end_date ? "It ended without running, so it has no log." : "There is no log yet.";
}

export function logPane(address, index, task) {
  let attempt,
    windows = [],
    size = 0,
    queue = Promise.resolve(),
    timer,
    searched = 0;
  const text = h("pre"),
    results = h("div.results", { hidden: true });
  const earlier = button("Show earlier lines", () => inTurn(prepend), "quiet");
  const later = button("Show later lines", () => inTurn(append), "quiet");
  const nothing = empty("");
  const view = h(
    "div.log",
    { tabIndex: 0, role: "region", "aria-label": "Log" },
    earlier,
    text,
    later,
    nothing,
  );
  earlier.hidden = later.hidden = nothing.hidden = true;
  const read = async (place) => {
    const found = await get(`${address}/log`, { index, attempt, ...place });
    size = found.size;
    return { ...found, node: h("span", null, lines(found.text)) };
  };
  const atBottom = () => view.scrollHeight - view.scrollTop - view.clientHeight < 40;
  const inTurn = (step) =>
    (queue = queue
      .catch(() => {})
      .then(step)
      .then(settle));

  function settle() {
    earlier.hidden = !windows[0]?.start;
    later.hidden = !(size - windows.at(-1)?.end > 3);
    nothing.hidden = size > 0;
    fill(nothing, whyEmpty(task(), attempt));
    return bar.refresh();
  }

  async function open(start) {
    windows = [await read({ start })];
    fill(text, windows[0].node);
    await settle();
    view.scrollTop = start == null ? view.scrollHeight : 0;
  }

  async function prepend() {
    const first = await read({ end: windows[0].start }),
      height = view.scrollHeight;
    windows.unshift(first);
    text.prepend(first.node);
    view.scrollTop += view.scrollHeight - height;
    if (windows.length > MOST_WINDOWS) windows.pop().node.remove();
  }

  async function append() {
    const next = await read({ start: windows.at(-1).end });
    if (!next.text) return;
    windows.push(next);
    text.append(next.node);
    while (next.end - windows[0].start > MOST_WINDOWS * 2 ** 17) windows.shift().node.remove();
  }

  async function follow() {
    const wanted = Number.parseInt(parameter("try")) || task().instance?.try_number || 1;
    if (wanted !== attempt || !windows.length) {
      attempt = wanted;
      results.hidden = true;
      return open();
    }
    if (!later.hidden || !atBottom()) return void (size = (await read({ start: 2 ** 50 })).size);
    await append();
    if (size - windows.at(-1).end > 3) await open();
    view.scrollTop = view.scrollHeight;
  }

  async function search(q) {
    const mine = ++searched;
    const { matches, has_more } = q
      ? await get(`${address}/log/search`, { index, attempt, q })
      : { matches: [] };
    if (mine !== searched) return;
    results.hidden = !q;
    fill(
      results,
      dim(`${has_more ? "The first " : ""}${counted(matches.length, "line")}`),
      matches.map((match) => button(match.text, () => inTurn(() => open(match.start)), "quiet")),
    );
  }

  const bar = following(
    "div.tools",
    () => [attempt, size, task().tries, task().instance, location.href],
    ([, , tries, instance]) => {
      const last = instance?.try_number ?? 0,
        stateOf = (n) => tries.find((each) => each.try_number === n)?.state ?? instance.state;
      const numbers = Array.from({ length: Math.min(last, 8) }, (_, back) => last - back).reverse();
      return [
        last > 1 &&
          tabs(
            numbers.map((n) => [n, `${sign(stateOf(n))} Try ${n}`, here({ try: n === last ? null : n })]),
            attempt,
            "pills",
          ),
        size > 2 ** 17 && [
          dim(`${number(Math.ceil(size / 1024))} KiB`),
          button("Start", () => inTurn(() => open(0))),
          button("End", () => inTurn(open.bind(null, null))),
        ],
        size > 0 &&
          h(
            "a.button",
            { href: at(`${address}/log/download`, { index, attempt }), download: "" },
            "Download",
          ),
      ];
    },
  );

  const element = h(
    "div.stack.logs",
    null,
    h("div.tools", null, searchBox("Search the log", "", search), bar),
    results,
    view,
  );
  element.refresh = async () => {
    await inTurn(follow);
    // Output makes no event, so ask while there may be more. The page reports an error at its next refresh.
    clearTimeout(timer);
    if (task().instance?.state === "running")
      timer = setTimeout(() => element.isConnected && element.refresh().catch(() => {}), 700);
  };
  return element;
}
