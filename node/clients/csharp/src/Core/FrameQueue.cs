using System.Collections.Generic;
using System.Threading;
using System.Threading.Tasks;

namespace Worldnode
{
    /// <summary>Frames between a socket and the game's thread, with a count of their bytes. It has one producer and one consumer.</summary>
    internal sealed class FrameQueue<T>
    {
        private readonly Queue<(T Frame, int Size)> frames = new Queue<(T, int)>();
        private TaskCompletionSource<bool>? changed;
        private long bytes;
        private bool complete;

        public long Bytes
        {
            get { lock (frames) { return bytes; } }
        }

        public int Count
        {
            get { lock (frames) { return frames.Count; } }
        }

        /// <summary>Every frame has been taken, and no more will come.</summary>
        public bool IsFinished
        {
            get { lock (frames) { return complete && frames.Count == 0; } }
        }

        /// <summary>Does nothing once the queue is complete.</summary>
        public void Add(T frame, int size)
        {
            lock (frames)
            {
                if (!complete)
                {
                    frames.Enqueue((frame, size));
                    bytes += size;
                    Notify();
                }
            }
        }

        public void Complete()
        {
            lock (frames)
            {
                complete = true;
                Notify();
            }
        }

        /// <summary>Takes the oldest frame, waiting up to so long for there to be one.</summary>
        public bool TryTake(out T frame, int milliseconds = 0)
        {
            lock (frames)
            {
                if (frames.Count == 0 && !complete && milliseconds != 0)
                {
                    Monitor.Wait(frames, milliseconds);
                }
                if (frames.Count == 0)
                {
                    frame = default!;
                    return false;
                }
                var oldest = frames.Dequeue();
                (frame, bytes) = (oldest.Frame, bytes - oldest.Size);
                Notify();
                return true;
            }
        }

        /// <summary>Waits for a frame to take, or for the queue to be complete.</summary>
        public Task WhenNotEmpty()
        {
            lock (frames)
            {
                return frames.Count > 0 ? Task.CompletedTask : NextChange();
            }
        }

        /// <summary>Waits until the queue holds less than a limit, or is complete.</summary>
        public async Task WhenBelow(long limit)
        {
            while (true)
            {
                Task change;
                lock (frames)
                {
                    if (bytes < limit || complete)
                    {
                        return;
                    }
                    change = NextChange();
                }
                await change.ConfigureAwait(false);
            }
        }

        private Task NextChange() =>
            complete ? Task.CompletedTask : (changed ??= new TaskCompletionSource<bool>(TaskCreationOptions.RunContinuationsAsynchronously)).Task;

        private void Notify()
        {
            changed?.SetResult(true);
            changed = null;
            Monitor.PulseAll(frames);
        }
    }
}
