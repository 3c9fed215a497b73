using System;
using System.Collections.Generic;

namespace Worldnode
{
    /// <summary>A save. One that cannot be loaded has a problem.</summary>
    public sealed class SaveInfo : Record
    {
        internal SaveInfo(Value raw) : base(raw) { }

        public string Name => Text("name");
        public string Path => Text("path");
        public long Size => Whole("size");
        public DateTimeOffset Time => Date("time").GetValueOrDefault();
        public string Saver => Text("saver");
        public long Keys => Whole("keys");
        public long Blobs => Whole("blobs");
        public long MissingBlobs => Whole("missing_blobs");
        public bool Scheduled => Flag("scheduled");
        public string? Problem => Raw["problem"].AsString();
    }

    /// <summary>A room's saves, newest first, and their folder.</summary>
    public sealed class SaveList : Record
    {
        internal SaveList(Value raw) : base(raw) { }

        public string Dir => Text("dir");
        public IReadOnlyList<SaveInfo> Saves => ListOf(Raw["saves"], row => new SaveInfo(row));
    }

    /// <summary>What loading a save has changed.</summary>
    public sealed class SaveLoad : Record
    {
        internal SaveLoad(Value raw) : base(raw) { }

        public string Room => Text("room");
        public string Name => Text("name");
        public Role Role => Names.ToRole(Raw["role"]);
        public string? Map => Raw["map"].AsString();
        public long Written => Whole("written");
        public long Erased => Whole("erased");
        public long Unchanged => Whole("unchanged");
        public long Hidden => Whole("hidden");
        public long MissingBlobs => Whole("missing_blobs");
        public bool RoutesChanged => Flag("routes_changed");
    }

    /// <summary>How far a save or a load has got. The total is 0 if it is unknown.</summary>
    public sealed class SaveProgress : Record
    {
        internal SaveProgress(Value raw) : base(raw) { }

        public string Stage => Text("stage");
        public long Done => Whole("done");
        public long Total => Whole("total");
    }
}
