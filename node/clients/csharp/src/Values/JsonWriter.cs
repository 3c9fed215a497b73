using System;
using System.Globalization;
using System.Linq;
using System.Text;

namespace Worldnode
{
    /// <summary>Spells a value in JSON as the node does.</summary>
    internal static class JsonWriter
    {
        private const long LargestExact = 1L << 53;
        private const double SmallestNormal = 2.2250738585072014e-308;
        private static readonly CultureInfo Invariant = CultureInfo.InvariantCulture;

        public static string Write(Value value) => Write(new StringBuilder(), value, 0).ToString();

        private static StringBuilder Write(StringBuilder json, Value value, int depth) => value.Kind switch
        {
            _ when depth > CborWriter.MaxDepth => throw WorldException.InvalidValue("it is nested too deeply"),
            ValueKind.Null => json.Append("null"),
            ValueKind.Boolean => json.Append(value == true ? "true" : "false"),
            ValueKind.Integer => Integer(json, value.AsLong().GetValueOrDefault()),
            ValueKind.Double => Double(json, value.AsDouble().GetValueOrDefault()),
            ValueKind.Text => Text(json, value.AsString()!),
            ValueKind.Bytes => Special(json, "$bytes", Convert.ToBase64String(value.ByteArray), depth),
            ValueKind.Link => Special(json, "$cid", value.AsLink()!.Cid, depth),
            ValueKind.Tuple => Special(json, Tuples.Name(value.TupleKind.GetValueOrDefault()), value.ItemArray, depth),
            ValueKind.Tagged => Special(json, "$tag", Value.Array(TagNumber(value.Tag.GetValueOrDefault()), value.TagContent), depth),
            ValueKind.Array => Array(json, value.ItemArray, depth),
            _ => Map(json, value, depth),
        };

        private static Value TagNumber(ulong tag) => tag > LargestExact ? tag.ToString(Invariant) : (Value)(long)tag;

        private static StringBuilder Special(StringBuilder json, string name, Value content, int depth) =>
            Write(Text(json.Append('{'), name).Append(':'), content, depth).Append('}');

        private static StringBuilder Array(StringBuilder json, Value[] items, int depth)
        {
            json.Append('[');
            for (int i = 0; i < items.Length; i++)
            {
                Write(json.Append(i > 0 ? "," : ""), items[i], depth + 1);
            }
            return json.Append(']');
        }

        private static StringBuilder Map(StringBuilder json, Value map, int depth)
        {
            var pairs = map.PairArray;
            if (pairs.Any(pair => pair.Key.Kind != ValueKind.Text))
            {
                return Special(json, "$map", Value.Array(pairs, pair => Value.Array(pair.Key, pair.Value)), depth);
            }
            json.Append('{');
            for (int i = 0; i < pairs.Length; i++)
            {
                string key = pairs[i].Key.AsString()!;
                Text(json.Append(i > 0 ? "," : ""), pairs.Length == 1 && key.StartsWith("$", StringComparison.Ordinal) ? "$" + key : key);
                Write(json.Append(':'), pairs[i].Value, depth + 1);
            }
            return json.Append('}');
        }

        private static StringBuilder Integer(StringBuilder json, long number) =>
            number is > LargestExact or < -LargestExact ? Special(json, "$i64", number.ToString(Invariant), 0) : json.Append(number.ToString(Invariant));

        private static StringBuilder Double(StringBuilder json, double number)
        {
            if (double.IsNaN(number) || double.IsInfinity(number))
            {
                return Special(json, "$f64", number.ToString(Invariant), 0);
            }
            json.Append(BitConverter.DoubleToInt64Bits(number) < 0 ? "-" : "");
            var (digits, exponent) = Shortest(Math.Abs(number));
            if (exponent is < -6 or >= 21)
            {
                return json.Append(digits.Length > 1 ? digits.Insert(1, ".") : digits).Append(exponent.ToString("'e+'00;'e-'00", Invariant));
            }
            return exponent < 0
                ? json.Append("0.").Append('0', -exponent - 1).Append(digits)
                : json.Append(digits.PadRight(exponent + 2, '0').Insert(exponent + 1, "."));
        }

        /// <summary>Returns the fewest digits that read back as the number. The format "R" gives those on .NET, but not on Mono.</summary>
        private static (string Digits, int Exponent) Shortest(double size)
        {
            // A normal number that fewer than 15 digits can spell has those, and then zeros, as its first 15.
            for (int count = size < SmallestNormal ? 1 : 15; ; count++)
            {
                var parts = size.ToString("E" + (count - 1).ToString(Invariant), Invariant).Split('E');
                long nearest = long.Parse(parts[0].Replace(".", ""), Invariant);
                int scale = int.Parse(parts[1], Invariant) - (count - 1);
                // Doubles lie twice as far apart above a power of two as below it, so the next one up may do where the nearest does not.
                for (long candidate = nearest; candidate <= nearest + 1; candidate++)
                {
                    string digits = candidate.ToString(Invariant);
                    if (count == 17 || (double.TryParse(digits + "E" + scale.ToString(Invariant), NumberStyles.Float, Invariant, out double read) && read == size))
                    {
                        return (digits.TrimEnd('0').PadRight(1, '0'), scale + digits.Length - 1);
                    }
                }
            }
        }

        private static StringBuilder Text(StringBuilder json, string text)
        {
            json.Append('"');
            foreach (char c in text)
            {
                _ = c switch
                {
                    '"' or '\\' => json.Append('\\').Append(c),
                    '\n' => json.Append("\\n"),
                    '\r' => json.Append("\\r"),
                    '\t' => json.Append("\\t"),
                    _ when char.IsControl(c) => json.Append("\\u").Append(((int)c).ToString("x4", Invariant)),
                    _ => json.Append(c),
                };
            }
            return json.Append('"');
        }
    }
}
