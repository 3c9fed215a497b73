using System;
using System.Collections.Generic;
using System.Linq;

namespace Worldnode
{
    /// <summary>A link to a blob. In a durable value, it keeps that blob in the room.</summary>
    public sealed class BlobLink : IEquatable<BlobLink>
    {
        internal const ulong Tag = 42;
        private const string Base32 = "abcdefghijklmnopqrstuvwxyz234567";

        /// <summary>Takes a CID as nodes write it: version 1, in base32 after a "b", with a sha2-256 digest.</summary>
        public BlobLink(string cid)
        {
            var digits = cid.ToLowerInvariant().Skip(1).Select(letter => Base32.IndexOf(letter)).ToList();
            bool spelt = cid.StartsWith("b", StringComparison.OrdinalIgnoreCase) && digits.Count is >= 58 and <= 72 && !digits.Contains(-1);
            Bytes = spelt ? Regroup(digits, 5, 8).Select(digit => (byte)digit).ToArray() : Array.Empty<byte>();
            if (!spelt || Bytes[0] != 1 || Bytes[Bytes.Length - 34] != 0x12 || Bytes[Bytes.Length - 33] != 32)
            {
                throw WorldException.InvalidValue($"\"{string.Concat(cid.Take(80))}\" is not a version 1 CID in base32 with a sha2-256 digest");
            }
            Cid = Spell(Bytes);
        }

        public string Cid { get; }

        internal byte[] Bytes { get; }

        public bool Equals(BlobLink? other) => Cid == other?.Cid;

        public override bool Equals(object? obj) => Equals(obj as BlobLink);

        public override int GetHashCode() => Cid.GetHashCode();

        public override string ToString() => Cid;

        internal static string Spell(IEnumerable<byte> cid) => "b" + string.Concat(Regroup(cid.Select(b => (int)b), 8, 5).Select(digit => Base32[digit]));

        /// <summary>Regroups digits of one width into digits of another. Spare bits fill a last digit only when splitting.</summary>
        private static IEnumerable<int> Regroup(IEnumerable<int> digits, int from, int to)
        {
            int held = 0, bits = 0, mask = (1 << to) - 1;
            foreach (int digit in digits)
            {
                held = ((held << from) | digit) & 0xffff;
                for (bits += from; bits >= to; bits -= to)
                {
                    yield return (held >> (bits - to)) & mask;
                }
            }
            if (bits > 0 && to < from)
            {
                yield return (held << (to - bits)) & mask;
            }
        }
    }
}
