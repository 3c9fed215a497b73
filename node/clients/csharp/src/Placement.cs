using System;

namespace Worldnode
{
    /// <summary>A position and a rotation. As a value it is a <c>$transform</c>, which the realtime focus and the other clients understand.</summary>
    public readonly struct Placement : IEquatable<Placement>
    {
        /// <summary>Further than this from the origin, a position is taken for junk: it would overflow an engine's floats.</summary>
        private const double Farthest = 1e15;

        public Placement(Vec3 position, Quat rotation) => (Position, Rotation) = (position, rotation);

        public Vec3 Position { get; }

        public Quat Rotation { get; }

        /// <summary>The axes are rounded to floats, which halves their bytes.</summary>
        public static implicit operator Value(Placement placement)
        {
            var (p, q) = (placement.Position, Normalized(placement.Rotation));
            var (x, y, z, w) = (q.X, q.Y, q.Z, q.W);
            return Value.OwnTuple(TupleKind.Transform, new Value[]
            {
                (float)(1 - (2 * ((y * y) + (z * z)))), (float)(2 * ((x * y) + (z * w))), (float)(2 * ((x * z) - (y * w))),
                (float)(2 * ((x * y) - (z * w))), (float)(1 - (2 * ((x * x) + (z * z)))), (float)(2 * ((y * z) + (x * w))),
                (float)(2 * ((x * z) + (y * w))), (float)(2 * ((y * z) - (x * w))), (float)(1 - (2 * ((x * x) + (y * y)))),
                p.X, p.Y, p.Z,
            });
        }

        public static bool operator ==(Placement a, Placement b) => a.Equals(b);
        public static bool operator !=(Placement a, Placement b) => !a.Equals(b);

        /// <summary>Reads a <c>$transform</c> without its scale, or a <c>$v3</c>. Any member can write anything, so it gives null for what is not finite.</summary>
        public static Placement? From(Value value)
        {
            double At(int index) => value[index].AsDouble().GetValueOrDefault();
            Vec3 Axis(int start)
            {
                double length = Math.Sqrt((At(start) * At(start)) + (At(start + 1) * At(start + 1)) + (At(start + 2) * At(start + 2)));
                return new Vec3(At(start) / length, At(start + 1) / length, At(start + 2) / length);
            }
            Placement? read = value.TupleKind == TupleKind.Transform ? new Placement(new Vec3(At(9), At(10), At(11)), RotationOf(Axis(0), Axis(3), Axis(6)))
                : value.AsVec3() is Vec3 position ? new Placement(position, new Quat(0, 0, 0, 1))
                : null;
            return read is Placement { Position: var p, Rotation: var q } && Math.Abs(p.X) + Math.Abs(p.Y) + Math.Abs(p.Z) < Farthest && !double.IsNaN(Dot(q, q)) ? read : null;
        }

        /// <summary>Blends linearly, and turns the shorter way.</summary>
        public static Placement Blend(Placement from, Placement to, double weight)
        {
            double Mix(double a, double b) => a + ((b - a) * weight);
            var (p, q, r, s) = (from.Position, to.Position, from.Rotation, to.Rotation);
            double sign = Dot(r, s) < 0 ? -1 : 1;
            return new Placement(
                new Vec3(Mix(p.X, q.X), Mix(p.Y, q.Y), Mix(p.Z, q.Z)),
                Normalized(new Quat(Mix(r.X, sign * s.X), Mix(r.Y, sign * s.Y), Mix(r.Z, sign * s.Z), Mix(r.W, sign * s.W))));
        }

        public bool Equals(Placement other) => Position == other.Position && Rotation == other.Rotation;

        public override bool Equals(object? obj) => obj is Placement other && Equals(other);

        public override int GetHashCode() => (Position, Rotation).GetHashCode();

        public override string ToString() => $"{Position} {Rotation}";

        private static double Dot(Quat a, Quat b) => (a.X * b.X) + (a.Y * b.Y) + (a.Z * b.Z) + (a.W * b.W);

        private static Quat Normalized(Quat q)
        {
            double length = Math.Sqrt(Dot(q, q));
            return new Quat(q.X / length, q.Y / length, q.Z / length, q.W / length);
        }

        /// <summary>Shepperd's method: each branch is the quaternion times one of its own parts, chosen to be far from zero.</summary>
        private static Quat RotationOf(Vec3 x, Vec3 y, Vec3 z) => Normalized(
            x.X + y.Y + z.Z > 0 ? new Quat(y.Z - z.Y, z.X - x.Z, x.Y - y.X, 1 + x.X + y.Y + z.Z)
            : x.X > y.Y && x.X > z.Z ? new Quat(1 + x.X - y.Y - z.Z, y.X + x.Y, z.X + x.Z, y.Z - z.Y)
            : y.Y > z.Z ? new Quat(y.X + x.Y, 1 + y.Y - x.X - z.Z, z.Y + y.Z, z.X - x.Z)
            : new Quat(z.X + x.Z, z.Y + y.Z, 1 + z.Z - x.X - y.Y, x.Y - y.X));
    }
}
