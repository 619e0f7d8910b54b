// The tables of an account.

import { count } from "../../format.js";
import { heading, link, refreshButton } from "../../parts/controls.js";
import { destroy } from "../../parts/dialog.js";
import { emptyPage, pager } from "../../parts/pager.js";
import { table } from "../../parts/table.js";
import { PAGE, Service } from "../../service.js";
import { CREATE_HINT, newButton } from "../shared/parents.js";
import { entities } from "./entities.js";
import { odata } from "./odata.js";

/** @param {Place} place */
export const tables = (place) => (place.table ? entities(place.table, place) : allTables(place));

/** @param {Place} place */
async function allTables({ from }) {
  const service = new Service("table");
  const reply = await odata(service, "GET", "Tables", { query: { $top: PAGE, NextTableName: from } });
  /** @type {{ TableName: string }[]} */
  const found = JSON.parse(reply.text()).value;
  const [names, next] = [found.map(({ TableName }) => TableName), reply.header("x-ms-continuation-NextTableName")];
  /** @param {string} name */
  const remove = (name) => odata(service, "DELETE", `Tables('${name}')`).then(() => `Deleted ${name}.`);
  /** @param {string} name */
  const create = (name) => odata(service, "POST", "Tables", { body: { TableName: name } });
  const list = table(
    names,
    String,
    [
      ["Name", (name) => link(name, { table: name })],
      service.isWritable && [
        "",
        (name) => destroy("Delete", name, "The table goes, with every entity in it.", () => remove(name)),
        "actions",
      ],
    ],
    {
      deletion: service.isWritable && {
        noun: ["table", "tables"],
        consequence: "They go with every entity in them.",
        remove,
      },
    },
  );
  return [
    heading(["Tables"], refreshButton(), service.isWritable && newButton("table", create)),
    names.length > 0 ? list : emptyPage(next, "No tables yet", CREATE_HINT),
    pager(next, names.length > 0 && count(names.length, "table")),
  ];
}
