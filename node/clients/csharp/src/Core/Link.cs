using System;
using System.Diagnostics;
using System.Threading;
using System.Threading.Tasks;

namespace Worldnode
{
    /// <summary>Keeps a view connected: it feeds it frames, notices a loss, dials again, and closes. It needs the client's lock, unless a member says otherwise.</summary>
    internal sealed class Link : IDisposable
    {
        /// <summary>How long closing waits for the node to take what has been sent.</summary>
        public static readonly TimeSpan Linger = TimeSpan.FromSeconds(2);

        /// <summary>The first pause before dialling again, and the longest, in milliseconds.</summary>
        private static readonly (double First, double Longest) NodePauses = (50, 2000), GuestPauses = (500, 5000);

        private readonly View view;
        private readonly Dispatcher dispatcher;
        private readonly WorldOptions options;
        private readonly Action<ConnectionChange> report;
        private readonly CancellationTokenSource closing = new CancellationTokenSource();
        private int? probedAt;

        public Link(View view, Dispatcher dispatcher, WorldOptions options, Action<ConnectionChange> report)
        {
            (this.view, this.dispatcher, this.options, this.report) = (view, dispatcher, options, report);
            Closing = closing.Token;
        }

        public ConnectionState State { get; private set; }

        public Login Login { get; private set; } = null!;

        public CancellationToken Closing { get; }

        /// <summary>Makes the first connection. It needs no lock.</summary>
        public Task OpenAsync(Func<Login> login, CancellationToken cancel) =>
            OnItsOwnThread(() => Adopt(Dialer.Dial(login(), new Session(), options, dispatcher.Wake, cancel)), cancel);

        /// <summary>
        /// Gives up a guest's connection that has gone silent, which across a network may never be closed. The host
        /// is asked for something first, since its pings do not show through the socket's API.
        /// </summary>
        public void CheckPulse()
        {
            if (!Login.IsGuest || State != ConnectionState.Open)
            {
                return;
            }
            var transport = view.Connection.Transport;
            double patience = options.Timeout.TotalMilliseconds;
            int now = Environment.TickCount;
            if (unchecked(now - transport.LastHeard) < patience || transport.Inbox.Count > 0)
            {
                probedAt = null;
            }
            else if (probedAt is not int asked || unchecked(transport.LastHeard - asked) >= 0)
            {
                probedAt = now;
                view.Connection.Send("room.clock", Fields.None, (_, _) => { });
            }
            else if (unchecked(now - asked) > 2 * patience)
            {
                transport.Abort(new WorldException(Reasons.Disconnected, "the host has stopped answering; a call that was under way may or may not have taken effect"));
            }
        }

        /// <summary>Closes for good, once the node has taken what was sent, so that a game may write and then quit.</summary>
        public void Dispose()
        {
            if (State == ConnectionState.Closed)
            {
                return;
            }
            var connection = view.Connection;
            var closed = Close(null);
            var clock = Stopwatch.StartNew();
            int Left() => (int)Math.Max(0, (Linger - clock.Elapsed).TotalMilliseconds);
            while (view.UnansweredWrites > 0 && connection.Ended is null && Left() > 0)
            {
                connection.Step(Left());
            }
            connection.End(closed, abort: false);
            connection.Transport.Inbox.Complete(); // or a full one would keep the node's close frame unread
            connection.Transport.Outbox.Complete();
            connection.Transport.Finished.Wait(Left());
            connection.Transport.Abort(closed);
        }

        private static Task OnItsOwnThread(Action work, CancellationToken cancel) =>
            Task.Factory.StartNew(work, cancel, TaskCreationOptions.LongRunning, TaskScheduler.Default);

        /// <summary>What a host means by the reasons with which it closes a guest's connection.</summary>
        private static string? Dismissal(string reason) => reason switch
        {
            Reasons.Banned => "this player has been banned from the room",
            Reasons.TooMany => "this player has connected from too many other games; close one, and start this one again",
            Reasons.RateLimited => "the host has closed the connection, because this game kept sending more than it allows",
            _ => null,
        };

        private void Adopt(Dialer dialed)
        {
            (Login, State, probedAt) = (dialed.Login, ConnectionState.Open, null);
            dialed.Connection.Ending = Lost;
            view.Resume(dialed);
        }

        private void Lost(WorldException cause)
        {
            if (State != ConnectionState.Open)
            {
                return;
            }
            string refusal = view.Connection.Transport.Refusal ?? cause.Reason; // an error with no id may come ahead of the close frame
            cause = Dismissal(refusal) is string why ? new WorldException(refusal, why, cause) : cause;
            // A connection that has made way for the same guest's newer ones would, by coming back, push out the next.
            if (!options.Reconnect || refusal is Reasons.Banned or Reasons.TooMany)
            {
                Close(cause);
            }
            else
            {
                State = ConnectionState.Reconnecting;
                view.Outage = new WorldException(Reasons.Disconnected, "the connection to the node is lost, and the client is reconnecting", cause);
                report(new ConnectionChange(State, cause));
                view.Disconnected();
                var (login, session) = (Login, view.Session.ForNewConnection());
                _ = OnItsOwnThread(() => Redial(login, session), Closing); // closing ends it
            }
        }

        private WorldException Close(WorldException? cause)
        {
            State = ConnectionState.Closed;
            view.Outage = new WorldException(Reasons.Closed, cause is null ? "the client has been closed" : "the client has closed: " + cause.Message, cause);
            report(new ConnectionChange(State, cause));
            view.Disconnected();
            closing.Cancel();
            return view.Outage;
        }

        /// <summary>Dials with exponential backoff, until it succeeds or is refused for good. It runs on its own thread, with no lock.</summary>
        private void Redial(Login login, Session session)
        {
            var random = new Random(Guid.NewGuid().GetHashCode());
            var (first, longest) = login.IsGuest ? GuestPauses : NodePauses;
            // The jitter keeps a host's guests from all coming back at once.
            for (double pause = first; !Closing.WaitHandle.WaitOne((int)(pause * (0.5 + (random.NextDouble() / 2)))); pause = Math.Min(2 * pause, longest))
            {
                try
                {
                    login = Locate(login);
                    var dialed = Dialer.Dial(login, session.ForNewConnection(), options, dispatcher.Wake, Closing);
                    Conclude(() => Reopen(dialed), () => dialed.Connection.Transport.Abort(view.Outage!));
                    return;
                }
                catch (WorldException error) when (IsFinal(error, login))
                {
                    Conclude(() => Close(error), () => { });
                    return;
                }
                catch (Exception error) // Locate is the program's, and may throw anything
                {
                    Debug.WriteLine("worldnode: cannot reconnect yet: " + error.Message);
                }
            }
        }

        private Login Locate(Login last) => options.Locate is null || last.IsGuest ? last : new Login(options.Locate(Closing).GetAwaiter().GetResult());

        private bool IsFinal(WorldException error, Login login)
        {
            if (login.IsGuest)
            {
                return error.Reason is Reasons.Banned or Reasons.Unauthorized or Reasons.Forbidden or Reasons.NotFound or Reasons.Invalid or Reasons.Protocol;
            }
            // A node that restarts on one port can be reached just before its new token can be read. If Locate throws here, the filter is false.
            return error.Reason is Reasons.Protocol or Reasons.Closed || (error.Reason == Reasons.Unauthorized && Locate(login).Bearer == login.Bearer);
        }

        /// <summary>Hands the outcome of redialling to the game's thread.</summary>
        private void Conclude(Action ifStillWanted, Action otherwise) => dispatcher.Post(() =>
        {
            lock (view)
            {
                (State == ConnectionState.Reconnecting ? ifStillWanted : otherwise)();
            }
        });

        private void Reopen(Dialer dialed)
        {
            report(new ConnectionChange(ConnectionState.Open, null));
            Adopt(dialed);
        }
    }
}
