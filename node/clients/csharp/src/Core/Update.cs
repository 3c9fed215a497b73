using System;
using System.Collections.Generic;
using System.Linq;
using System.Threading;
using System.Threading.Tasks;

namespace Worldnode
{
    /// <summary>Is given the values of those keys that have one, and returns what to write, or nothing. It may be called again.</summary>
    public delegate IEnumerable<Write>? Updater(IReadOnlyDictionary<string, Value> values);

    /// <summary>
    /// Optimistic concurrency control: read, compute, and write if nothing has changed. A client's updates take turns,
    /// behind its earlier decisions, so that each sees what those wrote and they do not defeat each other.
    /// </summary>
    internal sealed class Update
    {
        private const int MaxTries = 256;

        /// <summary>The first tries follow each other at once. Later ones wait a random time, up to a limit that doubles as far as so many milliseconds.</summary>
        private const int PromptTries = 2, LongestPause = 64;

        private static readonly Random Jitter = new Random();

        private readonly Job<bool> job;
        private readonly string[] keys;
        private readonly Updater change;
        private int tries;

        public Update(Job<bool> job, string[] keys, Updater change) => (this.job, this.keys, this.change) = (job, keys, change);

        /// <summary>
        /// It asks the node and not the mirror, which may lack a key, or show a write that has no version yet. Each key but
        /// the last is read twice: if none has changed in between, they all had those values at once (a double collect).
        /// </summary>
        public void Read()
        {
            var reads = new List<Value>();
            foreach (string key in keys.Concat(keys.Take(keys.Length - 1)))
            {
                job.Ask("get", new Fields { { "key", key } }, read =>
                {
                    reads.Add(read);
                    if (reads.Count == (2 * keys.Length) - 1)
                    {
                        Compare(reads);
                    }
                });
            }
        }

        private void Compare(List<Value> reads)
        {
            if (reads.Skip(keys.Length).Where((again, i) => again["version"] != reads[i]["version"]).Any())
            {
                Retry();
                return;
            }
            var values = Enumerable.Range(0, keys.Length).Where(i => reads[i]["found"] == true).ToDictionary(i => keys[i], i => reads[i]["value"]);
            var expect = Value.Array(Enumerable.Range(0, keys.Length), i => new Fields { { "key", keys[i] }, { "version", reads[i]["version"].AsString() ?? "" } });
            job.OnGameThread(() => Value.Array(change(values) ?? Array.Empty<Write>(), write => write.Fields), writes => Commit(writes, expect));
        }

        private void Commit(Value writes, Value expect)
        {
            if (writes.ItemArray.Length == 0)
            {
                job.Finish(null, false);
                return;
            }
            // After any failure but a conflict it may have been written, so it is not tried again.
            job.Ask("batch", new Fields { { "writes", writes }, { "expect", expect } }, _ => job.Finish(null, true), onConflict: Retry);
        }

        private void Retry()
        {
            if (++tries == MaxTries)
            {
                job.Finish(new WorldException(Reasons.Conflict, $"the keys changed under each of {MaxTries} tries, and nothing was written; keep a busy number in a counter, with Add"), false);
            }
            else if (tries < PromptTries)
            {
                Read();
            }
            else
            {
                double pause;
                lock (Jitter)
                {
                    pause = Jitter.NextDouble() * Math.Min(Math.Pow(2, tries - PromptTries), LongestPause);
                }
                Task.Delay((int)pause).ContinueWith(_ => job.OnGameThread(() => Value.Null, _ => Read()), CancellationToken.None, TaskContinuationOptions.None, TaskScheduler.Default);
            }
        }
    }
}
