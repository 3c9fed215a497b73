using System.Collections.Concurrent;
using System.Diagnostics;
using System.Globalization;
using System.Reflection;
using System.Text.RegularExpressions;

namespace Worldnode.Tests;

/// <summary>
/// Runs each public static method that takes a <see cref="Case"/>, or those whose names match the argument. With "bench" it
/// runs the benchmark, and with "logic" it is a host's program. It starts at the top of the checkout, with WORLDNODE_TEST_BINARY naming the node.
/// </summary>
internal static class Program
{
    private const int SideBySide = 6;

    /// <summary>Returns the command that runs this program again, on this runtime.</summary>
    public static string[] Itself(string argument)
    {
        string[] host = Type.GetType("Mono.Runtime") is null ? ["exec", "--runtimeconfig", Path.GetFullPath("node/clients/csharp/test/dotnet.runtimeconfig.json")] : [];
        return [Process.GetCurrentProcess().MainModule.FileName, .. host, typeof(Program).Assembly.Location, argument];
    }

    private static int Main(string[] arguments)
    {
        if (arguments.FirstOrDefault() == "logic")
        {
            SimulationTests.Logic();
            return 0;
        }
        // A player's locale must not reach the wire.
        var odd = (CultureInfo)CultureInfo.InvariantCulture.Clone();
        (odd.NumberFormat.NumberDecimalSeparator, odd.NumberFormat.NegativeSign) = (",", "\u2212");
        CultureInfo.DefaultThreadCurrentCulture = arguments.FirstOrDefault() == "bench" ? CultureInfo.InvariantCulture : odd;
        if (arguments.FirstOrDefault() == "bench")
        {
            return Run("Benchmark", Benchmark.Run) ? 0 : 1;
        }
        var tests = new ConcurrentQueue<MethodInfo>(
            from type in typeof(Program).Assembly.GetTypes()
            where type.Name.EndsWith("Tests", StringComparison.Ordinal)
            from method in type.GetMethods(BindingFlags.Public | BindingFlags.Static)
            where Regex.IsMatch($"{type.Name}.{method.Name}", arguments.FirstOrDefault() ?? "")
            select method);
        int total = tests.Count, passed = 0;
        var workers = Enumerable.Range(0, SideBySide).Select(_ => new Thread(() =>
        {
            while (tests.TryDequeue(out var test))
            {
                Interlocked.Add(ref passed, Run($"{test.DeclaringType.Name}.{test.Name}", (Action<Case>)test.CreateDelegate(typeof(Action<Case>))) ? 1 : 0);
            }
        })).ToList();
        workers.ForEach(worker => worker.Start());
        workers.ForEach(worker => worker.Join());
        Console.WriteLine($"{passed} of {total} passed");
        return total > 0 && passed == total ? 0 : 1;
    }

    private static bool Run(string name, Action<Case> test)
    {
        var clock = Stopwatch.StartNew();
        try
        {
            using (var t = new Case())
            {
                test(t);
            }
            Console.WriteLine($"ok   {name} ({clock.ElapsedMilliseconds} ms)");
            return true;
        }
        catch (Exception error)
        {
            Console.WriteLine($"FAIL {name}: {error}");
            return false;
        }
    }
}
