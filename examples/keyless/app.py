"""Production code: it has no key, and knows only where the account is.

smalt exec --config smalt.toml --identity uploader -- python app.py
"""

import os

from azure.identity import DefaultAzureCredential
from azure.storage.blob import BlobServiceClient

blobs = BlobServiceClient(os.environ["AZURE_STORAGE_BLOB_ENDPOINT"], DefaultAzureCredential())
photo = blobs.get_blob_client("photos", "cat.jpg")
photo.upload_blob(b"meow", overwrite=True)
print(photo.download_blob().readall().decode())
