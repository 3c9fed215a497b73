using System;
using System.Collections.Generic;
using System.IO;
using System.Threading;
using System.Threading.Tasks;

namespace Worldnode
{
    /// <summary>Where a node is, as its ready line and its status file say. The token gives full control of the node.</summary>
    public sealed class NodeAddress
    {
        public NodeAddress(string api, string token, string? http = null) => (Api, Token, Http) = (api, token, http);

        public string Api { get; }

        public string Token { get; }

        /// <summary>With none, it follows from <see cref="Api"/>.</summary>
        public string? Http { get; }

        /// <summary>Finds the node that runs on a data folder.</summary>
        public static NodeAddress OfDataFolder(string data)
        {
            Exception? cause = null;
            try
            {
                // On Windows the node cannot replace the file while it is open without these.
                using var file = new FileStream(Path.Combine(data, "status.json"), FileMode.Open, FileAccess.Read, FileShare.ReadWrite | FileShare.Delete);
                using var reader = new StreamReader(file);
                if (OfReadyLine(JsonReader.ReadOrNull(reader.ReadToEnd())) is NodeAddress address)
                {
                    return address;
                }
            }
            catch (Exception error) when (error is IOException or UnauthorizedAccessException)
            {
                cause = error;
            }
            throw new WorldException(Reasons.NotFound, $"no node is running on {data}; start one with `worldnode run --data` and that folder", cause);
        }

        internal static NodeAddress? OfReadyLine(Value line) =>
            line["api"].AsString() is string api && line["token"].AsString() is string token ? new NodeAddress(api, token, line["http"].AsString()) : null;
    }

    public sealed class WorldOptions
    {
        /// <summary>The prefixes of the keys to mirror. The default, "", is every key.</summary>
        public IReadOnlyList<string> Mirror { get; set; } = new[] { "" };

        /// <summary>A tool says false, so that it is never the simulator and gets no messages.</summary>
        public bool Game { get; set; } = true;

        /// <summary>With false, a lost connection closes the client.</summary>
        public bool Reconnect { get; set; } = true;

        /// <summary>Says where the node is now. It is called on a background thread, before each attempt to reconnect.</summary>
        public Func<CancellationToken, Task<NodeAddress>>? Locate { get; set; }

        /// <summary>How long the handshake may take. A guest also gives up a connection that has been silent for three times this.</summary>
        public TimeSpan Timeout { get; set; } = TimeSpan.FromSeconds(10);

        /// <summary>Is called, on any thread, when there is something to poll.</summary>
        internal Action? Woken { get; set; }

        internal WorldOptions Copy() => (WorldOptions)MemberwiseClone();
    }

    public enum ConnectionState { Open, Reconnecting, Closed }

    public sealed class ConnectionChange
    {
        internal ConnectionChange(ConnectionState state, WorldException? error) => (State, Error) = (state, error);

        public ConnectionState State { get; }

        /// <summary>Why the connection is not open.</summary>
        public WorldException? Error { get; }
    }
}
