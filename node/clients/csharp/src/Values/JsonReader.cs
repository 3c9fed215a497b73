using System;
using System.Collections.Generic;
using System.Globalization;
using System.Linq;
using System.Text;
using Pair = System.Collections.Generic.KeyValuePair<Worldnode.Value, Worldnode.Value>;

namespace Worldnode
{
    /// <summary>Reads the node's JSON spelling of values, in which 1 and 1.0 differ and integers are exact.</summary>
    internal sealed class JsonReader
    {
        private static readonly CultureInfo Invariant = CultureInfo.InvariantCulture;
        private readonly string json;
        private int at;

        private JsonReader(string json) => this.json = json;

        private char Next => at < json.Length ? json[at] : '\0';

        public static Value Read(string json)
        {
            var reader = new JsonReader(json);
            reader.Accept("\ufeff");
            var value = reader.Read(0);
            reader.SkipSpace();
            return reader.at == json.Length ? value : throw reader.Expected("the end");
        }

        /// <summary>Gives null for what is not JSON.</summary>
        public static Value ReadOrNull(string text)
        {
            try
            {
                return Read(text);
            }
            catch (WorldException)
            {
                return Value.Null;
            }
        }

        /// <summary>Reads an object whose only key starts with $.</summary>
        private static Value Special(string name, Value content)
        {
            static bool IsPair(Value item) => item.Kind == ValueKind.Array && item.ItemArray.Length == 2;
            static string Digits(Value number) => number.AsString() ?? number.ToJson();
            string? text = content.AsString();
            return name switch
            {
                _ when Tuples.ByName(name) is TupleKind kind && content.Kind == ValueKind.Array => Value.OwnTuple(kind, content.ItemArray),
                _ when name.StartsWith("$$", StringComparison.Ordinal) => Value.Null.With(name.Substring(1), content),
                "$i64" when content.Kind == ValueKind.Integer => content,
                "$i64" when text != null => Integer(text),
                "$f64" when text is "NaN" or "Infinity" or "-Infinity" => double.Parse(text, Invariant),
                "$f64" when content.AsDouble() is double number => number,
                "$bytes" when text != null => Base64(text),
                "$cid" when text != null => new BlobLink(text),
                "$map" when content.Kind == ValueKind.Array && content.ItemArray.All(IsPair) => Value.Map(content.ItemArray.Select(pair => new Pair(pair[0], pair[1]))),
                "$tag" when IsPair(content) && ulong.TryParse(Digits(content[0]), NumberStyles.None, Invariant, out ulong tag) => Value.Tagged(tag, content[1]),
                _ => throw WorldException.InvalidValue($"\"{Start(name)}\" names no type that takes this content; if the key is your own, double its $"),
            };
        }

        private static Value Integer(string digits) => long.TryParse(digits, NumberStyles.AllowLeadingSign, Invariant, out long number)
            ? number
            : throw WorldException.InvalidValue($"{Start(digits)} is not an integer that fits in 64 signed bits");

        private static Value Base64(string text)
        {
            try
            {
                return Value.Own(ValueKind.Bytes, Convert.FromBase64String(text.PadRight((text.Length + 3) / 4 * 4, '=')));
            }
            catch (FormatException)
            {
                throw WorldException.InvalidValue("$bytes takes standard base64");
            }
        }

        private static string Start(string text) => string.Concat(text.Take(40));

        private Value Read(int depth)
        {
            if (depth > CborWriter.MaxDepth)
            {
                throw WorldException.InvalidValue("it is nested too deeply");
            }
            return Accept("[") ? Array(depth)
                : Accept("{") ? Object(depth)
                : Next == '"' ? Text()
                : Accept("true") ? true
                : Accept("false") ? false
                : Accept("null") ? Value.Null
                : Number();
        }

        private Value Array(int depth) => Value.Own(ValueKind.Array, List("]", () => Read(depth + 1)));

        private Value Object(int depth)
        {
            var pairs = List("}", () =>
            {
                string key = Text();
                return Accept(":") ? new Pair(key, Read(depth + 1)) : throw Expected(":");
            });
            return pairs.Length == 1 && pairs[0].Key.AsString() is string name && name.StartsWith("$", StringComparison.Ordinal)
                ? Special(name, pairs[0].Value)
                : Value.OwnMap(pairs);
        }

        private T[] List<T>(string close, Func<T> item)
        {
            var items = new List<T>();
            while (!Accept(close))
            {
                items.Add(items.Count == 0 || Accept(",") ? item() : throw Expected(close));
            }
            return items.ToArray();
        }

        private Value Number()
        {
            int start = at;
            bool negative = Skip("-");
            if (!Skip("0"))
            {
                SkipDigits();
            }
            int wholeEnd = at;
            if (Skip("."))
            {
                SkipDigits();
            }
            int fractionEnd = at;
            if (Skip("eE"))
            {
                Skip("+-");
                SkipDigits();
            }
            string word = json.Substring(start, at - start);
            if (at == wholeEnd && word != "-0")
            {
                return Integer(word);
            }
            // The sign is put back afterwards, since Mono reads -0.0 as 0.
            bool read = double.TryParse(word.TrimStart('-'), NumberStyles.Float, Invariant, out double size);
            bool vanished = size == 0 && word.Take(fractionEnd - start).Any(digit => digit is >= '1' and <= '9');
            return !read || vanished || double.IsInfinity(size) ? throw WorldException.InvalidValue($"{Start(word)} is out of range")
                : negative ? Floats.Negate(size) : size;
        }

        private string Text()
        {
            if (!Accept("\""))
            {
                throw Expected("text");
            }
            var text = new StringBuilder();
            bool wantsLow = false;
            while (wantsLow || !Skip("\""))
            {
                char unit = Next < ' ' ? throw Expected("well-formed text") : Skip("\\") ? Escaped() : json[at++];
                if (char.IsLowSurrogate(unit) != wantsLow)
                {
                    throw WorldException.InvalidValue("the text has half of a surrogate pair");
                }
                wantsLow = char.IsHighSurrogate(unit);
                text.Append(unit);
            }
            return text.ToString();
        }

        private char Escaped()
        {
            if ("\"\\/bfnrt".IndexOf(Next) is int simple and >= 0)
            {
                at++;
                return "\"\\/\b\f\n\r\t"[simple];
            }
            if (Skip("u") && at + 4 <= json.Length && ushort.TryParse(json.Substring(at, 4), NumberStyles.AllowHexSpecifier, Invariant, out ushort unit))
            {
                at += 4;
                return (char)unit;
            }
            throw Expected("well-formed text");
        }

        private void SkipDigits()
        {
            int start = at;
            while (Next is >= '0' and <= '9')
            {
                at++;
            }
            if (at == start)
            {
                throw Expected("a value");
            }
        }

        private void SkipSpace()
        {
            while (Next is ' ' or '\t' or '\r' or '\n')
            {
                at++;
            }
        }

        /// <summary>Steps over the next character if it is one of these.</summary>
        private bool Skip(string characters)
        {
            bool found = characters.IndexOf(Next) >= 0;
            at += found ? 1 : 0;
            return found;
        }

        /// <summary>Steps over space, and then over a token if it is next.</summary>
        private bool Accept(string token)
        {
            SkipSpace();
            bool found = string.CompareOrdinal(json, at, token, 0, token.Length) == 0;
            at += found ? token.Length : 0;
            return found;
        }

        private WorldException Expected(string what) => WorldException.InvalidValue($"expected {what} at character {at + 1} of the JSON");
    }
}
