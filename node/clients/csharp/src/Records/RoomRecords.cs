using System;
using System.Collections.Generic;

namespace Worldnode
{
    /// <summary>A room that the node is in, and the view's map if it has entered the room.</summary>
    public sealed class RoomPlace : Record
    {
        internal RoomPlace(Value raw) : base(raw) { }

        public string Room => Text("room");
        public string Name => Text("name");
        public Role Role => Names.ToRole(Raw["role"]);
        public string? Map => Raw["map"].AsString();
    }

    /// <summary>One of the node's rooms.</summary>
    public sealed class RoomListing : Record
    {
        internal RoomListing(Value raw) : base(raw) { }

        public string Room => Text("room");
        public string Name => Text("name");
        public Role Role => Names.ToRole(Raw["role"]);
        public long PeerCount => Whole("peer_count");
        public bool Joining => Flag("joining");
        public bool Home => Flag("home");
        public bool Last => Flag("last");
        public bool Left => Flag("left");
    }

    /// <summary>The state of a room on this node.</summary>
    public sealed class RoomStatus : Record
    {
        internal RoomStatus(Value raw) : base(raw) { }

        public string Room => Text("room");
        public string Name => Text("name");
        public Role Role => Names.ToRole(Raw["role"]);
        public string? Map => Raw["map"].AsString();
        public IReadOnlyList<string> Peers => Texts("peers");
        public string Digest => Text("digest");
        public long Commits => Whole("commits");
        public long Expected => Whole("expected");
        public bool Joining => Flag("joining");
        public string Authority => Text("authority");
        public string Simulator => Text("simulator");
        public long Term => Whole("term");
        public string RoomAuthority => Text("room_authority");
        public string RoomSimulator => Text("room_simulator");
        public string Failover => Text("failover");
        public string? FailoverHost => Raw["failover_host"].AsString();
        public string? Problem => Raw["problem"].AsString();
    }

    /// <summary>A room's settings.</summary>
    public sealed class RoomSettings : Record
    {
        internal RoomSettings(Value raw) : base(raw) { }

        public string Name => Text("name");
        public Role AuthorityRole => Names.ToRole(Raw["authority_role"]);
        public IReadOnlyList<string> Relays => Texts("relays");
        public string Failover => Text("failover");
        public string? FailoverHost => Raw["failover_host"].AsString();
        public long MemberQuota => Whole("member_quota");
    }

    /// <summary>A room's route table, as TOML text and as rows.</summary>
    public sealed class RouteTable : Record
    {
        internal RouteTable(Value raw) : base(raw) { }

        public string Routes => Text("routes");
        public IReadOnlyList<RouteRow> Rows => ListOf(Raw["rows"], row => new RouteRow(row));
        public Role DefaultRole => Names.ToRole(Raw["default_role"]);
        public string Unrouted => Text("unrouted");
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
        public string MapScope => Text("map_scope");
        public IReadOnlyList<string> Author => Texts("author");
        public bool Authority => Flag("authority");
        public bool Personal => Flag("personal");
        public string? Read => Raw["read"].AsString();
        public string? OnLeave => Raw["on_leave"].AsString();
        public bool Promotable => Flag("promotable");
        public string? EntityPositions => Raw["entity_positions"].AsString();
    }

    /// <summary>How many values a new route table hides, and how many it brings back.</summary>
    public sealed class RoutesChange : Record
    {
        internal RoutesChange(Value raw) : base(raw) { }

        public long Hidden => Whole("hidden");
        public long Shown => Whole("shown");
        public IReadOnlyList<MapKey> Examples => ListOf(Raw["examples"], row => new MapKey(row));
    }

    /// <summary>One entry of the membership log.</summary>
    public sealed class AuditEntry : Record
    {
        internal AuditEntry(Value raw) : base(raw) { }

        public string Id => Text("id");
        public string Kind => Text("kind");
        public string By => Text("by");
        public DateTimeOffset Time => Date("time").GetValueOrDefault();
        public bool Void => Flag("void");
        public string? Member => Raw["member"].AsString();
        public string? With => Raw["with"].AsString();
        public Role Role => Names.ToRole(Raw["role"]);
        public string? Name => Raw["name"].AsString();
        public string? Invite => Raw["invite"].AsString();
        public DateTimeOffset? Expires => Date("expires");
        public long? Uses => Raw["uses"].AsLong();
        public bool Host => Flag("host");
        public long? Kept => Raw["kept"].AsLong();
        public long? MemberQuota => Raw["member_quota"].AsLong();
    }

    /// <summary>Who leads a map, or the room if the map is "". A member is "" if there is none.</summary>
    public sealed class Leadership : Record
    {
        internal Leadership(Value raw) : base(raw) { }

        public string Map => Text("map");
        public string Member => Text("member");
        public string Simulator => Text("simulator");
        public long Term => Whole("term");
    }

    /// <summary>A claim, which is free if its holder is "".</summary>
    public sealed class ClaimInfo : Record
    {
        internal ClaimInfo(Value raw) : base(raw) { }

        public string Map => Text("map");
        public string Name => Text("name");
        public string Holder => Text("holder");
    }

    /// <summary>The first reply to a request.</summary>
    public sealed class MessageReply : Record
    {
        internal MessageReply(Value raw) : base(raw) { }

        public string From => Text("from");
        public Value Value => Raw["value"];
    }
}
