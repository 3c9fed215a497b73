using System;
using System.Collections.Generic;
using System.Linq;

namespace Worldnode
{
    /// <summary>What a view reports. It is called under the client's lock, and must only queue.</summary>
    internal interface IViewListener
    {
        void Changed(MirrorChange change);

        void Notified(string method, Value parameters);
    }

    /// <summary>Keeps the mirror and the session in step with the requests that go out and the notifications that come in. It needs the client's lock.</summary>
    internal sealed class View
    {
        private readonly IViewListener listener;
        private readonly FocusSender focusSender;

        /// <summary>For each of the mirror's checks that is on its way, oldest first, what is to be handed over once it is back.</summary>
        private readonly List<List<Action>> held = new List<List<Action>>();

        public View(IReadOnlyList<string> prefixes, IViewListener listener)
        {
            (Mirror, this.listener) = (new Mirror(prefixes), listener);
            focusSender = new FocusSender(this);
        }

        public Mirror Mirror { get; }

        public Session Session { get; private set; } = new Session();

        public Grants Grants { get; } = new Grants();

        /// <summary>Updates wait here behind each other, and behind the client's decisions.</summary>
        public Turns Decisions { get; } = new Turns();

        /// <summary>The latest connection, which may have ended.</summary>
        public Connection Connection { get; private set; } = null!;

        /// <summary>Why requests are refused, while they are.</summary>
        public WorldException? Outage { get; set; }

        /// <summary>Counts the view's moves from when they are asked for.</summary>
        public int Moves { get; private set; }

        public int UnansweredWrites { get; private set; }

        /// <summary>Takes over a connection whose session has been restored. Listeners hear nothing of the steps on the way.</summary>
        public void Resume(Dialer dialed)
        {
            var before = Session;
            (Session, Connection, Outage) = (dialed.Session, dialed.Connection, null);
            Connection.Notified = Receive;
            Mirror.ExpectSnapshots();
            if (Session.Room != before.Room)
            {
                Receive("room.changing", new Fields { { "room", "" } });
            }
            else
            {
                (Session.StreamFocus, Session.RealtimeFocus) = (before.StreamFocus, before.RealtimeFocus); // they may have moved during the outage
            }
            // The view entered its room before it had watches, so messages, claims and leaders came ahead of the keys that led to them.
            foreach (var (method, parameters) in dialed.Early.Where(early => Concerns(early.Method, early.Params)).OrderBy(early => !early.Method.HasPrefix("state.")).ToList())
            {
                Receive(method, parameters);
            }
            if (!Session.StreamFocus.IsNull)
            {
                Notify(new Request("stream.focus", Session.StreamFocus));
            }
            if (!Session.RealtimeFocus["position"].IsNull)
            {
                Notify(new Request("realtime.focus", Session.RealtimeFocus));
            }
        }

        /// <summary>Tells the program that the leaders and claims which it knew of ended with its connection.</summary>
        public void Disconnected()
        {
            HandOver();
            Grants.Revocations().ForEach(revocation => Announce(revocation.Method, revocation.Params));
        }

        /// <summary>Sends a request, and replies exactly once.</summary>
        public void Send(Request request, Reply reply)
        {
            if (request.IsMove || request.Method == "realtime.focus")
            {
                focusSender.Flush();
            }
            var proposed = Array.Empty<Proposal>();
            var endTurn = request.IsDecision ? Decisions.Hold() : null;
            int writes = request.IsWrite ? 1 : 0;
            UnansweredWrites += writes;
            int moves = Moves;
            void Answer(WorldException? error, Value result)
            {
                UnansweredWrites -= writes;
                Tell(Mirror.Settle(proposed, error is null ? Outcome.Accepted : error == Connection.Ended ? Outcome.Lost : Outcome.Refused));
                // The news of a later move, which drops the focus, can come ahead of this answer.
                bool dropped = Moves != moves && request.Method is "realtime.focus" or "stream.focus";
                var accepted = error != null ? Value.Null : dropped ? result : Session.Accepted(request, result, Mirror.Table);
                if (request.IsEffect)
                {
                    AfterChanges(() => reply(error, accepted));
                }
                else
                {
                    reply(error, accepted);
                }
                endTurn?.Invoke();
            }
            try
            {
                if (Outage != null)
                {
                    throw new WorldException(Outage.Reason, Outage.Message, Outage.InnerException);
                }
                Connection.CheckBacklog();
                var parameters = request.Method == "unwatch" ? request.Params.With("watch", Session.RemoveWatch(request.Params["watch"].AsLong())) : request.Params;
                Connection.Send(request.Method, parameters, Answer);
            }
            catch (WorldException error)
            {
                Answer(error, Value.Null);
                return;
            }
            Moves += request.IsMove ? 1 : 0;
            proposed = request.Proposals(Mirror, Session.Member);
            Tell(Mirror.Propose(proposed));
        }

        /// <summary>Sends a request whose failure is reported as <c>write.rejected</c>. It has an id all the same, since the mirror and the session need to know how it ends.</summary>
        public void Notify(Request request)
        {
            if (request.Method == "realtime.focus")
            {
                focusSender.Set(request);
            }
            else if (request.Method is "stream.focus" or "stream.stop" && Outage?.Reason == Reasons.Disconnected)
            {
                Session.Accepted(request, Value.Null, Mirror.Table);
            }
            else
            {
                Send(request, (error, _) => Rejected(request, error));
            }
        }

        /// <summary>Sends a request with no id, or drops it while the node is away or is not taking more.</summary>
        public void SendIfClear(Request request)
        {
            try
            {
                if (Outage is null && !Connection.IsCongested)
                {
                    Connection.Send(request.Method, request.Params, null);
                }
            }
            catch (WorldException error)
            {
                Rejected(request, error);
            }
        }

        public void Rejected(Request request, WorldException? error)
        {
            if (error != null)
            {
                listener.Notified("write.rejected", new Fields { { "key", request.Key }, { "reason", error.Reason }, { "message", error.Message }, { "method", request.Method } });
            }
        }

        private void Receive(string method, Value parameters)
        {
            string Text(string field) => parameters[field].AsString() ?? "";
            switch (method)
            {
                case "state.changed" or "state.loaded":
                    Watched(method, parameters);
                    return;
                case "room.changing":
                    HandOver();
                    Session.EnterRoom(Text("room"));
                    Session.Meet(Connection);
                    Announce(method, parameters);
                    if (Session.Room.Length == 0)
                    {
                        Tell(Mirror.Clear(), snapshot: true);
                    }
                    return;
                case "map.changing":
                    HandOver();
                    Session.EnterMap(Text("map"));
                    Session.DisownScoped(Connection);
                    Mirror.ExpectSnapshots();
                    break;
                case "peer.joined":
                    Session.Online.Add(Text("member"));
                    break;
                case "peer.left":
                    Session.Online.Remove(Text("member"));
                    break;
                case "role.changed" when Text("member") == Session.Member:
                    Session.Role = Names.ToRole(parameters["role"]);
                    break;
            }
            AnnounceAfterChanges(method, parameters);
        }

        private void Watched(string method, Value parameters)
        {
            long watch = parameters["watch"].AsLong() ?? 0;
            if (!Session.Mirrored.TryGetValue(watch, out string prefix))
            {
                if (Session.LastingIds.TryGetValue(watch, out long id))
                {
                    listener.Notified(method, parameters.With("watch", id));
                }
                return;
            }
            if (method == "state.changed")
            {
                var changes = Array.ConvertAll(parameters["changes"].ItemArray, change => new Entry(change));
                Session.Disown(changes);
                Tell(Mirror.Changed(prefix, changes, parameters["first"] == true, parameters["more"] == true));
            }
            else if (Mirror.Loaded(prefix) is List<Entry> differences)
            {
                Tell(differences, snapshot: true);
            }
            if (Mirror.NeedsChecks)
            {
                Mirror.TakeChecks().ForEach(check => Check(check.Key, check.Answer));
            }
        }

        /// <summary>Reads a key whose changes the mirror cannot show yet.</summary>
        private void Check(string key, Mirror.CheckAnswer answer)
        {
            var waiting = new List<Action>();
            held.Add(waiting);
            Connection.Send("get", new Fields { { "key", key } }, (error, now) =>
            {
                if (error is null)
                {
                    Tell(answer(Entry.Found(key, now)));
                }
                if (held.Remove(waiting))
                {
                    waiting.ForEach(deliver => deliver());
                }
            });
        }

        /// <summary>Reports whether a notification from the way back is about the place that the view has come back to.</summary>
        private bool Concerns(string method, Value parameters) => method switch
        {
            "authority.changed" or "claim.changed" or "message" => parameters["map"] == "" || parameters["map"] == Session.Map,
            "room.changing" => parameters["room"] == "",
            _ => method != "map.changing",
        };

        /// <summary>Hands something over once the mirror shows every change that came before it, since those may have led to it.</summary>
        private void AfterChanges(Action deliver)
        {
            if (held.Count > 0)
            {
                held[held.Count - 1].Add(deliver);
            }
            else
            {
                deliver();
            }
        }

        /// <summary>Hands over all that is held, because the mirror is not going to show any more of this place.</summary>
        private void HandOver()
        {
            var waiting = held.SelectMany(each => each).ToList();
            held.Clear();
            waiting.ForEach(deliver => deliver());
        }

        private void AnnounceAfterChanges(string method, Value parameters) => AfterChanges(() => Announce(method, parameters));

        private void Announce(string method, Value parameters)
        {
            Grants.Note(method, parameters);
            listener.Notified(method, parameters);
        }

        private void Tell(List<Entry> changes, bool snapshot = false)
        {
            if (snapshot || changes.Count > 0)
            {
                listener.Changed(new MirrorChange(changes, snapshot));
            }
        }
    }
}
