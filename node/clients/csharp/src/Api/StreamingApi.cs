using System;
using System.Collections.Generic;
using System.Threading;
using System.Threading.Tasks;

namespace Worldnode
{
    /// <summary>The chunks and entities around a player. They are announced afresh after a reconnection, so drop yours when the connection is lost.</summary>
    public sealed class StreamingApi
    {
        private readonly Client client;

        internal StreamingApi(Client client)
        {
            this.client = client;
            client.Route("chunk.loaded", () => ChunkLoaded, fields => new ChunkNotice(fields));
            client.Route("chunk.promoted", () => ChunkPromoted, fields => new ChunkNotice(fields));
            client.Route("chunk.demoted", () => ChunkDemoted, fields => new ChunkNotice(fields));
            client.Route("chunk.unloaded", () => ChunkUnloaded, fields => new ChunkNotice(fields));
            client.Route("chunk.failed", () => ChunkFailed, fields => new ChunkNotice(fields));
            client.Route("entity.registered", () => EntityRegistered, fields => new EntityInfo(fields));
            client.Route("entity.updated", () => EntityUpdated, fields => new EntityInfo(fields));
            client.Route("entity.placed", () => EntityPlaced, fields => new EntityInfo(fields));
            client.Route("entity.unplaced", () => EntityUnplaced, fields => new EntityInfo(fields));
            client.Route("entity.tier", () => EntityTierChanged, fields => new EntityInfo(fields));
            client.Route("entity.destroyed", () => EntityDestroyed, fields => new EntityInfo(fields));
        }

        public event Action<ChunkNotice>? ChunkLoaded;
        public event Action<ChunkNotice>? ChunkPromoted;
        public event Action<ChunkNotice>? ChunkDemoted;
        public event Action<ChunkNotice>? ChunkUnloaded;
        public event Action<ChunkNotice>? ChunkFailed;

        public event Action<EntityInfo>? EntityRegistered;
        public event Action<EntityInfo>? EntityUpdated;
        public event Action<EntityInfo>? EntityPlaced;
        public event Action<EntityInfo>? EntityUnplaced;
        public event Action<EntityInfo>? EntityTierChanged;
        public event Action<EntityInfo>? EntityDestroyed;

        /// <summary>Says where the player is. Each call counts as one tick, and it may be called every frame. A refusal raises <see cref="World.WriteRejected"/>.</summary>
        public void Focus(Vec3 position, StreamSettings settings) => client.Notify("stream.focus", new Fields
        {
            { "position", position }, { "near", settings.Near }, { "far", settings.Far }, { "vertical", settings.Vertical }, { "per_tick", settings.PerTick },
            { "payload", settings.Payload switch { ChunkPayload.Binary => "binary", ChunkPayload.Json => "json", _ => null } },
            { "max_active", settings.MaxActive }, { "pin_tags", Fields.Texts(settings.PinTags) },
        });

        /// <summary>Unloads every chunk.</summary>
        public void Stop() => client.Notify("stream.stop", Fields.None);

        /// <summary>Returns counts, after all the events so far have been raised.</summary>
        public Task<StreamStatus> StatusAsync(CancellationToken cancel = default) =>
            client.Call("stream.status", Fields.None, result => new StreamStatus(result), cancel);

        /// <summary>Lists the entities, oldest first.</summary>
        public Task<IReadOnlyList<EntityInfo>> ListEntitiesAsync(CancellationToken cancel = default) =>
            client.List("entity.list", Fields.None, "entities", row => new EntityInfo(row), cancel);

        /// <summary>Gives an entity first priority for becoming active.</summary>
        public Task TouchAsync(long entity, CancellationToken cancel = default) => client.Call("entity.touch", new Fields { { "entity", entity } }, cancel);
    }

    /// <summary>The form in which a chunk's content comes with its event, if at all.</summary>
    public enum ChunkPayload { None, Binary, Json }

    /// <summary>What to stream. The radii count chunks, and 0 is the focus's own.</summary>
    public sealed class StreamSettings
    {
        public StreamSettings(int near, int far) => (Near, Far) = (near, far);

        public int Near { get; set; }
        public int Far { get; set; }

        /// <summary>Caps both radii along y.</summary>
        public int? Vertical { get; set; }

        /// <summary>The most written chunks that follow one call.</summary>
        public int? PerTick { get; set; }
        public ChunkPayload Payload { get; set; }
        public int? MaxActive { get; set; }
        public IEnumerable<string>? PinTags { get; set; }
    }
}
