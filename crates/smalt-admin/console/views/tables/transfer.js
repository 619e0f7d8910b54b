// A table to and from a file, in the forms of `smalt dump` and `smalt load`.

import { send, upload } from "../../api.js";
import { count } from "../../format.js";
import { button, remark, save } from "../../parts/controls.js";
import { ask } from "../../parts/dialog.js";
import { h } from "../../parts/dom.js";
import { notice, tell } from "../../parts/notices.js";
import { toQuery } from "../../place.js";

/** @import { Service } from "../../service.js" */

/**
 * @param {Service} service
 * @param {string} table
 */
export function transferButtons(service, table) {
  const target = (form = "") => `/console/table?${toQuery({ account: service.account.name, table, form })}`;
  const exportAll = async () => {
    const shown = notice(`Exporting ${table}…`, h("progress", { "aria-label": "Export" }));
    const { bytes, header } = await send("GET", target(), { patience: Infinity }).finally(() => shown.remove());
    const [form, address] = [header("x-smalt-form"), URL.createObjectURL(new Blob([bytes]))];
    save(address, `${table}.${form}`);
    setTimeout(() => URL.revokeObjectURL(address), 60_000);
    const why = form === "csv" ? "" : " They are in JSON Lines, since CSV cannot hold them safely.";
    tell(`Exported all ${count(Number(header("x-smalt-entities")), "entity", "entities")}.${why}`);
  };
  const offerImport = () => {
    const picker = h("input", { type: "file", required: true, accept: ".csv,.tsv,.txt,.jsonl" });
    const submit = async () => {
      const [file] = picker.files ?? [];
      const { entities } = JSON.parse(await upload(target(/\.jsonl$/i.test(file.name) ? "jsonl" : "csv"), file, {}));
      return `Imported ${count(entities, "entity", "entities")}.`;
    };
    const rule =
      "CSV with the columns PartitionKey and RowKey, and perhaps Age@type beside Age; or JSON Lines. An entity replaces " +
      "the one with its keys. Nothing is imported if the file has a mistake.";
    ask(`Import into ${table}`, [h("label", {}, "File", picker), remark(rule)], "Import", submit);
  };
  return [button("Export", exportAll), button("Import", offerImport)];
}
