using System;
using System.Collections.Generic;

namespace Worldnode
{
    /// <summary>A write that was refused, or accepted earlier and now set aside. Only the first has a method, and only the second a map.</summary>
    public sealed class WriteRejection : Record
    {
        internal WriteRejection(Value raw) : base(raw) { }

        public string Key => ReadText("key");
        public string Reason => ReadText("reason");
        public string Message => ReadText("message");
        public string? Method => Raw["method"].AsString();
        public string? Map => Raw["map"].AsString();
    }

    /// <summary>A durable write by this node that has lost. The value is the one that lost.</summary>
    public sealed class OverwrittenWrite : Record
    {
        internal OverwrittenWrite(Value raw) : base(raw) { }

        public string Key => ReadText("key");
        public string Map => ReadText("map");
        public Value Value => Raw["value"];
        public bool Erased => ReadFlag("erased");
        public bool Private => ReadFlag("private");
        public string By => ReadText("by");
    }

    /// <summary>Whether a write would be allowed, and if not, why.</summary>
    public sealed class WriteVerdict : Record
    {
        internal WriteVerdict(Value raw) : base(raw) { }

        public bool Allowed => ReadFlag("allowed");
        public string? Reason => Raw["reason"].AsString();
        public string? Message => Raw["message"].AsString();
    }

    /// <summary>One page of keys. If it has a next, pass that as <c>after</c> for the following page.</summary>
    public sealed class EntryPage : Record
    {
        internal EntryPage(Value raw) : base(raw) { }

        public IReadOnlyList<Entry> Entries => ListOf(Raw["entries"], row => new Entry(row));
        public string? Next => Raw["next"].AsString();
    }

    /// <summary>Changes under one of the program's own watches, or a page of its snapshot.</summary>
    public sealed class WatchPage : Record
    {
        internal WatchPage(Value raw) : base(raw) { }

        public long Watch => ReadWhole("watch");
        public string Room => ReadText("room");
        public string Map => ReadText("map");
        public bool Snapshot => ReadFlag("snapshot");
        public bool First => ReadFlag("first");
        public bool More => ReadFlag("more");
        public IReadOnlyList<Entry> Changes => ListOf(Raw["changes"], row => new Entry(row));
    }

    /// <summary>One write in a key's history.</summary>
    public sealed class Revision : Record
    {
        internal Revision(Value raw) : base(raw) { }

        public Value Value => Raw["value"];
        public bool Erased => ReadFlag("erased");
        public bool Private => ReadFlag("private");
        public long? Total => Raw["total"].AsLong();
        public DateTimeOffset? Expires => ReadDate("expires");
        public string Writer => ReadText("writer");
        public DateTimeOffset Time => ReadDate("time").GetValueOrDefault();
        public DateTimeOffset? Received => ReadDate("received");
        public bool Current => ReadFlag("current");
        public bool SetAside => ReadFlag("set_aside");
    }

    /// <summary>A key, and its map or "" if it is room-wide. In a replacement, <c>Skipped</c> says why it was not moved.</summary>
    public sealed class MapKey : Record
    {
        internal MapKey(Value raw) : base(raw) { }

        public string Map => ReadText("map");
        public string Key => ReadText("key");
        public string? Skipped => Raw["skipped"].AsString();
    }
}
