using System;
using System.Net.WebSockets;
using System.Threading;
using System.Threading.Tasks;

namespace Worldnode
{
    /// <summary>
    /// One WebSocket. It reads, decodes and writes on the thread pool, so that the game's thread only touches the two
    /// queues. When the socket ends, <see cref="Failure"/> is set and then the inbox is completed.
    /// </summary>
    internal sealed class Transport
    {
        private const int MaxIncomingFrame = 128 << 20;
        private const int UsualFrame = 64 << 10;

        /// <summary>With this much that the game has not polled, the socket is left unread, and the node's own backpressure takes over.</summary>
        private const int MaxInbox = 4 << 20;

        private readonly Action arrived;
        private readonly TaskCompletionSource<bool> aborted = new TaskCompletionSource<bool>(TaskCreationOptions.RunContinuationsAsynchronously);
        private WorldException? failure;
        private volatile bool greeted;
        private volatile int lastHeard = Environment.TickCount;

        /// <param name="address">The node's <c>api</c>, or a host's <c>guests</c>.</param>
        /// <param name="arrived">Is called on a background thread when the inbox has something new.</param>
        public Transport(string address, Action arrived)
        {
            if (!Uri.TryCreate(address, UriKind.Absolute, out var uri) || uri.Scheme is not ("ws" or "wss"))
            {
                throw new WorldException(Reasons.Invalid, $"\"{address}\" is not a node's address, which starts with ws:// or wss://; take it from the node's ready line");
            }
            (Address, this.arrived) = (uri, arrived);
            Finished = Task.Run(RunAsync);
        }

        public Uri Address { get; }

        public FrameQueue<Value> Inbox { get; } = new FrameQueue<Value>();

        /// <summary>Completing it closes the socket, once what it holds has been sent.</summary>
        public FrameQueue<byte[]> Outbox { get; } = new FrameQueue<byte[]>();

        /// <summary>Ends once the socket is closed and nothing of this runs any more.</summary>
        public Task Finished { get; }

        public WorldException? Failure => Volatile.Read(ref failure);

        /// <summary>The reason that the node gave, if it closed the socket to turn the client away.</summary>
        public string? Refusal { get; private set; }

        /// <summary>When bytes last came, as <see cref="Environment.TickCount"/> has it.</summary>
        public int LastHeard => lastHeard;

        /// <summary>Drops the socket. It may be called from any thread, and only the first cause counts.</summary>
        public void Abort(WorldException cause)
        {
            Interlocked.CompareExchange(ref failure, cause, null);
            aborted.TrySetResult(true);
            Outbox.Complete();
            Inbox.Complete();
            arrived();
        }

        public WorldException NotANode(string why) => new WorldException(Reasons.Protocol, $"what answers at {Address} is not a node: {why}");

        private async Task RunAsync()
        {
            using var socket = new ClientWebSocket();
            using var stop = new CancellationTokenSource();
            var talking = TalkAsync(socket, stop.Token);
            await aborted.Task.ConfigureAwait(false);
            stop.Cancel();
            socket.Abort();
            await talking.ConfigureAwait(false);
        }

        private async Task TalkAsync(ClientWebSocket socket, CancellationToken stop)
        {
            if (Address.IsLoopback)
            {
                socket.Options.Proxy = null; // or the token would go to the system's proxy
            }
            await Guard(() => socket.ConnectAsync(Address, stop)).ConfigureAwait(false);
            if (Failure is null)
            {
                await Task.WhenAll(Guard(() => SendAsync(socket, stop)), Guard(() => ReceiveAsync(socket, stop))).ConfigureAwait(false);
            }
        }

        private async Task Guard(Func<Task> work)
        {
            try
            {
                await work().ConfigureAwait(false);
            }
            catch (Exception error) // each runtime has its own types for a broken socket
            {
                Abort(error as WorldException ?? Lost(error.GetBaseException().Message, error));
            }
        }

        private async Task SendAsync(ClientWebSocket socket, CancellationToken stop)
        {
            try
            {
                while (!Outbox.IsFinished && Failure is null)
                {
                    await Outbox.WhenNotEmpty().ConfigureAwait(false);
                    if (Outbox.TryTake(out byte[] frame))
                    {
                        await socket.SendAsync(new ArraySegment<byte>(frame), WebSocketMessageType.Binary, true, stop).ConfigureAwait(false);
                    }
                }
                await socket.CloseOutputAsync(WebSocketCloseStatus.NormalClosure, "", stop).ConfigureAwait(false);
            }
            catch (WebSocketException)
            {
                // The receiver ends too, and may first read the close frame that says why.
                Outbox.Complete();
            }
        }

        private async Task ReceiveAsync(ClientWebSocket socket, CancellationToken stop)
        {
            var reader = new CborReader(textsToRemember: 4093);
            byte[] usual = new byte[UsualFrame], buffer = usual;
            int length = 0;
            while (true)
            {
                var part = await socket.ReceiveAsync(new ArraySegment<byte>(buffer, length, buffer.Length - length), stop).ConfigureAwait(false);
                lastHeard = Environment.TickCount;
                length += part.Count;
                if (part.MessageType == WebSocketMessageType.Close)
                {
                    Refusal = part.CloseStatus == WebSocketCloseStatus.PolicyViolation ? part.CloseStatusDescription : null;
                    throw Lost(string.IsNullOrEmpty(part.CloseStatusDescription) ? "the node closed it" : part.CloseStatusDescription, null);
                }
                if (part.EndOfMessage)
                {
                    Inbox.Add(Decode(reader, part.MessageType, buffer, length), length);
                    (buffer, length, greeted) = (usual, 0, true);
                    arrived();
                    await Inbox.WhenBelow(MaxInbox).ConfigureAwait(false);
                }
                else if (length == buffer.Length)
                {
                    Array.Resize(ref buffer, length < MaxIncomingFrame ? 2 * length : throw NotANode($"it sent a frame of over {MaxIncomingFrame} bytes"));
                }
            }
        }

        private Value Decode(CborReader reader, WebSocketMessageType type, byte[] buffer, int length)
        {
            try
            {
                return type == WebSocketMessageType.Binary ? reader.Read(buffer, length) : Value.FromJson(System.Text.Encoding.UTF8.GetString(buffer, 0, length));
            }
            catch (WorldException error)
            {
                throw NotANode(error.Message);
            }
        }

        private WorldException Lost(string why, Exception? cause) => new WorldException(Reasons.Disconnected, greeted
            ? $"the connection to the node was lost ({why}); a call that was under way may or may not have taken effect"
            : $"cannot connect to a node at {Address} ({why}); check that it is running", cause);
    }
}
