using System;
using System.Collections.Generic;
using System.Globalization;

namespace Worldnode
{
    /// <summary>A result or a notification. Its properties are the fields that docs/reference/protocol.md explains, and one that is absent is null, false or empty.</summary>
    public abstract class Record
    {
        private protected Record(Value raw) => Raw = raw;

        /// <summary>The record as the node sent it, with any fields that a later node has added.</summary>
        public Value Raw { get; }

        public override string ToString() => Raw.ToJson();

        internal static IReadOnlyList<T> ListOf<T>(Value list, Func<Value, T> read) => Array.ConvertAll(list.ItemArray, item => read(item));

        internal static DateTimeOffset? ToDate(string? text) => DateTimeOffset.TryParse(text, CultureInfo.InvariantCulture, DateTimeStyles.None, out var time) ? time : null;

        private protected string ReadText(string field) => Raw[field].AsString() ?? "";

        private protected IReadOnlyList<string> ReadTexts(string field) => ListOf(Raw[field], item => item.AsString() ?? "");

        private protected bool ReadFlag(string field) => Raw[field] == true;

        private protected long ReadWhole(string field) => Raw[field].AsLong() ?? 0;

        private protected double ReadNumber(string field) => Raw[field].AsDouble() ?? 0;

        private protected DateTimeOffset? ReadDate(string field) => ToDate(Raw[field].AsString());
    }

    /// <summary>A notification, as the protocol spells it.</summary>
    public sealed class Notification : Record
    {
        internal Notification(string method, Value parameters) : base(parameters) => Method = method;

        public string Method { get; }
    }
}
