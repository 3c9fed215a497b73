using System;
using System.Collections.Generic;
using System.Threading;
using System.Threading.Tasks;

namespace Worldnode
{
    /// <summary>Named locks that one game holds at a time. They end with the connection.</summary>
    public sealed class ClaimsApi
    {
        private readonly Client client;

        internal ClaimsApi(Client client)
        {
            this.client = client;
            client.Route("claim.changed", () => Changed, fields => new ClaimInfo(fields));
        }

        public event Action<ClaimInfo>? Changed;

        /// <summary>Returns the member that holds a claim, or "".</summary>
        public string Holder(string name) => client.Read(view => view.Grants.Holder(name));

        /// <summary>Takes a claim, or fails as <c>taken</c>. By then the mirror has what its last holder wrote. It may be granted even if the call is cancelled.</summary>
        public Task<ClaimInfo> TakeAsync(string name, CancellationToken cancel = default) =>
            client.Call("claim", new Fields { { "name", name } }, result => new ClaimInfo(result), cancel);

        /// <summary>Gives up a claim, and returns whether the view held it.</summary>
        public Task<bool> ReleaseAsync(string name, CancellationToken cancel = default) =>
            client.Call("release", new Fields { { "name", name } }, result => result["released"] == true, cancel);

        public Task<IReadOnlyList<ClaimInfo>> ListAsync(CancellationToken cancel = default) =>
            client.List("claim.list", Fields.None, "claims", row => new ClaimInfo(row), cancel);
    }
}
