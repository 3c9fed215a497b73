using System;
using System.Collections.Generic;
using System.IO;
using System.Threading;
using System.Threading.Tasks;

namespace Worldnode
{
    public sealed class SidecarOptions
    {
        /// <param name="data">The node's data folder, which holds its identity and its rooms. Each copy of a game needs its own. Keep it out of what you publish.</param>
        public SidecarOptions(string data) => Data = data;

        public string Data { get; private set; }

        /// <summary>By default $WORLDNODE_BINARY, else a <c>worldnode</c> beside the game, else the one on the PATH.</summary>
        public string? Binary { get; set; }

        /// <summary>Keeps the node to this machine.</summary>
        public bool Loopback { get; set; }

        /// <summary>Uses the last run's port and token again.</summary>
        public bool KeepAddress { get; set; }

        /// <summary>More flags for <c>worldnode run</c>, one word each.</summary>
        public IReadOnlyList<string> Arguments { get; set; } = Array.Empty<string>();

        /// <summary>Gets each line of the node's log, on a background thread.</summary>
        public Action<string>? Log { get; set; }

        /// <summary>How long the node may take to start.</summary>
        public TimeSpan Timeout { get; set; } = TimeSpan.FromSeconds(60);

        /// <summary>Starts the node with the system's own calls, for a runtime that has no working <c>Process</c> class. Under IL2CPP that is the default.</summary>
#if ENABLE_IL2CPP
        internal bool Native { get; set; } = true;
#else
        internal bool Native { get; set; }
#endif

        /// <summary>Returns a copy that does not depend on the working folder.</summary>
        internal SidecarOptions Resolved()
        {
            var copy = (SidecarOptions)MemberwiseClone();
            copy.Data = string.IsNullOrWhiteSpace(Data) ? throw new WorldException(Reasons.Invalid, "the node needs a data folder; name one in its options") : Path.GetFullPath(Data);
            copy.Binary = NodeBinary.Find(Binary);
            return copy;
        }
    }

    /// <summary>A node that this process runs, and that ends when this process does. If it dies, the next client that looks for it starts it again.</summary>
    public sealed class Sidecar : IDisposable
    {
        private readonly SidecarOptions options;
        private readonly List<World> worlds = new List<World>();
        private NodeRun? run;
        private bool stopped;

        private Sidecar(SidecarOptions options) => this.options = options;

        /// <summary>The id of the node's process, while there is one.</summary>
        public int? ProcessId => run is { HasEnded: false } running ? running.ProcessId : null;

        /// <summary>Starts a node. It fails as <c>not_found</c> if there is no binary, and as <c>taken</c> if another node has the data folder.</summary>
        public static async Task<Sidecar> StartAsync(SidecarOptions options, CancellationToken cancel = default)
        {
            var sidecar = new Sidecar(options.Resolved());
            try
            {
                await sidecar.AddressAsync(cancel).ConfigureAwait(false);
                return sidecar;
            }
            catch
            {
                sidecar.Dispose();
                throw;
            }
        }

        /// <summary>Returns where the node is, after starting it again if it has died.</summary>
        public async Task<NodeAddress> AddressAsync(CancellationToken cancel = default)
        {
            cancel.ThrowIfCancellationRequested();
            Task<NodeAddress> ready;
            lock (worlds)
            {
                run = stopped ? throw Stopped() : run is { HasEnded: false } ? run : new NodeRun(options);
                ready = run.Ready;
            }
            var cancelled = new TaskCompletionSource<NodeAddress>(TaskCreationOptions.RunContinuationsAsynchronously);
            using var registration = cancel.Register(() => cancelled.TrySetCanceled(cancel));
            return await Task.WhenAny(ready, cancelled.Task).Unwrap().ConfigureAwait(false);
        }

        /// <summary>Connects to the node. It needs no polling, and the view starts in no room.</summary>
        public async Task<World> ConnectAsync(WorldOptions? options = null, CancellationToken cancel = default)
        {
            options = options?.Copy() ?? new WorldOptions();
            options.Locate ??= AddressAsync;
            var world = await World.ConnectAsync(await AddressAsync(cancel).ConfigureAwait(false), options, cancel).ConfigureAwait(false);
            lock (worlds)
            {
                if (!stopped)
                {
                    worlds.RemoveAll(earlier => earlier.State == ConnectionState.Closed);
                    worlds.Add(world);
                    return world;
                }
            }
            world.Dispose();
            throw Stopped();
        }

        /// <summary>Closes the clients that <see cref="ConnectAsync"/> made, and returns once the node has ended.</summary>
        public void Dispose()
        {
            lock (worlds)
            {
                stopped = true;
            }
            worlds.ForEach(world => world.Dispose());
            run?.Stop();
        }

        private static WorldException Stopped() => new WorldException(Reasons.Closed, "the sidecar has been stopped");
    }
}
