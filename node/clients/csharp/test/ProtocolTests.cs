using System.Collections;

namespace Worldnode.Tests;

/// <summary>Each typed call, against real nodes. They refuse a parameter that they do not know, and <see cref="Whole"/> finds a field that a record lacks.</summary>
internal static class ProtocolTests
{
    private static readonly Value Stone = Json("""{"id":7,"solid":true}""");

    public static void Rooms(Case t)
    {
        var world = t.Enter();
        var events = new List<string>();
        world.Rooms.RoutesChanged += _ => events.Add("routes");
        world.Rooms.MapChanging += events.Add;
        string routes = Whole(t.Await(world.Rooms.RoutesAsync())).Routes;
        var place = Whole(t.Await(world.Rooms.CreateAsync("Castle", routes)));
        Equal((world.Room, "Castle", Role.Owner, "default"), (place.Room, place.Name, place.Role, place.Map));
        t.Await(world.Rooms.SyncedAsync(), world.SetAsync("state:door", 1));
        Equal(world.Member, Whole(t.Await(world.Rooms.StatusAsync())).Simulator);
        Equal((world.Member, world.Member, true), (world.Authority.OfRoom.Member, world.Authority.OfMap.Simulator, world.Authority.IsRoomSimulator));
        Equal(2, Whole(t.Await(world.Authority.ListAsync())).Count);
        Lists("Castle; Home", Whole(t.Await(world.Rooms.ListAsync(left: true))).Select(room => room.Name).OrderBy(name => name));
        True((t.Await(world.Rooms.ClockAsync()) - DateTimeOffset.Now).Duration() < TimeSpan.FromMinutes(5));

        string hiding = routes + "\n[[route]]\nkey = 'state:door'\nchannel = 'realtime'\nrole = 'peer'\nmap_scope = ''\nauthor = []\n";
        Equal("state:door", Whole(t.Await(world.Rooms.SetRoutesAsync(hiding, dryRun: true))).Examples.Single().Key);
        t.Await(world.Rooms.SetRoutesAsync(hiding));
        t.Until("the new table", () => events.Contains("routes") && !world.Has("state:door"));
        var change = new RoomSettingsChange { Name = "Keep", AuthorityRole = Role.Mod, MemberQuota = 5000, Failover = "any", Relays = [] };
        var settings = Whole(t.Await(world.Rooms.SettingsAsync(change)));
        Equal(("Keep", Role.Mod, 5000), (settings.Name, settings.AuthorityRole, settings.MemberQuota));
        True(Whole(t.Await(world.Rooms.AuditAsync())).Any(entry => entry.Kind == "create" && entry.Time.Year > 2000));
        t.Await(world.Rooms.CompactAsync(), world.Authority.SetWillingAsync(false));
        t.Await(world.Rooms.LeaveAsync("Keep", erase: true));
        Equal("default", events[0]);
    }

    public static void KeysAndListsInPages(Case t)
    {
        var world = t.Enter();
        t.Await(Enumerable.Range(0, 5).Select(i => world.SetAsync($"state:{i}", i)).ToArray<Task>());
        var page = Whole(t.Await(world.Store.ListAsync("state:", after: "state:4", limit: 2, reverse: true)));
        Lists("state:3 = 3; state:2 = 2; state:2", page.Entries.Append<object?>(page.Next));
        Equal(true, Whole(t.Await(world.Store.CanWriteAsync("state:0"))).Allowed);
        t.Await(world.SetAsync("ball", 1), world.Store.PromoteAsync("ball"));
        Equal(KeyChannel.Durable, world.GetEntry("ball")!.Channel);
        t.Await(world.Store.DemoteAsync("ball"));
        Equal(KeyChannel.Realtime, world.GetEntry("ball")!.Channel);
        t.Fails(Reasons.Forbidden, world.SetAsync("state:secret", 1, new SetOptions { Private = true }));

        // A node keeps one listing for a connection, so these must take turns.
        Array.ForEach(["state:a", "state:b"], key => Enumerable.Range(0, 20).ToList().ForEach(i => t.Await(world.SetAsync(key, Value.Array(key, i, new byte[8000])))));
        foreach (var history in t.Await(Task.WhenAll(world.Store.HistoryAsync("state:a", 20), world.Store.HistoryAsync("state:b", 20))))
        {
            True(Whole(history).Select(revision => revision.Value[1].AsInt()!.Value).SequenceEqual(Enumerable.Range(0, 20).Reverse()));
        }

        long loaded = 0, watch = t.Await(world.Store.WatchAsync("state:0"));
        world.Store.WatchLoaded += id => loaded = id;
        t.Await(world.Rooms.EnterMapAsync("cave"));
        Equal(watch, loaded);
        t.Fails(Reasons.NotFound, world.Store.UnwatchAsync(watch + 1));
        t.Fails(Reasons.NotFound, world.CallAsync("room.stats"), "room.status");
    }

    public static void MembersAndInvites(Case t)
    {
        var (owner, peer) = t.TwoMembers();
        var events = new List<string>();
        owner.Members.RoleChanged += change => events.Add($"{Whole(change).Role}");
        owner.Members.Left += _ => events.Add("left");
        owner.Members.Joined += _ => events.Add("joined");
        t.Await(peer.Node.SetNameAsync("Bo"));
        t.Until("the name", () => Whole(t.Await(owner.Members.ListAsync())).Any(member => member.Name == "Bo" && member.Online));
        Equal(Role.Mod, Whole(t.Await(owner.Members.SetRoleAsync("Bo", Role.Mod))).Role);
        t.Until("the new role", () => peer.Role == Role.Mod && events.Contains("Mod"));
        Equal(true, t.Await(owner.Members.SetHostAsync("Bo", true)).Host);
        t.Await(owner.Members.SetHostAsync("Bo", false));

        peer.Set("state:wall", "scrawl");
        t.Until("the write", () => owner.Has("state:wall"));
        var dry = Whole(t.Await(owner.Members.UndoAsync("Bo", TimeSpan.FromHours(1), dryRun: true)));
        Equal(("scrawl", true), (dry.Changes.Single().From?.AsString(), dry.Changes.Single().To is null));
        Equal(1, t.Await(owner.Members.UndoAsync("Bo", TimeSpan.FromHours(1), plan: dry.Plan)).Restored);

        var invite = Whole(t.Await(owner.Invites.CreateAsync(Role.ReadOnly, TimeSpan.FromHours(1), uses: 2)));
        True(invite.Expires > DateTimeOffset.Now && t.Await(owner.Invites.WayBackAsync()).Length > 0);
        Equal(("local", true), (invite.Reach, invite.Advice != null));
        var (third, stages) = (t.Enter(), new List<string>());
        third.Rooms.JoinProgress += stage => stages.Add(Whole(stage).Stage);
        Equal((Role.ReadOnly, null), Whole(t.Await(third.Rooms.JoinAsync(invite.Invite, enter: false))) is var place ? (place.Role, place.Map) : default);
        Equal("calling", stages.FirstOrDefault());
        t.Await(owner.Invites.RevokeAsync(invite.Id));
        Equal("revoked", Whole(t.Await(owner.Invites.ListAsync())).Single(row => row.Id == invite.Id).State);
        Equal(Role.Banned, t.Await(owner.Members.BanAsync(third.Member)).Role);
        t.Until("it to come and go", () => events.Contains("joined") && events.Contains("left"));
        Equal(Role.ReadOnly, t.Await(owner.Members.UnbanAsync(third.Member, Role.ReadOnly)).Role);
        Equal(peer.Member, Whole(t.Await(owner.Members.ReplaceAsync(third.Member, "Bo"))).With);
        Equal(Role.Owner, t.Await(owner.Rooms.TransferAsync("Bo")).Role);
    }

    public static void WritesThatLoseOrAreSetAside(Case t)
    {
        var (owner, peer) = t.TwoMembers();
        OverwrittenWrite? lost = null;
        WriteRejection? aside = null;
        owner.WriteOverwritten += write => lost = Whole(write);
        peer.WriteRejected += write => aside = Whole(write);
        t.Await(owner.Node.BlockAsync([peer.Member]), owner.SetAsync("state:door", "shut"));
        t.Await(peer.SetAsync("state:door", "open"), owner.Node.BlockAsync([]));
        t.Until("the loss", () => lost != null);
        Equal(("shut", peer.Member), (lost!.Value.AsString(), lost.By));

        t.Await(owner.Node.BlockAsync([peer.Member]));
        t.Await(peer.SetAsync("state:wall", "scrawl"), owner.Members.SetRoleAsync(peer.Member, Role.ReadOnly));
        t.Await(owner.Node.BlockAsync([]));
        t.Until("the write to be set aside", () => aside != null && !peer.Has("state:wall"));
        t.Until("the owner to have it", () => Whole(t.Await(owner.Members.ListAsideAsync(new AsideFilter { Member = peer.Member, Key = "state:wall" }))).Count == 1);
        Equal(1, t.Await(owner.Members.AdoptAsideAsync(new AsideFilter { All = true })));
    }

    public static void MessagesClaimsAndTheRealtimeFocus(Case t)
    {
        var (owner, peer) = t.TwoMembers();
        var heard = new List<string>();
        owner.Messages.Received += message =>
        {
            heard.Add(Whole(message).Name);
            if (message.IsRequest)
            {
                owner.Messages.Reply(message, Value.Array(message.Value));
            }
        };
        var reply = Whole(t.Await(peer.Messages.RequestAsync(owner.Member, "echo", 1.0)));
        Equal((owner.Member, Value.Array(1.0)), (reply.From, reply.Value));
        peer.Messages.Send(Recipients.Map, "wave", map: "default");
        Equal(1, t.Await(peer.Messages.SendAsync(Recipients.Room, "shout")));
        t.Until("an input", () =>
        {
            peer.Messages.SendUnreliable(owner.Member, "input", 1);
            return heard.Contains("input");
        });
        Lists("echo; wave; shout", heard.Take(3));

        t.Await(peer.Claims.TakeAsync("chest"));
        Equal("chest", Whole(t.Await(peer.Claims.ListAsync())).Single().Name);

        var refusals = new List<string>();
        peer.WriteRejected += refusal => refusals.Add($"{refusal.Method} {refusal.Reason}");
        bool Focused() => Whole(t.Await(owner.Node.InspectRoomAsync())).Links[0]["focused"] == true;
        Enumerable.Range(0, 100).ToList().ForEach(i => peer.FocusRealtime(new Vec3(i, 0, 0), 10));
        t.Until("the focus", Focused);
        peer.UnfocusRealtime();
        t.Until("its end", () => !Focused());
        peer.FocusRealtime(default, -1);
        t.Until("the refusal", () => refusals.Count > 0);
        Lists("realtime.focus invalid", refusals);
    }

    public static void BlobsAndChunks(Case t)
    {
        var world = t.Enter();
        byte[] content = new byte[3 << 20];
        new Random(1).NextBytes(content);
        t.Await(world.SetAsync("world:assets:tiles", t.Await(world.Blobs.PutAsync(content))));
        var link = world.Get("world:assets:tiles").AsLink()!;
        True(content.SequenceEqual(t.Await(world.Blobs.GetAsync(link))));
        Equal(content.Length, Whole(t.Await(world.Blobs.StatusAsync(link))).Size);
        Equal(0, Whole(t.Await(world.Blobs.CollectAsync(TimeSpan.Zero))).Removed);
        Equal(2, t.Await(world.FetchAsync(new HttpRequestMessage(HttpMethod.Get, $"blobs/{link}") { Headers = { Range = new(5, 6) } })).Length);
        t.Fails(Reasons.NotFound, world.Blobs.GetAsync(new BlobLink("bafkreiepinbumzepnoln7co5vea4kf3lcctnqolb3u6bvsellgznymt2uq")));

        t.Await(world.Rooms.EnterMapAsync("caves/deep end"));
        var (chunks, origin, west) = (world.Chunks(), new Vec3i(0, 0, 0), new Vec3i(-1, 0, 0));
        Equal((Value.Null, (Value.Null, "")), (t.Await(chunks.GetManifestAsync()), t.Await(chunks.GetAsync(origin))));
        t.Await(chunks.SetManifestAsync(new ValueMap { ["chunk_size"] = 8 }));
        Equal(8, t.Await(chunks.GetManifestAsync())["chunk_size"]);
        var floor = Json("""{"layers":[{"dim":[8,1,8],"palette":[{"solid":true}],"fill":1}]}""");
        var stored = Whole(t.Await(chunks.PutAsync(origin, floor, expect: "")));
        t.Fails(Reasons.Conflict, chunks.PutAsync(origin, floor, expect: ""));
        t.Await(chunks.PutAsync(west, t.Await(chunks.GetBinaryAsync(origin))));
        Lists("(-1, 0, 0)", Whole(t.Await(chunks.ListAsync(new Vec3i(-5, 0, 0), west))).Select(chunk => chunk.Coord));
        Equal(new Vec3(8, 1, 8), t.Await(chunks.GetCollisionAsync(origin))["boxes"][0]["max"].AsVec3());
        t.Fails(Reasons.Invalid, chunks.PutAsync(origin, Json("""{"layres":[]}""")), "layres");

        string version = t.Await(chunks.GetAsync(west)).Version;
        t.Await(chunks.PutAsync(west, floor.With("properties", Json("""{"a":1}""")), version));
        t.Fails(Reasons.Conflict, chunks.EraseAsync(west, version));
        t.Await(chunks.ReplaceAsync(new ValueMap { ["chunk_size"] = 8 }, [(new Vec3i(5, 0, 0), stored.Cid), (origin, stored.Cid)]));
        t.Await(chunks.EraseAsync(origin, stored.Cid));
        Lists("(5, 0, 0)", t.Await(chunks.ListAsync()).Select(chunk => chunk.Coord));
    }

    public static void CellsAndCollision(Case t)
    {
        var world = t.Enter();
        var (dug, built) = (new Vec3i(0, 0, 0), new Vec3i(-1, 0, 0));
        t.Await(world.Cells.SetAsync([(dug, Stone), (built, Stone)]), world.Cells.SetAsync([(dug, Value.Null)]), world.Cells.SetAsync([(built, Json("""{"id":8}"""))], "moss"));
        Lists("""null; {"id":8}""", t.Await(world.Cells.GetAsync([dug, built])));
        t.Fails(Reasons.OutOfRange, world.Cells.SetAsync([(new Vec3i(int.MaxValue, 0, 0), Stone)]));

        var (above, inside, scope) = (new Vec3(-0.5, 5, 0.5), new Vec3(-0.5, 0.5, 0.5), new CollisionScope { Map = "default", Wait = TimeSpan.FromSeconds(30) });
        Equal(true, Whole(t.Await(world.Collision.PointAsync(inside, scope))).Hit);
        Equal(false, Whole(t.Await(world.Collision.OverlapAsync(above, 0.25, 1))).Hit);
        var ray = Whole(t.Await(world.Collision.RaycastAsync(above, inside)));
        Equal((new Vec3(-0.5, 1, 0.5), new Vec3(0, 1, 0), 4), (ray.Point, ray.Normal, ray.Distance));
        True(Math.Abs(Whole(t.Await(world.Collision.SweepAsync(above, inside, 0.25))).Position.Y - 1.25) < 0.05);
        Equal(true, Whole(t.Await(world.Collision.SlideAsync(above, inside, 0.25, height: 1, step: 0.1))).OnFloor);
        var both = Whole(t.Await(world.Collision.QueryAsync([CollisionQuery.Point(above), CollisionQuery.Raycast(above, inside)], scope)));
        Lists("False; True", both.Results.Select(result => result.Hit));
    }

    public static void StreamingAndEntities(Case t)
    {
        var world = t.Enter();
        var streaming = world.Streaming;
        var (typed, raw) = (new List<string>(), new List<string>());
        world.Notified += notification => raw.AddRange(notification.Method.Split('.')[0] is "chunk" or "entity" ? [notification.Method] : []);
        Action<T> Note<T>(string method) where T : Record => record => typed.Add(Whole(record).Raw.IsNull ? "" : method);
        streaming.ChunkLoaded += Note<ChunkNotice>("chunk.loaded");
        streaming.ChunkPromoted += Note<ChunkNotice>("chunk.promoted");
        streaming.ChunkDemoted += Note<ChunkNotice>("chunk.demoted");
        streaming.ChunkUnloaded += Note<ChunkNotice>("chunk.unloaded");
        streaming.EntityRegistered += Note<EntityInfo>("entity.registered");
        streaming.EntityUpdated += Note<EntityInfo>("entity.updated");
        streaming.EntityPlaced += Note<EntityInfo>("entity.placed");
        streaming.EntityUnplaced += Note<EntityInfo>("entity.unplaced");
        streaming.EntityTierChanged += Note<EntityInfo>("entity.tier");
        streaming.EntityDestroyed += Note<EntityInfo>("entity.destroyed");
        ChunkNotice? written = null;
        streaming.ChunkLoaded += chunk => written = chunk.Cid is null ? written : chunk;
        void Focus(double x)
        {
            streaming.Focus(new Vec3(x, 1, 1), new StreamSettings(0, 2) { Vertical = 0, PerTick = 100, Payload = ChunkPayload.Json, MaxActive = 10, PinTags = ["boss"] });
            t.Until("the chunks", () => Whole(t.Await(streaming.StatusAsync())).Backlog == 0);
        }

        t.Await(world.Cells.SetAsync([(default, Stone)]), world.SetAsync("world:bots:registry:wolf", Json("""{"hp":1}""")), world.SetAsync("world:bots:pos:wolf", new Vec3(1, 1, 1)));
        Focus(1);
        t.Until("the wolf", () => typed.Contains("entity.placed") && written != null);
        Equal((7, 1), (written!.Chunk["layers"][0]["palette"][0]["id"].AsInt(), written.Collision["boxes"].Items.Count));
        var wolf = Whole(t.Await(streaming.ListEntitiesAsync())).Single();
        Equal(new Vec3(1, 1, 1), wolf.Position);
        t.Await(streaming.TouchAsync(wolf.Entity), world.SetAsync("world:bots:registry:wolf", Json("""{"hp":2}""")));
        Focus(80);
        Focus(400);
        t.Await(world.EraseAsync("world:bots:registry:wolf"));
        t.Until("the wolf to go", () => typed.Contains("entity.destroyed"));
        Equal(10, typed.Distinct().Count(), "the count of " + string.Join(" ", typed.Distinct()));
        streaming.Stop();
        Equal(0, t.Await(streaming.StatusAsync()).Near);
        True(raw.SequenceEqual(typed));
    }

    public static void SavesAndTheNode(Case t)
    {
        var world = t.Enter();
        world.Saves.Progress += progress => Whole(progress);
        world.Set("state:door", "shut");
        var save = Whole(t.Await(world.Saves.CreateAsync("first")));
        t.Await(world.SetAsync("state:door", "open"));
        Equal(("first", 1), (Whole(t.Await(world.Saves.ListAsync())).Saves.Single().Name, save.Keys));
        Equal(1, Whole(t.Await(world.Saves.LoadAsync("first"))).Written);
        t.Until("the old value", () => world.Get("state:door") == "shut");
        string copy = t.Await(world.Saves.LoadFileAsync(save.Path, asNew: true, roomName: "Copy")).Room;
        Equal((copy, Role.Owner, "shut"), (world.Room, world.Role, world.Get("state:door").AsString()));
        t.Await(world.Saves.SetStarterAsync(save.Path), world.Saves.DeleteAsync("first", "Home"));
        Equal(0, t.Await(world.Saves.ListAsync("Home")).Saves.Count);

        t.Await(world.Node.SetInternetAsync(false));
        Equal((world.Member, false), Whole(t.Await(world.Node.StatusAsync())) is var status ? (status.Member, status.Internet) : default);
        Equal("local", Whole(t.Await(world.Node.ReachAsync())).Verdict);
        Equal(true, Whole(t.Await(world.Node.VerifyAsync())).Sound);
        Equal(copy, Whole(t.Await(world.Node.InspectViewsAsync())).Single().Room);
        Equal(world.Member, t.Await(world.Node.ImportIdentityAsync(Whole(t.Await(world.Node.ExportIdentityAsync())).Identity)));
    }

    /// <summary>Checks that each field which the node sent has a property, in lists of records too.</summary>
    internal static T Whole<T>(T result)
    {
        if (result is Record record)
        {
            foreach (string field in record.Raw.Pairs.Select(pair => pair.Key.AsString()!))
            {
                string name = field == "request" ? "IsRequest" : string.Concat(field.Split('_').Select(word => char.ToUpperInvariant(word[0]) + word.Substring(1)));
                var property = record.GetType().GetProperty(name);
                True(property != null, $"{record.GetType().Name} lacks the field {field}");
                object? read = Whole(property!.GetValue(record));
                True(read != null || record.Raw[field].IsNull, $"{record.GetType().Name}.{name} cannot read {record.Raw[field]}");
            }
        }
        else if (result is IEnumerable list)
        {
            list.OfType<Record>().ToList().ForEach(row => Whole(row));
        }
        return result;
    }
}
