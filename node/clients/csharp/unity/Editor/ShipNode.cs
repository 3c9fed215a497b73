using System.IO;
using UnityEditor;
using UnityEditor.Build;
using UnityEditor.Build.Reporting;

namespace Worldnode.Unity
{
    /// <summary>Puts the node, and the licences that go with it, in a game that is built for a desktop. The scripting define WORLDNODE_NO_NODE leaves it out.</summary>
    public sealed class ShipNode : IPreprocessBuildWithReport, IPostprocessBuildWithReport
    {
        public int callbackOrder => 0;

        public void OnPreprocessBuild(BuildReport report)
        {
            if (SystemOf(report.summary.platform) is Desktop system && !File.Exists(NodePaths.InPackage(NodePaths.Package, system)))
            {
                throw new BuildFailedException($"The game would have no node, since there is no {NodePaths.InPackage(NodePaths.Package, system)}. A release's package has one for every system.");
            }
        }

        public void OnPostprocessBuild(BuildReport report)
        {
            if (SystemOf(report.summary.platform) is not Desktop system)
            {
                return;
            }
            string game = report.summary.outputPath, source = NodePaths.InPackage(NodePaths.Package, system);
            string data = system == Desktop.Mac ? Path.Combine(game, "Contents") : Path.Combine(Path.GetDirectoryName(game), Path.GetFileNameWithoutExtension(game) + "_Data");
            if (!Directory.Exists(data))
            {
                throw new BuildFailedException($"The game would have no node, since there is no {data} to put it in. For an Xcode or Visual Studio project, define WORLDNODE_NO_NODE and copy {source} yourself.");
            }
            Copy(source, NodePaths.InGame(data, system));
            Copy(Path.Combine(Path.GetDirectoryName(source), "NOTICES.txt"), Path.Combine(data, system == Desktop.Mac ? "Resources" : "", "worldnode-NOTICES.txt"));
        }

        private static Desktop? SystemOf(BuildTarget target) => target switch
        {
#if !WORLDNODE_NO_NODE
            BuildTarget.StandaloneLinux64 => Desktop.Linux,
            BuildTarget.StandaloneOSX => Desktop.Mac,
            BuildTarget.StandaloneWindows64 or BuildTarget.StandaloneWindows => Desktop.Windows,
#endif
            _ => (Desktop?)null,
        };

        private static void Copy(string from, string to)
        {
            Directory.CreateDirectory(Path.GetDirectoryName(to));
            File.Copy(from, to, overwrite: true);
            File.SetAttributes(to, FileAttributes.Normal); // a package's files may be read-only, which would fail the next build
        }
    }
}
