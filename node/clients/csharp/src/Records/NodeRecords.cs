using System.Collections.Generic;

namespace Worldnode
{
    /// <summary>The node's identity and addresses.</summary>
    public sealed class NodeStatus : Record
    {
        internal NodeStatus(Value raw) : base(raw) { }

        public string Member => ReadText("member");
        public string Name => ReadText("name");
        public IReadOnlyList<string> Addrs => ReadTexts("addrs");
        public bool Internet => ReadFlag("internet");
        public long Protocol => ReadWhole("protocol");
        public Value Referee => Raw["referee"];
    }

    /// <summary>Whether friends can reach the node, in English.</summary>
    public sealed class NodeReach : Record
    {
        internal NodeReach(Value raw) : base(raw) { }

        public string Verdict => ReadText("verdict");
        public string Summary => ReadText("summary");
        public IReadOnlyList<string> Findings => ReadTexts("findings");
        public IReadOnlyList<string> Advice => ReadTexts("advice");
    }

    /// <summary>The node's identity as text, which holds its private key.</summary>
    public sealed class NodeIdentity : Record
    {
        internal NodeIdentity(Value raw) : base(raw) { }

        public string Member => ReadText("member");
        public string Identity => ReadText("identity");
    }

    /// <summary>The result of checking the data folder. Its rooms and repairs are left as values.</summary>
    public sealed class Verification : Record
    {
        internal Verification(Value raw) : base(raw) { }

        public bool Sound => ReadFlag("sound");
        public Value Rooms => Raw["rooms"];
        public IReadOnlyList<string> Problems => ReadTexts("problems");
        public IReadOnlyList<string> Mended => ReadTexts("mended");
        public Value Repairs => Raw["repairs"];
    }

    /// <summary>Diagnostics for a room. Its lists are for display, and are left as values.</summary>
    public sealed class RoomDiagnostics : Record
    {
        internal RoomDiagnostics(Value raw) : base(raw) { }

        public IReadOnlyList<string> Maps => ReadTexts("maps");
        public Value Links => Raw["links"];
        public long Sent => ReadWhole("sent");
        public long Received => ReadWhole("received");
        public Value Unsaved => Raw["unsaved"];
        public Value Unrouted => Raw["unrouted"];
        public Value Refused => Raw["refused"];
        public Value Overwritten => Raw["overwritten"];
    }

    /// <summary>One of the node's views.</summary>
    public sealed class ViewInfo : Record
    {
        internal ViewInfo(Value raw) : base(raw) { }

        public long View => ReadWhole("view");
        public bool Game => ReadFlag("game");
        public string Room => ReadText("room");
        public string Map => ReadText("map");
        public Value Focus => Raw["focus"];
    }
}
