using System;
using System.Collections.Generic;

namespace Worldnode
{
    /// <summary>A write that was refused, or accepted earlier and now set aside. Only the first has a method, and only the second a map.</summary>
    public sealed class WriteRejection : Record
    {
        internal WriteRejection(Value raw) : base(raw) { }

        public string Key => Text("key");
        public string Reason => Text("reason");
        public string Message => Text("message");
        public string? Method => Raw["method"].AsString();
        public string? Map => Raw["map"].AsString();
    }

    /// <summary>A durable write by this node that has lost. The value is the one that lost.</summary>
    public sealed class OverwrittenWrite : Record
    {
        internal OverwrittenWrite(Value raw) : base(raw) { }

        public string Key => Text("key");
        public string Map => Text("map");
        public Value Value => Raw["value"];
        public bool Erased => Flag("erased");
        public bool Private => Flag("private");
        public string By => Text("by");
    }

    /// <summary>Whether a write would be allowed, and if not, why.</summary>
    public sealed class WriteVerdict : Record
    {
        internal WriteVerdict(Value raw) : base(raw) { }

        public bool Allowed => Flag("allowed");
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

        public long Watch => Whole("watch");
        public string Room => Text("room");
        public string Map => Text("map");
        public bool Snapshot => Flag("snapshot");
        public bool First => Flag("first");
        public bool More => Flag("more");
        public IReadOnlyList<Entry> Changes => ListOf(Raw["changes"], row => new Entry(row));
    }

    /// <summary>One write in a key's history.</summary>
    public sealed class Revision : Record
    {
        internal Revision(Value raw) : base(raw) { }

        public Value Value => Raw["value"];
        public bool Erased => Flag("erased");
        public bool Private => Flag("private");
        public long? Total => Raw["total"].AsLong();
        public DateTimeOffset? Expires => Date("expires");
        public string Writer => Text("writer");
        public DateTimeOffset Time => Date("time").GetValueOrDefault();
        public DateTimeOffset? Received => Date("received");
        public bool Current => Flag("current");
        public bool SetAside => Flag("set_aside");
    }

    /// <summary>A key, and its map or "" if it is room-wide. In a replacement, <c>Skipped</c> says why it was not moved.</summary>
    public sealed class MapKey : Record
    {
        internal MapKey(Value raw) : base(raw) { }

        public string Map => Text("map");
        public string Key => Text("key");
        public string? Skipped => Raw["skipped"].AsString();
    }
}
