using System;

namespace Worldnode
{
    /// <summary>The tagged types, in the order of their CBOR tags.</summary>
    public enum TupleKind { Vec2, Vec3, Vec4, Vec2i, Vec3i, Vec4i, Quat, Color, Basis, Transform2D, Transform, Rect2, Aabb, Plane }

    internal static class Tuples
    {
        private const ulong FirstTag = 0xb700;

        private static readonly (string Name, int Count)[] Kinds =
        {
            ("$v2", 2), ("$v3", 3), ("$v4", 4), ("$v2i", 2), ("$v3i", 3), ("$v4i", 4), ("$quat", 4), ("$color", 4),
            ("$basis", 9), ("$transform2d", 6), ("$transform", 12), ("$rect2", 4), ("$aabb", 6), ("$plane", 4),
        };

        public static string Name(TupleKind kind) => Kinds[(int)kind].Name;

        public static int Count(TupleKind kind) => Kinds[(int)kind].Count;

        public static ulong Tag(TupleKind kind) => FirstTag + (ulong)kind;

        public static TupleKind? ByTag(ulong tag) => tag >= FirstTag && tag - FirstTag < (ulong)Kinds.Length ? (TupleKind)(tag - FirstTag) : null;

        public static TupleKind? ByName(string name) => Array.FindIndex(Kinds, kind => kind.Name == name) is int i and >= 0 ? (TupleKind)i : null;

        /// <summary>Checks the numbers, and turns each integer that stands for a double into one, in place.</summary>
        public static Value[] Normalize(TupleKind kind, Value[] numbers)
        {
            bool whole = kind is TupleKind.Vec2i or TupleKind.Vec3i or TupleKind.Vec4i;
            bool fits = numbers.Length == Count(kind);
            for (int i = 0; fits && i < numbers.Length; i++)
            {
                var given = numbers[i].Kind;
                fits = given == ValueKind.Integer || (given == ValueKind.Double && !whole);
                if (given == ValueKind.Integer && !whole)
                {
                    numbers[i] = numbers[i].AsDouble().GetValueOrDefault();
                }
            }
            return fits ? numbers : throw WorldException.InvalidValue($"{Name(kind)} takes {Count(kind)} {(whole ? "integers" : "numbers")}");
        }
    }
}
