using System.Collections.Generic;
using System.Linq;

namespace Worldnode
{
    /// <summary>What a node has handed to a view for as long as one connection lasts: leaders and claims, each as its last notification.</summary>
    internal sealed class Grants
    {
        /// <summary>By map, with "" for the room.</summary>
        private readonly Dictionary<string, Value> leaders = new Dictionary<string, Value>();
        private readonly Dictionary<string, Value> claims = new Dictionary<string, Value>();

        public Value Leader(string map) => leaders.TryGetValue(map, out var leader) ? leader : Value.Null;

        public string Holder(string name) => (claims.TryGetValue(name, out var claim) ? claim["holder"].AsString() : null) ?? "";

        public void Note(string method, Value parameters)
        {
            switch (method)
            {
                case "room.changing" or "map.changing":
                    foreach (var grants in new[] { leaders, claims })
                    {
                        grants.Where(grant => method == "room.changing" || grant.Value["map"] != "").ToList().ForEach(grant => grants.Remove(grant.Key));
                    }
                    break;
                case "authority.changed":
                    leaders[parameters["map"].AsString() ?? ""] = parameters;
                    break;
                case "claim.changed" when parameters["holder"] == "":
                    claims.Remove(parameters["name"].AsString() ?? "");
                    break;
                case "claim.changed":
                    claims[parameters["name"].AsString() ?? ""] = parameters;
                    break;
            }
        }

        /// <summary>
        /// Returns the notifications that take everything away. Without them a game that was the
        /// simulator would act as one as soon as it was back, before its node had caught up.
        /// </summary>
        public List<(string Method, Value Params)> Revocations() =>
            leaders.Values.Where(leader => leader["member"] != "").Select(leader => ("authority.changed", leader.With("member", "").With("simulator", "")))
                .Concat(claims.Values.Select(claim => ("claim.changed", claim.With("holder", ""))))
                .ToList();
    }
}
