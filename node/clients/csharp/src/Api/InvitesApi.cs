using System;
using System.Collections.Generic;
using System.Threading;
using System.Threading.Tasks;

namespace Worldnode
{
    /// <summary>A room's invites.</summary>
    public sealed class InvitesApi
    {
        private readonly Client client;

        internal InvitesApi(Client client) => this.client = client;

        /// <summary>Makes an invite: by default for a peer, for 7 days and any number of uses. A lifetime or uses of zero is no limit.</summary>
        public Task<NewInvite> CreateAsync(Role? role = null, TimeSpan? lifetime = null, int? uses = null, string? room = null, CancellationToken cancel = default) =>
            client.Call("invite.create", new Fields { { "role", Names.Of(role) }, { "ttl_s", lifetime?.TotalSeconds }, { "uses", uses }, { "room", room } }, result => new NewInvite(result), cancel);

        public Task<IReadOnlyList<InviteInfo>> ListAsync(string? room = null, CancellationToken cancel = default) =>
            client.List("invite.list", Fields.Room(room), "invites", row => new InviteInfo(row), cancel);

        /// <summary>Revokes an invite, given its id, a prefix of that, or its text.</summary>
        public Task RevokeAsync(string id, string? room = null, CancellationToken cancel = default) =>
            client.Call("invite.revoke", new Fields { { "id", id }, { "room", room } }, cancel);

        /// <summary>Makes an invite that works only for those who are already members.</summary>
        public Task<string> WayBackAsync(string? room = null, CancellationToken cancel = default) =>
            client.Call("invite.way_back", Fields.Room(room), result => result["invite"].AsString() ?? "", cancel);
    }
}
