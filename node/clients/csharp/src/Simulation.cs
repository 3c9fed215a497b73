using System;
using System.Collections.Generic;
using System.Linq;
using System.Threading;
using System.Threading.Tasks;

namespace Worldnode
{
    /// <summary>
    /// A game's rules for one map. The world is in that map and is its simulator, so handlers that are added before the first await miss nothing.
    /// The token is cancelled once the last player has left, or another has taken the part. The world is closed when the task has ended too.
    /// </summary>
    public delegate Task MapLogic(World world, CancellationToken over);

    public sealed class SimulationOptions
    {
        /// <summary>The host's data folder. <c>worldnode host --exec</c> gives it in WORLDNODE_DATA.</summary>
        public string? Data { get; set; } = Environment.GetEnvironmentVariable("WORLDNODE_DATA");

        /// <summary>A room's id or name, which is WORLDNODE_ROOM by default.</summary>
        public string? Room { get; set; } = Environment.GetEnvironmentVariable("WORLDNODE_ROOM");

        /// <summary>The prefixes of the keys that each map's world mirrors.</summary>
        public IReadOnlyList<string> Mirror { get; set; } = new[] { "" };
    }

    /// <summary>Game logic on a host: runs a function for each map that a player is in, as its simulator. They all run on one thread, after any await too.</summary>
    public sealed class Simulation
    {
        /// <summary>It leaves the rest of a node's views for others. Players simulate any further maps themselves, if they may.</summary>
        private const int MaxMaps = 128;

        private readonly MapLogic logic;
        private readonly string data, room;
        private readonly IReadOnlyList<string> mirror;
        private readonly WorldLoop loop;
        private readonly TaskCompletionSource<bool> completion = new TaskCompletionSource<bool>(TaskCreationOptions.RunContinuationsAsynchronously);
        private Action? stop;
        private Exception? failure;

        private Simulation(MapLogic logic, SimulationOptions options)
        {
            if (string.IsNullOrEmpty(options.Data) || string.IsNullOrEmpty(options.Room))
            {
                throw new WorldException(Reasons.Invalid, "the simulation does not know its host; start this program with `worldnode host --exec`, or give the options Data and Room");
            }
            (this.logic, data, room, mirror) = (logic, options.Data!, options.Room!, options.Mirror);
            loop = new WorldLoop(Fail);
        }

        /// <summary>Ends once every map's function has, after a cancellation. It fails if one of them does, or when the host is lost.</summary>
        public Task Completion => completion.Task;

        /// <summary>Simulates on this thread until it is cancelled, and throws as <see cref="Completion"/> fails.</summary>
        public static void Run(MapLogic logic, SimulationOptions? options = null, CancellationToken cancel = default)
        {
            var simulation = Start(logic, options, cancel);
            while (!simulation.Completion.IsCompleted)
            {
                simulation.loop.Wait();
                simulation.Poll();
            }
            simulation.Completion.GetAwaiter().GetResult();
        }

        /// <summary>Starts a simulation in a program that has frames of its own. Call <see cref="Poll"/> in each, until <see cref="Completion"/> has ended.</summary>
        public static Simulation Start(MapLogic logic, SimulationOptions? options = null, CancellationToken cancel = default)
        {
            var simulation = new Simulation(logic, options ?? new SimulationOptions());
            simulation.loop.Post(_ => _ = simulation.RunAsync(cancel), null);
            return simulation;
        }

        /// <summary>Polls every map's world, and resumes the functions whose waits are over.</summary>
        public void Poll() => loop.Poll();

        private static async Task Cancelled(CancellationToken token)
        {
            var cancelled = new TaskCompletionSource<bool>(TaskCreationOptions.RunContinuationsAsynchronously); // after the program's own callbacks
            using var registration = token.Register(() => cancelled.TrySetResult(true));
            await cancelled.Task;
        }

        private void Fail(Exception error)
        {
            failure ??= error;
            stop?.Invoke();
        }

        private async Task RunAsync(CancellationToken cancel)
        {
            var maps = new List<Task>();
            using (var stopping = new CancellationTokenSource())
            using (cancel.Register(() => loop.Post(_ => stop?.Invoke(), null))) // so that the functions hear of it on their own thread
            {
                stop = stopping.Cancel;
                await Guard(() => FollowAsync(maps, stopping.Token), stopping.Token);
                await Task.WhenAll(maps);
                stop = null;
            }
            _ = failure is null ? completion.TrySetResult(true) : completion.TrySetException(failure);
        }

        /// <summary>What is thrown after the token has been cancelled is the work's way of ending.</summary>
        private async Task Guard(Func<Task> work, CancellationToken over)
        {
            try
            {
                await work();
            }
            catch (Exception error)
            {
                if (!over.IsCancellationRequested)
                {
                    Fail(error);
                }
            }
        }

        private async Task FollowAsync(List<Task> maps, CancellationToken stopping)
        {
            using var control = await loop.AttachAsync(data, new WorldOptions { Game = false, Mirror = Array.Empty<string>() }, stopping);
            var running = new Dictionary<string, CancellationTokenSource>();
            void End(string map)
            {
                using var occupied = running[map];
                running.Remove(map);
                occupied.Cancel();
            }
            try
            {
                for (IReadOnlyList<string>? known = null; ;)
                {
                    known = await control.Rooms.OccupiedMapsAsync(known, room, stopping);
                    running.Keys.Except(known).ToList().ForEach(End);
                    maps.RemoveAll(task => task.IsCompleted);
                    foreach (string map in known.Except(running.Keys).Take(MaxMaps - running.Count).ToList())
                    {
                        var occupied = (running[map] = new CancellationTokenSource()).Token;
                        maps.Add(Guard(() => SimulateAsync(map, occupied), occupied));
                    }
                }
            }
            finally
            {
                running.Keys.ToList().ForEach(End);
            }
        }

        /// <summary>Gives each stint as the map's simulator a new world, so that no handler of the last one lingers.</summary>
        private async Task SimulateAsync(string map, CancellationToken occupied)
        {
            while (!occupied.IsCancellationRequested)
            {
                using var over = CancellationTokenSource.CreateLinkedTokenSource(occupied);
                using var world = await loop.AttachAsync(data, new WorldOptions { Mirror = mirror }, occupied);
                Task? ran = null;
                world.ConnectionChanged += _ => over.Cancel();
                world.Authority.Changed += leaders =>
                {
                    if (leaders.Map == map && leaders.Simulator == world.Member && !over.IsCancellationRequested)
                    {
                        ran ??= Guard(() => logic(world, over.Token), over.Token);
                    }
                    else if (leaders.Map == map && ran != null)
                    {
                        over.Cancel();
                    }
                };
                await Guard(() => EnterAsync(world, map, over.Token), over.Token);
                await Cancelled(over.Token);
                await (ran ?? Task.CompletedTask);
            }
        }

        private async Task EnterAsync(World world, string map, CancellationToken cancel)
        {
            if ((await world.Rooms.EnterAsync(room, cancel)).Map != map)
            {
                await world.Rooms.EnterMapAsync(map, cancel);
            }
        }
    }
}
