using System;
using System.IO;
using System.Linq;
using System.Threading;
using System.Threading.Tasks;
using UnityEngine;

namespace Worldnode.Unity
{
    /// <summary>Owns the node and the connection to it, or a guest's connection to a host, and polls it each frame ahead of other scripts.</summary>
    [DefaultExecutionOrder(-1000)]
    [DisallowMultipleComponent]
    public sealed class WorldNode : MonoBehaviour
    {
        [Tooltip("The node's data folder, below Application.persistentDataPath. A second copy of the game needs another: start it with --worldnode-data-folder=FOLDER.")]
        public string dataFolder = "worldnode";

        [Tooltip("Keeps the node to this machine.")]
        public bool loopback;

        [Tooltip("More flags for `worldnode run`, one word each.")]
        public string[] arguments = Array.Empty<string>();

        [Tooltip("The prefixes of the keys to mirror. An empty one is every key.")]
        public string[] mirror = { "" };

        [Tooltip("Keeps this object, and so the connection, when another scene loads.")]
        public bool persistent = true;

        private const string DataFlag = "--worldnode-data-folder=";
        private CancellationTokenSource? session;
        private Sidecar? sidecar;
        private Task<World>? connecting;

        /// <summary>It is null until a connection has been made, and once this has been disabled.</summary>
        public World? World { get; private set; }

        /// <summary>Starts the node and connects to it. Any number of scripts may await this, and all get the same world.</summary>
        public Task<World> ConnectAsync() => Once(async cancel =>
        {
            var options = new SidecarOptions(DataFolder()) { Binary = FindBinary(), Loopback = loopback, Arguments = arguments };
            var started = await Sidecar.StartAsync(options, cancel);
            sidecar = UnlessCancelled(started, cancel);
            return await started.ConnectAsync(new WorldOptions { Mirror = mirror }, cancel);
        });

        /// <summary>Connects to a host as a guest, with no node. The credential is kept beside the data folder, so the player is the same member next time.</summary>
        public Task<World> ConnectAsGuestAsync(string host, string? invite = null, string? playerName = null) => Once(cancel =>
        {
            var guest = new GuestOptions(host) { Invite = invite, Name = playerName, Storage = new FolderStorage(DataFolder() + "-guest") };
            return World.ConnectAsGuestAsync(guest, new WorldOptions { Mirror = mirror }, cancel);
        });

        /// <summary>Closes the connection and stops the node. Disabling the component does the same.</summary>
        public void Disconnect()
        {
            var (ending, world, node) = (session, World, sidecar);
            (session, World, sidecar, connecting) = (null, null, null, null);
            ending?.Cancel();
            ending?.Dispose();
            world?.Dispose();
            node?.Dispose();
        }

        /// <summary>Disposes of something that became ready just as the component was disabled.</summary>
        private static T UnlessCancelled<T>(T made, CancellationToken cancel) where T : IDisposable
        {
            if (cancel.IsCancellationRequested)
            {
                made.Dispose();
                cancel.ThrowIfCancellationRequested();
            }
            return made;
        }

        /// <summary>Gives null to leave the search to the client, which honours WORLDNODE_BINARY and the PATH.</summary>
        private static string? FindBinary()
        {
            var system = Application.platform switch
            {
                RuntimePlatform.LinuxPlayer or RuntimePlatform.LinuxEditor or RuntimePlatform.LinuxServer => Desktop.Linux,
                RuntimePlatform.OSXPlayer or RuntimePlatform.OSXEditor or RuntimePlatform.OSXServer => Desktop.Mac,
                RuntimePlatform.WindowsPlayer or RuntimePlatform.WindowsEditor or RuntimePlatform.WindowsServer => Desktop.Windows,
                _ => throw new WorldException(Reasons.Failed, $"a game on {Application.platform} cannot start a node; connect to a host with ConnectAsGuestAsync"),
            };
            string path = NodePaths.InGame(Application.dataPath, system);
#if UNITY_EDITOR
            path = Application.isEditor ? NodePaths.InPackage(NodePaths.Package, system) : path;
#endif
            return File.Exists(path) && string.IsNullOrEmpty(Environment.GetEnvironmentVariable("WORLDNODE_BINARY")) ? path : null;
        }

        private string DataFolder()
        {
            string? flag = Environment.GetCommandLineArgs().LastOrDefault(word => word.StartsWith(DataFlag, StringComparison.Ordinal));
            return Path.Combine(Application.persistentDataPath, flag?.Substring(DataFlag.Length) ?? dataFolder);
        }

        private Task<World> Once(Func<CancellationToken, Task<World>> connect)
        {
            async Task<World> Begin(CancellationToken cancel) => World = UnlessCancelled(await connect(cancel), cancel);
            if (connecting is null || connecting.IsFaulted || World?.State == ConnectionState.Closed)
            {
                Disconnect();
                session = new CancellationTokenSource();
                connecting = Begin(session.Token);
            }
            return connecting;
        }

        private void Awake()
        {
            Application.runInBackground = true; // or a simulator whose window lost the focus would stop the world for everyone
            if (persistent)
            {
                DontDestroyOnLoad(transform.root.gameObject);
            }
        }

        private void Update() => World?.Poll();

        private void OnDisable() => Disconnect();
    }
}
