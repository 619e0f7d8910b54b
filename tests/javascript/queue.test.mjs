import assert from "node:assert/strict";
import test from "node:test";

import { QueueServiceClient } from "@azure/storage-queue";

import { options, start } from "./smalt.mjs";

test("a message is sent, hidden, updated and deleted", async (t) => {
  const queue = QueueServiceClient.fromConnectionString(await start(t), options).getQueueClient("jobs");
  await queue.create();
  await queue.sendMessage("<first>");
  const [message] = (await queue.receiveMessages()).receivedMessageItems;
  assert.equal(message.messageText, "<first>");
  assert.deepEqual((await queue.peekMessages()).peekedMessageItems, []);

  const { popReceipt } = await queue.updateMessage(message.messageId, message.popReceipt, "second", 0);
  assert.equal((await queue.peekMessages()).peekedMessageItems[0].messageText, "second");
  await queue.deleteMessage(message.messageId, popReceipt);
  assert.equal((await queue.getProperties()).approximateMessagesCount, 0);
});
