using System;
using System.Collections.Generic;
using System.Linq;
using Pair = System.Collections.Generic.KeyValuePair<Worldnode.Value, Worldnode.Value>;

namespace Worldnode
{
    public enum ValueKind { Null, Boolean, Integer, Double, Text, Bytes, Array, Map, Link, Tuple, Tagged }

    /// <summary>
    /// What a key holds. It is immutable, and its default is null. Other members write what they like, so reading
    /// never throws: each <c>As</c> method gives null for a value of another kind, and an indexer gives a null value.
    /// </summary>
    public readonly struct Value : IEquatable<Value>
    {
        // A value takes two words, since a game makes thousands a second. A scalar has its content in `bits` and
        // one of these three markers as `content`. Anything else has its kind in `bits`, and above that its TupleKind.
        private static readonly object BooleanMarker = new object(), IntegerMarker = new object(), DoubleMarker = new object();
        private readonly object? content;
        private readonly long bits;

        private Value(object content, long bits)
        {
            this.content = content;
            this.bits = bits;
        }

        public static Value Null => default;

        public ValueKind Kind =>
            content == DoubleMarker ? ValueKind.Double
            : content == IntegerMarker ? ValueKind.Integer
            : content == BooleanMarker ? ValueKind.Boolean
            : (ValueKind)(bits & 0xff);

        public bool IsNull => content is null;

        /// <summary>Which tagged type this is, if it is one.</summary>
        public TupleKind? TupleKind => Kind == ValueKind.Tuple ? (TupleKind)(bits >> 8) : null;

        /// <summary>The number of a tag that worldnode does not know. Its content is <see cref="TagContent"/>.</summary>
        public ulong? Tag => (content as Tuple<ulong, Value>)?.Item1;

        public Value TagContent => (content as Tuple<ulong, Value>)?.Item2 ?? Null;

        /// <summary>The items of an array, or the numbers of a tagged type. Anything else has none.</summary>
        public IReadOnlyList<Value> Items => System.Array.AsReadOnly(ItemArray);

        /// <summary>The keys and values of a map, in the node's order. Anything else has none.</summary>
        public IReadOnlyList<Pair> Pairs => System.Array.AsReadOnly(PairArray);

        internal Value[] ItemArray => content as Value[] ?? System.Array.Empty<Value>();

        internal Pair[] PairArray => content as Pair[] ?? System.Array.Empty<Pair>();

        internal byte[] ByteArray => content as byte[] ?? System.Array.Empty<byte>();

        /// <summary>An item of an array, or a number of a tagged type.</summary>
        public Value this[int index] => (uint)index < (uint)ItemArray.Length ? ItemArray[index] : Null;

        /// <summary>A field of a map.</summary>
        public Value this[string field] => TryGet(field, out var value) ? value : Null;

        public static implicit operator Value(bool value) => new Value(BooleanMarker, value ? 1 : 0);
        public static implicit operator Value(long value) => new Value(IntegerMarker, value);
        public static implicit operator Value(double value) => new Value(DoubleMarker, BitConverter.DoubleToInt64Bits(double.IsNaN(value) ? double.NaN : value));
        public static implicit operator Value(string? value) => value is null ? Null : Own(ValueKind.Text, value);
        public static implicit operator Value(byte[]? value) => value is null ? Null : Own(ValueKind.Bytes, value.Clone());
        public static implicit operator Value(Value[]? items) => items is null ? Null : Own(ValueKind.Array, items.Clone());
        public static implicit operator Value(BlobLink? link) => link is null ? Null : Own(ValueKind.Link, link);

        // Without the first of these, a ulong such as a platform's user id would silently round to a double. It then needs the rest, to be unambiguous.
        public static implicit operator Value(ulong value) => value <= long.MaxValue ? (long)value : throw WorldException.InvalidValue("an integer does not fit in 64 signed bits");
        public static implicit operator Value(uint value) => (long)value;
        public static implicit operator Value(int value) => (long)value;
        public static implicit operator Value(ushort value) => (long)value;
        public static implicit operator Value(byte value) => (long)value;

        public static bool operator ==(Value a, Value b) => a.Equals(b);
        public static bool operator !=(Value a, Value b) => !a.Equals(b);

        public static Value Array(params Value[] items) => items;

        public static Value Array<T>(IEnumerable<T> items, Func<T, Value> convert) => Own(ValueKind.Array, items.Select(convert).ToArray());

        /// <summary>Makes a map. <see cref="ValueMap"/> is the shorter way to write one out.</summary>
        public static Value Map(IEnumerable<Pair> pairs) => OwnMap(pairs.ToArray());

        /// <summary>Makes a tagged type from its numbers, in the order of Godot's constructors.</summary>
        public static Value Tuple(TupleKind kind, params Value[] numbers) => OwnTuple(kind, (Value[])numbers.Clone());

        /// <summary>Makes a CBOR tag that has no meaning to worldnode.</summary>
        public static Value Tagged(ulong tag, Value content) => tag == BlobLink.Tag || Tuples.ByTag(tag) != null
            ? throw WorldException.InvalidValue("links and tagged types go by their names, and not by their tags")
            : Own(ValueKind.Tagged, System.Tuple.Create(tag, content));

        /// <summary>Reads the node's JSON spelling of a value.</summary>
        public static Value FromJson(string json) => JsonReader.Read(json);

        /// <summary>Reads the bytes that nodes store.</summary>
        public static Value FromCbor(byte[] cbor) => new CborReader().Read(cbor, cbor.Length);

        public string ToJson() => JsonWriter.Write(this);

        public byte[] ToCbor() => new CborWriter().Write(this);

        public override string ToString() => ToJson();

        public bool? AsBool() => content == BooleanMarker ? bits != 0 : null;

        public long? AsLong() => content == IntegerMarker ? bits : null;

        /// <summary>Gives null for an integer that does not fit, too.</summary>
        public int? AsInt() => content == IntegerMarker && bits == (int)bits ? (int)bits : null;

        /// <summary>Reads an integer too, since JavaScript writes 1.0 as 1.</summary>
        public double? AsDouble() => content == DoubleMarker ? BitConverter.Int64BitsToDouble(bits) : AsLong();

        public float? AsFloat() => (float?)AsDouble();

        public string? AsString() => content as string;

        /// <summary>Returns a copy.</summary>
        public byte[]? AsBytes() => (byte[]?)(content as byte[])?.Clone();

        public BlobLink? AsLink() => content as BlobLink;

        /// <summary>Reads a <c>$v2</c>, or an array of two numbers. The other vectors are read likewise.</summary>
        public Vec2? AsVec2() => Spells(Worldnode.TupleKind.Vec2) ? new Vec2(Number(0), Number(1)) : null;

        public Vec3? AsVec3() => Spells(Worldnode.TupleKind.Vec3) ? new Vec3(Number(0), Number(1), Number(2)) : null;

        public Quat? AsQuat() => Spells(Worldnode.TupleKind.Quat) ? new Quat(Number(0), Number(1), Number(2), Number(3)) : null;

        public Vec2i? AsVec2i() => Spells(Worldnode.TupleKind.Vec2i) && this[0].AsInt() is int x && this[1].AsInt() is int y ? new Vec2i(x, y) : null;

        public Vec3i? AsVec3i() =>
            Spells(Worldnode.TupleKind.Vec3i) && this[0].AsInt() is int x && this[1].AsInt() is int y && this[2].AsInt() is int z ? new Vec3i(x, y, z) : null;

        /// <summary>Looks up a key of any kind in a map, and tells one that is absent from one that holds null.</summary>
        public bool TryGet(Value key, out Value value)
        {
            const int MostToScan = 16;
            var pairs = PairArray;
            int low = 0, high = pairs.Length;
            while (high - low > MostToScan)
            {
                int middle = (low + high) / 2;
                (low, high) = KeyOrder.Compare(pairs[middle].Key, key) <= 0 ? (middle, high) : (low, middle);
            }
            for (int i = low; i < high; i++)
            {
                if (key.content is string text ? pairs[i].Key.content as string == text : pairs[i].Key == key)
                {
                    value = pairs[i].Value;
                    return true;
                }
            }
            value = Null;
            return false;
        }

        /// <summary>Returns a map like this one, but with this value for the key. Anything but a map counts as an empty one.</summary>
        public Value With(Value key, Value value) => Map(PairArray.Where(pair => pair.Key != key).Append(new Pair(key, value)));

        /// <summary>Returns a map like this one, but without the key.</summary>
        public Value Without(Value key) => Map(PairArray.Where(pair => pair.Key != key));

        /// <summary>Compares as the node does: two values are equal if their bytes are. So 1 is not 1.0, and NaN is NaN.</summary>
        public bool Equals(Value other)
        {
            if (bits != other.bits || ReferenceEquals(content, other.content))
            {
                return bits == other.bits;
            }
            return (content, other.content) switch
            {
                (Value[] a, Value[] b) => Same(a, b, (x, y) => x == y),
                (Pair[] a, Pair[] b) => Same(a, b, (x, y) => x.Key == y.Key && x.Value == y.Value),
                (byte[] a, byte[] b) => Same(a, b, (x, y) => x == y),
                _ => Equals(content, other.content),
            };
        }

        public override bool Equals(object? obj) => obj is Value other && Equals(other);

        public override int GetHashCode() => bits.GetHashCode() ^ content switch
        {
            Value[] items => items.Aggregate(0, (hash, item) => (hash * 31) + item.GetHashCode()),
            Pair[] pairs => pairs.Aggregate(0, (hash, pair) => (hash * 31) + pair.Value.GetHashCode()),
            byte[] bytes => bytes.Aggregate(0, (hash, b) => (hash * 31) + b),
            _ => content?.GetHashCode() ?? 0,
        };

        /// <summary>Wraps content that nobody else will change.</summary>
        internal static Value Own(ValueKind kind, object content) => new Value(content, (long)kind);

        internal static Value OwnMap(Pair[] pairs) => Own(ValueKind.Map, KeyOrder.Sort(pairs));

        internal static Value OwnTuple(TupleKind kind, Value[] numbers) =>
            new Value(Tuples.Normalize(kind, numbers), ((long)kind << 8) | (long)ValueKind.Tuple);

        private static bool Same<T>(T[] a, T[] b, Func<T, T, bool> equal)
        {
            int i = 0;
            while (a.Length == b.Length && i < a.Length && equal(a[i], b[i]))
            {
                i++;
            }
            return a.Length == b.Length && i == a.Length;
        }

        private bool Spells(TupleKind kind) => TupleKind == kind
            || (Kind == ValueKind.Array && ItemArray.Length == Tuples.Count(kind) && System.Array.TrueForAll(ItemArray, item => item.AsDouble() != null));

        private double Number(int index) => this[index].AsDouble().GetValueOrDefault();
    }
}
