using System.Collections.Generic;
using System.Linq;

namespace Worldnode
{
    /// <summary>What a view has asked of its node, kept so that a new connection can ask for it again.</summary>
    internal sealed class Session
    {
        private long lastWatch;

        public string Member { get; set; } = "";

        public string Room { get; private set; } = "";

        public string Map { get; set; } = "";

        public Role Role { get; set; }

        /// <summary>The parameters of the last <c>stream.focus</c>, or null.</summary>
        public Value StreamFocus { get; set; }

        public Value RealtimeFocus { get; set; }

        /// <summary>The realtime keys that this client wrote last, as far as it knows, each with the parameters of its <c>set</c>.</summary>
        public Dictionary<string, Value> Owned { get; private set; } = new Dictionary<string, Value>();

        /// <summary>The other members that are online in the room.</summary>
        public HashSet<string> Online { get; private set; } = new HashSet<string>();

        /// <summary>The parameters of the program's own watches, by ids that outlast a connection.</summary>
        public Dictionary<long, Value> Watches { get; private set; } = new Dictionary<long, Value>();

        /// <summary>The lasting id of each of those, by the node's id on this connection.</summary>
        public Dictionary<long, long> LastingIds { get; private set; } = new Dictionary<long, long>();

        /// <summary>The prefix of each of the mirror's watches, by the node's id on this connection.</summary>
        public Dictionary<long, string> Mirrored { get; private set; } = new Dictionary<long, string>();

        /// <summary>Returns a copy for another thread to restore on a new connection.</summary>
        public Session ForNewConnection()
        {
            var copy = (Session)MemberwiseClone();
            (copy.Owned, copy.Online, copy.Watches) = (new Dictionary<string, Value>(Owned), new HashSet<string>(Online), new Dictionary<long, Value>(Watches));
            (copy.LastingIds, copy.Mirrored) = (new Dictionary<long, long>(), new Dictionary<long, string>());
            return copy;
        }

        public void EnterRoom(string room)
        {
            Owned.Clear();
            (Room, Role) = (room, Role.None);
            EnterMap("");
        }

        public void EnterMap(string map) => (Map, StreamFocus, RealtimeFocus) = (map, Value.Null, Value.Null);

        /// <summary>Asks who is in the room already, since only those who come later are announced.</summary>
        public void Meet(Connection connection)
        {
            var online = Online = new HashSet<string>();
            if (Room.Length > 0)
            {
                connection.Send("room.status", Fields.Room(Room), (_, status) => online.UnionWith(status["peers"].ItemArray.Select(peer => peer.AsString()!)));
            }
        }

        /// <summary>Forgets one of the program's watches, and returns the node's id for it.</summary>
        public long RemoveWatch(long? id)
        {
            foreach (var watch in LastingIds.Where(watch => watch.Value == id).ToList())
            {
                Watches.Remove(watch.Value);
                LastingIds.Remove(watch.Key);
                return watch.Key;
            }
            throw new WorldException(Reasons.NotFound, "there is no such watch");
        }

        /// <summary>Forgets the owned keys that a change has taken from this client.</summary>
        public void Disown(Entry[] changes)
        {
            foreach (var change in changes)
            {
                if (change.Erased || change.Writer != Member || change.Channel != KeyChannel.Realtime)
                {
                    Owned.Remove(change.Key);
                }
            }
        }

        /// <summary>Forgets the owned keys that stayed behind in the last map.</summary>
        public void DisownScoped(Connection connection)
        {
            foreach (string key in Owned.Keys)
            {
                connection.Send("get", new Fields { { "key", key } }, (error, now) =>
                {
                    if (error is null ? now["writer"] != Member : error.Reason == Reasons.Forbidden)
                    {
                        Owned.Remove(key);
                    }
                });
            }
        }

        /// <summary>Notes what an accepted request has changed, and returns the result for its caller.</summary>
        public Value Accepted(Request request, Value result, Table shown)
        {
            switch (request.Method)
            {
                case "set" when result["channel"] == "realtime":
                    Owned[request.Key] = request.Params;
                    break;
                case "demote" when shown[request.Key] is Entry demoted:
                    Owned[request.Key] = request.Params.With("value", demoted.Value);
                    break;
                case "erase_prefix":
                    Owned.Keys.Where(key => key.HasPrefix(request.Key)).ToList().ForEach(key => Owned.Remove(key));
                    break;
                case "set" or "erase" or "add" or "promote" or "demote":
                    Owned.Remove(request.Key);
                    break;
                case "stream.focus":
                    StreamFocus = request.Params;
                    break;
                case "stream.stop":
                    StreamFocus = Value.Null;
                    break;
                case "realtime.focus":
                    RealtimeFocus = request.Params;
                    break;
                case "watch":
                    Watches[++lastWatch] = request.Params;
                    LastingIds[result["watch"].AsLong() ?? 0] = lastWatch;
                    return result.With("watch", lastWatch);
                case var _ when result["room"] == Room && !result["role"].IsNull:
                    Role = Names.ToRole(result["role"]);
                    break;
            }
            return result;
        }
    }
}
