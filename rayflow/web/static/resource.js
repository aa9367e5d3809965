// A page that lists one resource of the REST API, and adds, edits and deletes its entries.

import { ask } from "./dialog.js";
import { button, field, following, h, heading, searchBox, table } from "./dom.js";
import { pageNumber, pagerOf } from "./paging.js";
import { here, parameter } from "./paths.js";
import { go } from "./router.js";
import { get, send } from "./server.js";

const SIZE = 50;
const CONFIGURE = 3;

/** A field: `name`, `label`, `type`, `required`, `hint`; a `secret` is never shown, and stays if left empty. */
function input({ name, label, type = "text", required, hint, secret, read, write }, entry, key) {
  const value = secret || !entry ? null : (write?.(entry[name]) ?? entry[name]);
  const kept = secret && Boolean(entry);
  const shared = {
    required: required && !kept,
    disabled: Boolean(entry) && name === key,
    placeholder: kept ? "Unchanged" : null,
  };
  const control =
    type === "textarea"
      ? h("textarea.code", { ...shared, value })
      : h("input", {
          ...shared,
          type,
          [type === "checkbox" ? "checked" : "value"]: value,
          autocomplete: secret ? "new-password" : "off",
        });
  const current = () => (type === "checkbox" ? control.checked : control.value),
    first = current();
  const typed = () =>
    read ? read(current()) : current() === "" ? null : type === "number" ? Number(current()) : current();
  return {
    name,
    element: field(label, control, hint),
    typed,
    given: () => (entry ? current() !== first : current() !== ""),
  };
}

export function resourcePage({
  title,
  noun,
  path,
  listed,
  key,
  pattern,
  order,
  columns,
  row,
  fields,
  masks = true,
  moreTools,
  permanent,
}) {
  const mayChange = fields && Number(document.body.dataset.level) >= CONFIGURE;
  const address = (entry) => `${path}/${encodeURIComponent(entry[key])}`;

  function edit(entry) {
    const inputs = fields.map((each) => input(each, entry, key));
    function submit() {
      const given = inputs.filter((each) => each.given());
      const values = Object.fromEntries(given.map((each) => [each.name, each.typed()]));
      if (!entry) return send("POST", path, values);
      if (!given.length) return null;
      const mask = new URLSearchParams(masks ? given.map((each) => ["update_mask", each.name]) : []);
      const needed = fields
        .filter((each) => each.required && each.name !== key && !each.secret)
        .map((each) => [each.name, entry[each.name]]);
      return send("PATCH", `${address(entry)}?${mask}`, {
        [key]: entry[key],
        ...Object.fromEntries(needed),
        ...values,
      });
    }
    ask(
      entry ? `Edit ${entry[key]}` : `Add a ${noun}`,
      inputs.map((each) => each.element),
      { action: "Save", submit },
    );
  }

  const remove = (entry) =>
    ask(`Delete ${entry[key]}`, h("p", null, `The ${noun} cannot be brought back.`), {
      action: "Delete",
      danger: true,
      submit: () => send("DELETE", address(entry)),
    });
  const tools = (entry) =>
    h(
      "div.tools",
      null,
      moreTools?.(entry, address(entry)),
      button("Edit", () => edit(entry), "quiet"),
      entry[key] !== permanent && button("Delete", () => remove(entry), "quiet"),
    );
  const load = () =>
    get(path, {
      limit: SIZE,
      offset: pageNumber() * SIZE,
      order_by: order,
      ...(pattern && { [pattern]: parameter("q") }),
    });
  const list = following("div.stack", load, (data) => [
    table(
      [...columns, ""],
      data[listed].map((entry) => [...row(entry), mayChange && tools(entry)]),
      `There is no ${noun} here.`,
    ),
    pagerOf(data.total_entries, SIZE),
  ]);
  const search =
    pattern && searchBox("Search", parameter("q"), (q) => go(here({ q, page: null }), { replace: true }));
  const add = mayChange && button(`Add a ${noun}`, () => edit(), "primary");
  return { element: h("div.sheet.stack", null, heading(title, search, add), list), refresh: list.refresh };
}
