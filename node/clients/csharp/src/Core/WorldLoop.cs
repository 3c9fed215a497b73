using System;
using System.Collections.Generic;
using System.Threading;
using System.Threading.Tasks;

namespace Worldnode
{
    /// <summary>Polls several worlds from one thread, and brings code back to that thread after any await, as a game engine's context does.</summary>
    internal sealed class WorldLoop : SynchronizationContext
    {
        private readonly Dispatcher dispatcher = new Dispatcher();
        private readonly List<World> worlds = new List<World>();
        private readonly Action<Exception> failed;

        /// <param name="failed">Gets what a handler has thrown.</param>
        public WorldLoop(Action<Exception> failed) => this.failed = failed;

        /// <summary>Returns a world that is polled until it closes. It does not reconnect.</summary>
        public async Task<World> AttachAsync(string data, WorldOptions options, CancellationToken cancel)
        {
            (options.Reconnect, options.Woken) = (false, dispatcher.Wake);
            var world = await World.AttachAsync(data, options, cancel);
            worlds.Add(world);
            return world;
        }

        public override void Post(SendOrPostCallback d, object? state) => dispatcher.Post(() => Guard(() => d(state)));

        public override SynchronizationContext CreateCopy() => this;

        public void Wait() => dispatcher.Wait(Timeout.InfiniteTimeSpan);

        public void Poll()
        {
            var outer = Current;
            SetSynchronizationContext(this);
            try
            {
                dispatcher.RunDue();
                foreach (var world in worlds.ToArray())
                {
                    bool closed = world.State == ConnectionState.Closed;
                    Guard(world.Poll);
                    if (closed) // and has had a last poll since
                    {
                        worlds.Remove(world);
                    }
                }
            }
            finally
            {
                SetSynchronizationContext(outer);
            }
        }

        private void Guard(Action work)
        {
            try
            {
                work();
            }
            catch (Exception error) when (error is OperationCanceledException or WorldException { Reason: Reasons.Closed })
            {
                // An async handler was still at work when its world ended.
            }
            catch (Exception error)
            {
                failed(error);
            }
        }
    }
}
