using System.Collections.Generic;

namespace Worldnode
{
    /// <summary>The node's identity and addresses.</summary>
    public sealed class NodeStatus : Record
    {
        internal NodeStatus(Value raw) : base(raw) { }

        public string Member => Text("member");
        public string Name => Text("name");
        public IReadOnlyList<string> Addrs => Texts("addrs");
        public long Protocol => Whole("protocol");
        public Value Referee => Raw["referee"];
    }

    /// <summary>Whether friends can reach the node, in English.</summary>
    public sealed class NodeReach : Record
    {
        internal NodeReach(Value raw) : base(raw) { }

        public string Verdict => Text("verdict");
        public string Summary => Text("summary");
        public IReadOnlyList<string> Findings => Texts("findings");
        public IReadOnlyList<string> Advice => Texts("advice");
    }

    /// <summary>The node's identity as text, which holds its private key.</summary>
    public sealed class NodeIdentity : Record
    {
        internal NodeIdentity(Value raw) : base(raw) { }

        public string Member => Text("member");
        public string Identity => Text("identity");
    }

    /// <summary>The result of checking the data folder. Its rooms and repairs are left as values.</summary>
    public sealed class Verification : Record
    {
        internal Verification(Value raw) : base(raw) { }

        public bool Sound => Flag("sound");
        public Value Rooms => Raw["rooms"];
        public IReadOnlyList<string> Problems => Texts("problems");
        public IReadOnlyList<string> Mended => Texts("mended");
        public Value Repairs => Raw["repairs"];
    }

    /// <summary>Diagnostics for a room. Its lists are for display, and are left as values.</summary>
    public sealed class RoomDiagnostics : Record
    {
        internal RoomDiagnostics(Value raw) : base(raw) { }

        public IReadOnlyList<string> Maps => Texts("maps");
        public Value Links => Raw["links"];
        public long Sent => Whole("sent");
        public long Received => Whole("received");
        public Value Unsaved => Raw["unsaved"];
        public Value Unrouted => Raw["unrouted"];
        public Value Refused => Raw["refused"];
        public Value Overwritten => Raw["overwritten"];
    }

    /// <summary>One of the node's views.</summary>
    public sealed class ViewInfo : Record
    {
        internal ViewInfo(Value raw) : base(raw) { }

        public long View => Whole("view");
        public bool Game => Flag("game");
        public string Room => Text("room");
        public string Map => Text("map");
        public Value Focus => Raw["focus"];
    }
}
