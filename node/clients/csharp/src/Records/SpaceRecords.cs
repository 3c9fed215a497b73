using System.Collections.Generic;

namespace Worldnode
{
    /// <summary>The answer to a collision query of any kind, with the fields that its kind has.</summary>
    public sealed class CollisionResult : Record
    {
        internal CollisionResult(Value raw) : base(raw) { }

        public bool Hit => Flag("hit");
        public Vec3 Point => Raw["point"].AsVec3().GetValueOrDefault();
        public Vec3 Normal => Raw["normal"].AsVec3().GetValueOrDefault();
        public double Distance => Number("distance");
        public Vec3 Position => Raw["position"].AsVec3().GetValueOrDefault();
        public bool OnFloor => Flag("on_floor");
        public bool OnWall => Flag("on_wall");
        public bool OnCeiling => Flag("on_ceiling");
        public string Authority => Text("authority");
        public bool Fallback => Flag("fallback");
        public bool NotReady => Flag("not_ready");
        public Vec3i? Missing => Raw["missing"].AsVec3i();
    }

    /// <summary>The answers to several queries, in their order.</summary>
    public sealed class CollisionResults : Record
    {
        internal CollisionResults(Value raw) : base(raw) { }

        public IReadOnlyList<CollisionResult> Results => ListOf(Raw["results"], row => new CollisionResult(row));
        public string Authority => Text("authority");
        public bool Fallback => Flag("fallback");
    }

    /// <summary>A chunk that has come into range, changed tier, left or failed to load.</summary>
    public sealed class ChunkNotice : Record
    {
        internal ChunkNotice(Value raw) : base(raw) { }

        public Vec3i Coord => Raw["coord"].AsVec3i().GetValueOrDefault();
        public string Tier => Text("tier");
        public string? Cid => Raw["cid"].AsString();
        public bool Replaced => Flag("replaced");
        public bool Oversize => Flag("oversize");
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

        public long Entity => Whole("entity");
        public string Key => Text("key");
        public Value Value => Raw["value"];
        public long? Parent => Raw["parent"].AsLong();
        public Vec3? Position => Raw["position"].AsVec3();
        public Vec3i? Chunk => Raw["chunk"].AsVec3i();
        public bool Placed => Flag("placed");
        public string Tier => Text("tier");
        public string? Cause => Raw["cause"].AsString();
    }

    /// <summary>The counts of a view's streaming. A backlog of 0 means that no more notifications are due.</summary>
    public sealed class StreamStatus : Record
    {
        internal StreamStatus(Value raw) : base(raw) { }

        public long Near => Whole("near");
        public long Far => Whole("far");
        public long Written => Whole("written");
        public long Collision => Whole("collision");
        public long Shapes => Whole("shapes");
        public long Builds => Whole("builds");
        public long Backlog => Whole("backlog");
        public long Failed => Whole("failed");
        public long Entities => Whole("entities");
        public long Placed => Whole("placed");
        public long Active => Whole("active");
    }

    /// <summary>A chunk that has been written.</summary>
    public sealed class StoredChunk : Record
    {
        internal StoredChunk(Value raw) : base(raw) { }

        public Vec3i Coord => Raw["coord"].AsVec3i().GetValueOrDefault();
        public string Cid => Text("cid");
        public long Size => Whole("size");
    }

    /// <summary>A blob's download, in bytes.</summary>
    public sealed class BlobStatus : Record
    {
        internal BlobStatus(Value raw) : base(raw) { }

        public bool Held => Flag("held");
        public long Received => Whole("received");
        public long Size => Whole("size");
    }

    /// <summary>How many unlinked blobs were removed, and their bytes.</summary>
    public sealed class CollectedBlobs : Record
    {
        internal CollectedBlobs(Value raw) : base(raw) { }

        public long Removed => Whole("removed");
        public long Size => Whole("size");
    }
}
