import assert from "node:assert/strict";
import test from "node:test";

import { TableServiceClient } from "@azure/data-tables";
import { BlobServiceClient } from "@azure/storage-blob";
// 12.32.0 looks for a root element that Azure does not send, QueueServiceStats, and so finds no statistics.
import { QueueServiceClient } from "storage-queue-12.31";

import { options, start } from "./smalt.mjs";

test("all three clients read the statistics of a lagging secondary", async (t) => {
  const primary = await start(t, "--geo-lag", "3s");
  const secondary = primary.replaceAll("/devstoreaccount1;", "/devstoreaccount1-secondary;");
  for (const client of [BlobServiceClient, QueueServiceClient, TableServiceClient]) {
    const { geoReplication } = await client.fromConnectionString(secondary, options).getStatistics();
    const behind = Date.now() - (geoReplication.lastSyncOn ?? geoReplication.lastSyncTime);
    assert.equal(geoReplication.status, "live");
    assert.ok(behind >= 0 && behind < 60_000);
  }
});
