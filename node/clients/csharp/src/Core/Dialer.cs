using System;
using System.Collections.Generic;
using System.Linq;
using System.Threading;

namespace Worldnode
{
    /// <summary>
    /// Makes one connection, and puts its view where the last one was. It blocks, and so runs on a thread of its own,
    /// with its own copy of the session. The steps are those of "Reconnecting" in docs/reference/clients.md.
    /// </summary>
    internal sealed class Dialer
    {
        private const int Protocol = 1;

        private Dialer(Login login, Session session, Connection connection) => (Login, Session, Connection) = (login, session, connection);

        public Login Login { get; private set; }

        public Session Session { get; }

        public Connection Connection { get; }

        /// <summary>The notifications that came on the way, which the view has yet to hear.</summary>
        public List<(string Method, Value Params)> Early { get; } = new List<(string, Value)>();

        /// <summary>Returns once the snapshots of the watches have been received.</summary>
        public static Dialer Dial(Login login, Session session, WorldOptions options, Action arrived, CancellationToken cancel)
        {
            cancel.ThrowIfCancellationRequested();
            var transport = new Transport(login.Api, arrived);
            var dialer = new Dialer(login, session, new Connection(transport));
            dialer.Connection.Notified = (method, parameters) => dialer.Early.Add((method, parameters));
            try
            {
                using (cancel.Register(() => transport.Abort(new WorldException(Reasons.Closed, "the client has been closed"))))
                {
                    dialer.Greet(options);
                    dialer.Return();
                    dialer.Reclaim();
                    dialer.Watch(options.Mirror);
                }
                return dialer;
            }
            catch (WorldException error)
            {
                transport.Abort(error);
                cancel.ThrowIfCancellationRequested();
                throw transport.Refusal is string reason && error.Reason == Reasons.Disconnected ? new WorldException(reason, error.Message, error) : error;
            }
        }

        private void Greet(WorldOptions options)
        {
            var silent = new WorldException(Reasons.Disconnected, $"no node answered at {Login.Api} within {options.Timeout.TotalMilliseconds} ms");
            using var timeout = new CancellationTokenSource(options.Timeout);
            using var registration = timeout.Token.Register(() => Connection.Transport.Abort(silent));
            Await(() => Early.Count > 0);
            if (Early[0].Method != "hello" || Early[0].Params["protocol"].AsLong() is not long spoken)
            {
                throw Connection.Transport.NotANode("it did not say hello");
            }
            if (spoken != Protocol)
            {
                throw new WorldException(Reasons.Protocol, $"the node speaks protocol {spoken} and this client speaks {Protocol}; upgrade {(spoken > Protocol ? "this client" : "the node")}");
            }
            Early.Clear();
            var hello = Call("hello", Login.Proof.With("protocol", Protocol).With("game", options.Game).With("mirror", true));
            (Session.Member, Login) = (hello["member"].AsString() ?? "", Login.After(hello));
        }

        /// <summary>Enters the room and the map, or leaves the view in no room if that room has gone.</summary>
        private void Return()
        {
            var place = Session.Room.Length == 0 ? Value.Null : Attempt("room.enter", new[] { Fields.Room(Session.Room) })[0];
            if (place.IsNull)
            {
                Session.EnterRoom("");
                return;
            }
            Session.Role = Names.ToRole(place["role"]);
            if (Session.Map.Length == 0)
            {
                Session.Map = place["map"].AsString() ?? "";
            }
            else if (place["map"] != Session.Map)
            {
                Call("map.enter", new Fields { { "map", Session.Map } });
            }
        }

        /// <summary>Sets the realtime keys again, unless they have become durable or another member has taken them over.</summary>
        private void Reclaim()
        {
            if (Session.Owned.Count == 0)
            {
                return;
            }
            // A node that has restarted has yet to hear what the others wrote. A refusal leaves no more to learn.
            CallEach("room.synced", new Value[] { new Fields { { "catch_up", true }, { "expect", Fields.Texts(Session.Online) } } });
            var owned = Session.Owned.ToList();
            var reads = Attempt("get", owned.Select(write => (Value)new Fields { { "key", write.Key } }));
            // A get is refused if the key has another member's private value.
            bool IsFree(Value now) => now["found"] == false || (now["writer"] == Session.Member && now["channel"] == "realtime");
            var free = owned.Where((_, i) => IsFree(reads[i])).ToList();
            var writes = Attempt("set", free.Select(write => write.Value));
            Session.Owned.Clear();
            foreach (var write in free.Where((_, i) => !writes[i].IsNull))
            {
                Session.Owned.Add(write.Key, write.Value);
            }
        }

        /// <summary>The watches come last, so that their one snapshot is of the right map and has the owned keys.</summary>
        private void Watch(IEnumerable<string> prefixes)
        {
            foreach (string prefix in prefixes)
            {
                Session.Mirrored[Call("watch", new Fields { { "prefix", prefix } })["watch"].AsLong() ?? 0] = prefix;
            }
            foreach (var watch in Session.Watches)
            {
                Session.LastingIds[Call("watch", watch.Value)["watch"].AsLong() ?? 0] = watch.Key;
            }
            Session.Meet(Connection);
            Call("stream.status", Fields.None); // it is answered after the notifications so far
        }

        private Value Call(string method, Value parameters)
        {
            var (error, result) = CallEach(method, new[] { parameters })[0];
            return error is null ? result : throw error;
        }

        /// <summary>Gives null for a call that is refused for good, and throws if a later connection might fare better.</summary>
        private List<Value> Attempt(string method, IEnumerable<Value> parameters) =>
            CallEach(method, parameters).ConvertAll(reply => reply.Error?.Reason == Reasons.NotReady ? throw reply.Error : reply.Result);

        /// <summary>Pipelines calls of a method whose replies come in order, and waits for them all.</summary>
        private List<(WorldException? Error, Value Result)> CallEach(string method, IEnumerable<Value> parameters)
        {
            var replies = new List<(WorldException?, Value)>();
            int sent = 0;
            foreach (var each in parameters)
            {
                Connection.Send(method, each, (error, result) => replies.Add((error, result)));
                sent++;
            }
            Await(() => replies.Count == sent);
            return replies;
        }

        private void Await(Func<bool> done)
        {
            while (!done())
            {
                Connection.Step(Timeout.Infinite);
                if (Connection.Ended != null)
                {
                    throw Connection.Ended;
                }
            }
        }
    }
}
