using System;

namespace Worldnode
{
    // These only carry numbers to and from an engine's own types, and are named so as not to clash with those.

    /// <summary>A <c>$v2</c>.</summary>
    public readonly struct Vec2 : IEquatable<Vec2>
    {
        public Vec2(double x, double y) => (X, Y) = (x, y);

        public double X { get; }
        public double Y { get; }

        public static implicit operator Value(Vec2 v) => Value.OwnTuple(TupleKind.Vec2, new Value[] { v.X, v.Y });
        public static bool operator ==(Vec2 a, Vec2 b) => a.Equals(b);
        public static bool operator !=(Vec2 a, Vec2 b) => !a.Equals(b);

        public bool Equals(Vec2 other) => (X, Y).Equals((other.X, other.Y));
        public override bool Equals(object? obj) => obj is Vec2 other && Equals(other);
        public override int GetHashCode() => (X, Y).GetHashCode();
        public override string ToString() => FormattableString.Invariant($"({X}, {Y})");
    }

    /// <summary>A <c>$v3</c>, and a point of a collision query or a focus.</summary>
    public readonly struct Vec3 : IEquatable<Vec3>
    {
        public Vec3(double x, double y, double z) => (X, Y, Z) = (x, y, z);

        public double X { get; }
        public double Y { get; }
        public double Z { get; }

        public static implicit operator Value(Vec3 v) => Value.OwnTuple(TupleKind.Vec3, new Value[] { v.X, v.Y, v.Z });
        public static bool operator ==(Vec3 a, Vec3 b) => a.Equals(b);
        public static bool operator !=(Vec3 a, Vec3 b) => !a.Equals(b);

        public bool Equals(Vec3 other) => (X, Y, Z).Equals((other.X, other.Y, other.Z));
        public override bool Equals(object? obj) => obj is Vec3 other && Equals(other);
        public override int GetHashCode() => (X, Y, Z).GetHashCode();
        public override string ToString() => FormattableString.Invariant($"({X}, {Y}, {Z})");
    }

    /// <summary>A <c>$v2i</c>.</summary>
    public readonly struct Vec2i : IEquatable<Vec2i>
    {
        public Vec2i(int x, int y) => (X, Y) = (x, y);

        public int X { get; }
        public int Y { get; }

        public static implicit operator Value(Vec2i v) => Value.OwnTuple(TupleKind.Vec2i, new Value[] { v.X, v.Y });
        public static bool operator ==(Vec2i a, Vec2i b) => a.Equals(b);
        public static bool operator !=(Vec2i a, Vec2i b) => !a.Equals(b);

        public bool Equals(Vec2i other) => (X, Y).Equals((other.X, other.Y));
        public override bool Equals(object? obj) => obj is Vec2i other && Equals(other);
        public override int GetHashCode() => (X, Y).GetHashCode();
        public override string ToString() => FormattableString.Invariant($"({X}, {Y})");
    }

    /// <summary>A <c>$v3i</c>, and the coordinate of a cell or a chunk.</summary>
    public readonly struct Vec3i : IEquatable<Vec3i>
    {
        public Vec3i(int x, int y, int z) => (X, Y, Z) = (x, y, z);

        public int X { get; }
        public int Y { get; }
        public int Z { get; }

        public static implicit operator Value(Vec3i v) => Value.OwnTuple(TupleKind.Vec3i, new Value[] { v.X, v.Y, v.Z });
        public static bool operator ==(Vec3i a, Vec3i b) => a.Equals(b);
        public static bool operator !=(Vec3i a, Vec3i b) => !a.Equals(b);

        public bool Equals(Vec3i other) => (X, Y, Z).Equals((other.X, other.Y, other.Z));
        public override bool Equals(object? obj) => obj is Vec3i other && Equals(other);
        public override int GetHashCode() => (X, Y, Z).GetHashCode();
        public override string ToString() => FormattableString.Invariant($"({X}, {Y}, {Z})");
    }

    /// <summary>A <c>$quat</c>.</summary>
    public readonly struct Quat : IEquatable<Quat>
    {
        public Quat(double x, double y, double z, double w) => (X, Y, Z, W) = (x, y, z, w);

        public double X { get; }
        public double Y { get; }
        public double Z { get; }
        public double W { get; }

        public static implicit operator Value(Quat v) => Value.OwnTuple(TupleKind.Quat, new Value[] { v.X, v.Y, v.Z, v.W });
        public static bool operator ==(Quat a, Quat b) => a.Equals(b);
        public static bool operator !=(Quat a, Quat b) => !a.Equals(b);

        public bool Equals(Quat other) => (X, Y, Z, W).Equals((other.X, other.Y, other.Z, other.W));
        public override bool Equals(object? obj) => obj is Quat other && Equals(other);
        public override int GetHashCode() => (X, Y, Z, W).GetHashCode();
        public override string ToString() => FormattableString.Invariant($"({X}, {Y}, {Z}, {W})");
    }
}
