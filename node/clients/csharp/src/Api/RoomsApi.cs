using System;
using System.Collections.Generic;
using System.Threading;
using System.Threading.Tasks;

namespace Worldnode
{
    /// <summary>Rooms and maps. A <c>room</c> is an id, a prefix of one or a name, and is the view's room by default.</summary>
    public sealed class RoomsApi
    {
        private readonly Client client;

        internal RoomsApi(Client client)
        {
            this.client = client;
            client.Route("room.changing", () => RoomChanging, fields => fields["room"].AsString() ?? "");
            client.Route("map.changing", () => MapChanging, fields => fields["map"].AsString() ?? "");
            client.Route("join.progress", () => JoinProgress, fields => new JoinStage(fields));
            client.Route("routes.changed", () => RoutesChanged, fields => fields["room"].AsString() ?? "");
        }

        /// <summary>The view has entered the room with this id, or has left its room if that is "". Its keys follow.</summary>
        public event Action<string>? RoomChanging;

        /// <summary>The view has entered this map. Its keys follow.</summary>
        public event Action<string>? MapChanging;

        /// <summary>The route table of the room with this id has changed.</summary>
        public event Action<string>? RoutesChanged;

        /// <summary>Comes at each stage of a join that was begun while this had a handler.</summary>
        public event Action<JoinStage>? JoinProgress;

        /// <summary>Creates a room and enters it. <paramref name="routes"/> is a route table as TOML text.</summary>
        public Task<RoomPlace> CreateAsync(string name, string? routes = null, CancellationToken cancel = default) =>
            client.Call("room.create", new Fields { { "name", name }, { "routes", routes } }, result => new RoomPlace(result), cancel);

        /// <summary>Joins a room and enters it. The task ends once the mirror has its keys.</summary>
        public Task<RoomPlace> JoinAsync(string invite, bool enter = true, CancellationToken cancel = default) =>
            client.Call("room.join", new Fields { { "invite", invite }, { "enter", enter }, { "progress", JoinProgress != null } }, result => new RoomPlace(result), cancel);

        /// <summary>Enters a room: by default the last one used, or else Home, or for a guest its own.</summary>
        public Task<RoomPlace> EnterAsync(string? room = null, CancellationToken cancel = default) =>
            client.Call("room.enter", Fields.Room(room), result => new RoomPlace(result), cancel);

        public Task EnterMapAsync(string map, CancellationToken cancel = default) => client.Call("map.enter", new Fields { { "map", map } }, cancel);

        /// <summary>Stops sharing a room. <paramref name="erase"/> also deletes this node's copy.</summary>
        public Task LeaveAsync(string room, bool erase = false, CancellationToken cancel = default) =>
            client.Call("room.leave", new Fields { { "room", room }, { "erase", erase } }, cancel);

        /// <summary>Ends once the first sync has downloaded every map.</summary>
        public Task SyncedAsync(string? room = null, CancellationToken cancel = default) => client.Call("room.synced", Fields.Room(room), cancel);

        public Task<RoomStatus> StatusAsync(string? room = null, CancellationToken cancel = default) =>
            client.Call("room.status", Fields.Room(room), result => new RoomStatus(result), cancel);

        /// <summary>Lists the node's rooms, and with <paramref name="left"/> those that it has left too.</summary>
        public Task<IReadOnlyList<RoomListing>> ListAsync(bool left = false, CancellationToken cancel = default) =>
            client.Call("room.list", new Fields { { "left", left } }, result => Record.ListOf(result["rooms"], row => new RoomListing(row)), cancel);

        /// <summary>Lists the maps in which another member or a guest has a game. Given <paramref name="known"/>, it ends only once they differ from that.</summary>
        public Task<IReadOnlyList<string>> OccupiedMapsAsync(IEnumerable<string>? known = null, string? room = null, CancellationToken cancel = default) =>
            client.Call("map.occupied", new Fields { { "known", Fields.Texts(known) }, { "room", room } }, result => Record.ListOf(result["maps"], map => map.AsString() ?? ""), cancel);

        /// <summary>Returns the room's shared time.</summary>
        public Task<DateTimeOffset> ClockAsync(string? room = null, CancellationToken cancel = default) =>
            client.Call("room.clock", Fields.Room(room), result => FromMilliseconds(result["time_ms"]), cancel);

        public Task<RouteTable> RoutesAsync(string? room = null, CancellationToken cancel = default) =>
            client.Call("room.routes", Fields.Room(room), result => new RouteTable(result), cancel);

        public Task<RoutesChange> SetRoutesAsync(string routes, bool dryRun = false, string? room = null, CancellationToken cancel = default) =>
            client.CallPaged("room.set_routes", new Fields { { "routes", routes }, { "dry_run", dryRun }, { "room", room } }, "examples", result => new RoutesChange(result), cancel);

        /// <summary>Changes the settings that are given, if any, and returns them all.</summary>
        public Task<RoomSettings> SettingsAsync(RoomSettingsChange? change = null, string? room = null, CancellationToken cancel = default) =>
            client.Call("room.settings", new Fields
            {
                { "name", change?.Name }, { "authority_role", Names.Of(change?.AuthorityRole) }, { "relays", Fields.Texts(change?.Relays) },
                { "failover", change?.Failover }, { "host", change?.Host }, { "member_quota", change?.MemberQuota }, { "room", room },
            }, result => new RoomSettings(result), cancel);

        /// <summary>Compacts the room, which gives up undo for all that the node holds, and can take minutes.</summary>
        public Task CompactAsync(string? room = null, CancellationToken cancel = default) => client.Call("room.compact", Fields.Room(room), cancel);

        /// <summary>Makes a member the owner, and this node an admin.</summary>
        public Task<MemberInfo> TransferAsync(string member, string? room = null, CancellationToken cancel = default) =>
            client.Call("room.transfer", new Fields { { "member", member }, { "room", room } }, result => new MemberInfo(result), cancel);

        /// <summary>Returns the membership log.</summary>
        public Task<IReadOnlyList<AuditEntry>> AuditAsync(string? room = null, CancellationToken cancel = default) =>
            client.List("room.audit", Fields.Room(room), "entries", row => new AuditEntry(row), cancel);

        private static DateTimeOffset FromMilliseconds(Value time) =>
            DateTimeOffset.FromUnixTimeSeconds(0).AddTicks((long)((time.AsDouble() ?? 0) * TimeSpan.TicksPerMillisecond));
    }

    /// <summary>The settings of a room to change. Those that are null stay as they are.</summary>
    public sealed class RoomSettingsChange
    {
        public string? Name { get; set; }
        public Role? AuthorityRole { get; set; }

        /// <summary>The passes of standalone relays.</summary>
        public IEnumerable<string>? Relays { get; set; }

        /// <summary>"any" or "host".</summary>
        public string? Failover { get; set; }
        public string? Host { get; set; }

        /// <summary>In bytes, and 0 is no limit.</summary>
        public long? MemberQuota { get; set; }
    }
}
