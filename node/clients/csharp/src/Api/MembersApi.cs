using System;
using System.Collections.Generic;
using System.Threading;
using System.Threading.Tasks;

namespace Worldnode
{
    /// <summary>A room's members. A <c>member</c> is an id, a prefix of one, or a display name.</summary>
    public sealed class MembersApi
    {
        private readonly Client client;

        internal MembersApi(Client client)
        {
            this.client = client;
            client.Route("peer.joined", () => Joined, fields => fields["member"].AsString() ?? "");
            client.Route("peer.left", () => Left, fields => fields["member"].AsString() ?? "");
            client.Route("role.changed", () => RoleChanged, fields => new RoleChange(fields));
        }

        /// <summary>The member with this id has come online. Those who were online before the view entered are in <see cref="ListAsync"/>.</summary>
        public event Action<string>? Joined;

        /// <summary>The member with this id has gone offline. Its realtime keys have been erased already.</summary>
        public event Action<string>? Left;

        public event Action<RoleChange>? RoleChanged;

        /// <summary>Lists the members by rank, including banned ones.</summary>
        public Task<IReadOnlyList<MemberInfo>> ListAsync(string? room = null, CancellationToken cancel = default) =>
            client.Call("member.list", Fields.Room(room), result => Record.ListOf(result["members"], row => new MemberInfo(row)), cancel);

        public Task<MemberInfo> SetRoleAsync(string member, Role role, string? room = null, CancellationToken cancel = default) =>
            client.Call("member.set_role", new Fields { { "member", member }, { "role", Names.Of(role) }, { "room", room } }, result => new MemberInfo(result), cancel);

        /// <summary>Bans a member. Its writes stay, unless they are undone.</summary>
        public Task<MemberInfo> BanAsync(string member, string? room = null, CancellationToken cancel = default) =>
            client.Call("member.ban", new Fields { { "member", member }, { "room", room } }, result => new MemberInfo(result), cancel);

        public Task<MemberInfo> UnbanAsync(string member, Role? role = null, string? room = null, CancellationToken cancel = default) =>
            client.Call("member.unban", new Fields { { "member", member }, { "role", Names.Of(role) }, { "room", room } }, result => new MemberInfo(result), cancel);

        /// <summary>Marks a member as an always-on host, or unmarks it.</summary>
        public Task<MemberInfo> SetHostAsync(string member, bool host, string? room = null, CancellationToken cancel = default) =>
            client.Call("member.set_host", new Fields { { "member", member }, { "host", host }, { "room", room } }, result => new MemberInfo(result), cancel);

        /// <summary>Gives a lost identity's role and keys to its successor, and retires it.</summary>
        public Task<Replacement> ReplaceAsync(string member, string successor, string? room = null, CancellationToken cancel = default) =>
            client.CallPaged("member.replace", new Fields { { "member", member }, { "with", successor }, { "room", room } }, "keys", result => new Replacement(result), cancel);

        /// <summary>Reverts a member's recent writes. A dry run returns a plan; pass that to make exactly the changes that it listed.</summary>
        public Task<UndoReport> UndoAsync(string member, TimeSpan since, bool dryRun = false, string? plan = null, string? room = null, CancellationToken cancel = default) =>
            client.CallPaged("member.undo", new Fields { { "member", member }, { "since_s", since.TotalSeconds }, { "dry_run", dryRun }, { "plan", plan }, { "room", room } }, "changes", result => new UndoReport(result), cancel);

        /// <summary>Lists the set-aside writes that match a filter.</summary>
        public Task<IReadOnlyList<AsideWrite>> ListAsideAsync(AsideFilter? filter = null, string? room = null, CancellationToken cancel = default) =>
            client.List("aside.list", Matching(filter, room), "writes", row => new AsideWrite(row), cancel);

        /// <summary>Makes the set-aside writes that match a filter again, as this node's own, and counts them.</summary>
        public Task<long> AdoptAsideAsync(AsideFilter filter, string? room = null, CancellationToken cancel = default) =>
            client.Call("aside.adopt", Matching(filter, room).With("all", filter.All), result => result["adopted"].AsLong() ?? 0, cancel);

        private static Value Matching(AsideFilter? filter, string? room) =>
            new Fields { { "member", filter?.Member }, { "commit", filter?.Commit }, { "map", filter?.Map }, { "key", filter?.Key }, { "room", room } };
    }

    /// <summary>A set-aside write matches if it agrees with each property that is not null.</summary>
    public sealed class AsideFilter
    {
        public string? Member { get; set; }
        public string? Commit { get; set; }
        public string? Map { get; set; }
        public string? Key { get; set; }

        /// <summary>Confirms that adopting with no other property is meant to take every write.</summary>
        public bool All { get; set; }
    }
}
