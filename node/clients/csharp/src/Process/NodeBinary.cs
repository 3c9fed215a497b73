using System;
using System.IO;
using System.Linq;

namespace Worldnode
{
    /// <summary>Finds the worldnode binary.</summary>
    internal static class NodeBinary
    {
        /// <summary>Returns a full path. The search is ours, since Windows and some runtimes would look in the working folder too.</summary>
        public static string Find(string? given)
        {
            string? named = new[] { given, Environment.GetEnvironmentVariable("WORLDNODE_BINARY") }.FirstOrDefault(path => !string.IsNullOrEmpty(path));
            string name = named ?? (Windows.IsThisSystem ? "worldnode.exe" : "worldnode");
            var folders = (Environment.GetEnvironmentVariable("PATH") ?? "").Split(Path.PathSeparator).Prepend(AppContext.BaseDirectory ?? "");
            var places = Path.GetFileName(name) != name
                ? new[] { name }
                : folders.Where(folder => folder.IndexOfAny(Path.GetInvalidPathChars()) < 0 && Path.IsPathRooted(folder)).Select(folder => Path.Combine(folder, name));
            return places.Where(File.Exists).Select(Path.GetFullPath).FirstOrDefault() ?? throw new WorldException(
                Reasons.NotFound, $"cannot find \"{name}\"; put worldnode beside the game or on the PATH, or give its path as the option Binary or in WORLDNODE_BINARY");
        }
    }
}
