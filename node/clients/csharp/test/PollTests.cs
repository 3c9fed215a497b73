namespace Worldnode.Tests;

internal static class PollTests
{
    public static void CodeAfterAnAwaitStaysOnTheGamesThreadWithNoContext(Case t)
    {
        var world = t.Own(t.Await(World.ConnectAsync(t.StartNode().Address)));
        var threads = new HashSet<Thread>();
        world.Changed += _ => threads.Add(Thread.CurrentThread);
        async Task<int> Play()
        {
            using var soon = new CancellationTokenSource(TimeSpan.FromMilliseconds(300));
            Func<Task>[] calls =
            [
                () => world.Rooms.EnterAsync(),
                () => world.SetAsync("state:door", 1),
                () => world.Blobs.PutAsync([1]),
                () => world.UpdateAsync(["state:door"], _ => [Write.Erase("state:door")]),
                () => world.Rooms.AuditAsync(),
                () => world.SetAsync("", 1),
                () => world.Messages.RequestAsync(Recipients.Simulator, "unanswered", timeout: TimeSpan.FromSeconds(60), cancel: soon.Token),
            ];
            int failed = 0;
            foreach (var call in calls)
            {
                try
                {
                    await call();
                }
                catch (Exception error) when (error is WorldException or OperationCanceledException)
                {
                    failed++;
                }
                threads.Add(Thread.CurrentThread);
            }
            return failed;
        }
        Equal(2, world.PollUntil(Play()));
        Equal(Thread.CurrentThread, threads.Single());
    }

    public static void ACallThatIsCancelledAlreadyIsNotSent(Case t)
    {
        var world = t.Enter();
        True(world.SetAsync("state:door", 1, cancel: new CancellationToken(true)).IsCanceled);
        True(!world.Has("state:door") && t.Await(world.Store.GetAsync("state:door")) is null);
    }

    public static void AHandlerThatThrowsHarmsNeitherTheOthersNorTheClient(Case t)
    {
        var world = t.Enter();
        world.Changed += _ => world.Poll();
        var seen = MirrorTests.Changes(world);
        var write = world.SetAsync("state:door", 1);
        True(Throws<InvalidOperationException>(world.Poll).Message.Contains("already running"));
        t.Await(write);
        Lists("state:door = 1", seen);
    }

    public static void AHandlerThatAlwaysWritesDoesNotKeepAFrameFromEnding(Case t)
    {
        var world = t.Enter();
        int told = 0;
        world.Changed += _ => world.Set("player:pos:me", ++told);
        world.Set("player:pos:me", 0);
        t.Until("many frames", () => told > 100);
    }

    public static void OtherThreadsMayWrite(Case t)
    {
        var world = t.Enter();
        t.Await(Enumerable.Range(0, 4).Select(_ => Task.Run(() => Task.WhenAll(Enumerable.Range(0, 200).Select(_ => world.AddAsync("state:n", 1))))).ToArray<Task>());
        Equal(800, world.Get("state:n"));
    }

    public static void AGameThatStopsPollingHoldsABoundedBacklogAndCatchesUp(Case t)
    {
        var node = t.StartNode();
        var (writer, paused) = (t.Enter(node, new WorldOptions { Mirror = [] }), t.Enter(node));
        t.Frame.RemoveAt(1);
        const int Writes = 100, Size = 200_000;
        t.Await(Enumerable.Range(0, Writes).Select(i => writer.SetAsync("state:big", new ValueMap { ["i"] = i, ["bytes"] = new byte[Size] })).ToArray<Task>());
        int changes = 0;
        paused.Changed += _ => changes++;
        paused.Poll();
        True(changes <= ((4 << 20) / Size) + 2, $"{changes} frames were waiting");
        t.Frame.Add(paused.Poll);
        t.Until("the last value", () => paused.Get("state:big")["i"] == Writes - 1);
    }

    public static void DisposingDeliversTheLastWritesAndEndsEveryCall(Case t)
    {
        var node = t.StartNode();
        var (world, other) = (t.Enter(node), t.Enter(node));
        var unanswered = world.Messages.RequestAsync(Recipients.Map, "unanswered", timeout: TimeSpan.FromSeconds(60));
        var seen = MirrorTests.Changes(world);
        Enumerable.Range(0, 100).ToList().ForEach(i => world.Set($"state:{i}", i));
        world.Dispose();
        True(unanswered.IsFaulted && seen.Count == 0 && world.Count == 100);
        t.Fails(Reasons.Closed, unanswered);
        t.Fails(Reasons.Closed, world.SetAsync("state:late", 1));
        t.Fails(Reasons.Closed, world.Blobs.PutAsync([1]));
        t.Until("the writes", () => other.Count == 100);
        t.Until("the view to end", () => t.Await(other.Node.InspectViewsAsync()).Count == 1);

        other.Changed += _ => other.Dispose();
        other.Set("state:last", 1);
        t.Until("a handler to close it", () => other.State == ConnectionState.Closed);
    }
}
