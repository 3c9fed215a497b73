using System;
using System.Collections.Generic;
using System.Net.Http;
using System.Threading;
using System.Threading.Tasks;

namespace Worldnode
{
    /// <summary>
    /// One view of a node: a room, a map, and a mirror of their keys.
    /// <para>
    /// Call <see cref="Poll()"/> once a frame. Events are raised there, and the tasks of this class and its parts end there, so
    /// code after an <c>await</c> stays on the game's thread. Never block that thread on such a task. Any thread may read and write.
    /// </para>
    /// </summary>
    public sealed class World : IDisposable
    {
        private readonly Client client;

        private World(WorldOptions options, Guest? guest)
        {
            client = new Client(options, guest);
            client.Route("write.rejected", () => WriteRejected, fields => new WriteRejection(fields));
            client.Route("write.overwritten", () => WriteOverwritten, fields => new OverwrittenWrite(fields));
            Store = new StoreApi(client);
            Rooms = new RoomsApi(client);
            Members = new MembersApi(client);
            Invites = new InvitesApi(client);
            Authority = new AuthorityApi(client);
            Claims = new ClaimsApi(client);
            Messages = new MessagesApi(client);
            Cells = new CellsApi(client);
            Collision = new CollisionApi(client);
            Streaming = new StreamingApi(client);
            Blobs = new BlobsApi(client);
            Saves = new SavesApi(client);
            Node = new NodeApi(client);
        }

        /// <summary>The mirror has changed. This client's own writes are reported once, and again if they are rolled back.</summary>
        public event Action<MirrorChange> Changed { add => client.MirrorChanged += value; remove => client.MirrorChanged -= value; }

        /// <summary>A write was refused or set aside, or a call that returns no task has failed.</summary>
        public event Action<WriteRejection>? WriteRejected;

        /// <summary>A durable write by this node has lost to one whose writer had not seen it.</summary>
        public event Action<OverwrittenWrite>? WriteOverwritten;

        public event Action<ConnectionChange> ConnectionChanged { add => client.ConnectionChanged += value; remove => client.ConnectionChanged -= value; }

        /// <summary>Any notification, as the protocol spells it, except those that feed the mirror.</summary>
        public event Action<Notification> Notified { add => client.Notified += value; remove => client.Notified -= value; }

        public StoreApi Store { get; }
        public RoomsApi Rooms { get; }
        public MembersApi Members { get; }
        public InvitesApi Invites { get; }
        public AuthorityApi Authority { get; }
        public ClaimsApi Claims { get; }
        public MessagesApi Messages { get; }
        public CellsApi Cells { get; }
        public CollisionApi Collision { get; }
        public StreamingApi Streaming { get; }
        public BlobsApi Blobs { get; }
        public SavesApi Saves { get; }
        public NodeApi Node { get; }

        public ConnectionState State => client.Link.State;

        /// <summary>The id of the node, or of the guest.</summary>
        public string Member => client.Read(view => view.Session.Member);

        /// <summary>The room's id. Like <see cref="Map"/>, it is "" in no room.</summary>
        public string Room => client.Read(view => view.Session.Room);

        public string Map => client.Read(view => view.Session.Map);

        public Role Role => client.Read(view => view.Session.Role);

        /// <summary>How many keys the mirror has.</summary>
        public int Count => client.Read(view => view.Mirror.Table.Entries.Count);

        /// <summary>Connects to a running node. It needs no polling, and the view starts in no room.</summary>
        public static Task<World> ConnectAsync(NodeAddress address, WorldOptions? options = null, CancellationToken cancel = default) =>
            OpenAsync(() => new Login(address), null, options, cancel);

        /// <summary>Connects to the node that runs on a data folder, and follows it through restarts.</summary>
        public static async Task<World> AttachAsync(string data, WorldOptions? options = null, CancellationToken cancel = default)
        {
            string folder = System.IO.Path.GetFullPath(data);
            options = options?.Copy() ?? new WorldOptions();
            options.Locate ??= _ => Task.FromResult(NodeAddress.OfDataFolder(folder));
            return await ConnectAsync(NodeAddress.OfDataFolder(folder), options, cancel).ConfigureAwait(false);
        }

        /// <summary>
        /// Connects to a host as a guest, with no node, and keeps its credential so that it is the same member next time.
        /// It needs no polling. <see cref="RoomsApi.EnterAsync"/> then takes the view to its room, and to the map that it was in last.
        /// </summary>
        public static async Task<World> ConnectAsGuestAsync(GuestOptions guest, WorldOptions? options = null, CancellationToken cancel = default)
        {
            var member = new Guest(guest);
            return await OpenAsync(member.Load, member, options, cancel).ConfigureAwait(false);
        }

        /// <summary>
        /// Brings the mirror up to date, raises events and ends the calls that have been answered. It does not block.
        /// What a handler throws is thrown from here, once every other handler has run.
        /// </summary>
        public void Poll() => client.Poll();

        /// <summary>Waits for up to so long for something to happen, and polls. It is for a program that has no frames of its own.</summary>
        public void Poll(TimeSpan wait)
        {
            client.Dispatcher.Wait(wait);
            client.Poll();
        }

        /// <summary>Polls until a task has ended, and throws what it threw. It is for a program that has no loop of its own.</summary>
        public void PollUntil(Task task)
        {
            task.ContinueWith(_ => client.Dispatcher.Wake(), CancellationToken.None, TaskContinuationOptions.ExecuteSynchronously, TaskScheduler.Default);
            while (!task.IsCompleted)
            {
                Poll(TimeSpan.FromSeconds(1));
            }
            task.GetAwaiter().GetResult();
        }

        /// <summary>Polls until a task has ended, and returns its result.</summary>
        public T PollUntil<T>(Task<T> task)
        {
            PollUntil((Task)task);
            return task.Result;
        }

        /// <summary>Reads the mirror. A key that has no value gives null, as does one that holds null.</summary>
        public Value Get(string key) => GetEntry(key)?.Value ?? Value.Null;

        public bool Has(string key) => GetEntry(key) != null;

        public Entry? GetEntry(string key)
        {
            lock (client.View) // not through Read, whose closure would be garbage in every frame
            {
                return client.View.Mirror.Table[key];
            }
        }

        /// <summary>Returns the mirror's keys that start with a prefix, in ordinal order.</summary>
        public IReadOnlyList<string> Keys(string prefix = "") => client.Read(view => view.Mirror.Table.Keys(prefix));

        /// <summary>Writes a key. The mirror has the value at once, and goes back if the node refuses it, which raises <see cref="WriteRejected"/>.</summary>
        public void Set(string key, Value value, SetOptions? options = null) => client.Notify("set", Write.Set(key, value, options).Fields);

        /// <summary>Writes a key as <see cref="Set"/> does, and ends when a durable value is on the node's disk.</summary>
        public Task<KeyChannel> SetAsync(string key, Value value, SetOptions? options = null, CancellationToken cancel = default) =>
            client.Call("set", Write.Set(key, value, options).Fields, result => Names.ToChannel(result["channel"]), cancel);

        public void Erase(string key) => client.Notify("erase", new Fields { { "key", key } });

        public Task EraseAsync(string key, CancellationToken cancel = default) => client.Call("erase", new Fields { { "key", key } }, cancel);

        /// <summary>Erases every key that starts with a prefix, room-wide and in the map. It needs the right to erase any key that could lie there.</summary>
        public Task ErasePrefixAsync(string prefix, CancellationToken cancel = default) => client.Call("erase_prefix", new Fields { { "prefix", prefix } }, cancel);

        /// <summary>Adds to a counter. The mirror has the sum at once, unless there is a bound for the room's authority to check.</summary>
        public void Add(string key, long amount, AddOptions? options = null) => client.Notify("add", Write.AddFields(key, "amount", amount, options));

        /// <summary>Adds as <see cref="Add"/> does, and returns the counter's value.</summary>
        public Task<long> AddAsync(string key, long amount, AddOptions? options = null, CancellationToken cancel = default) =>
            client.Call("add", Write.AddFields(key, "amount", amount, options), result => result["value"].AsLong() ?? 0, cancel);

        /// <summary>
        /// Writes durable keys as one commit: all or none. It fails as <c>conflict</c> unless each key of <paramref name="expect"/>
        /// has that version, where "" is no value. If it expects versions or has a bound, the mirror has it only when it is answered.
        /// </summary>
        public Task BatchAsync(IEnumerable<Write> writes, IReadOnlyDictionary<string, string>? expect = null, CancellationToken cancel = default) => client.Call("batch", new Fields
        {
            { "writes", Value.Array(writes, write => write.Fields) },
            { "expect", expect is null ? Value.Null : Value.Array(expect, pair => new Fields { { "key", pair.Key }, { "version", pair.Value } }) },
        }, cancel);

        /// <summary>
        /// Reads keys, and makes the writes that <paramref name="change"/> returns for them, unless one of the keys has changed
        /// meanwhile: then it starts again. The function runs in <see cref="Poll()"/>. The task says whether anything was written.
        /// </summary>
        public Task<bool> UpdateAsync(IEnumerable<string> keys, Updater change, CancellationToken cancel = default) => client.Update(keys, change, cancel);

        /// <summary>
        /// Says which part of the world the game needs at the full rate. A realtime key whose value is a position further away then comes
        /// twice a second, and when it comes to rest. It may be called every frame. Entering a map or a room drops the focus.
        /// </summary>
        public void FocusRealtime(Vec3 position, double radius) => client.Notify("realtime.focus", new Fields { { "position", position }, { "radius", radius } });

        public void UnfocusRealtime() => client.Notify("realtime.focus", Fields.None);

        /// <summary>Gives access to the chunks of a map, which is the view's by default.</summary>
        public ChunksApi Chunks(string? map = null) => new ChunksApi(client, map ?? Map);

        /// <summary>Calls any method of the protocol.</summary>
        public Task<Value> CallAsync(string method, Value parameters = default, CancellationToken cancel = default) => client.Call(method, parameters, cancel);

        /// <summary>Calls any method without waiting for it. A failure raises <see cref="WriteRejected"/>.</summary>
        public void Notify(string method, Value parameters = default) => client.Notify(method, parameters);

        /// <summary>Makes any HTTP request, whose URI is relative to the view's room, and returns the body.</summary>
        public Task<byte[]> FetchAsync(HttpRequestMessage request, CancellationToken cancel = default) => client.Http.Send(request, (_, body) => body, null, cancel);

        /// <summary>
        /// Ends the view for good, after waiting for up to 2 s for the node to take the writes that have been made.
        /// The calls that are left fail as <c>closed</c>, and no more events are raised. The mirror keeps what it had.
        /// </summary>
        public void Dispose() => client.Dispose();

        private static async Task<World> OpenAsync(Func<Login> login, Guest? guest, WorldOptions? options, CancellationToken cancel)
        {
            var world = new World(options?.Copy() ?? new WorldOptions(), guest);
            await world.client.Link.OpenAsync(login, cancel).ConfigureAwait(false);
            return world;
        }
    }
}
