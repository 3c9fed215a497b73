using System;
using System.Collections.Generic;

namespace Worldnode
{
    /// <summary>A member of a room. Only a list has its storage.</summary>
    public sealed class MemberInfo : Record
    {
        internal MemberInfo(Value raw) : base(raw) { }

        public string Member => ReadText("member");
        public string Name => ReadText("name");
        public Role Role => Names.ToRole(Raw["role"]);
        public bool Online => ReadFlag("online");
        public bool Host => ReadFlag("host");
        public string? ReplacedBy => Raw["replaced_by"].AsString();
        public string? GuestOf => Raw["guest_of"].AsString();
        public long? Storage => Raw["storage"].AsLong();
    }

    /// <summary>A member's new role.</summary>
    public sealed class RoleChange : Record
    {
        internal RoleChange(Value raw) : base(raw) { }

        public string Member => ReadText("member");
        public Role Role => Names.ToRole(Raw["role"]);
    }

    /// <summary>What replacing a lost identity has moved.</summary>
    public sealed class Replacement : Record
    {
        internal Replacement(Value raw) : base(raw) { }

        public string Member => ReadText("member");
        public string With => ReadText("with");
        public Role Role => Names.ToRole(Raw["role"]);
        public long Moved => ReadWhole("moved");
        public long Overwritten => ReadWhole("overwritten");
        public long Skipped => ReadWhole("skipped");
        public IReadOnlyList<MapKey> Keys => ListOf(Raw["keys"], row => new MapKey(row));
    }

    /// <summary>What an undo has reverted, or with a plan, what it would.</summary>
    public sealed class UndoReport : Record
    {
        internal UndoReport(Value raw) : base(raw) { }

        public long Restored => ReadWhole("restored");
        public long Skipped => ReadWhole("skipped");
        public string? Plan => Raw["plan"].AsString();
        public IReadOnlyList<UndoneChange> Changes => ListOf(Raw["changes"], row => new UndoneChange(row));
    }

    /// <summary>One key of an undo.</summary>
    public sealed class UndoneChange : Record
    {
        internal UndoneChange(Value raw) : base(raw) { }

        public string Map => ReadText("map");
        public string Key => ReadText("key");
        public Value? From => Raw.TryGet("from", out var value) ? value : (Value?)null;
        public Value? To => Raw.TryGet("to", out var value) ? value : (Value?)null;
        public bool FromPrivate => ReadFlag("from_private");
        public bool ToPrivate => ReadFlag("to_private");
        public string? Skipped => Raw["skipped"].AsString();
    }

    /// <summary>A write that has been set aside.</summary>
    public sealed class AsideWrite : Record
    {
        internal AsideWrite(Value raw) : base(raw) { }

        public string Map => ReadText("map");
        public string Key => ReadText("key");
        public Value Value => Raw["value"];
        public bool Erased => ReadFlag("erased");
        public bool Private => ReadFlag("private");
        public long? Added => Raw["added"].AsLong();
        public bool Prefix => ReadFlag("prefix");
        public string Writer => ReadText("writer");
        public DateTimeOffset Time => ReadDate("time").GetValueOrDefault();
        public string Commit => ReadText("commit");
    }

    /// <summary>An invite that has just been made. <c>Invite</c> is the text to pass on.</summary>
    public sealed class NewInvite : Record
    {
        internal NewInvite(Value raw) : base(raw) { }

        public string Invite => ReadText("invite");
        public string Id => ReadText("id");

        /// <summary>How far away a friend can be: "internet", "lan" or "local".</summary>
        public string Reach => ReadText("reach");

        /// <summary>English for the inviter, unless any friend can use the invite as it is.</summary>
        public string? Advice => Raw["advice"].AsString();
        public DateTimeOffset? Expires => ReadDate("expires");
    }

    /// <summary>An invite of the room.</summary>
    public sealed class InviteInfo : Record
    {
        internal InviteInfo(Value raw) : base(raw) { }

        public string Id => ReadText("id");
        public string By => ReadText("by");
        public Role Role => Names.ToRole(Raw["role"]);
        public DateTimeOffset Made => ReadDate("made").GetValueOrDefault();
        public DateTimeOffset? Expires => ReadDate("expires");
        public long Uses => ReadWhole("uses");
        public long Used => ReadWhole("used");
        public string State => ReadText("state");
    }
}
