namespace Worldnode.Tests;

internal static class ValueTests
{
    public static void EveryValueFixtureIsReadAndWrittenInBothForms(Case _)
    {
        True(Fixtures("values.json").Count > 20);
        foreach (var (name, json, cbor) in Fixtures("values.json"))
        {
            Equal(Json(json), Value.FromCbor(Unhex(cbor)), name);
            Equal(cbor, Hex(Json(json).ToCbor()), name);
            Equal(json, Value.FromCbor(Unhex(cbor)).ToJson(), name);
        }
    }

    public static void EveryFrameFixtureIsTheSameValueInBothForms(Case _)
    {
        True(Fixtures("frames.json").Count > 5);
        foreach (var (name, json, cbor) in Fixtures("frames.json"))
        {
            Equal(Json(json), Value.FromCbor(Unhex(cbor)), name);
            Equal((json, cbor), (Json(json).ToJson(), Hex(Json(json).ToCbor())), name);
        }
    }

    public static void EveryHalfKeepsItsBits(Case _)
    {
        for (int bits = 0; bits < 1 << 16; bits++)
        {
            byte[] cbor = [0xf9, (byte)(bits >> 8), (byte)bits];
            True(Value.FromCbor(cbor).ToCbor().SequenceEqual((bits & 0x7fff) > 0x7c00 ? [0xf9, 0x7e, 0] : cbor));
        }
    }

    public static void TwoValuesAreEqualExactlyWhenTheirBytesAre(Case _)
    {
        var values = Enumerable.Range(0, 200).Select(seed => Any(new Random(seed))).Concat([0, 0.0, false, Value.Null, "", Value.Array(1, 2), new Vec2i(1, 2)]).ToList();
        var copies = values.ConvertAll(value => (Value: Value.FromCbor(value.ToCbor()), Bytes: Hex(value.ToCbor())));
        for (int i = 0; i < values.Count; i++)
        {
            Equal(values[i].GetHashCode(), copies[i].Value.GetHashCode());
            True(copies.TrueForAll(other => values[i] == other.Value == (copies[i].Bytes == other.Bytes)), $"seed {i}");
        }
    }

    public static void RandomValuesComeBackFromANodeUnchanged(Case t)
    {
        var world = t.Enter();
        var values = Enumerable.Range(0, 1000).Select(seed => Any(new Random(seed))).ToList();
        t.Await(world.BatchAsync(values.Select((value, seed) => Write.Set($"state:{seed}", value))));
        True(world.GetEntry("state:0")!.Version != null, "the mirror has the node's copy");
        values.Select((value, seed) => (value, seed)).ToList().ForEach(each => Equal(each.value, world.Get($"state:{each.seed}"), $"seed {each.seed}"));

        // A chunk's properties make the same trip as JSON.
        t.Await(world.Chunks().PutAsync(default, new ValueMap { ["properties"] = new ValueMap { ["all"] = values.ToArray() } }));
        var back = t.Await(world.Chunks().GetAsync(default)).Chunk["properties"]["all"];
        values.Select((value, seed) => (value, seed)).ToList().ForEach(each => Equal(each.value, back[each.seed], $"seed {each.seed}"));
    }

    public static void ReadingGivesNullForAnotherKind(Case _)
    {
        Value door = new ValueMap { ["open"] = true, ["hp"] = 7, ["at"] = new Vec3(1, 2, 3), ["owner"] = 76561198000000001UL, ["none"] = Value.Null, [5] = "five" };
        Equal((true, 7, 7.0, new Vec3(1, 2, 3), 76561198000000001), (door["open"].AsBool(), door["hp"].AsInt(), door["hp"].AsDouble(), door["at"].AsVec3(), door["owner"].AsLong()));
        True(door["hp"].AsString() is null && door["owner"].AsInt() is null && door["at"].AsVec2() is null && door["absent"]["deeper"][3].IsNull);
        True(door.TryGet("none", out var none) && none.IsNull && !door.TryGet("absent", out none) && door.TryGet(5, out var five) && five == "five");
        Equal(Json("""{"b":2}"""), Json("""{"a":1,"b":1}""").With("b", 2).Without("a"));

        var large = Value.Map(Enumerable.Range(0, 500).Select(i => new KeyValuePair<Value, Value>(i % 2 == 0 ? i : $"k{i}", i)));
        True(Enumerable.Range(0, 500).All(i => large.TryGet(i % 2 == 0 ? i : $"k{i}", out var found) && found == i) && large["k2"].IsNull);

        byte[] bytes = [1];
        Value kept = bytes;
        bytes[0] = kept.AsBytes()![0] = 2;
        Equal(1, kept.AsBytes()![0], "a value's own bytes");
    }

    public static void WhatIsNotAValueIsRefusedWithTheCause(Case t)
    {
        (Func<object> Make, string Cause)[] cases =
        [
            (() => (Value)ulong.MaxValue, "64 signed bits"),
            (() => ((Value)"\ud83d").ToCbor(), "surrogate"),
            (() => Enumerable.Range(0, 200).Aggregate(Value.Null, (inner, _) => Value.Array(inner)).ToCbor(), "too deeply"),
            (() => Value.Tuple(TupleKind.Vec3, 1, 2), "takes 3 numbers"),
            (() => Value.Tuple(TupleKind.Vec2i, 1, 0.5), "takes 2 integers"),
            (() => Value.Tagged(42, 1), "by their names"),
            (() => new BlobLink("castle.png"), "not a version 1 CID"),
            (() => Json("""{"$price": 5}"""), @"double its \$"),
            (() => Json("""{"a": 1, "a": 2}"""), "same key twice"),
            (() => Json("1e999"), "out of range"),
            (() => Json("1e-999"), "out of range"),
            (() => Json("9223372036854775808"), "64 signed bits"),
            (() => Json("[1,]"), "character 4"),
            (() => Json("01"), "the end"),
            (() => Json("\"open"), "well-formed text"),
            (() => Json("\"\\ud83d\""), "surrogate"),
            (() => Json(new string('[', 100_000)), "too deeply"),
            (() => Value.FromCbor(Unhex("9bffffffffffffffff")), "cut short"),
            (() => Value.FromCbor(Unhex("61ff")), "not UTF-8"),
            (() => Value.FromCbor(Unhex("0000")), "more bytes"),
        ];
        Array.ForEach(cases, each => Fails(Reasons.Invalid, () => each.Make(), each.Cause));
        Equal<Value>(new ValueMap { ["a"] = Value.Array(1, 2.0), ["b"] = new byte[] { 1, 2 } }, Json("\ufeff {\r\n\t\"a\" : [ 1 , {\"$f64\": 2} ], \"b\": {\"$bytes\": \"AQI\"} }\r\n"));
    }

    public static void APlacementSurvivesItsValueAndJunkIsNone(Case _)
    {
        var random = new Random(1);
        for (int i = 0; i < 1000; i++)
        {
            double Next() => random.Next(4) == 0 ? 0 : (2 * random.NextDouble()) - 1;
            var turn = new Quat(Next(), Next(), Next(), Next() + 1e-9);
            var sent = Placement.Blend(new Placement(new Vec3(i, -i, 0.5), turn), new Placement(default, turn), 0);
            var got = Placement.From(sent)!.Value;
            var (a, b) = (sent.Rotation, got.Rotation);
            True(got.Position == sent.Position && Math.Abs((a.X * b.X) + (a.Y * b.Y) + (a.Z * b.Z) + (a.W * b.W)) > 1 - 1e-9, $"{sent} came back as {got}");
        }
        Value quarterTurnAboutY = new Placement(default, new Quat(0, 1, 0, 1));
        Equal(-1, quarterTurnAboutY[2].AsDouble(), "the x axis's z");
        Value[] junk = ["here", new Vec3(double.NaN, 0, 0), new Vec3(1e300, 0, 0), Value.Tuple(TupleKind.Transform, Enumerable.Repeat<Value>(0, 12).ToArray())];
        True(Array.TrueForAll(junk, value => Placement.From(value) is null));
    }

    public static void InterpolationIsSmoothAtAFullRateAndAtASlowOne(Case _)
    {
        foreach (int framesApart in new[] { 3, 30 })
        {
            var interpolator = new Interpolator { TeleportDistance = 50 };
            double last = 0;
            for (int frame = 0; frame < 300; frame++)
            {
                if (frame % framesApart == 0)
                {
                    interpolator.Add(new Placement(new Vec3(frame, 0, 0), new Quat(0, 0, 0, 1)), frame / 60.0);
                }
                double x = interpolator.At(frame / 60.0)!.Value.Position.X;
                True(frame < 60 || Math.Abs(x - last - 1) < 1e-6, $"with values {framesApart} frames apart, frame {frame} moves by {x - last}");
                last = x;
            }
            interpolator.Add(new Placement(new Vec3(1000, 0, 0), new Quat(0, 0, 0, 1)), 5);
            Equal(1000, interpolator.At(5)!.Value.Position.X, "a jump");
        }
    }

    private static List<(string Name, string Json, string Cbor)> Fixtures(string name) =>
        Json(File.ReadAllText("node/clients/fixtures/" + name)).Items.Select(row => (row["name"].AsString()!, row["json"].AsString()!, row["cbor"].AsString()!)).ToList();

    private static Value Any(Random random, int depth = 0)
    {
        T Pick<T>(params T[] choices) => choices[random.Next(choices.Length)];
        IEnumerable<T> Some<T>(Func<T> make) => Enumerable.Range(0, random.Next(4)).Select(_ => make()).ToList();
        byte[] Bytes(int count) => Enumerable.Range(0, count).Select(_ => (byte)random.Next(256)).ToArray();
        string Text() => string.Concat(Some(() => Pick("$", "a", "\ufeff", "é", "😀", "\uff5e", "\"", "\\", "\n", "\b", "\u0001", "\u007f", "\u0085", "<", "\u2028")));
        Value Map(IEnumerable<Value> keys) => Value.Map(keys.Distinct().Select(key => new KeyValuePair<Value, Value>(key, Any(random, depth + 1))));
        return random.Next(depth < 3 ? 13 : 9) switch
        {
            0 => Pick(Value.Null, true, false, Floats.Negate(0), double.NaN, double.NegativeInfinity, 1L << 53, 1e21, 1e-7),
            1 => BitConverter.ToInt64(Bytes(8), 0) >> random.Next(64),
            2 => BitConverter.ToDouble(Bytes(8), 0),
            3 => BitConverter.ToSingle(Bytes(4), 0),
            4 => (random.Next(4096) - 2048) * Math.Pow(2, random.Next(40) - 30),
            5 => new Vec3(random.Next(9), Floats.Negate(0), BitConverter.ToSingle(Bytes(4), 0)),
            6 => Value.Tuple(TupleKind.Vec2i, -random.Next(9), BitConverter.ToInt64(Bytes(8), 0)),
            7 => Bytes(random.Next(30)),
            8 => Text(),
            9 => Some(() => Any(random, depth + 1)).ToArray(),
            10 => Map(Some<Value>(() => Text())),
            11 => Map(Some(() => Pick<Value>(1, 1.0, 0, Floats.Negate(0), "1", Value.Array(1)))),
            _ => Value.Tagged(Pick(1000UL, 1UL << 53, ulong.MaxValue), Any(random, depth + 1)),
        };
    }
}
