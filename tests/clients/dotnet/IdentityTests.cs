using Azure.Identity;
using Azure.Storage.Blobs;

/// <summary>Runs under `smalt exec`, with the configuration of examples/keyless.</summary>
static class IdentityTests
{
    public static void TheDefaultCredentialHasItsRoleAndNoMore()
    {
        var endpoint = new Uri(Environment.GetEnvironmentVariable("AZURE_STORAGE_BLOB_ENDPOINT")!);
        var photo = new BlobClient(new Uri($"{endpoint}/photos/cat.jpg"), new DefaultAzureCredential());
        photo.Upload(BinaryData.FromString("meow"));
        Equal("meow", photo.DownloadContent().Value.Content.ToString());
        Refused(403, "AuthorizationPermissionMismatch", () => photo.GetTags());
    }
}
