using System.Collections.Generic;
using System.Threading;
using System.Threading.Tasks;

namespace Worldnode
{
    /// <summary>Single tiles or voxels of the view's map. A tile is a map as in a chunk's palette, or null for an empty cell.</summary>
    public sealed class CellsApi
    {
        private readonly Client client;

        internal CellsApi(Client client) => this.client = client;

        /// <summary>Builds or digs cells: all or none. With no layer, each edit replaces whatever is in its cell.</summary>
        public Task SetAsync(IEnumerable<(Vec3i At, Value Tile)> cells, string? layer = null, CancellationToken cancel = default) =>
            client.Call("cells.set", new Fields { { "cells", Value.Array(cells, cell => new Fields { { "at", cell.At } }.Keep("tile", cell.Tile)) }, { "layer", layer } }, cancel);

        /// <summary>Returns each cell's tile, after this client's earlier edits. With no layer, it is that of the last layer which has one.</summary>
        public Task<IReadOnlyList<Value>> GetAsync(IEnumerable<Vec3i> at, string? layer = null, CancellationToken cancel = default) =>
            client.Call("cells.get", new Fields { { "at", Value.Array(at, cell => cell) }, { "layer", layer } }, result => result["tiles"].Items, cancel);
    }
}
