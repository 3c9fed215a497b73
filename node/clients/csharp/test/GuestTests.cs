using System.Net;
using System.Net.Sockets;
using Worldnode.Unity;

namespace Worldnode.Tests;

internal static class GuestTests
{
    public static void AGuestPlaysWithNoNodeAndIsTheSameMemberNextTime(Case t)
    {
        var (_, owner, address, invite) = Host(t);
        t.Await(owner.SetAsync("state:door", "open"));
        var storage = new FolderStorage(t.Folder());
        t.Fails(Reasons.Unauthorized, World.ConnectAsGuestAsync(new GuestOptions(address) { Storage = storage }), "needs an invite");
        var guest = Enter(t, new GuestOptions(address) { Invite = invite, Name = "Ana", Storage = storage });
        Equal((owner.Room, Role.Peer, "open"), (guest.Room, guest.Role, guest.Get("state:door").AsString()));

        var link = t.Await(guest.Blobs.PutAsync([1, 2, 3]));
        t.Await(guest.SetAsync("state:picture", link), guest.Claims.TakeAsync("chest"), guest.UpdateAsync(["state:door"], _ => [Write.Set("state:door", "shut")]));
        t.Until("the writes", () => owner.Get("state:door") == "shut" && owner.GetEntry("state:picture")?.Writer == guest.Member);
        Equal("010203", Hex(t.Await(guest.Blobs.GetAsync(link))));
        var listed = ProtocolTests.Whole(t.Await(owner.Members.ListAsync())).Single(member => member.Name == "Ana");
        Equal((guest.Member, owner.Member), (listed.Member, listed.GuestOf));
        t.Fails(Reasons.Forbidden, guest.SetAsync("world:settings:gravity", 0));
        t.Fails(Reasons.Forbidden, guest.Invites.CreateAsync());

        t.Await(guest.Rooms.EnterMapAsync("cave"));
        guest.Dispose();
        t.Fails(Reasons.Invalid, World.ConnectAsGuestAsync(new GuestOptions(address) { Invite = "castle", Storage = storage }));
        t.Fails(Reasons.Invalid, World.ConnectAsGuestAsync(new GuestOptions("castle") { Invite = invite, Storage = storage }), "not a host's address");
        var back = t.Play(World.ConnectAsGuestAsync(new GuestOptions(address.Replace("ws:", "http:").Replace("/v1", "/")) { Storage = storage }));
        Equal((guest.Member, "cave", "cave"), (back.Member, t.Await(back.Rooms.EnterAsync()).Map, back.Map));
    }

    public static void AStorageThatCannotBeWrittenShowsBeforeTheInviteIsUsedUp(Case t)
    {
        var (host, owner, address, _) = Host(t);
        string once = t.Await(owner.Invites.CreateAsync(uses: 1)).Invite;
        var belowAFile = new FolderStorage(Path.Combine(host.Data, "status.json", "guest"));
        t.Fails(Reasons.Failed, World.ConnectAsGuestAsync(new GuestOptions(address) { Invite = once, Storage = belowAFile }), "cannot be kept");
        Equal(owner.Room, Enter(t, new GuestOptions(address) { Invite = once, Storage = new FolderStorage(t.Folder()) }).Room);
    }

    public static void AGuestComesBackFromASilentLineAndARestartOfItsHost(Case t)
    {
        var (host, owner, address, invite) = Host(t);
        var line = t.Own(new Line(address));
        var guest = Enter(t, new GuestOptions(line.Address) { Invite = invite, Name = "Ana", Storage = new FolderStorage(t.Folder()) }, new WorldOptions { Timeout = TimeSpan.FromSeconds(2) });
        string member = guest.Member, position = "player:pos:" + member;
        t.Await(guest.SetAsync(position, new Vec2(1, 2)), guest.Node.SetNameAsync("Annabel"));
        var states = ConnectionTests.States(guest);

        line.Silence();
        t.Fails(Reasons.Disconnected, guest.SetAsync("state:lost", 1), "stopped answering");
        t.Until("the return", () => guest.State == ConnectionState.Open && !guest.Has("state:lost"));
        Lists("Reconnecting disconnected", states.Take(1));

        host.Stop(force: true);
        t.Until("the loss", () => guest.State == ConnectionState.Reconnecting && owner.State == ConnectionState.Reconnecting);
        line.Target = t.StartNode(host.Data, "host", "--guests", "127.0.0.1:0").Ready["guests"].AsString()!;
        t.Until("the second return", () => guest.State == ConnectionState.Open && owner.State == ConnectionState.Open && owner.Has(position));
        Equal((member, "Annabel"), (guest.Member, t.Await(owner.Members.ListAsync()).Single(each => each.Member == member).Name));
    }

    public static void AGuestThatIsDisplacedOrBannedStaysAway(Case t)
    {
        var (_, owner, address, invite) = Host(t);
        var again = new GuestOptions(address) { Invite = invite, Storage = new FolderStorage(t.Folder()) };
        var first = Enter(t, again);
        var displaced = ConnectionTests.States(first);
        var banned = ConnectionTests.States(Enumerable.Range(0, 4).Select(_ => Enter(t, again)).ToList().Last());
        t.Until("the first to close", () => displaced.Count > 0);
        t.Await(owner.Members.BanAsync(first.Member));
        t.Until("the last to close", () => banned.Any(state => state.HasPrefix("Closed")));
        Lists("Closed too_many; Closed banned", displaced.Append(banned.Last()));
        t.Fails(Reasons.Banned, World.ConnectAsGuestAsync(again));
    }

    public static void TheUnityComponentKeepsAGuestsCredentialForEachRoom(Case t)
    {
        var (_, owner, address, castle) = Host(t);
        string castleAgain = t.Await(owner.Invites.CreateAsync()).Invite;
        t.Await(owner.Rooms.CreateAsync("Arena"));
        string arena = t.Await(owner.Invites.CreateAsync()).Invite;
        using var engine = new UnityTests.Engine(t);
        var node = engine.Add(new WorldNode());
        string Visit(string? invite)
        {
            node.Disconnect();
            return t.Await(node.ConnectAsGuestAsync(address, invite, "Ana")).Member;
        }
        string inCastle = Visit(castle), inArena = Visit(arena);
        True(inCastle != inArena);
        Equal((inArena, inCastle, inCastle), (Visit(null), Visit(castleAgain), Visit(null)));
    }

    private static (TestNode Node, World Owner, string Address, string Invite) Host(Case t)
    {
        var host = t.StartNode(null, "host", "--room", "Castle", "--guests", "127.0.0.1:0");
        var owner = t.Play(World.AttachAsync(host.Data));
        t.Await(owner.Rooms.EnterAsync("Castle"));
        return (host, owner, host.Ready["guests"].AsString()!, t.Await(owner.Invites.CreateAsync()).Invite);
    }

    private static World Enter(Case t, GuestOptions login, WorldOptions? options = null)
    {
        var guest = t.Play(World.ConnectAsGuestAsync(login, options));
        t.Await(guest.Rooms.EnterAsync());
        return guest;
    }

    /// <summary>A TCP proxy on loopback, whose connections can go silent without closing.</summary>
    private sealed class Line : IDisposable
    {
        private readonly TcpListener listener = new(IPAddress.Loopback, 0);
        private volatile int silences;

        public Line(string target)
        {
            Target = target;
            listener.Start();
            _ = AcceptAsync();
        }

        public string Address => $"ws://{listener.LocalEndpoint}/v1";

        public string Target { get; set; }

        public void Silence() => silences++;

        public void Dispose() => listener.Stop();

        private async Task AcceptAsync()
        {
            while (true) // until the listener is stopped
            {
                _ = CarryAsync(await listener.AcceptTcpClientAsync(), silences);
            }
        }

        private async Task CarryAsync(TcpClient guest, int madeAt)
        {
            async Task Copy(Stream from, Stream to)
            {
                byte[] buffer = new byte[1 << 16];
                for (int count; (count = await from.ReadAsync(buffer, 0, buffer.Length)) > 0;)
                {
                    await to.WriteAsync(buffer, 0, madeAt == silences ? count : 0);
                }
            }
            using var accepted = guest;
            using var host = new TcpClient();
            await host.ConnectAsync(IPAddress.Loopback, new Uri(Target).Port);
            await Task.WhenAny(Copy(guest.GetStream(), host.GetStream()), Copy(host.GetStream(), guest.GetStream()));
        }
    }
}
