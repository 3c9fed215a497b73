using System.IO;

namespace Worldnode.Unity
{
    /// <summary>The systems on which a game can start a node.</summary>
    public enum Desktop { Linux, Mac, Windows }

    /// <summary>Where the worldnode binary is: in the package, which has one for each system, and in a built game.</summary>
    public static class NodePaths
    {
        /// <summary>Unity does not import a folder whose name ends in a tilde. Windows on Arm runs the amd64 binary.</summary>
        public static string InPackage(string package, Desktop system) => Path.Combine(package, "Binaries~", system switch
        {
            Desktop.Linux => "linux-amd64",
            Desktop.Mac => "darwin-universal",
            _ => "windows-amd64",
        }, FileName(system));

        /// <summary><paramref name="dataPath"/> is the game's <c>Application.dataPath</c>. macOS signs programs only in certain folders.</summary>
        public static string InGame(string dataPath, Desktop system) => Path.Combine(dataPath, system == Desktop.Mac ? "Helpers" : "", FileName(system));

#if UNITY_EDITOR
        public static string Package => UnityEditor.PackageManager.PackageInfo.FindForAssembly(typeof(NodePaths).Assembly).resolvedPath;
#endif

        private static string FileName(Desktop system) => system == Desktop.Windows ? "worldnode.exe" : "worldnode";
    }
}
