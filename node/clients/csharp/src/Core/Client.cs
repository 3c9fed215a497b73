using System;
using System.Collections.Generic;
using System.Linq;
using System.Threading;
using System.Threading.Tasks;

namespace Worldnode
{
    /// <summary>
    /// What <see cref="World"/> and its parts are made of: it turns calls into tasks, and frames into events.
    /// The client's lock is that of <see cref="View"/>. It is never held while the program's code runs.
    /// </summary>
    internal sealed class Client : IViewListener, IDisposable
    {
        private readonly Dictionary<string, Action<Value>> routes = new Dictionary<string, Action<Value>>();

        /// <summary>A node keeps only a connection's latest listing.</summary>
        private readonly Turns listings = new Turns();
        private readonly Guest? guest;
        private int polling;

        public Client(WorldOptions options, Guest? guest)
        {
            this.guest = guest;
            Dispatcher = new Dispatcher(options.Woken);
            View = new View(options.Mirror, this);
            options.Mirror = View.Mirror.Prefixes;
            Link = new Link(View, Dispatcher, options, change => Dispatcher.Post(() => Dispatcher.Raise(ConnectionChanged, change)));
            Http = new Http(this);
        }

        public event Action<MirrorChange>? MirrorChanged;

        public event Action<ConnectionChange>? ConnectionChanged;

        public event Action<Notification>? Notified;

        public View View { get; }

        public Link Link { get; }

        public Http Http { get; }

        public Dispatcher Dispatcher { get; }

        public T Read<T>(Func<View, T> read)
        {
            lock (View)
            {
                return read(View);
            }
        }

        /// <summary>Raises an event for a notification. Its handlers are looked up when it is raised, and its record is made only if there are any.</summary>
        public void Route<T>(string notification, Func<Action<T>?> handlers, Func<Value, T> read) => routes.Add(notification, parameters =>
        {
            if (handlers() is Action<T> listening)
            {
                Dispatcher.Raise(listening, read(parameters));
            }
        });

        public Task<Value> Call(string method, Value parameters, CancellationToken cancel) => Call(method, parameters, result => result, cancel);

        /// <summary>Calls a method. A write that fails is reported as <c>write.rejected</c> too.</summary>
        public Task<T> Call<T>(string method, Value parameters, Func<Value, T> read, CancellationToken cancel) => Dispatcher.Begin<T>(finish =>
        {
            var request = new Request(method, parameters);
            lock (View)
            {
                Send(request, (error, result) =>
                {
                    View.Rejected(request, request.IsWrite ? error : null);
                    finish(error, error is null ? read(result) : default!);
                });
            }
        }, cancel);

        public void Notify(string method, Value parameters)
        {
            var request = new Request(method, parameters);
            lock (View)
            {
                if (request.IsMove)
                {
                    Send(request, (error, _) => View.Rejected(request, error));
                }
                else
                {
                    View.Notify(request);
                }
            }
        }

        /// <summary>Calls a method whose result has a list in pages, and reads the first page with every row in it.</summary>
        public Task<T> CallPaged<T>(string method, Value parameters, string list, Func<Value, T> read, CancellationToken cancel) => Start<T>(listings, job =>
        {
            var rows = new List<Value>();
            void Take(Value first, Value page)
            {
                rows.AddRange(page[list].ItemArray);
                if (page["next"].IsNull)
                {
                    job.Finish(null, read(first.With(list, rows.ToArray()).Without("next")));
                }
                else
                {
                    job.Ask("next_page", new Fields { { "next", page["next"] } }, next => Take(first, next));
                }
            }
            job.Ask(method, parameters, first => Take(first, first));
        }, cancel);

        public Task<IReadOnlyList<T>> List<T>(string method, Value parameters, string list, Func<Value, T> read, CancellationToken cancel) =>
            CallPaged(method, parameters, list, result => Record.ListOf(result[list], read), cancel);

        public Task<bool> Update(IEnumerable<string> keys, Updater change, CancellationToken cancel)
        {
            string[] distinct = keys.Distinct().ToArray();
            return distinct.Length > 0
                ? Start<bool>(View.Decisions, job => new Update(job, distinct, change).Read(), cancel)
                : Task.FromException<bool>(new WorldException(Reasons.Invalid, "an update needs a key to read; to write without reading, use a batch"));
        }

        /// <summary>Takes in the frames that have arrived so far. Each one's events are raised before the next is applied.</summary>
        public void Poll()
        {
            if (Interlocked.Exchange(ref polling, 1) == 1)
            {
                throw new InvalidOperationException("Poll is already running; do not call it from a handler, from code that follows an await, or from two threads");
            }
            try
            {
                Dispatcher.RunDue();
                Connection connection;
                lock (View)
                {
                    Link.CheckPulse();
                    connection = View.Connection;
                }
                // One step more than there are frames, to notice the end behind them.
                for (int steps = connection.Transport.Inbox.Count + 1; steps > 0; steps--)
                {
                    lock (View)
                    {
                        connection.Step();
                    }
                    Dispatcher.RunDue();
                }
            }
            finally
            {
                Volatile.Write(ref polling, 0);
            }
            Dispatcher.ThrowFaults();
        }

        public void Dispose()
        {
            lock (View)
            {
                Link.Dispose();
            }
            Http.Dispose();
            guest?.Saved.Wait(Link.Linger);
            Dispatcher.Abandon();
        }

        void IViewListener.Changed(MirrorChange change) => Dispatcher.Post(() => Dispatcher.Raise(MirrorChanged, change));

        void IViewListener.Notified(string method, Value parameters) => Dispatcher.Post(() =>
        {
            if (routes.TryGetValue(method, out var route))
            {
                route(parameters);
            }
            if (Notified != null)
            {
                Dispatcher.Raise(Notified, new Notification(method, parameters));
            }
        });

        private void Send(Request request, Reply reply)
        {
            if (guest is null)
            {
                View.Send(request, reply);
            }
            else
            {
                guest.Send(View, request, reply);
            }
        }

        private Task<T> Start<T>(Turns turns, Action<Job<T>> first, CancellationToken cancel) => Dispatcher.Begin<T>(finish =>
        {
            lock (View)
            {
                var job = new Job<T>(View, Dispatcher, finish, cancel);
                job.Start(turns, () => first(job));
            }
        }, cancel);
    }
}
