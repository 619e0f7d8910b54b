// smalt exec --config smalt.toml --identity uploader -- node app.mjs

import { DefaultAzureCredential } from "@azure/identity";
import { BlobServiceClient } from "@azure/storage-blob";

const blobs = new BlobServiceClient(process.env.AZURE_STORAGE_BLOB_ENDPOINT, new DefaultAzureCredential());
const photo = blobs.getContainerClient("photos").getBlockBlobClient("cat.jpg");
await photo.upload("meow", 4);
console.log(String(await photo.downloadToBuffer()));
