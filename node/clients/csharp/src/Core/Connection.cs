using System;
using System.Collections.Generic;
using System.Linq;
using Pair = System.Collections.Generic.KeyValuePair<Worldnode.Value, Worldnode.Value>;

namespace Worldnode
{
    /// <summary>
    /// Matches replies to requests on one transport. One thread at a time uses it: first the dialer's, and then whichever
    /// holds the client's lock. Once it has ended every call has been answered, and nothing more is reported.
    /// </summary>
    internal sealed class Connection
    {
        private const int MaxFrame = 16 << 20;

        /// <summary>Past this many bytes that the socket has yet to take, requests are refused.</summary>
        private const int MaxOutbox = 64 << 20;

        /// <summary>Past this many, unreliable messages are dropped.</summary>
        private const int CongestedAt = 128 << 10;

        private readonly Dictionary<long, Reply> replies = new Dictionary<long, Reply>();
        private readonly CborWriter writer = new CborWriter();
        private long lastId;

        public Connection(Transport transport) => Transport = transport;

        public Transport Transport { get; }

        public Action<string, Value> Notified { get; set; } = (_, _) => { };

        /// <summary>Is told of the end before the unanswered requests are.</summary>
        public Action<WorldException> Ending { get; set; } = _ => { };

        public WorldException? Ended { get; private set; }

        public bool IsCongested => Transport.Outbox.Bytes >= CongestedAt;

        /// <summary>Refuses a request of the program's while the node is not taking them. The client's own are few, and always go.</summary>
        public void CheckBacklog()
        {
            if (Transport.Outbox.Bytes > MaxOutbox)
            {
                throw new WorldException(Reasons.NotReady, $"over {MaxOutbox} bytes of requests are waiting for the node; call Poll, and await some of your writes");
            }
        }

        /// <summary>Sends a request, with an id if it is given a reply. It throws if nothing was sent.</summary>
        public void Send(string method, Value parameters, Reply? reply)
        {
            if (Ended != null)
            {
                throw Ended;
            }
            Pair named = new Pair("method", method), given = new Pair("params", parameters);
            byte[] frame = writer.Write(Value.Own(ValueKind.Map, reply is null ? new[] { named, given } : new[] { new Pair("id", ++lastId), named, given }));
            if (frame.Length > MaxFrame)
            {
                throw new WorldException(Reasons.TooLarge, $"the request takes {frame.Length} bytes, and the most is {MaxFrame}; store large things as blobs");
            }
            Transport.Outbox.Add(frame, frame.Length);
            if (reply != null)
            {
                replies[lastId] = reply;
            }
        }

        /// <summary>Acts on the next frame or on the end, waiting up to so long for one. It returns whether there was a frame.</summary>
        public bool Step(int milliseconds = 0)
        {
            if (Ended is null && Transport.Inbox.TryTake(out var frame, milliseconds))
            {
                Receive(frame);
                return true;
            }
            if (Transport.Inbox.IsFinished)
            {
                End(Transport.Failure!);
            }
            return false;
        }

        /// <summary>Fails every unanswered request, and drops the socket unless the caller is going to close it in good order.</summary>
        public void End(WorldException cause, bool abort = true)
        {
            if (Ended != null)
            {
                return;
            }
            Ended = cause;
            if (abort)
            {
                Transport.Abort(cause);
            }
            Ending(cause);
            var unanswered = replies.OrderBy(reply => reply.Key).ToList();
            replies.Clear();
            unanswered.ForEach(reply => reply.Value(cause, Value.Null));
        }

        private void Receive(Value frame)
        {
            if (frame["method"].AsString() is string method)
            {
                Notified(method, frame["params"]);
                return;
            }
            var error = frame["error"].IsNull ? null : WorldException.From(frame["error"], "the node refused the request");
            if (frame["id"].AsLong() is not long id)
            {
                // There is no telling which call this answers, and that one must not wait for ever.
                End(error ?? Transport.NotANode("it sent something that is neither a reply nor a notification"));
            }
            else if (replies.TryGetValue(id, out var reply))
            {
                replies.Remove(id);
                reply(error, frame["result"]);
            }
        }
    }
}
