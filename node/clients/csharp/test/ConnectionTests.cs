using System.Diagnostics;
using System.Net;
using System.Net.Sockets;
using System.Security.Cryptography;
using System.Text;
using System.Text.RegularExpressions;

namespace Worldnode.Tests;

internal static class ConnectionTests
{
    public static void AfterAKillAndARestartTheViewIsAsItWas(Case t)
    {
        var node = t.StartNode();
        var world = t.Enter(node);
        string room = t.Await(world.Rooms.CreateAsync("Castle")).Room;
        t.Await(world.SetAsync("world:bots:pos:left-behind", new Vec2(0, 0)), world.Rooms.EnterMapAsync("cave"));
        t.Await(world.SetAsync("world:sky:sun", 1), world.SetAsync("state:gone", 1), world.SetAsync("player:pos:erased", 1), world.EraseAsync("player:pos:erased"));
        world.Set("player:pos:me", new Vec2(1, 2));
        long dropped = t.Await(world.Store.WatchAsync("player:")), watch = t.Await(world.Store.WatchAsync("state:"));
        t.Await(world.Store.UnwatchAsync(dropped), world.Claims.TakeAsync("chest"));
        world.Streaming.Focus(new Vec3(0, 0, 0), new StreamSettings(0, 0));
        t.Until("the focus's chunk", () => t.Await(world.Streaming.StatusAsync()).Near == 1 && world.Authority.IsSimulator);

        var other = t.Enter(node, new WorldOptions { Reconnect = false });
        t.Await(other.Rooms.EnterMapAsync("cave"));
        WorldMessage? request = null;
        world.Messages.Received += message => request = message;
        var inFlight = other.Messages.RequestAsync(Recipients.Map, "unanswered", timeout: TimeSpan.FromSeconds(60));
        t.Until("the request", () => request != null);
        var (states, changes, events) = (States(world), MirrorTests.Changes(world), new List<string>());
        world.Rooms.MapChanging += events.Add;
        world.Streaming.ChunkLoaded += chunk => events.Add($"chunk {chunk.Coord}");
        world.Store.WatchChanged += page => events.Add($"watch {page.Watch} has {page.Changes.Count}");

        node.Stop(force: true);
        t.Fails(Reasons.Disconnected, inFlight);
        t.Until("both to notice", () => world.State == ConnectionState.Reconnecting && other.State == ConnectionState.Closed);
        t.Fails(Reasons.Disconnected, world.SetAsync("state:meanwhile", 1));
        Equal((new Vec2(1, 2), false, ""), (world.Get("player:pos:me").AsVec2(), world.Authority.IsSimulator, world.Claims.Holder("chest")));
        world.Streaming.Focus(new Vec3(40, 0, 0), new StreamSettings(0, 0));

        node.Run("erase", "state:gone", "--room", room);
        t.StartNode(node.Data);
        t.Until("the chunk again", () => events.Count > 1 && world.Authority.IsSimulator);
        Lists("Reconnecting disconnected; Open ", states);
        Equal((room, "cave", Role.Owner), (world.Room, world.Map, world.Role));
        Lists("state:gone erased", changes);
        Lists("player:pos:me; world:sky:sun", t.Await(world.Store.ListAsync("")).Entries.Select(entry => entry.Key));
        t.Await(world.SetAsync("state:back", 1));
        t.Await(world.Store.UnwatchAsync(watch));
        Lists($"watch {watch} has 0; chunk (1, 0, 0); watch {watch} has 1", events);

        string refused = "";
        world.WriteRejected += refusal => refused = refusal.Reason;
        world.Messages.Reply(request!);
        t.Until("the reply to be refused", () => refused == Reasons.NotFound);
    }

    public static void RealtimeKeysThatWereTakenOverAreLeftAloneAfterARestart(Case t)
    {
        var away = t.StartNode();
        var (stayer, leaver) = t.TwoMembers(null, away);
        string[] keys = ["ball", "score", "world:bots:pos:wolf", "untouched"];
        string Values(World world) => string.Join(",", keys.Select(key => world.Get(key).AsString()));
        Array.ForEach(keys, key => t.Await(leaver.SetAsync(key, "old")));
        t.Until("the keys", () => keys.All(stayer.Has));
        away.Stop();
        t.Until("the member to go", () => !stayer.Has("untouched"));
        t.Await([.. keys.Take(3).Select(key => stayer.SetAsync(key, "new")), stayer.Store.PromoteAsync("score")]);

        // So that the game is back well before its node has found the other.
        t.Await(stayer.Node.BlockAsync([leaver.Member]));
        var tool = t.Enter(t.StartNode(away.Data), new WorldOptions { Game = false });
        t.Until("the game", () => t.Await(tool.Node.InspectViewsAsync()).Any(view => view.Game && view.Room.Length > 0));
        t.Await(stayer.Node.BlockAsync([]));

        t.Until("the return", () => leaver.State == ConnectionState.Open);
        leaver.Set("back", true);
        t.Until("them to agree", () => stayer.Has("back") && stayer.Has("untouched") && Values(leaver) == Values(stayer));
        Equal("new,new,new,old", Values(stayer));
    }

    public static void AClientWhoseRoomHasGoneComesBackInNoRoom(Case t)
    {
        var node = t.StartNode();
        var world = t.Enter(node);
        string room = t.Await(world.Rooms.CreateAsync("Castle")).Room;
        t.Await(world.SetAsync("state:door", 1));
        var rooms = new List<string>();
        world.Rooms.RoomChanging += rooms.Add;
        node.Stop();
        node.Run("room", "leave", room);
        t.StartNode(node.Data);
        t.Until("the return", () => rooms.Count > 0);
        Equal(("", "", 0, ConnectionState.Open), (rooms.Single(), world.Room, world.Count, world.State));
    }

    public static void AWrongTokenIsFinalAtFirstOrAfterARestart(Case t)
    {
        var node = t.StartNode();
        t.Fails(Reasons.Unauthorized, World.ConnectAsync(new NodeAddress(node.Address.Api, "wrong")));
        var next = t.StartNode();
        var world = t.Play(World.ConnectAsync(node.Address, new WorldOptions { Locate = _ => Task.FromResult(new NodeAddress(next.Address.Api, node.Address.Token)) }));
        var states = States(world);
        node.Stop();
        t.Until("the client to close", () => states.Count == 2);
        Lists("Reconnecting disconnected; Closed unauthorized", states);
        t.Fails(Reasons.Closed, world.Node.StatusAsync(), "token");
    }

    public static void AnotherProtocolAnotherProgramAndSilenceEachGiveAnError(Case t)
    {
        (string? Greeting, string Reason, string Message)[] cases =
        [
            ("""{"method":"hello","params":{"protocol":2}}""", Reasons.Protocol, "speaks protocol 2.*upgrade this client"),
            ("Welcome!", Reasons.Protocol, "is not a node"),
            ("null", Reasons.Protocol, "is not a node"),
            (null, Reasons.Disconnected, "no node answered"),
        ];
        foreach (var (greeting, reason, message) in cases)
        {
            var listener = new TcpListener(IPAddress.Loopback, 0);
            listener.Start();
            var address = new NodeAddress($"ws://{listener.LocalEndpoint}", "");
            var connecting = World.ConnectAsync(address, new WorldOptions { Timeout = TimeSpan.FromSeconds(greeting is null ? 0.1 : 60) });
            using var client = greeting is null ? null : Greet(listener.AcceptTcpClient(), greeting);
            t.Fails(reason, connecting, message);
            if (greeting is null)
            {
                using var cancel = new CancellationTokenSource(100);
                Throws<OperationCanceledException>(() => t.Await(World.ConnectAsync(address, cancel: cancel.Token)));
            }
            listener.Stop();
        }
        t.Fails(Reasons.Invalid, World.ConnectAsync(new NodeAddress("castle", "")), "ws://");
    }

    public static void ASidecarThatDiesIsStartedAgainUntilItIsStopped(Case t) => RestartsASidecar(t, native: false);

    public static void SoIsOneThatTheSystemsOwnCallsHaveStarted(Case t) => RestartsASidecar(t, native: true);

    public static void ASidecarThatCannotStartSaysWhy(Case t)
    {
        string junk = Path.Combine(t.Folder(), "junk.exe");
        File.WriteAllBytes(junk, [0, 1, 2, 3]);
        foreach (bool native in new[] { false, true })
        {
            Task Start(string binary, params string[] arguments) =>
                Sidecar.StartAsync(new SidecarOptions(t.Folder()) { Binary = binary, Loopback = true, Arguments = arguments, Native = native });
            t.Fails(Reasons.NotFound, Start(Path.Combine(t.Folder(), "absent")), "absent.*WORLDNODE_BINARY");
            t.Fails(Reasons.Failed, Start(junk), "junk");
            True(Throws<WorldException>(() => t.Await(Start(Case.Binary, "--colour"))).Message.Contains("--colour"));
        }
        t.Fails(Reasons.Invalid, Sidecar.StartAsync(new SidecarOptions("") { Binary = Case.Binary, Loopback = true }), "data folder");
    }

    internal static List<string> States(World world)
    {
        var states = new List<string>();
        world.ConnectionChanged += change => states.Add($"{change.State} {change.Error?.Reason}");
        return states;
    }

    private static void RestartsASidecar(Case t, bool native)
    {
        const string Name = "Ana \"the 'Bold\\\" é \\";
        var log = new System.Collections.Concurrent.ConcurrentQueue<string>();
        var options = new SidecarOptions(Path.Combine(t.Folder(), "my wörld")) { Binary = Case.Binary, Loopback = true, Arguments = ["--name", Name], Log = log.Enqueue, Native = native };
        var sidecar = t.Own(t.Await(Sidecar.StartAsync(options)));
        var world = t.Play(sidecar.ConnectAsync());
        t.Await(world.Rooms.EnterAsync(), world.SetAsync("state:door", "open"));
        Equal(Name, t.Await(world.Node.StatusAsync()).Name);
        t.Fails(Reasons.Taken, Sidecar.StartAsync(options), "my wörld");

        var states = States(world);
        Process.GetProcessById(sidecar.ProcessId!.Value).Kill();
        t.Until("the new node", () => states.Count == 2);
        Lists("Reconnecting disconnected; Open ", states);
        Equal("open", t.Await(world.Store.GetAsync("state:door"))!.Value);
        string token = t.Await(sidecar.AddressAsync()).Token;
        True(!log.IsEmpty && !log.Any(line => line.Contains(token)), "the log has lines, and no token");

        world.Set("state:last", 1);
        sidecar.Dispose();
        Equal((null, ConnectionState.Closed), (sidecar.ProcessId, world.State));
        t.Fails(Reasons.Closed, sidecar.ConnectAsync());
        if (!Windows.IsThisSystem) // where it is killed, and leaves its status file
        {
            t.Fails(Reasons.NotFound, World.AttachAsync(options.Data), "no node is running");
        }
        Equal(1, t.Enter(t.StartNode(options.Data)).Get("state:last"));
    }

    /// <summary>Accepts a WebSocket, and sends one short text frame.</summary>
    private static TcpClient Greet(TcpClient client, string greeting)
    {
        var reader = new StreamReader(client.GetStream());
        string head = "";
        for (string line; (line = reader.ReadLine()).Length > 0;)
        {
            head += line + "\n";
        }
#pragma warning disable CA5350 // RFC 6455 has it so
        using var sha1 = SHA1.Create();
#pragma warning restore CA5350
        string key = Regex.Match(head, "(?i)Sec-WebSocket-Key: (.*)").Groups[1].Value + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
        string accept = Convert.ToBase64String(sha1.ComputeHash(Encoding.ASCII.GetBytes(key)));
        string answer = $"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Accept: {accept}\r\n\r\n";
        client.Client.Send([.. Encoding.ASCII.GetBytes(answer), 0x81, (byte)greeting.Length, .. Encoding.ASCII.GetBytes(greeting)]);
        return client;
    }
}
