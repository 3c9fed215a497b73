using System;
using System.Collections.Generic;

namespace Worldnode
{
    /// <summary>
    /// Snapshot interpolation for something that another game moves. It shows it a little in the past, between the two values
    /// around that time. Values that come seldom, as they do from outside the realtime focus, are shown later by the time between them.
    /// </summary>
    public sealed class Interpolator
    {
        private const int MaxSamples = 64;

        /// <summary>A gap between values is taken for a lower rate, and not for a rest, if it is under this: half a second and some jitter.</summary>
        private const double SlowGap = 0.75;

        /// <summary>So is one under this if it is like the gap before. An upload budget slows a key to one value in 2 seconds at most.</summary>
        private const double SlowestGap = 2.5;

        /// <summary>Each is shown <see cref="Delay"/> after its time.</summary>
        private readonly List<(double Time, Placement At)> samples = new List<(double, Placement)>();
        private double lastArrival, lastGap;

        /// <summary>How far in the past it is shown, in seconds. Two of the sender's intervals hide a late value.</summary>
        public double Delay { get; set; } = 0.1;

        /// <summary>A longer step than this is a jump, and is not smoothed. With 0, every step is smoothed.</summary>
        public double TeleportDistance { get; set; }

        private (double Time, Placement At) Last => samples[samples.Count - 1];

        /// <summary>Takes a value that has just come. <paramref name="now"/> is in seconds, on any clock that does not go back.</summary>
        public void Add(Placement at, double now)
        {
            if (samples.Count > 0 && TeleportDistance > 0 && Distance(Last.At.Position, at.Position) > TeleportDistance)
            {
                Clear();
            }
            double gap = now - lastArrival;
            double time = samples.Count == 0 ? now : Schedule(now, gap);
            samples.Add((time, at));
            samples.RemoveRange(0, Math.Max(0, samples.Count - MaxSamples));
            (lastArrival, lastGap) = (now, gap);
        }

        /// <summary>Returns what to draw now, or null if no value has come.</summary>
        public Placement? At(double now)
        {
            double time = now - Delay;
            while (samples.Count > 1 && samples[1].Time <= time)
            {
                samples.RemoveAt(0);
            }
            if (samples.Count > 1 && time > samples[0].Time)
            {
                return Placement.Blend(samples[0].At, samples[1].At, (time - samples[0].Time) / (samples[1].Time - samples[0].Time));
            }
            return samples.Count > 0 ? samples[0].At : (Placement?)null;
        }

        public void Clear() => samples.Clear();

        private static double Distance(Vec3 a, Vec3 b) => Math.Sqrt(Math.Pow(a.X - b.X, 2) + Math.Pow(a.Y - b.Y, 2) + Math.Pow(a.Z - b.Z, 2));

        /// <summary>Returns the time for a value that has come so long after the last, and fits the samples before it to that.</summary>
        private double Schedule(double now, double gap)
        {
            double time = now;
            if (gap > Delay)
            {
                double start = now - (Delay / 2);
                if (Last.Time < start)
                {
                    samples.Add((start, Last.At)); // it has stood still, and only now sets off
                }
                if (gap < SlowGap || (gap < SlowestGap && Math.Abs(gap - lastGap) < gap / 4))
                {
                    time = start + gap;
                }
            }
            if (Last.Time > now && time < Last.Time + (gap / 2))
            {
                // The rate has risen, so play what is left twice as fast.
                for (int i = 0; i < samples.Count; i++)
                {
                    samples[i] = ((now - Delay + samples[i].Time) / 2, samples[i].At);
                }
                time = Math.Max(time, Last.Time + (gap / 2));
            }
            return time;
        }
    }
}
