using System;

namespace Worldnode
{
    /// <summary>Every failure of the client or the node. The message is for a person; branch on <see cref="Reason"/>.</summary>
    public sealed class WorldException : Exception
    {
        public WorldException(string reason, string message, Exception? cause = null) : base(message, cause)
        {
            Reason = reason;
        }

        /// <summary>One of <see cref="Reasons"/>, or one that a later node has added.</summary>
        public string Reason { get; }

        internal static WorldException InvalidValue(string why) => new WorldException(Reasons.Invalid, "invalid value: " + why);

        /// <summary>Reads the error of a reply, of an HTTP response, or of a node that could not start.</summary>
        internal static WorldException From(Value error, string otherwise) => new WorldException(
            error["data"]["reason"].AsString() ?? error["reason"].AsString() ?? Reasons.Failed, error["message"].AsString() ?? otherwise);
    }

    /// <summary>The reasons of the protocol, and the client's own three.</summary>
    public static class Reasons
    {
        public const string Unauthorized = "unauthorized";
        public const string Protocol = "protocol";
        public const string Invalid = "invalid";
        public const string Forbidden = "forbidden";
        public const string TooLarge = "too_large";
        public const string NotFound = "not_found";
        public const string NotReady = "not_ready";
        public const string NoRoom = "no_room";
        public const string Unreachable = "unreachable";
        public const string InviteExpired = "invite_expired";
        public const string InviteSpent = "invite_spent";
        public const string InviteRevoked = "invite_revoked";
        public const string Banned = "banned";
        public const string Taken = "taken";
        public const string Conflict = "conflict";
        public const string OutOfRange = "out_of_range";
        public const string DiskFull = "disk_full";
        public const string RateLimited = "rate_limited";
        public const string TooMany = "too_many";

        /// <summary>The connection is lost. A call that was under way may or may not have taken effect.</summary>
        public const string Disconnected = "disconnected";

        /// <summary>The client has closed for good.</summary>
        public const string Closed = "closed";

        /// <summary>Anything else, such as a node that ended before it was ready.</summary>
        public const string Failed = "failed";
    }
}
