using System.Collections;
using System.Collections.Generic;

namespace Worldnode
{
    /// <summary>Builds a request's parameters, leaving out those that are null.</summary>
    internal sealed class Fields : IEnumerable
    {
        public static readonly Value None = new Fields();

        private readonly List<KeyValuePair<Value, Value>> pairs = new List<KeyValuePair<Value, Value>>();

        public static implicit operator Value(Fields fields) => Value.OwnMap(fields.pairs.ToArray());

        /// <summary>The parameters of the many methods that take only an optional room.</summary>
        public static Value Room(string? room) => new Fields { { "room", room } };

        public static Value Texts(IEnumerable<string>? texts) => texts is null ? Value.Null : Value.Array(texts, text => text);

        public void Add(string name, Value? value)
        {
            if (value is { IsNull: false } given)
            {
                Keep(name, given);
            }
        }

        /// <summary>Adds a field for which null is a value.</summary>
        public Fields Keep(string name, Value value)
        {
            pairs.Add(new KeyValuePair<Value, Value>(name, value));
            return this;
        }

        public IEnumerator GetEnumerator() => pairs.GetEnumerator();
    }
}
