using System.Collections.Generic;

namespace Worldnode
{
    /// <summary>The answer to a collision query of any kind, with the fields that its kind has.</summary>
    public sealed class CollisionResult : Record
    {
        internal CollisionResult(Value raw) : base(raw) { }

        public bool Hit => ReadFlag("hit");
        public Vec3 Point => Raw["point"].AsVec3().GetValueOrDefault();
        public Vec3 Normal => Raw["normal"].AsVec3().GetValueOrDefault();
        public double Distance => ReadNumber("distance");
        public Vec3 Position => Raw["position"].AsVec3().GetValueOrDefault();
        public bool OnFloor => ReadFlag("on_floor");
        public bool OnWall => ReadFlag("on_wall");
        public bool OnCeiling => ReadFlag("on_ceiling");
        public string Authority => ReadText("authority");
        public bool Fallback => ReadFlag("fallback");
        public bool NotReady => ReadFlag("not_ready");
        public Vec3i? Missing => Raw["missing"].AsVec3i();
    }

    /// <summary>The answers to several queries, in their order.</summary>
    public sealed class CollisionResults : Record
    {
        internal CollisionResults(Value raw) : base(raw) { }

        public IReadOnlyList<CollisionResult> Results => ListOf(Raw["results"], row => new CollisionResult(row));
        public string Authority => ReadText("authority");
        public bool Fallback => ReadFlag("fallback");
    }

    /// <summary>A chunk that has come into range, changed tier, left or failed to load.</summary>
    public sealed class ChunkNotice : Record
    {
        internal ChunkNotice(Value raw) : base(raw) { }

        public Vec3i Coord => Raw["coord"].AsVec3i().GetValueOrDefault();
        public string Tier => ReadText("tier");
        public string? Cid => Raw["cid"].AsString();
        public bool Replaced => ReadFlag("replaced");
        public bool Oversize => ReadFlag("oversize");
        public string? Reason => Raw["reason"].AsString();
        public string? Message => Raw["message"].AsString();

        /// <summary>Bytes if the focus asked for a binary payload, and a map if for JSON. Each read parses the JSON afresh.</summary>
        public Value Chunk => Payload(Raw["chunk"]);

        /// <summary>The chunk's collision shapes, in the same form.</summary>
        public Value Collision => Payload(Raw["collision"]);

        private static Value Payload(Value sent) => sent.AsString() is string json ? Value.FromJson(json) : sent;
    }

    /// <summary>An entity. Only one that has been destroyed has a cause.</summary>
    public sealed class EntityInfo : Record
    {
        internal EntityInfo(Value raw) : base(raw) { }

        public long Entity => ReadWhole("entity");
        public string Key => ReadText("key");
        public Value Value => Raw["value"];
        public long? Parent => Raw["parent"].AsLong();
        public Vec3? Position => Raw["position"].AsVec3();
        public Vec3i? Chunk => Raw["chunk"].AsVec3i();
        public bool Placed => ReadFlag("placed");
        public string Tier => ReadText("tier");
        public string? Cause => Raw["cause"].AsString();
    }

    /// <summary>The counts of a view's streaming. A backlog of 0 means that no more notifications are due.</summary>
    public sealed class StreamStatus : Record
    {
        internal StreamStatus(Value raw) : base(raw) { }

        public long Near => ReadWhole("near");
        public long Far => ReadWhole("far");
        public long Written => ReadWhole("written");
        public long Collision => ReadWhole("collision");
        public long Shapes => ReadWhole("shapes");
        public long Builds => ReadWhole("builds");
        public long Backlog => ReadWhole("backlog");
        public long Failed => ReadWhole("failed");
        public long Entities => ReadWhole("entities");
        public long Placed => ReadWhole("placed");
        public long Active => ReadWhole("active");
    }

    /// <summary>A chunk that has been written.</summary>
    public sealed class StoredChunk : Record
    {
        internal StoredChunk(Value raw) : base(raw) { }

        public Vec3i Coord => Raw["coord"].AsVec3i().GetValueOrDefault();
        public string Cid => ReadText("cid");
        public long Size => ReadWhole("size");
    }

    /// <summary>A blob's download, in bytes.</summary>
    public sealed class BlobStatus : Record
    {
        internal BlobStatus(Value raw) : base(raw) { }

        public bool Held => ReadFlag("held");
        public long Received => ReadWhole("received");
        public long Size => ReadWhole("size");
    }

    /// <summary>How many unlinked blobs were removed, and their bytes.</summary>
    public sealed class CollectedBlobs : Record
    {
        internal CollectedBlobs(Value raw) : base(raw) { }

        public long Removed => ReadWhole("removed");
        public long Size => ReadWhole("size");
    }
}
