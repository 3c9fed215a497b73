using System;
using System.Net.Http;
using System.Threading;
using System.Threading.Tasks;

namespace Worldnode
{
    /// <summary>The blobs of the view's room. They travel over HTTP, apart from other calls, so await one before you rely on it.</summary>
    public sealed class BlobsApi
    {
        private readonly Client client;

        internal BlobsApi(Client client) => this.client = client;

        /// <summary>Stores a blob. Put the link in a durable value, or the blob is collected.</summary>
        public Task<BlobLink> PutAsync(byte[] content, CancellationToken cancel = default) =>
            client.Http.Send(Http.Request(HttpMethod.Post, "blobs", content), (response, body) => new BlobLink(Http.Json(response, body)["cid"].AsString() ?? ""), null, cancel);

        public Task<byte[]> GetAsync(BlobLink link, CancellationToken cancel = default) =>
            client.Http.Send(Http.Request(HttpMethod.Get, "blobs/" + link.Cid), (_, body) => body, null, cancel);

        public Task<BlobStatus> StatusAsync(BlobLink link, string? room = null, CancellationToken cancel = default) =>
            client.Call("blob.status", new Fields { { "cid", link.Cid }, { "room", room } }, result => new BlobStatus(result), cancel);

        /// <summary>Removes the unlinked blobs that are older than <paramref name="grace"/>, which is an hour by default.</summary>
        public Task<CollectedBlobs> CollectAsync(TimeSpan? grace = null, string? room = null, CancellationToken cancel = default) =>
            client.Call("blob.collect", new Fields { { "grace_s", grace?.TotalSeconds }, { "room", room } }, result => new CollectedBlobs(result), cancel);
    }
}
