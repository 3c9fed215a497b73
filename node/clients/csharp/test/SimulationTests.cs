namespace Worldnode.Tests;

internal static class SimulationTests
{
    /// <summary>The program that the first test has its host run.</summary>
    internal static void Logic() => Simulation.Run(async (world, over) =>
    {
        var thread = Thread.CurrentThread;
        world.Messages.Received += async request => world.Messages.Reply(request, await world.AddAsync("state:sold", 1));
        for (int step = 0; ; step++)
        {
            world.Set("world:bots:pos:merchant", new ValueMap { ["map"] = world.Map, ["step"] = step, ["one thread"] = thread == Thread.CurrentThread });
            await Task.Delay(20, over);
        }
    });

    public static void AProgramThatTheHostRunsSimulatesEachOccupiedMap(Case t)
    {
        string command = string.Join(" ", Program.Itself("logic").Select(word => $"\"{word}\""));
        var host = t.StartNode(null, "host", "--room", "Castle", "--exec", command);
        var (ana, bo) = (Player(t, host), Player(t, host));
        t.Await(bo.Rooms.EnterMapAsync("cave"));
        foreach (var player in new[] { ana, bo })
        {
            t.Until("a merchant in " + player.Map, () => player.Get("world:bots:pos:merchant") is var merchant && merchant["map"] == player.Map && merchant["step"].AsLong() > 2);
            Equal(true, player.Get("world:bots:pos:merchant")["one thread"]);
            var reply = t.Await(player.Messages.RequestAsync(Recipients.Simulator, "buy"));
            Equal((host.Ready["member"].AsString(), reply.Value), (reply.From, player.Get("state:sold")));
        }
        Equal(2, bo.Get("state:sold"));
        host.Stop();
    }

    public static void ItFollowsPlayersFromMapToMapUntilItIsCancelled(Case t)
    {
        var host = t.StartNode(null, "host", "--room", "Castle");
        var (ana, tool) = (Player(t, host), t.Play(World.AttachAsync(host.Data, new WorldOptions { Game = false })));
        var running = new SortedSet<string>();
        using var stop = new CancellationTokenSource();
        var simulation = Start(t, host, async (world, over) =>
        {
            running.Add(world.Map);
            await Task.WhenAny(Task.Delay(Timeout.Infinite, over));
            await world.SetAsync("state:left:" + world.Map, true, cancel: CancellationToken.None); // it may still write
            running.Remove(world.Map);
        }, stop.Token);
        void Runs(string maps) => t.Until($"the logic of \"{maps}\"", () => string.Join(" ", running) == maps);
        Runs("default");
        t.Await(tool.Rooms.EnterAsync("Castle"), tool.Rooms.EnterMapAsync("attic"), ana.Rooms.EnterMapAsync("cave"));
        Runs("cave");
        t.Await(tool.Authority.SetWillingAsync(false));
        Runs("");
        t.Await(tool.Authority.SetWillingAsync(true));
        Runs("cave");

        stop.Cancel();
        t.Await(simulation.Completion);
        Lists("", running);
        t.Until("its views to end", () => t.Await(tool.Node.InspectViewsAsync()).Count == 1);
    }

    public static void ItFailsWithItsLogicOrItsHostAndSaysHowItShouldBeStarted(Case t)
    {
        var host = t.StartNode(null, "host", "--room", "Castle");
        var ana = Player(t, host);
        Throws<TimeoutException>(() => t.Await(Start(t, host, (_, _) => throw new TimeoutException()).Completion));
        Throws<TimeoutException>(() => t.Await(Start(t, host, (world, _) =>
        {
            world.Changed += _ => throw new TimeoutException();
            return world.SetAsync("state:wolf", 1, cancel: CancellationToken.None);
        }).Completion));
        Fails(Reasons.NotFound, () => Simulation.Run((_, _) => Task.CompletedTask, new SimulationOptions { Data = host.Data, Room = "Nowhere" }));
        Fails(Reasons.Invalid, () => Simulation.Run((_, _) => Task.CompletedTask, new SimulationOptions { Data = "" }), "host --exec");

        var orphan = Start(t, host, (world, over) => world.SetAsync("state:started", true, cancel: over));
        t.Until("it to start", () => ana.Has("state:started"));
        host.Stop(force: true);
        Throws<WorldException>(() => t.Await(orphan.Completion));
    }

    private static World Player(Case t, TestNode host)
    {
        var player = t.Enter();
        t.Await(player.Rooms.JoinAsync(host.Ready["invite"].AsString()!));
        return player;
    }

    private static Simulation Start(Case t, TestNode host, MapLogic logic, CancellationToken cancel = default)
    {
        var simulation = Simulation.Start(logic, new SimulationOptions { Data = host.Data, Room = "Castle" }, cancel);
        t.Frame.Add(simulation.Poll);
        return simulation;
    }
}
