using System;
using System.Collections.Generic;
using System.Text;

namespace Worldnode
{
    /// <summary>The order of a map's keys in deterministic CBOR, which is that of their encoded bytes.</summary>
    internal static class KeyOrder
    {
        public static int Compare(Value a, Value b)
        {
            if (a.AsString() is string x && b.AsString() is string y)
            {
                int byLength = Encoding.UTF8.GetByteCount(x) - Encoding.UTF8.GetByteCount(y);
                return byLength != 0 ? byLength : CompareCodePoints(x, y);
            }
            byte[] p = a.ToCbor(), q = b.ToCbor();
            for (int i = 0; i < Math.Min(p.Length, q.Length); i++)
            {
                if (p[i] != q[i])
                {
                    return p[i] - q[i];
                }
            }
            return p.Length - q.Length;
        }

        /// <summary>Sorts in place, and refuses a key that is there twice.</summary>
        public static KeyValuePair<Value, Value>[] Sort(KeyValuePair<Value, Value>[] pairs)
        {
            if (!Ascends(pairs))
            {
                Array.Sort(pairs, (a, b) => Compare(a.Key, b.Key));
                if (!Ascends(pairs))
                {
                    throw WorldException.InvalidValue("a map has the same key twice");
                }
            }
            return pairs;
        }

        private static bool Ascends(KeyValuePair<Value, Value>[] pairs)
        {
            for (int i = 1; i < pairs.Length; i++)
            {
                if (Compare(pairs[i - 1].Key, pairs[i].Key) >= 0)
                {
                    return false;
                }
            }
            return true;
        }

        // UTF-8 sorts as code points do. So does UTF-16, once its surrogates are put above every other unit.
        private static int CompareCodePoints(string x, string y)
        {
            static int Rank(char unit) => char.IsSurrogate(unit) ? unit + 0x10000 : unit;
            for (int i = 0; i < Math.Min(x.Length, y.Length); i++)
            {
                if (x[i] != y[i])
                {
                    return Rank(x[i]) - Rank(y[i]);
                }
            }
            return x.Length - y.Length;
        }
    }
}
