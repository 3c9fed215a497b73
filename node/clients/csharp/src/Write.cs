using System;

namespace Worldnode
{
    /// <summary>One write of a batch or an update.</summary>
    public sealed class Write
    {
        private Write(Value fields) => Fields = fields;

        internal Value Fields { get; }

        public static Write Set(string key, Value value, SetOptions? options = null) => new Write(new Fields
        {
            { "key", key }, { "ttl_s", options?.Lifetime?.TotalSeconds }, { "channel", Durable(options?.Durable) }, { "read", options?.Private == true ? "author" : null },
        }.Keep("value", value));

        public static Write Erase(string key) => new Write(new Fields { { "key", key }, { "erase", true } });

        public static Write Add(string key, long amount, AddOptions? options = null) => new Write(AddFields(key, "add", amount, options));

        internal static Value AddFields(string key, string amountField, long amount, AddOptions? options) =>
            new Fields { { "key", key }, { amountField, amount }, { "min", options?.Min }, { "max", options?.Max }, { "channel", Durable(options?.Durable) } };

        private static string? Durable(bool? forced) => forced == true ? "durable" : null;
    }

    public sealed class SetOptions
    {
        /// <summary>The value is stored, or the write is refused. A key with no row in the route table is stored too.</summary>
        public bool Durable { get; set; }

        /// <summary>The value is sealed, or the write is refused. A private row seals its values anyway.</summary>
        public bool Private { get; set; }

        /// <summary>A durable key is erased this much later, on every node.</summary>
        public TimeSpan? Lifetime { get; set; }
    }

    /// <summary>An add with a bound is decided by the room's authority, and fails as <c>out_of_range</c> if it would pass one.</summary>
    public sealed class AddOptions
    {
        public long? Min { get; set; }

        public long? Max { get; set; }

        /// <summary>Lets the key be one that has no row in the route table.</summary>
        public bool Durable { get; set; }
    }
}
