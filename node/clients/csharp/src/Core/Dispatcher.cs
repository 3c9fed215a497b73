using System;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.Runtime.ExceptionServices;
using System.Threading;
using System.Threading.Tasks;

namespace Worldnode
{
    /// <summary>
    /// The way to the game's thread. Every event and the end of every call is queued here, in order, and run by
    /// <see cref="World.Poll()"/> with no lock held. So a handler may call the client, and finds its state whole.
    /// </summary>
    internal sealed class Dispatcher
    {
        private readonly ConcurrentQueue<Action> due = new ConcurrentQueue<Action>();
        private readonly List<Exception> faults = new List<Exception>();
        private readonly object bell = new object();
        private readonly Action? woken;
        private bool rung;
        private volatile bool abandoned;

        public Dispatcher(Action? woken = null) => this.woken = woken;

        /// <summary>Queues work, from any thread.</summary>
        public void Post(Action work)
        {
            due.Enqueue(work);
            Wake();
            if (abandoned)
            {
                RunDue();
            }
        }

        /// <summary>Calls the handlers of an event, from work that is due. One that throws does not keep it from the others.</summary>
        public void Raise<T>(Action<T>? handlers, T argument)
        {
            foreach (Action<T> handler in handlers?.GetInvocationList() ?? Array.Empty<Delegate>())
            {
                try
                {
                    if (!abandoned)
                    {
                        handler(argument);
                    }
                }
                catch (Exception fault)
                {
                    faults.Add(fault);
                }
            }
        }

        /// <summary>Returns a task that ends on the game's thread, with what <paramref name="start"/> gives to its callback or by being cancelled.</summary>
        public Task<T> Begin<T>(Action<Action<Exception?, T>> start, CancellationToken cancel)
        {
            if (cancel.IsCancellationRequested)
            {
                return Task.FromCanceled<T>(cancel);
            }
            // Its continuations run inline, which is what keeps code after an await on the game's thread.
            var source = new TaskCompletionSource<T>();
            var registration = cancel.CanBeCanceled ? cancel.Register(() => Post(() => source.TrySetCanceled(cancel))) : default;
            start((error, result) => Post(() =>
            {
                registration.Dispose();
                _ = error is null ? source.TrySetResult(result)
                    : error is OperationCanceledException && cancel.IsCancellationRequested ? source.TrySetCanceled(cancel)
                    : source.TrySetException(error);
            }));
            return source.Task;
        }

        /// <summary>Runs the work that is queued now. What that queues waits for the next call, so no handler can keep a frame from ending.</summary>
        public void RunDue()
        {
            for (int count = due.Count; count > 0 && due.TryDequeue(out var work); count--)
            {
                work();
            }
        }

        /// <summary>Throws what handlers have thrown since the last call.</summary>
        public void ThrowFaults()
        {
            if (faults.Count > 0)
            {
                var fault = faults.Count == 1 ? faults[0] : new AggregateException(faults);
                faults.Clear();
                ExceptionDispatchInfo.Capture(fault).Throw();
            }
        }

        /// <summary>Nobody is going to poll again, so events stop, and calls end at once on whichever thread they can.</summary>
        public void Abandon()
        {
            abandoned = true;
            Wake();
            RunDue();
        }

        public void Wake()
        {
            lock (bell)
            {
                rung = true;
                Monitor.Pulse(bell);
            }
            woken?.Invoke();
        }

        /// <summary>Waits for up to so long, unless there has been a <see cref="Wake"/> since the last wait.</summary>
        public void Wait(TimeSpan longest)
        {
            lock (bell)
            {
                if (!rung)
                {
                    Monitor.Wait(bell, longest);
                }
                rung = false;
            }
        }
    }
}
