using System.Collections.Generic;
using System.Linq;

namespace Worldnode
{
    /// <summary>How a write ended. One that was lost with the connection may or may not have been made.</summary>
    internal enum Outcome { Accepted, Refused, Lost }

    /// <summary>A write that the node has yet to answer: the entry that it leaves or, with an amount, an add to the one before.</summary>
    internal sealed class Proposal
    {
        public Proposal(Entry entry, long? amount = null) => (Entry, Amount) = (entry, amount);

        public Entry Entry { get; }

        public long? Amount { get; }

        public bool IsAdd => Amount != null;

        /// <summary>Returns what the write makes of its key. An add that the node is going to refuse leaves it as it is.</summary>
        public Entry? Apply(Entry? before)
        {
            if (Amount is not long amount)
            {
                return Entry;
            }
            decimal? sum = (decimal?)(before is null || before.Erased ? 0 : before.Value.AsLong()) + amount;
            return sum >= long.MinValue && sum <= long.MaxValue ? new Entry(Entry.Key, (long)sum, Entry.Channel, Entry.Writer) : before;
        }
    }

    /// <summary>
    /// One key's unanswered writes, oldest first, over what the node has said of the key.
    /// <para>
    /// A change comes ahead of its write's answer, and a counter's change gives only the sum, so there is no telling which
    /// unanswered adds it holds. Adding them to it could count them twice. They are added to a baseline instead, which is
    /// known to hold none of them, and which stands still while other members' changes arrive. It catches up when the
    /// last add is answered, or else by a <c>get</c>: that sees every write that was sent before it, and none sent after.
    /// </para>
    /// </summary>
    internal sealed class Overlay
    {
        private readonly List<Proposal> writes = new List<Proposal>();
        private int adds;
        private Entry? baseline;

        public Overlay(Entry? confirmed) => Shown = baseline = Confirmed = confirmed;

        public Entry? Confirmed { get; private set; }

        public Entry? Shown { get; private set; }

        public bool IsEmpty => writes.Count == 0;

        public void Propose(Proposal write)
        {
            writes.Add(write);
            adds += write.IsAdd ? 1 : 0;
            Shown = write.Apply(Shown);
        }

        /// <summary>Takes what the node says of the key. It returns false if that has news which only a <c>get</c> can bring into view.</summary>
        public bool Confirm(Entry entry)
        {
            Confirmed = entry.Erased ? null : entry;
            if (adds == 0)
            {
                baseline = Confirmed;
                return true;
            }
            var own = baseline;
            return writes.Exists(write => Same(own = write.Apply(own), entry));
        }

        /// <summary>
        /// Takes away the set or the erase that a change tells of, and those before it. Its answer can
        /// lag behind later changes, and until then it would hide another member's newer write.
        /// </summary>
        public void Echoed(Entry change)
        {
            int at = adds > 0 ? -1 : writes.FindIndex(write => Same(write.Entry, change));
            if (at >= 0)
            {
                Remove(0, at + 1);
            }
        }

        public void Settle(Proposal write, Outcome outcome)
        {
            int at = writes.IndexOf(write), own = write.IsAdd ? 1 : 0;
            if (at < 0)
            {
                return;
            }
            if (outcome == Outcome.Lost && adds > 0)
            {
                Remove(0, writes.Count); // the rest are lost too, and the sums on the way back were never true
            }
            else if (outcome == Outcome.Accepted && at == 0 && adds > own)
            {
                baseline = write.Apply(baseline);
                writes.RemoveAt(0);
                adds -= own;
            }
            else
            {
                Remove(at, 1);
            }
        }

        /// <summary>Takes the answer to a <c>get</c>. The writes before that have been answered, so those that are left came after it.</summary>
        public void Rebase(Entry? read)
        {
            baseline = read;
            Refold();
        }

        private static bool Same(Entry? a, Entry b) => a?.Writer == b.Writer && a.Erased == b.Erased && a.Value == b.Value;

        private void Remove(int start, int count)
        {
            adds -= writes.GetRange(start, count).Count(write => write.IsAdd);
            writes.RemoveRange(start, count);
            Refold();
        }

        private void Refold()
        {
            if (adds > 0)
            {
                Shown = writes.Aggregate(baseline, (before, write) => write.Apply(before));
            }
            else
            {
                baseline = Confirmed;
                Shown = IsEmpty ? Confirmed : writes[writes.Count - 1].Entry;
            }
        }
    }
}
