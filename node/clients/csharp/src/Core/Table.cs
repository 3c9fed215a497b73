using System;
using System.Collections.Generic;
using System.Linq;

namespace Worldnode
{
    /// <summary>Entries by key, with an ordered index that is kept only once it has been asked for.</summary>
    internal sealed class Table
    {
        private readonly Dictionary<string, Entry> entries = new Dictionary<string, Entry>();
        private SortedSet<string>? sorted;

        public ICollection<Entry> Entries => entries.Values;

        public Entry? this[string key] => entries.TryGetValue(key, out var entry) ? entry : null;

        public void Put(Entry entry)
        {
            int before = entries.Count;
            if (!entry.Erased)
            {
                entries[entry.Key] = entry;
                if (entries.Count > before)
                {
                    sorted?.Add(entry.Key);
                }
            }
            else if (entries.Remove(entry.Key))
            {
                sorted?.Remove(entry.Key);
            }
        }

        public List<string> Keys(string prefix)
        {
            sorted ??= new SortedSet<string>(entries.Keys, StringComparer.Ordinal);
            string stem = prefix.TrimEnd(char.MaxValue);
            var range = stem.Length == 0 ? sorted : sorted.GetViewBetween(prefix, stem.Substring(0, stem.Length - 1) + (char)(stem[stem.Length - 1] + 1));
            return range.Where(key => key.HasPrefix(prefix)).ToList();
        }
    }

    internal static class KeyText
    {
        public static bool HasPrefix(this string key, string prefix) => key.StartsWith(prefix, StringComparison.Ordinal);
    }
}
