using System;
using System.Threading;
using System.Threading.Tasks;

namespace Worldnode
{
    /// <summary>A room's saves. A path is on the node's machine.</summary>
    public sealed class SavesApi
    {
        private readonly Client client;

        internal SavesApi(Client client)
        {
            this.client = client;
            client.Route("save.progress", () => Progress, fields => new SaveProgress(fields));
        }

        /// <summary>Comes during a save or a load that was begun while this had a handler.</summary>
        public event Action<SaveProgress>? Progress;

        /// <summary>Saves the room, with this client's earlier writes. <paramref name="partial"/> allows a save that lacks part of the room.</summary>
        public Task<SaveInfo> CreateAsync(string name, bool partial = false, string? room = null, CancellationToken cancel = default) =>
            client.Call("save.create", new Fields { { "name", name }, { "partial", partial }, { "progress", Progress != null }, { "room", room } }, result => new SaveInfo(result), cancel);

        public Task<SaveList> ListAsync(string? room = null, CancellationToken cancel = default) =>
            client.CallPaged("save.list", Fields.Room(room), "saves", result => new SaveList(result), cancel);

        public Task DeleteAsync(string name, string? room = null, CancellationToken cancel = default) =>
            client.Call("save.delete", new Fields { { "name", name }, { "room", room } }, cancel);

        /// <summary>Rolls the room back to one of its saves. With <paramref name="asNew"/> it creates a room instead, and enters it.</summary>
        public Task<SaveLoad> LoadAsync(string name, bool asNew = false, string? roomName = null, string? room = null, CancellationToken cancel = default) =>
            Load("name", name, asNew, roomName, room, cancel);

        /// <summary>Loads a save or an export from a file, as <see cref="LoadAsync"/> does.</summary>
        public Task<SaveLoad> LoadFileAsync(string path, bool asNew = false, string? roomName = null, string? room = null, CancellationToken cancel = default) =>
            Load("path", path, asNew, roomName, room, cancel);

        /// <summary>Sets Home's starter content until the node stops. Call it before entering Home.</summary>
        public Task SetStarterAsync(string path, CancellationToken cancel = default) =>
            client.Call("save.set_starter", new Fields { { "path", path } }, cancel);

        private Task<SaveLoad> Load(string field, string save, bool asNew, string? roomName, string? room, CancellationToken cancel) =>
            client.Call("save.load", new Fields { { field, save }, { "as_new", asNew }, { "room_name", roomName }, { "progress", Progress != null }, { "room", room } }, result => new SaveLoad(result), cancel);
    }
}
