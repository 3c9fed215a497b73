using System;
using System.Collections.Generic;
using System.Threading;
using System.Threading.Tasks;

namespace Worldnode
{
    /// <summary>Who decides and who simulates. Nobody does, as far as the client knows, while it is not connected.</summary>
    public sealed class AuthorityApi
    {
        private readonly Client client;

        internal AuthorityApi(Client client)
        {
            this.client = client;
            client.Route("authority.changed", () => Changed, fields => new Leadership(fields));
        }

        public event Action<Leadership>? Changed;

        /// <summary>Whether this member should run the logic of the view's map.</summary>
        public bool IsSimulator => client.Read(view => view.Session.Map.Length > 0 && view.Grants.Leader(view.Session.Map)["simulator"] == view.Session.Member);

        /// <summary>Whether this member should run the room-wide logic.</summary>
        public bool IsRoomSimulator => client.Read(view => view.Grants.Leader("")["simulator"] == view.Session.Member);

        public Leadership OfMap => new Leadership(client.Read(view => view.Grants.Leader(view.Session.Map)));

        public Leadership OfRoom => new Leadership(client.Read(view => view.Grants.Leader("")));

        /// <summary>Lists the room's authority, and that of each map in which this node is present or is a candidate.</summary>
        public Task<IReadOnlyList<Leadership>> ListAsync(string? room = null, CancellationToken cancel = default) =>
            client.List("authority.list", Fields.Room(room), "authorities", row => new Leadership(row), cancel);

        /// <summary>Sets whether this member may be elected. With false, it hands over at once.</summary>
        public Task SetWillingAsync(bool willing, CancellationToken cancel = default) =>
            client.Call("node.set_willing", new Fields { { "willing", willing } }, cancel);
    }
}
