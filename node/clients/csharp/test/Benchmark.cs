using System.Diagnostics;

namespace Worldnode.Tests;

/// <summary>
/// What it costs a game at 60 frames a second to take in 64 players that each send a transform 30 times a second. The players are
/// 64 connections to a second node, from a second process, so this process's processor time and garbage are those of the one game.
/// </summary>
internal static class Benchmark
{
    private const int Players = 64, Rate = 30, FrameRate = 60, WarmUpSeconds = 5, Seconds = 20;
    private const string PlayersVariable = "WORLDNODE_BENCH_PLAYERS";

    public static void Run(Case t)
    {
        if (Environment.GetEnvironmentVariable(PlayersVariable) is string data)
        {
            Move(t, data);
            return;
        }
        var crowd = t.StartNode();
        var (_, game) = t.TwoMembers(crowd);
        t.Frame.Clear();
        int updates = 0;
        var positions = new Dictionary<string, Placement?>();
        game.Changed += change =>
        {
            foreach (var entry in change.Changes)
            {
                positions[entry.Key] = Placement.From(entry.Value);
                updates++;
            }
        };
        using var players = StartPlayers(crowd.Data);
        t.Frame.Add(game.Poll);
        t.Until("the players", () => positions.Count == Players);
        Pace(WarmUpSeconds * FrameRate, FrameRate, _ => game.Poll());

        var costs = new List<double>(Seconds * FrameRate);
        var (before, processor, garbage) = (updates, ProcessorTime(), Allocated());
        Pace(Seconds * FrameRate, FrameRate, _ =>
        {
            long start = Stopwatch.GetTimestamp();
            game.Poll();
            costs.Add((Stopwatch.GetTimestamp() - start) * 1000.0 / Stopwatch.Frequency);
        });
        (processor, garbage) = (ProcessorTime() - processor, Allocated() - garbage);
        players.Kill();
        costs.Sort();
        Console.WriteLine($"{(updates - before) / (double)Seconds / Players:F1} updates a second from each of {Players} players");
        Console.WriteLine($"Poll and the handler, ms a frame: mean {costs.Average():F3}, p50 {costs[costs.Count / 2]:F3}, p99 {costs[costs.Count * 99 / 100]:F3}");
        Console.WriteLine($"every thread, ms of processor time a frame: {processor.TotalMilliseconds / costs.Count:F3}");
        Console.WriteLine(garbage is null ? "this runtime does not count its garbage" : $"garbage, KiB a frame: {garbage / 1024.0 / costs.Count:F1}");
    }

    private static Process StartPlayers(string data)
    {
        string[] command = Program.Itself("bench");
        var start = new ProcessStartInfo(command[0], Windows.CommandLine(command.Skip(1))) { UseShellExecute = false };
        start.Environment[PlayersVariable] = data;
        return Process.Start(start);
    }

    /// <summary>The players send at different moments, as real ones do, so that few of their values share a frame of the socket.</summary>
    private static void Move(Case t, string data)
    {
        var players = Enumerable.Range(0, Players).Select(_ => t.Play(World.AttachAsync(data, new WorldOptions { Mirror = [] }))).ToList();
        t.Await(players.Select(player => player.Rooms.EnterAsync()).ToArray<Task>());
        Pace(2 * (WarmUpSeconds + Seconds) * Rate * Players, Rate * Players, tick =>
        {
            var player = players[tick % Players];
            player.Poll();
            var at = new Vec3((float)(tick * 0.001), 1.7f, tick % Players);
            player.Set($"player:pos:{player.Member}:{tick % Players}", new Placement(at, new Quat(0, Math.Sin(tick * 0.001), 0, Math.Cos(tick * 0.001))));
        });
    }

    private static void Pace(int count, int perSecond, Action<int> step)
    {
        var clock = Stopwatch.StartNew();
        for (int i = 0; i < count; i++)
        {
            long early = (i * 1000L / perSecond) - clock.ElapsedMilliseconds;
            if (early > 0)
            {
                Thread.Sleep((int)early);
            }
            step(i);
        }
    }

    private static TimeSpan ProcessorTime() => Process.GetCurrentProcess().TotalProcessorTime;

    private static long? Allocated() => (long?)typeof(GC).GetMethod("GetTotalAllocatedBytes")?.Invoke(null, [true]);
}
