namespace Worldnode.Tests;

internal static class MirrorTests
{
    public static void InAnyOrderOfWritesAnswersAndSnapshotsListenersCanRebuildWhatReadersSee(Case _)
    {
        for (int seed = 0; seed < 100; seed++)
        {
            var random = new Random(seed);
            var mirror = new Mirror(["", "k"]);
            SortedDictionary<string, Value> confirmed = new(StringComparer.Ordinal), told = new(StringComparer.Ordinal);
            var pending = new Queue<Proposal>();
            Entry Write(string writer) => random.Next(3) == 0 ? Durable($"k{random.Next(6)}", 0, writer).Erasure() : Durable($"k{random.Next(6)}", random.Next(3), writer);
            List<Entry> Commit(params Entry[] changes) => mirror.Changed("", Apply(confirmed, changes));
            for (int step = 0; step < 100; step++)
            {
                switch (random.Next(5))
                {
                    case 0:
                        Apply(told, [.. Commit(Write("bo"), Write("bo"))]);
                        break;
                    case 1:
                        pending.Enqueue(new Proposal(Write("ana")));
                        Apply(told, [.. mirror.Propose([pending.Last()])]);
                        break;
                    case 2 when pending.Count > 0:
                        Apply(told, [.. mirror.Settle([pending.Dequeue()], Outcome.Refused)]);
                        break;
                    case 3 when pending.Count > 0:
                        Apply(told, [.. Commit(pending.Peek().Entry), .. mirror.Settle([pending.Dequeue()], Outcome.Accepted)]);
                        break;
                    case 4:
                        Apply(confirmed, [Write("bo"), Write("bo"), Write("bo")]);
                        Lists("", mirror.Changed("", [Durable("abandoned", 1, "bo")], first: true));
                        Lists("", mirror.Changed("", [.. confirmed.Select(pair => Durable(pair.Key, pair.Value, "ana"))], first: true));
                        Apply(told, [.. mirror.Loaded("")!]);
                        break;
                }
                var want = new SortedDictionary<string, Value>(confirmed, StringComparer.Ordinal);
                Apply(want, [.. pending.Select(write => write.Entry)]);
                True(want.SequenceEqual(told), $"seed {seed}: listeners");
                True(want.Select(pair => (pair.Key, pair.Value)).SequenceEqual(mirror.Table.Keys("k").Select(key => (key, mirror.Table[key]!.Value))), $"seed {seed}: readers");
            }
        }
    }

    public static void AWriteWhoseAnswerIsLateDoesNotHideTheWriteThatFollowsIt(Case _)
    {
        var mirror = new Mirror([""]);
        Proposal[] writes = [new(Durable("turn", 1, "ana")), new(Durable("turn", 2, "ana"))];
        mirror.Propose(writes);
        mirror.Changed("", [Durable("turn", 2, "bo")]);
        mirror.Changed("", [Durable("turn", 1, "ana")]);
        Equal(2, mirror.Table["turn"]!.Value);
        mirror.Changed("", [Durable("turn", 2, "ana")]);
        Lists("turn = 3", mirror.Changed("", [Durable("turn", 3, "bo")]));
        Lists("", mirror.Settle(writes, Outcome.Accepted));
    }

    public static void ACommitAndASnapshotOfManyPagesAreWholeBeforeAHandlerRuns(Case t)
    {
        var (owner, peer) = t.TwoMembers();
        var sizes = new List<(int, int, bool)>();
        peer.Changed += change => sizes.Add((change.Changes.Count, peer.Count, change.Snapshot));
        t.Await(owner.BatchAsync(Enumerable.Range(0, 3000).Select(i => Write.Set($"world:sky:{i}", "blue"))));
        t.Until("the batch", () => peer.Has("world:sky:0"));
        t.Await(owner.SetAsync("state:flag", 1));
        t.Until("the flag", () => peer.Has("state:flag"));
        t.Await(peer.Rooms.EnterMapAsync("cave"));
        t.Await(peer.Rooms.EnterMapAsync("default"));
        Lists("(3000, 3000, False); (1, 3001, False); (3000, 1, True); (3000, 3001, True)", sizes);
        var flag = peer.GetEntry("state:flag")!;
        Equal((KeyChannel.Durable, owner.Member, t.Await(owner.Store.GetAsync("state:flag"))!.Version), (flag.Channel, flag.Writer, flag.Version));

        t.Await(peer.Rooms.LeaveAsync(peer.Room));
        Equal((0, "", "", Role.None), (peer.Count, peer.Room, peer.Map, peer.Role));
    }

    public static void AMirrorOfSeveralPrefixesHasOnlyThoseAndLoadsThemTogether(Case t)
    {
        var node = t.StartNode();
        t.Await(t.Enter(node).BatchAsync(new[] { "state:a", "state:b:c", "world:sky:sun", "presence:ana" }.Select(key => Write.Set(key, 1))));
        var world = t.Play(World.AttachAsync(node.Data, new WorldOptions { Mirror = ["state:b:", "state:", "world:"] }));
        var seen = Changes(world);
        t.Await(world.Rooms.EnterAsync(), world.SetAsync("presence:bo", 1));
        Lists("state:a = 1, state:b:c = 1, world:sky:sun = 1", seen);
        Lists("state:a; state:b:c", world.Keys("state:"));
    }

    public static void AWriteIsReadBackAtOnceAndToldOnceFromPoll(Case t)
    {
        var world = t.Enter();
        var seen = Changes(world);
        world.Set("state:door", 1);
        world.Set("player:pos:me", 2);
        world.Erase("state:door");
        var last = world.SetAsync("state:door", "open");
        Equal(("open", 0), (world.Get("state:door").AsString(), seen.Count));
        Equal(KeyChannel.Durable, t.Await(last));
        Lists("state:door = 1; player:pos:me = 2; state:door erased; state:door = \"open\"", seen);
        Lists("Realtime; Durable", world.Keys().Select(key => world.GetEntry(key)!.Channel));

        var erasing = world.ErasePrefixAsync("state:");
        Lists("player:pos:me", world.Keys());
        t.Await(erasing);
        True(t.Await(world.Store.GetAsync("state:door")) is null);
    }

    public static void ARefusedWriteIsRolledBack(Case t)
    {
        const string Gravity = "world:settings:gravity";
        var (owner, peer) = t.TwoMembers();
        owner.Set(Gravity, 10);
        t.Until("the setting", () => peer.Has(Gravity));
        var (seen, refusals) = (Changes(peer), new List<string>());
        peer.WriteRejected += refusal => refusals.Add($"{refusal.Key} {refusal.Reason} {peer.Get(refusal.Key)}");

        peer.Set(Gravity, 0);
        Equal(0, peer.Get(Gravity));
        t.Until("the refusal", () => refusals.Count > 0);
        t.Fails(Reasons.Forbidden, peer.BatchAsync([Write.Set("state:a", 1), Write.Erase(Gravity)]));
        t.Fails(Reasons.Invalid, peer.SetAsync("state:text", "\ud83d"));
        t.Fails(Reasons.TooLarge, peer.SetAsync("state:huge", new byte[17 << 20]));
        t.Fails(Reasons.Invalid, peer.SetAsync("player:pos:x", 1, new SetOptions { Durable = true }));

        Lists($"{Gravity} forbidden 10; state:a forbidden null; state:text invalid null; state:huge too_large null; player:pos:x invalid null", refusals);
        Lists($"{Gravity} = 0; {Gravity} = 10; state:a = 1, {Gravity} erased; state:a erased, {Gravity} = 10; player:pos:x = 1; player:pos:x erased", seen);
    }

    public static void AValueWithALifetimeExpires(Case t)
    {
        var world = t.Enter();
        bool expired = false;
        world.Changed += change => expired |= change.Changes.Any(entry => entry.Erased && entry.Expired);
        t.Await(world.SetAsync("state:buff", 1, new SetOptions { Lifetime = TimeSpan.FromSeconds(0.5) }));
        world.Set("state:shield", 1, new SetOptions { Lifetime = TimeSpan.FromDays(2) });
        True(t.Await(world.Store.GetAsync("state:shield"))!.Expires > DateTimeOffset.Now.AddDays(1));
        t.Until("the expiry", () => expired && !world.Has("state:buff"));
    }

    /// <summary>Records each change of the mirror as text.</summary>
    internal static List<string> Changes(World world)
    {
        var seen = new List<string>();
        world.Changed += change => seen.Add(string.Join(", ", change.Changes.OrderBy(entry => entry.Key, StringComparer.Ordinal)));
        return seen;
    }

    private static Entry Durable(string key, Value value, string writer) => new(key, value, KeyChannel.Durable, writer);

    private static Entry[] Apply(SortedDictionary<string, Value> to, Entry[] changes)
    {
        foreach (var change in changes)
        {
            to[change.Key] = change.Value;
            _ = change.Erased && to.Remove(change.Key);
        }
        return changes;
    }
}
