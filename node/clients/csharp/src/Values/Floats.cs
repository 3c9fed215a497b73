using System;
using System.Runtime.InteropServices;

namespace Worldnode
{
    /// <summary>The bits of 16-bit and 32-bit floats, which .NET Standard 2.0 has no calls for.</summary>
    internal static class Floats
    {
        private const double SmallestHalf = 1.0 / (1 << 24);

        public static uint SingleBits(float number) => new Union { Number = number }.Bits;

        public static float FromSingle(uint bits) => new Union { Bits = bits }.Number;

        public static double FromHalf(int bits)
        {
            int exponent = (bits >> 10) & 31, fraction = bits & 1023;
            double size = exponent == 0 ? fraction * SmallestHalf
                : exponent < 31 ? (1024 + fraction) * SmallestHalf * (1 << (exponent - 1))
                : fraction == 0 ? double.PositiveInfinity : double.NaN;
            return bits >= 0x8000 ? Negate(size) : size;
        }

        /// <summary>Returns the bits of the half that is exactly this number, if there is one.</summary>
        public static int? HalfBits(float number)
        {
            uint bits = SingleBits(number);
            int sign = (int)(bits >> 16) & 0x8000, exponent = (int)((bits >> 23) & 255) - 127;
            int half = sign | (exponent > 15 ? 0x7c00
                : exponent >= -14 ? ((exponent + 15) << 10) | (int)((bits >> 13) & 1023)
                : (int)(Math.Abs(number) / SmallestHalf));
            return FromHalf(half) == number ? half : null;
        }

        /// <summary>Flips the sign bit. Mono's minus may subtract from zero, which leaves 0 as it is.</summary>
        public static double Negate(double number) => BitConverter.Int64BitsToDouble(BitConverter.DoubleToInt64Bits(number) ^ long.MinValue);

        [StructLayout(LayoutKind.Explicit)]
        private struct Union
        {
            [FieldOffset(0)] public float Number;
            [FieldOffset(0)] public uint Bits;
        }
    }
}
