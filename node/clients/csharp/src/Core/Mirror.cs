using System;
using System.Collections.Generic;
using System.Linq;

namespace Worldnode
{
    /// <summary>
    /// The node's keys under some prefixes, with the client's unanswered writes laid over them. It does no I/O.
    /// Each method applies all that it is given, or holds it all back, and returns what a reader now finds different.
    /// </summary>
    internal sealed class Mirror
    {
        private readonly Dictionary<string, Overlay> overlays = new Dictionary<string, Overlay>();

        /// <summary>The overlays whose adds hide another's change, each with the latest such.</summary>
        private readonly Dictionary<Overlay, Entry> behind = new Dictionary<Overlay, Entry>();

        /// <summary>Snapshots by prefix. They are applied together, once no prefix is awaited.</summary>
        private readonly Dictionary<string, Dictionary<string, Entry>> snapshots = new Dictionary<string, Dictionary<string, Entry>>();
        private readonly HashSet<string> awaited = new HashSet<string>();

        /// <summary>The parts so far of a commit that spans several frames.</summary>
        private readonly List<Entry> commit = new List<Entry>();

        public Mirror(IReadOnlyList<string> prefixes) =>
            Prefixes = prefixes.Distinct().Where(prefix => !prefixes.Any(other => other != prefix && prefix.HasPrefix(other))).ToArray();

        /// <summary>Takes the answer to the <c>get</c> that a check asks for.</summary>
        public delegate List<Entry> CheckAnswer(Entry? read);

        /// <summary>None starts with another, so each key has one watch.</summary>
        public string[] Prefixes { get; }

        public Table Table { get; } = new Table();

        public bool NeedsChecks => behind.Count > 0;

        public bool Covers(string key) => Array.Exists(Prefixes, key.HasPrefix);

        /// <summary>Drops whatever is half received, because a snapshot of every prefix is coming.</summary>
        public void ExpectSnapshots()
        {
            commit.Clear();
            snapshots.Clear();
            awaited.UnionWith(Prefixes);
        }

        public List<Entry> Changed(string prefix, Entry[] changes, bool first = false, bool more = false)
        {
            var differences = new List<Entry>(changes.Length);
            if (first)
            {
                BeginSnapshot(prefix);
            }
            if (snapshots.TryGetValue(prefix, out var snapshot))
            {
                foreach (var change in changes)
                {
                    snapshot[change.Key] = change;
                }
                return differences;
            }
            commit.AddRange(changes);
            if (!more)
            {
                foreach (var change in commit)
                {
                    Confirm(change, differences);
                    if (overlays.TryGetValue(change.Key, out var overlay))
                    {
                        overlay.Echoed(change);
                        ShowOverlay(overlay, change, differences);
                    }
                }
                commit.Clear();
            }
            return differences;
        }

        /// <summary>Returns null while another prefix's snapshot is still to come.</summary>
        public List<Entry>? Loaded(string prefix)
        {
            awaited.Remove(prefix);
            if (awaited.Count > 0)
            {
                return null;
            }
            var differences = new List<Entry>();
            foreach (var snapshot in snapshots)
            {
                Replace(snapshot.Key, snapshot.Value, differences);
            }
            snapshots.Clear();
            return differences;
        }

        /// <summary>Empties the mirror of a view that is in no room.</summary>
        public List<Entry> Clear()
        {
            var differences = new List<Entry>();
            ExpectSnapshots();
            Replace("", new Dictionary<string, Entry>(), differences);
            return differences;
        }

        /// <summary>Lays writes over the mirror until they are settled.</summary>
        public List<Entry> Propose(IEnumerable<Proposal> writes)
        {
            var differences = new List<Entry>();
            foreach (var write in writes)
            {
                string key = write.Entry.Key;
                if (!overlays.TryGetValue(key, out var overlay))
                {
                    overlays[key] = overlay = new Overlay(Table[key]);
                }
                overlay.Propose(write);
                ShowOverlay(overlay, write.Entry, differences);
            }
            return differences;
        }

        /// <summary>Takes away writes that have been answered. The node has already sent the change of one that it accepted.</summary>
        public List<Entry> Settle(IEnumerable<Proposal> writes, Outcome outcome)
        {
            var differences = new List<Entry>();
            foreach (var write in writes)
            {
                if (overlays.TryGetValue(write.Entry.Key, out var overlay))
                {
                    overlay.Settle(write, outcome);
                    ShowOverlay(overlay, write.Entry, differences);
                }
            }
            return differences;
        }

        /// <summary>Returns the keys to read, to bring into view the changes so far that unanswered adds are hiding.</summary>
        public List<(string Key, CheckAnswer Answer)> TakeChecks()
        {
            var checks = behind.Select(hidden => (hidden.Value.Key, new CheckAnswer(read => Rebase(hidden.Key, hidden.Value, read)))).ToList();
            behind.Clear();
            return checks;
        }

        private List<Entry> Rebase(Overlay overlay, Entry change, Entry? read)
        {
            var differences = new List<Entry>();
            // A later overlay has started from what the node last said, which may be newer than this answer.
            if (overlays.TryGetValue(change.Key, out var current) && current == overlay)
            {
                overlay.Rebase(read);
                ShowOverlay(overlay, change, differences);
            }
            return differences;
        }

        private void BeginSnapshot(string prefix)
        {
            commit.RemoveAll(change => change.Key.HasPrefix(prefix));
            snapshots[prefix] = new Dictionary<string, Entry>();
            awaited.Add(prefix);
        }

        private void Replace(string prefix, Dictionary<string, Entry> snapshot, List<Entry> differences)
        {
            var known = Table.Entries.Concat(overlays.Values.Select(overlay => overlay.Confirmed).OfType<Entry>());
            var gone = known.Where(entry => entry.Key.HasPrefix(prefix) && !snapshot.ContainsKey(entry.Key)).Select(entry => entry.Erasure()).ToList();
            foreach (var entry in gone.Concat(snapshot.Values))
            {
                Confirm(entry, differences);
            }
        }

        private void Confirm(Entry entry, List<Entry> differences)
        {
            if (!overlays.TryGetValue(entry.Key, out var overlay))
            {
                Show(entry, differences, fromNode: true);
            }
            else if (!overlay.Confirm(entry))
            {
                behind[overlay] = entry;
            }
        }

        /// <summary>Shows what an overlay has made of a key, and drops the overlay if it has no writes left.</summary>
        private void ShowOverlay(Overlay overlay, Entry cause, List<Entry> differences)
        {
            if (overlay.IsEmpty)
            {
                overlays.Remove(cause.Key);
            }
            Show(overlay.Shown ?? cause.Erasure(), differences, fromNode: false);
        }

        /// <summary>A new writer or channel is a difference only in the node's own word, so that a write of this client's is told once.</summary>
        private void Show(Entry entry, List<Entry> differences, bool fromNode)
        {
            var before = Table[entry.Key];
            Table.Put(entry);
            bool differs = entry.Erased
                ? before != null
                : before is null || before.Value != entry.Value || (fromNode && (before.Channel != entry.Channel || before.Writer != entry.Writer));
            if (differs)
            {
                differences.Add(entry);
            }
        }
    }
}
