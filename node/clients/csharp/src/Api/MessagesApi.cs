using System;
using System.Threading;
using System.Threading.Tasks;

namespace Worldnode
{
    /// <summary>Values that are sent once and never stored. <c>to</c> is one of <see cref="Recipients"/>, or a member's id.</summary>
    public sealed class MessagesApi
    {
        private readonly Client client;

        internal MessagesApi(Client client)
        {
            this.client = client;
            client.Route("message", () => Received, fields => new WorldMessage(fields));
        }

        /// <summary>A message has arrived, after the writes that led to it.</summary>
        public event Action<WorldMessage>? Received;

        /// <summary>Sends a message, and counts the games that received it.</summary>
        public Task<long> SendAsync(string to, string name, Value value = default, string? map = null, TimeSpan? timeout = null, CancellationToken cancel = default) =>
            client.Call("message.send", Outgoing(to, name, value, map, timeout), result => result["delivered"].AsLong() ?? 0, cancel);

        /// <summary>Sends a message without waiting for its receipt. A failure raises <see cref="World.WriteRejected"/>.</summary>
        public void Send(string to, string name, Value value = default, string? map = null) =>
            client.Notify("message.send", Outgoing(to, name, value, map, null));

        /// <summary>
        /// Sends a message that the next one will replace, such as a player's input. It may be lost, late or out of order,
        /// and is dropped while the node is away or is not taking more. A refusal raises <see cref="World.WriteRejected"/>.
        /// </summary>
        public void SendUnreliable(string to, string name, Value value = default, string? map = null)
        {
            var request = new Request("message.send", Outgoing(to, name, value, map, null).With("reliable", false));
            lock (client.View)
            {
                client.View.SendIfClear(request);
            }
        }

        /// <summary>Sends a message and returns the first reply. It fails as <c>unreachable</c> after the timeout, which is 10 s by default.</summary>
        public Task<MessageReply> RequestAsync(string to, string name, Value value = default, string? map = null, TimeSpan? timeout = null, CancellationToken cancel = default) =>
            client.Call("message.request", Outgoing(to, name, value, map, timeout), result => new MessageReply(result), cancel);

        /// <summary>Answers a request. A failure raises <see cref="World.WriteRejected"/>.</summary>
        public void Reply(WorldMessage request, Value value = default) =>
            client.Notify("message.reply", new Fields { { "request", request.Raw["request"] }, { "value", value } });

        private static Value Outgoing(string to, string name, Value value, string? map, TimeSpan? timeout) =>
            new Fields { { "to", to }, { "name", name }, { "value", value }, { "map", map }, { "timeout_s", timeout?.TotalSeconds } };
    }

    /// <summary>Whom a message can be for, besides one member.</summary>
    public static class Recipients
    {
        /// <summary>Every other game in the room.</summary>
        public const string Room = "room";

        /// <summary>Every other game in the map.</summary>
        public const string Map = "map";
        public const string Simulator = "simulator";
        public const string RoomSimulator = "room_simulator";
    }

    /// <summary>A message that has arrived.</summary>
    public sealed class WorldMessage : Record
    {
        internal WorldMessage(Value raw) : base(raw) { }

        public string From => ReadText("from");
        public string To => ReadText("to");
        public string Map => ReadText("map");
        public string Name => ReadText("name");
        public Value Value => Raw["value"];

        /// <summary>Its sender is waiting for <see cref="MessagesApi.Reply"/>.</summary>
        public bool IsRequest => !Raw["request"].IsNull;
    }
}
