using System.Collections.Generic;
using System.Threading;
using System.Threading.Tasks;

namespace Worldnode
{
    /// <summary>The node itself.</summary>
    public sealed class NodeApi
    {
        private readonly Client client;

        internal NodeApi(Client client) => this.client = client;

        public Task<NodeStatus> StatusAsync(CancellationToken cancel = default) =>
            client.Call("node.status", Fields.None, result => new NodeStatus(result), cancel);

        /// <summary>Tests whether friends can reach the node, which takes a few seconds.</summary>
        public Task<NodeReach> ReachAsync(CancellationToken cancel = default) =>
            client.Call("node.reach", Fields.None, result => new NodeReach(result), cancel);

        /// <summary>Turns on or off all that helps friends elsewhere connect, until the node stops.</summary>
        public Task SetInternetAsync(bool on, CancellationToken cancel = default) => client.Call("node.set_internet", new Fields { { "on", on } }, cancel);

        /// <summary>Sets the display name, in every room.</summary>
        public Task SetNameAsync(string name, CancellationToken cancel = default) => client.Call("node.set_name", new Fields { { "name", name } }, cancel);

        /// <summary>Checks the data folder.</summary>
        public Task<Verification> VerifyAsync(bool repair = false, CancellationToken cancel = default) =>
            client.Call("node.verify", new Fields { { "repair", repair } }, result => new Verification(result), cancel);

        /// <summary>Cuts the node off from exactly these members, to test a game on a broken network.</summary>
        public Task BlockAsync(IEnumerable<string> members, CancellationToken cancel = default) =>
            client.Call("node.block", new Fields { { "members", Fields.Texts(members) } }, cancel);

        public Task<NodeIdentity> ExportIdentityAsync(CancellationToken cancel = default) =>
            client.Call("identity.export", Fields.None, result => new NodeIdentity(result), cancel);

        /// <summary>Installs an identity for the next start, and returns its member id.</summary>
        public Task<string> ImportIdentityAsync(string identity, bool replace = false, CancellationToken cancel = default) =>
            client.Call("identity.import", new Fields { { "identity", identity }, { "replace", replace } }, result => result["member"].AsString() ?? "", cancel);

        public Task<RoomDiagnostics> InspectRoomAsync(string? room = null, CancellationToken cancel = default) =>
            client.Call("inspect.room", Fields.Room(room), result => new RoomDiagnostics(result), cancel);

        public Task<IReadOnlyList<ViewInfo>> InspectViewsAsync(CancellationToken cancel = default) =>
            client.Call("inspect.views", Fields.None, result => Record.ListOf(result["views"], row => new ViewInfo(row)), cancel);
    }
}
