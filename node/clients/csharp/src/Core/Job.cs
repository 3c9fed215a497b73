using System;
using System.Threading;

namespace Worldnode
{
    /// <summary>
    /// A call that takes several requests, such as an update or a paged list. It ends once. It sends nothing after it has been
    /// cancelled, or after the view has moved, since its requests were meant for another place. It needs the client's lock.
    /// </summary>
    internal sealed class Job<T>
    {
        private readonly View view;
        private readonly Dispatcher dispatcher;
        private readonly CancellationToken cancel;
        private readonly int moves;
        private Action<Exception?, T>? finish;
        private Action? endTurn;

        public Job(View view, Dispatcher dispatcher, Action<Exception?, T> finish, CancellationToken cancel) =>
            (this.view, this.dispatcher, this.finish, this.cancel, moves) = (view, dispatcher, finish, cancel, view.Moves);

        public void Start(Turns turns, Action first) => turns.Take(end =>
        {
            endTurn = end;
            first();
        });

        /// <summary>Sends a request, and goes on with its result. A failure ends the job.</summary>
        public void Ask(string method, Value parameters, Action<Value> next, Action? onConflict = null)
        {
            if (cancel.IsCancellationRequested)
            {
                Finish(new OperationCanceledException(cancel), default!);
            }
            else if (view.Moves != moves && method != "next_page")
            {
                Finish(new WorldException(Reasons.NoRoom, "the view has changed room or map since the call began; nothing was changed"), default!);
            }
            else if (finish != null)
            {
                view.Send(new Request(method, parameters), (error, result) =>
                {
                    if (error is null)
                    {
                        next(result);
                    }
                    else if (error.Reason == Reasons.Conflict && onConflict != null)
                    {
                        onConflict();
                    }
                    else
                    {
                        Finish(error, default!);
                    }
                });
            }
        }

        /// <summary>Runs the program's code in Poll with no lock, and then goes on with what it returns. It may be called without the lock.</summary>
        public void OnGameThread(Func<Value> compute, Action<Value> next) => dispatcher.Post(() =>
        {
            Action then;
            try
            {
                cancel.ThrowIfCancellationRequested();
                var computed = compute();
                then = () => next(computed);
            }
            catch (Exception error) // it is the program's own, and goes back to it through the task
            {
                then = () => Finish(error, default!);
            }
            lock (view)
            {
                then();
            }
        });

        public void Finish(Exception? error, T result)
        {
            if (finish is Action<Exception?, T> once)
            {
                finish = null;
                once(error, result);
                endTurn?.Invoke();
            }
        }
    }
}
