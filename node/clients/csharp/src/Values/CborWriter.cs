using System;
using System.Linq;
using System.Text;

namespace Worldnode
{
    /// <summary>Writes deterministic CBOR. One writer may be used again and again, by one thread at a time.</summary>
    internal sealed class CborWriter
    {
        /// <summary>Deeper than the node's limit with a frame around it, and shallow enough for any stack.</summary>
        public const int MaxDepth = 128;

        public static readonly UTF8Encoding StrictUtf8 = new UTF8Encoding(false, throwOnInvalidBytes: true);

        private byte[] buffer = new byte[128];
        private int length;

        public byte[] Write(Value value)
        {
            length = 0;
            Write(value, 0);
            var written = new byte[length];
            Buffer.BlockCopy(buffer, 0, written, 0, length);
            return written;
        }

        private void Write(Value value, int depth)
        {
            if (depth > MaxDepth)
            {
                throw WorldException.InvalidValue("it is nested too deeply");
            }
            switch (value.Kind)
            {
                case ValueKind.Null:
                    Put(0xf6, 0, 0);
                    break;
                case ValueKind.Boolean:
                    Put(value == true ? 0xf5 : 0xf4, 0, 0);
                    break;
                case ValueKind.Integer:
                    long integer = value.AsLong().GetValueOrDefault();
                    Head(integer < 0 ? 1 : 0, (ulong)(integer < 0 ? ~integer : integer));
                    break;
                case ValueKind.Double:
                    Float(value.AsDouble().GetValueOrDefault());
                    break;
                case ValueKind.Text:
                    Text(value.AsString()!);
                    break;
                case ValueKind.Bytes:
                    Bytes(value.ByteArray);
                    break;
                case ValueKind.Link:
                    Head(6, BlobLink.Tag);
                    Bytes(value.AsLink()!.Bytes.Prepend((byte)0).ToArray());
                    break;
                case ValueKind.Tagged:
                    Head(6, value.Tag.GetValueOrDefault());
                    Write(value.TagContent, depth + 1);
                    break;
                case ValueKind.Map:
                    Head(5, (ulong)value.PairArray.Length);
                    foreach (var pair in value.PairArray)
                    {
                        Write(pair.Key, depth + 1);
                        Write(pair.Value, depth + 1);
                    }
                    break;
                default:
                    if (value.TupleKind is TupleKind kind)
                    {
                        Head(6, Tuples.Tag(kind));
                    }
                    Head(4, (ulong)value.ItemArray.Length);
                    foreach (var item in value.ItemArray)
                    {
                        Write(item, depth + 1);
                    }
                    break;
            }
        }

        private void Float(double number)
        {
            float single = (float)number;
            if (double.IsNaN(number))
            {
                Put(0xf9, 0x7e00, 2);
            }
            else if (single != number)
            {
                Put(0xfb, (ulong)BitConverter.DoubleToInt64Bits(number), 8);
            }
            else if (Floats.HalfBits(single) is int half)
            {
                Put(0xf9, (ulong)half, 2);
            }
            else
            {
                Put(0xfa, Floats.SingleBits(single), 4);
            }
        }

        private void Text(string text)
        {
            int size;
            try
            {
                size = StrictUtf8.GetByteCount(text);
            }
            catch (EncoderFallbackException)
            {
                throw WorldException.InvalidValue("the text has half of a surrogate pair");
            }
            Head(3, (ulong)size);
            Reserve(size);
            length += StrictUtf8.GetBytes(text, 0, text.Length, buffer, length);
        }

        private void Bytes(byte[] bytes)
        {
            Head(2, (ulong)bytes.Length);
            Reserve(bytes.Length);
            bytes.CopyTo(buffer, length);
            length += bytes.Length;
        }

        private void Head(int major, ulong argument)
        {
            var (info, size) = argument switch
            {
                < 24 => ((int)argument, 0),
                <= byte.MaxValue => (24, 1),
                <= ushort.MaxValue => (25, 2),
                <= uint.MaxValue => (26, 4),
                _ => (27, 8),
            };
            Put((major << 5) | info, argument, size);
        }

        /// <summary>Writes a byte, and then so many bytes of a number, big-endian.</summary>
        private void Put(int first, ulong number, int size)
        {
            Reserve(1 + size);
            buffer[length++] = (byte)first;
            for (int shift = 8 * (size - 1); shift >= 0; shift -= 8)
            {
                buffer[length++] = (byte)(number >> shift);
            }
        }

        private void Reserve(int size)
        {
            if (buffer.Length - length < size)
            {
                Array.Resize(ref buffer, Math.Max(2 * buffer.Length, length + size));
            }
        }
    }
}
