using System;
using System.Collections.Generic;

namespace Worldnode
{
    /// <summary>A room that the node is in, and the view's map if it has entered the room.</summary>
    public sealed class RoomPlace : Record
    {
        internal RoomPlace(Value raw) : base(raw) { }

        public string Room => ReadText("room");
        public string Name => ReadText("name");
        public Role Role => Names.ToRole(Raw["role"]);
        public string? Map => Raw["map"].AsString();
    }

    /// <summary>A stage that a join has reached, and a sentence in English that says so.</summary>
    public sealed class JoinStage : Record
    {
        internal JoinStage(Value raw) : base(raw) { }

        public string Stage => ReadText("stage");
        public string Text => ReadText("text");
    }

    /// <summary>One of the node's rooms.</summary>
    public sealed class RoomListing : Record
    {
        internal RoomListing(Value raw) : base(raw) { }

        public string Room => ReadText("room");
        public string Name => ReadText("name");
        public Role Role => Names.ToRole(Raw["role"]);
        public long PeerCount => ReadWhole("peer_count");
        public bool Joining => ReadFlag("joining");
        public bool Home => ReadFlag("home");
        public bool Last => ReadFlag("last");
        public bool Left => ReadFlag("left");
    }

    /// <summary>The state of a room on this node.</summary>
    public sealed class RoomStatus : Record
    {
        internal RoomStatus(Value raw) : base(raw) { }

        public string Room => ReadText("room");
        public string Name => ReadText("name");
        public Role Role => Names.ToRole(Raw["role"]);
        public string? Map => Raw["map"].AsString();
        public IReadOnlyList<string> Peers => ReadTexts("peers");
        public string Digest => ReadText("digest");
        public long Commits => ReadWhole("commits");
        public long Expected => ReadWhole("expected");
        public bool Joining => ReadFlag("joining");
        public string Authority => ReadText("authority");
        public string Simulator => ReadText("simulator");
        public long Term => ReadWhole("term");
        public string RoomAuthority => ReadText("room_authority");
        public string RoomSimulator => ReadText("room_simulator");
        public string Failover => ReadText("failover");
        public string? FailoverHost => Raw["failover_host"].AsString();
        public string? Problem => Raw["problem"].AsString();
    }

    /// <summary>A room's settings.</summary>
    public sealed class RoomSettings : Record
    {
        internal RoomSettings(Value raw) : base(raw) { }

        public string Name => ReadText("name");
        public Role AuthorityRole => Names.ToRole(Raw["authority_role"]);
        public IReadOnlyList<string> Relays => ReadTexts("relays");
        public string Failover => ReadText("failover");
        public string? FailoverHost => Raw["failover_host"].AsString();
        public long MemberQuota => ReadWhole("member_quota");
    }

    /// <summary>A room's route table, as TOML text and as rows.</summary>
    public sealed class RouteTable : Record
    {
        internal RouteTable(Value raw) : base(raw) { }

        public string Routes => ReadText("routes");
        public IReadOnlyList<RouteRow> Rows => ListOf(Raw["rows"], row => new RouteRow(row));
        public Role DefaultRole => Names.ToRole(Raw["default_role"]);
        public string Unrouted => ReadText("unrouted");
        public Role AuthorityRole => Names.ToRole(Raw["authority_role"]);
    }

    /// <summary>One row of a route table.</summary>
    public sealed class RouteRow : Record
    {
        internal RouteRow(Value raw) : base(raw) { }

        public string? Prefix => Raw["prefix"].AsString();
        public string? Key => Raw["key"].AsString();
        public KeyChannel Channel => Names.ToChannel(Raw["channel"]);
        public Role Role => Names.ToRole(Raw["role"]);
        public string MapScope => ReadText("map_scope");
        public IReadOnlyList<string> Author => ReadTexts("author");
        public bool Authority => ReadFlag("authority");
        public bool Personal => ReadFlag("personal");
        public string? Read => Raw["read"].AsString();
        public string? OnLeave => Raw["on_leave"].AsString();
        public bool Promotable => ReadFlag("promotable");
        public string? EntityPositions => Raw["entity_positions"].AsString();
    }

    /// <summary>How many values a new route table hides, and how many it brings back.</summary>
    public sealed class RoutesChange : Record
    {
        internal RoutesChange(Value raw) : base(raw) { }

        public long Hidden => ReadWhole("hidden");
        public long Shown => ReadWhole("shown");
        public IReadOnlyList<MapKey> Examples => ListOf(Raw["examples"], row => new MapKey(row));
    }

    /// <summary>One entry of the membership log.</summary>
    public sealed class AuditEntry : Record
    {
        internal AuditEntry(Value raw) : base(raw) { }

        public string Id => ReadText("id");
        public string Kind => ReadText("kind");
        public string By => ReadText("by");
        public DateTimeOffset Time => ReadDate("time").GetValueOrDefault();
        public bool Void => ReadFlag("void");
        public string? Member => Raw["member"].AsString();
        public string? With => Raw["with"].AsString();
        public Role Role => Names.ToRole(Raw["role"]);
        public string? Name => Raw["name"].AsString();
        public string? Invite => Raw["invite"].AsString();
        public DateTimeOffset? Expires => ReadDate("expires");
        public long? Uses => Raw["uses"].AsLong();
        public bool Host => ReadFlag("host");
        public long? Kept => Raw["kept"].AsLong();
        public long? MemberQuota => Raw["member_quota"].AsLong();
    }

    /// <summary>Who leads a map, or the room if the map is "". A member is "" if there is none.</summary>
    public sealed class Leadership : Record
    {
        internal Leadership(Value raw) : base(raw) { }

        public string Map => ReadText("map");
        public string Member => ReadText("member");
        public string Simulator => ReadText("simulator");
        public long Term => ReadWhole("term");
    }

    /// <summary>A claim, which is free if its holder is "".</summary>
    public sealed class ClaimInfo : Record
    {
        internal ClaimInfo(Value raw) : base(raw) { }

        public string Map => ReadText("map");
        public string Name => ReadText("name");
        public string Holder => ReadText("holder");
    }

    /// <summary>The first reply to a request.</summary>
    public sealed class MessageReply : Record
    {
        internal MessageReply(Value raw) : base(raw) { }

        public string From => ReadText("from");
        public Value Value => Raw["value"];
    }
}
