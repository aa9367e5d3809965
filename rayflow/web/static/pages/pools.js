import { dim, h } from "../dom.js";
import { resourcePage } from "../resource.js";

const use = ({ slots, occupied_slots }) =>
  h(
    "span.line",
    null,
    slots > 0 && h("progress", { max: slots, value: occupied_slots }),
    `${occupied_slots} of ${slots < 0 ? "unlimited" : slots}`,
  );

export default () =>
  resourcePage({
    title: "Pools",
    noun: "pool",
    path: "/api/v2/pools",
    listed: "pools",
    key: "name",
    permanent: "default_pool",
    pattern: "pool_name_pattern",
    columns: ["Name", "Slots in use", "Waiting", "Description"],
    row: (pool) => [h("strong", null, pool.name), use(pool), pool.scheduled_slots, dim(pool.description)],
    fields: [
      { name: "name", label: "Name", required: true },
      { name: "slots", label: "Slots", type: "number", required: true, hint: "-1 is no limit." },
      { name: "description", label: "Description" },
      { name: "include_deferred", label: "Deferred tasks keep their slots", type: "checkbox" },
    ],
  });
