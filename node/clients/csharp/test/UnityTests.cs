using System.Collections.Concurrent;
using System.Reflection;
using UnityEditor;
using UnityEditor.Build;
using UnityEditor.Build.Reporting;
using UnityEngine;
using Worldnode.Unity;

namespace Worldnode.Tests;

/// <summary>The Unity package's own scripts, run against real nodes by a stand-in for the engine's loop.</summary>
internal static class UnityTests
{
    public static void ABuiltGameStartsItsNodeAndShowsAnotherPlayerMoving(Case t)
    {
        using var engine = new Engine(t);
        string game = Path.Combine(t.Folder(), "Castle.x86_64");
        Application.dataPath = Directory.CreateDirectory(Path.ChangeExtension(game, null) + "_Data").FullName;
        Package(t, Desktop.Linux, File.ReadAllBytes(Case.Binary)); // which is not executable, as after a build on Windows
        Build(BuildTarget.StandaloneLinux64, game);

        var (ana, bo) = (engine.Add(new WorldNode { dataFolder = "ana", loopback = true }), engine.Add(new WorldNode { dataFolder = "bo", loopback = true }));
        True(ana.ConnectAsync() == ana.ConnectAsync() && Application.runInBackground);
        var (first, second) = (t.Await(ana.ConnectAsync()), t.Await(bo.ConnectAsync()));
        t.Await(first.Rooms.CreateAsync("Castle"));
        t.Await(second.Rooms.JoinAsync(t.Await(first.Invites.CreateAsync()).Invite));

        string key = "player:pos:" + first.Member;
        var player = engine.Add(new WorldTransform { node = ana, sending = true, realtimeRadius = 50 });
        var figure = engine.Add(new WorldTransform { node = bo, key = key });
        player.transform.SetPositionAndRotation(new Vector3(4, 0, 2.5f), new Quaternion(0, 1, 0, 0));
        t.Until("the figure to follow", () => figure.transform.position.x == 4 && Math.Abs(figure.transform.rotation.y) == 1);
        Equal(TupleKind.Transform, second.Get(key).TupleKind);
        engine.Disable(player);
        t.Until("the key to go", () => !second.Has(key));

        engine.Disable(ana);
        True(ana.World is null && first.State == ConnectionState.Closed);
        t.Fails(Reasons.NotFound, World.AttachAsync(Path.Combine(Application.persistentDataPath, "ana")));
    }

    public static void AComponentThatIsDisabledWhileItStartsLeavesNoNode(Case t)
    {
        using var engine = new Engine(t);
        (Application.isEditor, Application.dataPath) = (true, t.Folder());
        Package(t, Desktop.Linux, File.ReadAllBytes(Case.Binary));
        var node = engine.Add(new WorldNode { loopback = true });
        var abandoned = node.ConnectAsync();
        node.Disconnect();
        Throws<OperationCanceledException>(() => t.Await(abandoned));
        Equal(ConnectionState.Open, t.Await(node.ConnectAsync()).State, "a second start on the same folder");

        Application.platform = RuntimePlatform.Android;
        t.Fails(Reasons.Failed, engine.Add(new WorldNode()).ConnectAsync(), "ConnectAsGuestAsync");
    }

    public static void EachBuildGetsItsOwnSystemsNodeOrFails(Case t)
    {
        string folder = t.Folder();
        Package(t, Desktop.Windows, [1]);
        Directory.CreateDirectory(Path.Combine(folder, "My.Game_Data"));
        Build(BuildTarget.StandaloneWindows64, Path.Combine(folder, "My.Game.exe"));
        Build(BuildTarget.Android, Path.Combine(folder, "game.apk"));
        True(Throws<BuildFailedException>(() => Build(BuildTarget.StandaloneOSX, Path.Combine(folder, "Game.app"))).Message.Contains("darwin-universal"));
        Package(t, Desktop.Mac, [2]);
        True(Throws<BuildFailedException>(() => Build(BuildTarget.StandaloneOSX, Path.Combine(folder, "Game.app"))).Message.Contains("Xcode"));
        Directory.CreateDirectory(Path.Combine(folder, "Game.app", "Contents"));
        Build(BuildTarget.StandaloneOSX, Path.Combine(folder, "Game.app"));
        Lists(
            "Game.app/Contents/Helpers/worldnode; Game.app/Contents/Resources/worldnode-NOTICES.txt; My.Game_Data/worldnode-NOTICES.txt; My.Game_Data/worldnode.exe",
            Directory.GetFiles(folder, "*", SearchOption.AllDirectories).Select(path => path.Substring(folder.Length + 1).Replace('\\', '/')).OrderBy(path => path, StringComparer.Ordinal));
    }

    private static void Package(Case t, Desktop system, byte[] binary)
    {
        string path = NodePaths.InPackage(UnityEditor.PackageManager.PackageInfo.Installed = t.Folder(), system);
        File.WriteAllText(Path.Combine(Directory.CreateDirectory(Path.GetDirectoryName(path)).FullName, "NOTICES.txt"), "licences");
        File.WriteAllBytes(path, binary);
    }

    private static void Build(BuildTarget target, string output)
    {
        var report = new BuildReport { summary = new BuildSummary { platform = target, outputPath = output } };
        new ShipNode().OnPreprocessBuild(report);
        new ShipNode().OnPostprocessBuild(report);
    }

    /// <summary>Calls the components' messages in each frame, and brings code after an await back to this thread, as Unity does.</summary>
    internal sealed class Engine : SynchronizationContext, IDisposable
    {
        private readonly List<MonoBehaviour> components = [];
        private readonly ConcurrentQueue<Action> posted = new();

        public Engine(Case t)
        {
            (Application.platform, Application.isEditor, Application.persistentDataPath) = (RuntimePlatform.LinuxPlayer, false, t.Folder());
            SetSynchronizationContext(this);
            t.Frame.Add(() =>
            {
                Time.unscaledTimeAsDouble += 1 / 60.0;
                while (posted.TryDequeue(out var work))
                {
                    work();
                }
                components.ToList().ForEach(component => Send(component, "Update"));
                components.ToList().ForEach(component => Send(component, "LateUpdate"));
            });
        }

        public T Add<T>(T component) where T : MonoBehaviour
        {
            components.Add(component);
            Send(component, "Awake");
            return component;
        }

        public void Disable(MonoBehaviour component)
        {
            components.Remove(component);
            Send(component, "OnDisable");
        }

        public override void Post(SendOrPostCallback d, object state) => posted.Enqueue(() => d(state));

        public void Dispose()
        {
            components.ToList().ForEach(Disable);
            SetSynchronizationContext(null);
        }

        private static void Send(MonoBehaviour component, string message) => component.GetType().GetMethod(message, BindingFlags.NonPublic | BindingFlags.Instance)?.Invoke(component, null);
    }
}
