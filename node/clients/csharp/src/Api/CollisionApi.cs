using System;
using System.Collections.Generic;
using System.Threading;
using System.Threading.Tasks;

namespace Worldnode
{
    /// <summary>Queries against a map's chunks. A body is a sphere, or a capsule if it has a height.</summary>
    public sealed class CollisionApi
    {
        private readonly Client client;

        internal CollisionApi(Client client) => this.client = client;

        /// <summary>Tests whether a point is inside a solid.</summary>
        public Task<CollisionResult> PointAsync(Vec3 at, CollisionScope? scope = null, CancellationToken cancel = default) => Ask("collision.point", CollisionQuery.Point(at), scope, cancel);

        public Task<CollisionResult> OverlapAsync(Vec3 at, double radius, double? height = null, CollisionScope? scope = null, CancellationToken cancel = default) =>
            Ask("collision.overlap", CollisionQuery.Overlap(at, radius, height), scope, cancel);

        public Task<CollisionResult> RaycastAsync(Vec3 from, Vec3 to, CollisionScope? scope = null, CancellationToken cancel = default) =>
            Ask("collision.raycast", CollisionQuery.Raycast(from, to), scope, cancel);

        /// <summary>Moves a body until it hits something.</summary>
        public Task<CollisionResult> SweepAsync(Vec3 from, Vec3 to, double radius, double? height = null, CollisionScope? scope = null, CancellationToken cancel = default) =>
            Ask("collision.sweep", CollisionQuery.Sweep(from, to, radius, height), scope, cancel);

        /// <summary>Moves a body, sliding along what it hits and walking up ledges as high as <paramref name="step"/>.</summary>
        public Task<CollisionResult> SlideAsync(
            Vec3 from, Vec3 to, double radius, double? height = null, double? step = null, CollisionScope? scope = null, CancellationToken cancel = default) =>
            Ask("collision.slide", CollisionQuery.Slide(from, to, radius, height, step), scope, cancel);

        /// <summary>Runs queries of any kinds against one snapshot of the map.</summary>
        public Task<CollisionResults> QueryAsync(IEnumerable<CollisionQuery> queries, CollisionScope? scope = null, CancellationToken cancel = default) =>
            client.Call("collision.query", Within(scope, new Fields { { "queries", Value.Array(queries, query => query.Fields.With("kind", query.Kind)) } }), result => new CollisionResults(result), cancel);

        private static Value Within(CollisionScope? scope, Value fields) =>
            scope is null ? fields : fields.With("room", scope.Room).With("map", scope.Map).With("wait_s", scope.Wait?.TotalSeconds ?? Value.Null);

        private Task<CollisionResult> Ask(string method, CollisionQuery query, CollisionScope? scope, CancellationToken cancel) =>
            client.Call(method, Within(scope, query.Fields), result => new CollisionResult(result), cancel);
    }

    /// <summary>Where a query looks, if not in the view's map, and how long it waits for chunks, if not 2 s.</summary>
    public sealed class CollisionScope
    {
        public string? Room { get; set; }
        public string? Map { get; set; }
        public TimeSpan? Wait { get; set; }
    }

    /// <summary>One of the queries of <see cref="CollisionApi.QueryAsync"/>.</summary>
    public sealed class CollisionQuery
    {
        private CollisionQuery(string kind, Value fields) => (Kind, Fields) = (kind, fields);

        internal string Kind { get; }

        internal Value Fields { get; }

        public static CollisionQuery Point(Vec3 at) => new CollisionQuery("point", new Fields { { "at", at } });

        public static CollisionQuery Overlap(Vec3 at, double radius, double? height = null) =>
            new CollisionQuery("overlap", new Fields { { "at", at }, { "radius", radius }, { "height", height } });

        public static CollisionQuery Raycast(Vec3 from, Vec3 to) => new CollisionQuery("raycast", new Fields { { "from", from }, { "to", to } });

        public static CollisionQuery Sweep(Vec3 from, Vec3 to, double radius, double? height = null) =>
            new CollisionQuery("sweep", new Fields { { "from", from }, { "to", to }, { "radius", radius }, { "height", height } });

        public static CollisionQuery Slide(Vec3 from, Vec3 to, double radius, double? height = null, double? step = null) =>
            new CollisionQuery("slide", new Fields { { "from", from }, { "to", to }, { "radius", radius }, { "height", height }, { "step", step } });
    }
}
