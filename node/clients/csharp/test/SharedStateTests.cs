namespace Worldnode.Tests;

internal static class SharedStateTests
{
    public static void HoweverChangesAndAnswersInterleaveEachOwnAddIsShownOnceAndTheOthersCatchUp(Case _)
    {
        const long Other = 1000;
        for (int seed = 0; seed < 100; seed++)
        {
            var (random, mirror) = (new Random(seed), new Mirror([""]));
            static Entry Gold(Value sum, string writer) => new("gold", sum, KeyChannel.Durable, writer);
            // A node takes requests in order. Its changes may run ahead of its answers, and behind the answer to a get.
            var (requests, changes, answers) = (new Queue<Action>(), new Queue<Entry>(), new Queue<Func<bool>>());
            long stored = 0, made = 0, heard = 0, before = 0;
            void Add()
            {
                var add = new Proposal(Gold(Value.Null, "ana"), 1);
                mirror.Propose([add]);
                made++;
                requests.Enqueue(() =>
                {
                    long sum = ++stored;
                    changes.Enqueue(Gold(sum, "ana"));
                    answers.Enqueue(() => heard >= sum && mirror.Settle([add], Outcome.Accepted) != null);
                });
            }
            void Hear(Entry change)
            {
                heard = change.Value.AsLong()!.Value;
                mirror.Changed("", [change], first: random.Next(8) == 0);
                mirror.Loaded("");
                mirror.TakeChecks().ForEach(check => requests.Enqueue(() =>
                {
                    long sum = stored;
                    answers.Enqueue(() => check.Answer(Gold(sum, "bo")) != null);
                }));
            }
            for (int step = 0; step < 200 || requests.Count + changes.Count + answers.Count > 0; step++)
            {
                switch (random.Next(step < 200 ? 5 : 3))
                {
                    case 0 when requests.Count > 0: requests.Dequeue()(); break;
                    case 1 when changes.Count > 0: Hear(changes.Dequeue()); break;
                    case 2 when answers.Count > 0 && answers.Peek()(): answers.Dequeue(); break;
                    case 3: Add(); break;
                    case 4: changes.Enqueue(Gold(stored += Other, random.Next(2) == 0 ? "ana" : "bo")); break; // a counter's writer is its newest adder
                }
                long shown = mirror.Table["gold"]?.Value.AsLong() ?? 0;
                True(shown % Other == made && shown >= before, $"seed {seed}: {shown} is shown after {before}, with {made} own adds");
                before = shown;
            }
            Equal(stored, before, $"seed {seed}");
        }
    }

    public static void EveryAddCountsAndTheSumNeverGoesBackOrPastTheTotal(Case t)
    {
        const int Each = 200;
        var (owner, peer) = t.TwoMembers();
        var sums = new List<long>();
        owner.Changed += change => sums.AddRange(change.Changes.Select(entry => entry.Value.AsLong()!.Value));
        int made = 0;
        t.Until("the adds", () =>
        {
            owner.Add("state:gold", 1);
            peer.Add("state:gold", 1000);
            Equal(++made, owner.Get("state:gold").AsLong() % 1000, "the share of its own adds");
            return made == Each;
        });
        t.Until("the total", () => owner.Get("state:gold") == Each * 1001 && peer.Get("state:gold") == Each * 1001);
        True(sums.Zip(sums.Skip(1), (before, after) => before < after).All(rose => rose), string.Join(" ", sums));
    }

    public static void AMessageComesAfterTheAddThatLedToItThoughOwnAddsAreUnanswered(Case t)
    {
        var (owner, peer) = t.TwoMembers();
        var lagging = new List<string>();
        int heard = 0;
        owner.Messages.Received += message =>
        {
            heard++;
            if (owner.Get("state:gold").AsLong() / 1_000_000 < message.Value.AsLong())
            {
                lagging.Add($"{owner.Get("state:gold")} at message {message.Value}");
            }
        };
        t.Frame.Add(() => owner.Add("state:gold", 1));
        for (int round = 1; round <= 20; round++)
        {
            peer.Add("state:gold", 1_000_000);
            t.Await(peer.Messages.SendAsync(owner.Member, "paid", round));
        }
        t.Until("the messages", () => heard == 20);
        Lists("", lagging);
    }

    public static void ADecisionShowsOnlyWhenItIsAnswered(Case t)
    {
        var world = t.Enter();
        Equal(5, t.Await(world.AddAsync("state:stock", 5)));
        var taking = world.AddAsync("state:stock", -3, new AddOptions { Min = 0 });
        Equal(5, world.Get("state:stock"));
        Equal((2, 2), (t.Await(taking), world.Get("state:stock").AsLong()));
        t.Fails(Reasons.OutOfRange, world.BatchAsync([Write.Set("state:sword", 1), Write.Add("state:stock", -3, new AddOptions { Min = 0 })]));

        var expect = new Dictionary<string, string> { ["state:stock"] = world.GetEntry("state:stock")!.Version!, ["state:sword"] = "" };
        t.Await(world.BatchAsync([Write.Set("state:sword", 1), Write.Erase("state:stock")], expect));
        t.Fails(Reasons.Conflict, world.BatchAsync([Write.Set("state:sword", 2)], expect));
        Lists("state:sword = 1", world.Keys().Select(world.GetEntry));
    }

    public static void UpdatesOfTwoMembersAllCountAndRunOnTheGamesThread(Case t)
    {
        var (owner, peer) = t.TwoMembers();
        var game = Thread.CurrentThread;
        t.Await(owner.SetAsync("state:from", 100));
        t.Until("the key", () => peer.Has("state:from"));
        IEnumerable<Write> Move(IReadOnlyDictionary<string, Value> values)
        {
            Equal(game, Thread.CurrentThread);
            long from = values["state:from"].AsLong()!.Value, to = values.TryGetValue("state:to", out var held) ? held.AsLong()!.Value : 0;
            Equal(100, from + to, "the sum at one moment");
            return [Write.Set("state:from", from - 1), Write.Set("state:to", to + 1)];
        }
        var updates = Enumerable.Range(0, 30).Select(i => (i % 2 == 0 ? owner : peer).UpdateAsync(["state:from", "state:to"], Move));
        True(t.Await(Task.WhenAll(updates)).All(wrote => wrote));
        t.Until("both to agree", () => owner.Get("state:to") == 30 && peer.Get("state:from") == 70);
    }

    public static void AnUpdateFollowsEarlierDecisionsAndStopsAtAMoveAFaultOrACancellation(Case t)
    {
        var world = t.Enter();
        world.Add("state:n", 7, new AddOptions { Max = 10 });
        Value read = default;
        Equal(false, t.Await(world.UpdateAsync(["state:n"], values => (read = values["state:n"]) == 7 ? null : [])));
        Equal(7, read);

        Write[] erase = [Write.Erase("state:n")];
        Throws<KeyNotFoundException>(() => t.Await(world.UpdateAsync(["state:absent"], values => [Write.Set("state:n", values["state:absent"])])));
        using var cancel = new CancellationTokenSource();
        var cancelled = world.UpdateAsync(["state:n"], _ => erase, cancel.Token);
        cancel.Cancel();
        Throws<OperationCanceledException>(() => t.Await(cancelled));
        var moved = world.UpdateAsync(["state:n"], _ => erase);
        t.Await(world.Rooms.EnterMapAsync("cave"));
        t.Fails(Reasons.NoRoom, moved);
        t.Fails(Reasons.Invalid, world.UpdateAsync([], _ => erase));
        Equal(7, t.Await(world.Store.GetAsync("state:n"))!.Value);
        Equal(true, t.Await(world.UpdateAsync(["state:n"], _ => erase)));
    }

    public static void AClaimComesWithWhatItsLastHolderWrote(Case t)
    {
        var (owner, peer) = t.TwoMembers();
        for (int turn = 0; turn < 6; turn++)
        {
            var (holder, other) = turn % 2 == 0 ? (owner, peer) : (peer, owner);
            Equal(holder.Member, t.Await(holder.Claims.TakeAsync("chest")).Holder);
            Equal(turn, holder.Get("state:turns").AsLong() ?? 0);
            t.Fails(Reasons.Taken, other.Claims.TakeAsync("chest"));
            t.Until("the other to know", () => other.Claims.Holder("chest") == holder.Member);
            holder.Set("state:turns", turn + 1);
            Equal(true, t.Await(holder.Claims.ReleaseAsync("chest")));
        }
    }
}
