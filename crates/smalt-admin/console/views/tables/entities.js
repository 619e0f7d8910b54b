// A page of a table's entities.

import { Refusal, isRefusal } from "../../api.js";
import { count, number } from "../../format.js";
import { badge, button, heading, link, refreshButton } from "../../parts/controls.js";
import { destroy } from "../../parts/dialog.js";
import { h } from "../../parts/dom.js";
import { search, searchBox } from "../../parts/form.js";
import { emptyPage, pager } from "../../parts/pager.js";
import { table } from "../../parts/table.js";
import { PAGE, Service } from "../../service.js";
import { edit } from "./editor.js";
import { mistake, typeWarning } from "./filter.js";
import { address, columnsOf, odata, queryEntities } from "./odata.js";
import { transferButtons } from "./transfer.js";
import { shownText } from "./values.js";

const COLUMNS = 40;
/** @type {Record<string, string>} */
const ENDS = {
  full: "The page is full.",
  size: "The page reached 8 MiB.",
  time: "The page ran out of time.",
  partition: "The page ended at a partition boundary.",
  strict: "Strict mode ended the page early.",
};

/**
 * No key has a slash.
 * @param {Entity} entity
 */
const keyOf = ({ partition, row }) => `${partition} / ${row}`;

/**
 * @param {Service} service
 * @param {string} name
 * @param {Entity[]} found
 */
function entityTable(service, name, found) {
  const columns = [...columnsOf(found)];
  /** @type {Column<Entity>[]} */
  const properties = columns.slice(0, COLUMNS).map(([column, types]) => [
    [column, h("small", {}, [...types].join(" | "))],
    ({ properties }) => {
      const property = properties.get(column);
      return (
        property &&
        shownText(property)
          .slice(0, 500)
          .replace(/\r\n?|\n/g, "↵")
      );
    },
    [...types].every((type) => /Int|Double/.test(type)) ? "number" : "",
  ]);
  /** @param {Entity} entity */
  const remove = (entity) =>
    odata(service, "DELETE", address(name, entity), { etag: entity.etag }).then(
      () => "Deleted the entity.",
      (error) =>
        Promise.reject(
          isRefusal(error, "UpdateConditionNotSatisfied")
            ? new Error("It has changed since this page was read. Look at it again.")
            : error,
        ),
    );
  const verb = service.isWritable ? "Edit" : "View";
  /** @param {Entity} entity */
  const open = (entity) => button(verb, () => edit(service, name, entity), { label: `${verb} ${keyOf(entity)}` });
  return table(
    found,
    keyOf,
    [
      ["", open, "actions"],
      ["PartitionKey", ({ partition }) => partition],
      ["RowKey", ({ row }) => row],
      ...properties,
      columns.length > COLUMNS && [`${columns.length - COLUMNS} more: open an entity`, () => "…", "quiet"],
      ["Timestamp", ({ timestamp }) => timestamp, "quiet"],
      service.isWritable && [
        "",
        (entity) => destroy("Delete", keyOf(entity), "The entity goes.", () => remove(entity)),
        "actions",
      ],
    ],
    {
      deletion: service.isWritable && {
        noun: ["entity", "entities"],
        consequence: "One that has changed since this page was read stays.",
        remove,
      },
    },
  );
}

/**
 * @param {Service} service
 * @param {string} name
 * @param {Place} place
 */
async function page(service, name, { filter, from = "" }) {
  const [NextPartitionKey, NextRowKey] = from.split(" ");
  const { found, header } = await queryEntities(service, name, {
    $filter: filter,
    $top: PAGE,
    NextPartitionKey,
    NextRowKey,
  });
  const next = ["Partition", "Row"]
    .map((key) => header(`x-ms-continuation-Next${key}Key`) ?? "")
    .join(" ")
    .trim();
  const seeks = header("x-smalt-access") === "seek";
  const summary = [
    badge(seeks ? "Seek" : "Scan", seeks ? "good" : filter ? "warn" : "quiet"),
    ` ${count(found.length, "entity", "entities")}, of ${number(header("x-smalt-examined") ?? 0)} examined. `,
    ENDS[header("x-smalt-page-end") ?? ""] ?? "There are no more.",
  ];
  const nothing = filter
    ? emptyPage(next, "No entity matches", "Names and texts are case-sensitive, and types must agree.")
    : emptyPage(next, "No entities", "Add one here, import a file, or write from your application.");
  return { found, shown: [pager(next, summary), found.length > 0 ? entityTable(service, name, found) : nothing] };
}

/**
 * @param {string} name
 * @param {Place} place
 */
export async function entities(name, place) {
  const [service, { filter = "" }] = [new Service("table"), place];
  /** @param {unknown} error */
  const explain = (error) => {
    if (!(filter && error instanceof Refusal && [400, 501].includes(error.status))) throw error;
    return { found: [], shown: mistake(name, filter, error) };
  };
  // A filter that compares the wrong types may find nothing from which to learn the right ones.
  const [{ found, shown }, sample] = await Promise.all([
    page(service, name, place).catch(explain),
    filter ? queryEntities(service, name, { $top: PAGE }) : { found: [] },
  ]);
  const columns = columnsOf([...found, ...sample.found]);
  const add = () => edit(service, name, new Map([...columns].slice(0, COLUMNS)));
  return [
    heading(
      [link("Tables", {}), name],
      refreshButton(),
      service.isWritable && [transferButtons(service, name), button("Add entity", add, { kind: "primary" })],
    ),
    search(
      { table: name },
      searchBox("Filter", "filter", filter, "PartitionKey eq 'staff' and Age ge 30", "grow.mono"),
      h("button.button", {}, "Query"),
    ),
    typeWarning(name, filter, columns),
    shown,
  ];
}
