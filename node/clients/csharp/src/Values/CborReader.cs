using System;
using System.Collections.Generic;
using System.Linq;
using System.Text;

namespace Worldnode
{
    /// <summary>Reads the CBOR that nodes write, whose lengths are all definite. One reader serves one thread.</summary>
    internal sealed class CborReader
    {
        private const int LongestRemembered = 128;

        /// <summary>A direct-mapped cache of text, since the same fields, keys and members come in every frame.</summary>
        private readonly string?[] remembered;
        private byte[] bytes = Array.Empty<byte>();
        private int at, end;

        public CborReader(int textsToRemember = 1) => remembered = new string?[textsToRemember];

        public Value Read(byte[] cbor, int length)
        {
            (bytes, at, end) = (cbor, 0, length);
            var value = Read(0);
            bytes = Array.Empty<byte>();
            return at == end ? value : throw WorldException.InvalidValue("more bytes follow the CBOR");
        }

        private static Value Tagged(ulong tag, Value content)
        {
            if (Tuples.ByTag(tag) is TupleKind kind)
            {
                return Value.OwnTuple(kind, content.ItemArray);
            }
            if (tag != BlobLink.Tag)
            {
                return Value.Tagged(tag, content);
            }
            return content.ByteArray.Length > 0 && content.ByteArray[0] == 0
                ? new BlobLink(BlobLink.Spell(content.ByteArray.Skip(1)))
                : throw WorldException.InvalidValue("a link holds a zero byte and a CID");
        }

        private Value Read(int depth)
        {
            if (depth > CborWriter.MaxDepth)
            {
                throw WorldException.InvalidValue("it is nested too deeply");
            }
            int first = bytes[Take(1)], major = first >> 5, info = first & 31;
            ulong argument = Argument(info);
            switch (major)
            {
                case 0:
                case 1:
                    return argument > long.MaxValue ? throw WorldException.InvalidValue("an integer does not fit in 64 signed bits")
                        : major == 0 ? (long)argument : ~(long)argument;
                case 2:
                    var copy = new byte[Count(argument)];
                    Buffer.BlockCopy(bytes, Take(copy.Length), copy, 0, copy.Length);
                    return Value.Own(ValueKind.Bytes, copy);
                case 3:
                    return Text(Count(argument));
                case 4:
                    var items = new Value[Count(argument)];
                    for (int i = 0; i < items.Length; i++)
                    {
                        items[i] = Read(depth + 1);
                    }
                    return Value.Own(ValueKind.Array, items);
                case 5:
                    var pairs = new KeyValuePair<Value, Value>[Count(argument)];
                    for (int i = 0; i < pairs.Length; i++)
                    {
                        pairs[i] = new KeyValuePair<Value, Value>(Read(depth + 1), Read(depth + 1));
                    }
                    return Value.OwnMap(pairs);
                case 6:
                    return Tagged(argument, Read(depth + 1));
                default:
                    return info switch
                    {
                        20 or 21 => info == 21,
                        22 => Value.Null,
                        25 => Floats.FromHalf((int)argument),
                        26 => Floats.FromSingle((uint)argument),
                        27 => BitConverter.Int64BitsToDouble((long)argument),
                        _ => throw WorldException.InvalidValue("the CBOR has a simple value other than null, true or false"),
                    };
            }
        }

        private ulong Argument(int info)
        {
            if (info < 24)
            {
                return (ulong)info;
            }
            if (info > 27)
            {
                throw WorldException.InvalidValue("the CBOR has an indefinite or reserved length");
            }
            ulong argument = 0;
            for (int i = Take(1 << (info - 24)); i < at; i++)
            {
                argument = (argument << 8) | bytes[i];
            }
            return argument;
        }

        private string Text(int size)
        {
            int start = Take(size);
            if (size > LongestRemembered)
            {
                return Decode(start, size);
            }
            uint hash = 2166136261; // FNV-1a
            for (int i = start; i < at; i++)
            {
                hash = unchecked((hash ^ bytes[i]) * 16777619);
            }
            ref string? known = ref remembered[hash % (uint)remembered.Length];
            int same = 0;
            while (known?.Length == size && same < size && known[same] == bytes[start + same] && known[same] < 0x80)
            {
                same++;
            }
            return known?.Length == size && same == size ? known : known = Decode(start, size);
        }

        private string Decode(int start, int size)
        {
            try
            {
                return CborWriter.StrictUtf8.GetString(bytes, start, size);
            }
            catch (DecoderFallbackException)
            {
                throw WorldException.InvalidValue("the text is not UTF-8");
            }
        }

        /// <summary>Checks a count of things that take a byte or more each.</summary>
        private int Count(ulong count) => count <= (ulong)(end - at) ? (int)count : throw WorldException.InvalidValue("the CBOR is cut short");

        /// <summary>Steps over so many bytes, and returns where they start.</summary>
        private int Take(int size)
        {
            at += Count((ulong)size);
            return at - size;
        }
    }
}
