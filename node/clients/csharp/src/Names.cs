using System;

namespace Worldnode
{
    /// <summary>A member's rank, lowest first. A view that is in no room has none.</summary>
    public enum Role { None, Banned, ReadOnly, Peer, Mod, Admin, Owner }

    /// <summary>The protocol's words for the client's enums.</summary>
    internal static class Names
    {
        private static readonly string[] Roles = { "", "banned", "read-only", "peer", "mod", "admin", "owner" };

        public static string? Of(Role? role) => role is Role given ? Roles[(int)given] : null;

        public static Role ToRole(Value name) => (Role)Math.Max(0, Array.IndexOf(Roles, name.AsString()));

        public static KeyChannel ToChannel(Value name) => name.AsString() switch
        {
            "realtime" => KeyChannel.Realtime,
            "durable" => KeyChannel.Durable,
            "both" => KeyChannel.Both,
            _ => KeyChannel.None,
        };
    }
}
