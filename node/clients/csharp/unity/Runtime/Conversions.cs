using UnityEngine;

namespace Worldnode.Unity
{
    /// <summary>Carries Unity's types to and from worldnode's. The numbers stay as they are: no axis is flipped.</summary>
    public static class Conversions
    {
        public static Vec2 ToWorld(this Vector2 v) => new Vec2(v.x, v.y);
        public static Vec3 ToWorld(this Vector3 v) => new Vec3(v.x, v.y, v.z);
        public static Vec3i ToWorld(this Vector3Int v) => new Vec3i(v.x, v.y, v.z);
        public static Quat ToWorld(this Quaternion q) => new Quat(q.x, q.y, q.z, q.w);
        public static Value ToWorld(this Color c) => Value.Tuple(TupleKind.Color, c.r, c.g, c.b, c.a);

        public static Vector2 ToUnity(this Vec2 v) => new Vector2((float)v.X, (float)v.Y);
        public static Vector3 ToUnity(this Vec3 v) => new Vector3((float)v.X, (float)v.Y, (float)v.Z);
        public static Vector3Int ToUnity(this Vec3i v) => new Vector3Int(v.X, v.Y, v.Z);
        public static Quaternion ToUnity(this Quat q) => new Quaternion((float)q.X, (float)q.Y, (float)q.Z, (float)q.W);

        public static Color? AsColor(this Value v) =>
            v.TupleKind == TupleKind.Color ? new Color(v[0].AsFloat() ?? 0, v[1].AsFloat() ?? 0, v[2].AsFloat() ?? 0, v[3].AsFloat() ?? 0) : (Color?)null;
    }
}
