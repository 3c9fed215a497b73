using System;
using System.Collections.Generic;

namespace Worldnode
{
    /// <summary>A member of a room. Only a list has its storage.</summary>
    public sealed class MemberInfo : Record
    {
        internal MemberInfo(Value raw) : base(raw) { }

        public string Member => Text("member");
        public string Name => Text("name");
        public Role Role => Names.ToRole(Raw["role"]);
        public bool Online => Flag("online");
        public bool Host => Flag("host");
        public string? ReplacedBy => Raw["replaced_by"].AsString();
        public string? GuestOf => Raw["guest_of"].AsString();
        public long? Storage => Raw["storage"].AsLong();
    }

    /// <summary>A member's new role.</summary>
    public sealed class RoleChange : Record
    {
        internal RoleChange(Value raw) : base(raw) { }

        public string Member => Text("member");
        public Role Role => Names.ToRole(Raw["role"]);
    }

    /// <summary>What replacing a lost identity has moved.</summary>
    public sealed class Replacement : Record
    {
        internal Replacement(Value raw) : base(raw) { }

        public string Member => Text("member");
        public string With => Text("with");
        public Role Role => Names.ToRole(Raw["role"]);
        public long Moved => Whole("moved");
        public long Overwritten => Whole("overwritten");
        public long Skipped => Whole("skipped");
        public IReadOnlyList<MapKey> Keys => ListOf(Raw["keys"], row => new MapKey(row));
    }

    /// <summary>What an undo has reverted, or with a plan, what it would.</summary>
    public sealed class UndoReport : Record
    {
        internal UndoReport(Value raw) : base(raw) { }

        public long Restored => Whole("restored");
        public long Skipped => Whole("skipped");
        public string? Plan => Raw["plan"].AsString();
        public IReadOnlyList<UndoneChange> Changes => ListOf(Raw["changes"], row => new UndoneChange(row));
    }

    /// <summary>One key of an undo.</summary>
    public sealed class UndoneChange : Record
    {
        internal UndoneChange(Value raw) : base(raw) { }

        public string Map => Text("map");
        public string Key => Text("key");
        public Value? From => Raw.TryGet("from", out var value) ? value : (Value?)null;
        public Value? To => Raw.TryGet("to", out var value) ? value : (Value?)null;
        public bool FromPrivate => Flag("from_private");
        public bool ToPrivate => Flag("to_private");
        public string? Skipped => Raw["skipped"].AsString();
    }

    /// <summary>A write that has been set aside.</summary>
    public sealed class AsideWrite : Record
    {
        internal AsideWrite(Value raw) : base(raw) { }

        public string Map => Text("map");
        public string Key => Text("key");
        public Value Value => Raw["value"];
        public bool Erased => Flag("erased");
        public bool Private => Flag("private");
        public long? Added => Raw["added"].AsLong();
        public bool Prefix => Flag("prefix");
        public string Writer => Text("writer");
        public DateTimeOffset Time => Date("time").GetValueOrDefault();
        public string Commit => Text("commit");
    }

    /// <summary>An invite that has just been made. <c>Invite</c> is the text to pass on.</summary>
    public sealed class NewInvite : Record
    {
        internal NewInvite(Value raw) : base(raw) { }

        public string Invite => Text("invite");
        public string Id => Text("id");
        public DateTimeOffset? Expires => Date("expires");
    }

    /// <summary>An invite of the room.</summary>
    public sealed class InviteInfo : Record
    {
        internal InviteInfo(Value raw) : base(raw) { }

        public string Id => Text("id");
        public string By => Text("by");
        public Role Role => Names.ToRole(Raw["role"]);
        public DateTimeOffset Made => Date("made").GetValueOrDefault();
        public DateTimeOffset? Expires => Date("expires");
        public long Uses => Whole("uses");
        public long Used => Whole("used");
        public string State => Text("state");
    }
}
