using System;
using System.Collections.Generic;
using System.Threading;
using System.Threading.Tasks;

namespace Worldnode
{
    /// <summary>The node's keys, asked for directly. Most games need only the mirror, on <see cref="World"/>.</summary>
    public sealed class StoreApi
    {
        private readonly Client client;

        internal StoreApi(Client client)
        {
            this.client = client;
            client.Route("state.changed", () => WatchChanged, fields => new WatchPage(fields));
            client.Route("state.loaded", () => WatchLoaded, fields => fields["watch"].AsLong() ?? 0);
        }

        /// <summary>A change or a page of a snapshot has come for one of the watches made with <see cref="WatchAsync"/>.</summary>
        public event Action<WatchPage>? WatchChanged;

        /// <summary>The snapshot of the watch with this id is complete.</summary>
        public event Action<long>? WatchLoaded;

        /// <summary>Reads a key, mirrored or not. It gives null if the key has no value.</summary>
        public Task<Entry?> GetAsync(string key, CancellationToken cancel = default) =>
            client.Call("get", new Fields { { "key", key } }, result => Entry.Found(key, result), cancel);

        /// <summary>Returns one page of the keys that start with a prefix, in byte order or its reverse.</summary>
        public Task<EntryPage> ListAsync(string prefix, string? after = null, int? limit = null, bool reverse = false, CancellationToken cancel = default) =>
            client.Call("list", new Fields { { "prefix", prefix }, { "after", after }, { "limit", limit }, { "reverse", reverse } }, result => new EntryPage(result), cancel);

        /// <summary>Subscribes to a prefix, and returns an id that lasts through reconnections. A window covers only the entities around the player.</summary>
        public Task<long> WatchAsync(string prefix, bool window = false, CancellationToken cancel = default) =>
            client.Call("watch", new Fields { { "prefix", prefix }, { "window", window } }, result => result["watch"].AsLong() ?? 0, cancel);

        public Task UnwatchAsync(long watch, CancellationToken cancel = default) => client.Call("unwatch", new Fields { { "watch", watch } }, cancel);

        public Task<WriteVerdict> CanWriteAsync(string key, CancellationToken cancel = default) =>
            client.Call("can_write", new Fields { { "key", key } }, result => new WriteVerdict(result), cancel);

        /// <summary>Stores a realtime key. Later writes to it are durable.</summary>
        public Task PromoteAsync(string key, CancellationToken cancel = default) => client.Call("promote", new Fields { { "key", key } }, cancel);

        /// <summary>Makes a durable key realtime.</summary>
        public Task DemoteAsync(string key, CancellationToken cancel = default) => client.Call("demote", new Fields { { "key", key } }, cancel);

        /// <summary>Lists the writes to a key, newest first.</summary>
        public Task<IReadOnlyList<Revision>> HistoryAsync(string key, int? limit = null, CancellationToken cancel = default) =>
            client.List("history", new Fields { { "key", key }, { "limit", limit } }, "revisions", row => new Revision(row), cancel);
    }
}
