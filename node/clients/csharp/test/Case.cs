using System.Diagnostics;

namespace Worldnode.Tests;

/// <summary>One test's real nodes and clients. Its thread is the game's: waiting on anything polls every client.</summary>
internal sealed class Case : IDisposable
{
    /// <summary>It is long, because it only matters when a test fails.</summary>
    private static readonly TimeSpan Patience = TimeSpan.FromSeconds(120);

    private readonly string scratch = Path.Combine(Path.GetTempPath(), "worldnode-csharp-" + Path.GetRandomFileName());
    private readonly Stack<IDisposable> owned = new();
    private int folders;

    public static string Binary { get; } = Environment.GetEnvironmentVariable("WORLDNODE_TEST_BINARY") ?? throw new InvalidOperationException("set WORLDNODE_TEST_BINARY");

    /// <summary>What runs in each frame.</summary>
    public List<Action> Frame { get; } = [];

    public string Folder() => Directory.CreateDirectory(Path.Combine(scratch, $"{++folders}")).FullName;

    public T Own<T>(T thing) where T : IDisposable
    {
        owned.Push(thing);
        return thing;
    }

    public TestNode StartNode(string? data = null, string command = "run", params string[] arguments) => Own(new TestNode(command, data ?? Folder(), arguments));

    /// <summary>Waits for a client, and polls it from then on.</summary>
    public World Play(Task<World> connecting)
    {
        var world = Own(Await(connecting));
        Frame.Add(world.Poll);
        return world;
    }

    /// <summary>Returns a client that follows the node through restarts, in the room that the node used last.</summary>
    public World Enter(TestNode? node = null, WorldOptions? options = null)
    {
        var world = Play(World.AttachAsync((node ?? StartNode()).Data, options));
        Await(world.Rooms.EnterAsync());
        return world;
    }

    public (World Owner, World Peer) TwoMembers(TestNode? first = null, TestNode? second = null)
    {
        var (owner, peer) = (Enter(first), Enter(second));
        Await(owner.Rooms.CreateAsync("Castle"));
        Await(peer.Rooms.JoinAsync(Await(owner.Invites.CreateAsync()).Invite));
        Until("the two to meet", () => Await(owner.Rooms.StatusAsync()).Peers.Count == 1);
        return (owner, peer);
    }

    public void Until(string what, Func<bool> holds)
    {
        for (var clock = Stopwatch.StartNew(); !holds(); Thread.Sleep(1))
        {
            True(clock.Elapsed < Patience, "gave up waiting for " + what);
            Frame.ToList().ForEach(step => step());
        }
    }

    public void Await(params Task[] tasks)
    {
        Until("a task", () => tasks.All(task => task.IsCompleted));
        Array.ForEach(tasks, task => task.GetAwaiter().GetResult());
    }

    public T Await<T>(Task<T> task)
    {
        Await([task]);
        return task.Result;
    }

    public void Fails(string reason, Task task, string pattern = "") => Check.Fails(reason, () => Await(task), pattern);

    public void Dispose()
    {
        while (owned.Count > 0)
        {
            owned.Pop().Dispose();
        }
        if (Directory.Exists(scratch))
        {
            Directory.Delete(scratch, recursive: true);
        }
    }
}

/// <summary>A node's process on loopback, which the client has not started and does not restart.</summary>
internal sealed class TestNode : IDisposable
{
    private readonly ManagedChild child;
    private readonly Thread follower;

    public TestNode(string command, string data, string[] arguments)
    {
        Data = data;
        var ready = new TaskCompletionSource<Value>();
        string said = "";
        child = new ManagedChild(Case.Binary, [command, "--data", data, "--loopback", "--json", "--parent-pid", $"{Process.GetCurrentProcess().Id}", .. arguments]);
        follower = new Thread(() =>
        {
            child.Follow(line => _ = JsonReader.ReadOrNull(said = line)["ready"] == true && ready.TrySetResult(Value.FromJson(line)));
            ready.TrySetException(new InvalidOperationException($"worldnode {command} ended before it was ready: {said}"));
        });
        follower.Start();
        Ready = ready.Task.GetAwaiter().GetResult();
    }

    public string Data { get; }

    public Value Ready { get; }

    public NodeAddress Address => NodeAddress.OfReadyLine(Ready)!;

    /// <summary>Runs a command on the data folder.</summary>
    public void Run(params string[] command) => Equal(0, new ManagedChild(Case.Binary, [.. command, "--data", Data, "--loopback"]).Follow(_ => { }), command[0]);

    public void Stop(bool force = false)
    {
        child.Stop(force);
        follower.Join();
    }

    public void Dispose() => Stop(force: true);
}
