using System.Collections;
using System.Text.RegularExpressions;

namespace Worldnode.Tests;

internal static class Check
{
    public static void True(bool holds, string what = "") => _ = holds ? 0 : throw new InvalidOperationException("it is not so: " + what);

    public static void Equal<T>(T want, T got, string what = "") => True(EqualityComparer<T>.Default.Equals(want, got), $"{what} is {got}, and should be {want}");

    /// <summary>Compares the items' text, joined with "; ".</summary>
    public static void Lists(string want, IEnumerable got) => Equal(want, string.Join("; ", got.Cast<object>()));

    public static void Fails(string reason, Action action, string pattern = "")
    {
        var error = Throws<WorldException>(action);
        True(error.Reason == reason && Regex.IsMatch(error.Message, pattern), $"it failed as {error.Reason} ({error.Message}), and should as {reason} ({pattern})");
    }

    public static T Throws<T>(Action action) where T : Exception
    {
        try
        {
            action();
        }
        catch (T error)
        {
            return error;
        }
        throw new InvalidOperationException($"it should have thrown {typeof(T).Name}");
    }

    public static Value Json(string json) => Value.FromJson(json);

    public static string Hex(byte[] bytes) => string.Concat(bytes.Select(b => b.ToString("x2")));

    public static byte[] Unhex(string hex) => Enumerable.Range(0, hex.Length / 2).Select(i => Convert.ToByte(hex.Substring(2 * i, 2), 16)).ToArray();
}
