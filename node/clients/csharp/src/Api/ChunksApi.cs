using System;
using System.Collections.Generic;
using System.Linq;
using System.Net.Http;
using System.Threading;
using System.Threading.Tasks;

namespace Worldnode
{
    /// <summary>The chunks of one map, as the values that docs/reference/chunk-format.md describes. Reading what is unwritten gives null.</summary>
    public sealed class ChunksApi
    {
        private readonly Client client;
        private readonly string folder;

        internal ChunksApi(Client client, string map) => (this.client, folder) = (client, $"maps/{Uri.EscapeDataString(map)}/");

        public Task<Value> GetManifestAsync(CancellationToken cancel = default) => Get("manifest", Http.Json, Value.Null, cancel);

        public Task SetManifestAsync(Value manifest, CancellationToken cancel = default) => Change(HttpMethod.Put, "manifest", manifest, null, cancel);

        /// <summary>Lists the written chunks in order. Both bounds are inclusive.</summary>
        public Task<IReadOnlyList<StoredChunk>> ListAsync(Vec3i? min = null, Vec3i? max = null, CancellationToken cancel = default)
        {
            var bounds = new[] { (Name: "min", At: min), (Name: "max", At: max) }.Where(bound => bound.At != null).Select(bound => $"{bound.Name}={Spell(bound.At!.Value)}");
            var request = Http.Request(HttpMethod.Get, $"{folder}chunks?{string.Join("&", bounds)}");
            return client.Http.Send(request, (response, body) => Record.ListOf(Http.Json(response, body)["chunks"], row => new StoredChunk(row)), null, cancel);
        }

        /// <summary>Makes these the map's only chunks. Each CID is that of a blob which holds a chunk's binary form.</summary>
        public Task ReplaceAsync(Value manifest, IEnumerable<(Vec3i Coord, string Cid)> chunks, CancellationToken cancel = default)
        {
            var rows = Value.Array(chunks, chunk => new Fields { { "coord", Value.Array(chunk.Coord.X, chunk.Coord.Y, chunk.Coord.Z) }, { "cid", chunk.Cid } });
            return Change(HttpMethod.Put, "chunks", new Fields { { "manifest", manifest }, { "chunks", rows } }, null, cancel);
        }

        /// <summary>Returns a chunk with its version, for a later write to expect. That of an unwritten chunk is "".</summary>
        public Task<(Value Chunk, string Version)> GetAsync(Vec3i coord, CancellationToken cancel = default) =>
            Get($"chunks/{Spell(coord)}?format=json", (response, body) => (Http.Json(response, body), response.Headers.ETag.Tag.Trim('"')), (Value.Null, ""), cancel);

        public Task<byte[]?> GetBinaryAsync(Vec3i coord, CancellationToken cancel = default) => Get<byte[]?>($"chunks/{Spell(coord)}", (_, body) => body, null, cancel);

        /// <summary>Returns a chunk's collision shapes, for an engine's own physics.</summary>
        public Task<Value> GetCollisionAsync(Vec3i coord, CancellationToken cancel = default) => Get($"collision/{Spell(coord)}?format=json", Http.Json, Value.Null, cancel);

        /// <summary>Writes a chunk, given as a map or as bytes. It fails as <c>conflict</c> unless the chunk has the version or the CID that is expected, if one is.</summary>
        public Task<StoredChunk> PutAsync(Vec3i coord, Value chunk, string? expect = null, CancellationToken cancel = default) =>
            client.Http.Send(Conditional(HttpMethod.Put, $"chunks/{Spell(coord)}", chunk, expect), (response, body) => new StoredChunk(Http.Json(response, body)), null, cancel);

        public Task EraseAsync(Vec3i coord, string? expect = null, CancellationToken cancel = default) => Change(HttpMethod.Delete, $"chunks/{Spell(coord)}", Value.Null, expect, cancel);

        private static string Spell(Vec3i coord) => FormattableString.Invariant($"{coord.X},{coord.Y},{coord.Z}");

        private Task<T> Get<T>(string path, Func<HttpResponseMessage, byte[], T> read, T absent, CancellationToken cancel) =>
            client.Http.Send(Http.Request(HttpMethod.Get, folder + path), read, () => absent, cancel);

        private Task<byte[]> Change(HttpMethod method, string path, Value body, string? expect, CancellationToken cancel) =>
            client.Http.Send(Conditional(method, path, body, expect), (_, answer) => answer, null, cancel);

        private HttpRequestMessage Conditional(HttpMethod method, string path, Value body, string? expect)
        {
            var request = Http.Request(method, folder + path, body);
            if (expect?.Length == 0)
            {
                request.Headers.Add("If-None-Match", "*");
            }
            else if (expect != null)
            {
                request.Headers.Add("If-Match", $"\"{Uri.EscapeDataString(expect)}\"");
            }
            return request;
        }
    }
}
