using System;
using System.Collections.Generic;

namespace Worldnode
{
    /// <summary>How a key travels. A new key that this client has written has none until the node answers.</summary>
    public enum KeyChannel { None, Realtime, Durable, Both }

    /// <summary>A key as the mirror has it, or a change to one.</summary>
    public sealed class Entry
    {
        private readonly string? expires;

        internal Entry(string key, Value value, KeyChannel channel, string writer, bool erased = false)
        {
            (Key, Value, Channel, Writer, Erased) = (key, value, channel, writer, erased);
        }

        internal Entry(Value change, string? key = null)
        {
            (Key, Writer) = (key ?? "", "");
            foreach (var field in change.PairArray)
            {
                switch (field.Key.AsString())
                {
                    case "key": Key = field.Value.AsString() ?? ""; break;
                    case "value": Value = field.Value; break;
                    case "channel": Channel = Names.ToChannel(field.Value); break;
                    case "writer": Writer = field.Value.AsString() ?? ""; break;
                    case "version": Version = field.Value.AsString(); break;
                    case "expires": expires = field.Value.AsString(); break;
                    case "erased": Erased = field.Value == true; break;
                    case "expired": Expired = field.Value == true; break;
                    case "left": Left = field.Value == true; break;
                }
            }
        }

        public string Key { get; }

        /// <summary>It is null if the key was erased.</summary>
        public Value Value { get; }

        public KeyChannel Channel { get; }

        /// <summary>The member that made the write, as verified by the node.</summary>
        public string Writer { get; }

        /// <summary>A durable value has one, unless it is a write of this client's that the node has yet to answer.</summary>
        public string? Version { get; }

        /// <summary>The end of its lifetime, if it has one. Only <see cref="StoreApi.GetAsync"/> gives this.</summary>
        public DateTimeOffset? Expires => Record.ToDate(expires);

        public bool Erased { get; }

        /// <summary>It was erased because its lifetime ended.</summary>
        public bool Expired { get; }

        /// <summary>On a window watch: the entity has only left the window.</summary>
        public bool Left { get; }

        public override string ToString() => Erased ? Key + " erased" : $"{Key} = {Value}";

        /// <summary>Reads the result of a <c>get</c>.</summary>
        internal static Entry? Found(string key, Value result) => result["found"] == true ? new Entry(result, key) : null;

        internal Entry Erasure() => new Entry(Key, Value.Null, Channel, Writer, erased: true);
    }

    /// <summary>What a reader of the mirror finds different after a whole snapshot, a whole commit, or a write of this client's or its rollback.</summary>
    public sealed class MirrorChange
    {
        internal MirrorChange(IReadOnlyList<Entry> changes, bool snapshot) => (Changes, Snapshot) = (changes, snapshot);

        public IReadOnlyList<Entry> Changes { get; }

        /// <summary>The mirror has loaded a room or a map, or has caught up after an outage.</summary>
        public bool Snapshot { get; }
    }
}
