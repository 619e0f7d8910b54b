import assert from "node:assert/strict";
import test from "node:test";

import { TableClient, odata } from "@azure/data-tables";

import { options, start } from "./smalt.mjs";

async function withTable(t) {
  const table = TableClient.fromConnectionString(await start(t), "people", options);
  await table.createTable();
  return table;
}

test("typed values come back, and filter", async (t) => {
  const table = await withTable(t);
  const entity = { partitionKey: "it's", rowKey: "é", large: 2n ** 62n, when: new Date(0), half: 0.5, flag: true };
  await table.createEntity(entity);
  const filter = odata`PartitionKey eq ${"it's"} and when lt ${new Date(1000)}`;
  const { value: found } = await table.listEntities({ queryOptions: { filter } }).next();
  assert.deepEqual(found, { ...entity, etag: found.etag, timestamp: found.timestamp });
});

test("a transaction that fails leaves nothing", async (t) => {
  const table = await withTable(t);
  await table.createEntity({ partitionKey: "p", rowKey: "taken" });
  const actions = ["new", "taken"].map((rowKey) => ["create", { partitionKey: "p", rowKey }]);
  await assert.rejects(table.submitTransaction(actions), { statusCode: 409, code: "EntityAlreadyExists" });
  await assert.rejects(table.getEntity("p", "new"), { statusCode: 404 });
});

test("pages follow their tokens to the end", async (t) => {
  const table = await withTable(t);
  await table.submitTransaction([..."abcde"].map((rowKey) => ["upsert", { partitionKey: "p", rowKey }]));
  const pages = [];
  for await (const page of table.listEntities().byPage({ maxPageSize: 2 })) {
    pages.push(page.map((entity) => entity.rowKey).join(""));
  }
  assert.deepEqual(pages, ["ab", "cd", "e"]);
});
