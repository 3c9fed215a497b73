using System;
using System.Collections.Generic;

namespace Worldnode
{
    /// <summary>A save. One that cannot be loaded has a problem.</summary>
    public sealed class SaveInfo : Record
    {
        internal SaveInfo(Value raw) : base(raw) { }

        public string Name => ReadText("name");
        public string Path => ReadText("path");
        public long Size => ReadWhole("size");
        public DateTimeOffset Time => ReadDate("time").GetValueOrDefault();
        public string Saver => ReadText("saver");
        public long Keys => ReadWhole("keys");
        public long Blobs => ReadWhole("blobs");
        public long MissingBlobs => ReadWhole("missing_blobs");
        public bool Scheduled => ReadFlag("scheduled");
        public string? Problem => Raw["problem"].AsString();
    }

    /// <summary>A room's saves, newest first, and their folder.</summary>
    public sealed class SaveList : Record
    {
        internal SaveList(Value raw) : base(raw) { }

        public string Dir => ReadText("dir");
        public IReadOnlyList<SaveInfo> Saves => ListOf(Raw["saves"], row => new SaveInfo(row));
    }

    /// <summary>What loading a save has changed.</summary>
    public sealed class SaveLoad : Record
    {
        internal SaveLoad(Value raw) : base(raw) { }

        public string Room => ReadText("room");
        public string Name => ReadText("name");
        public Role Role => Names.ToRole(Raw["role"]);
        public string? Map => Raw["map"].AsString();
        public long Written => ReadWhole("written");
        public long Erased => ReadWhole("erased");
        public long Unchanged => ReadWhole("unchanged");
        public long Hidden => ReadWhole("hidden");
        public long MissingBlobs => ReadWhole("missing_blobs");
        public bool RoutesChanged => ReadFlag("routes_changed");
    }

    /// <summary>How far a save or a load has got. The total is 0 if it is unknown.</summary>
    public sealed class SaveProgress : Record
    {
        internal SaveProgress(Value raw) : base(raw) { }

        public string Stage => ReadText("stage");
        public long Done => ReadWhole("done");
        public long Total => ReadWhole("total");
    }
}
