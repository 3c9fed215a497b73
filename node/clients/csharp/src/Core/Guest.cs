using System;
using System.IO;
using System.Text.RegularExpressions;
using System.Threading.Tasks;

namespace Worldnode
{
    /// <summary>A guest's membership of one room, which outlasts the program. A credential is never removed, since nothing else proves who its member is.</summary>
    internal sealed class Guest
    {
        private readonly IGuestStorage storage;
        private readonly string api;
        private readonly string? invite, name;
        private string room = "";
        private string? credential;

        /// <summary>The map that the game last chose, unless it is in the room's first.</summary>
        private string? map;

        public Guest(GuestOptions options)
        {
            static string? Given(string? text) => string.IsNullOrEmpty(text) ? null : text;
            (api, invite, name) = (ApiOf(options.Host), Given(options.Invite), Given(options.Name));
            storage = options.Storage ?? new FolderStorage(Path.Combine(Environment.GetFolderPath(Environment.SpecialFolder.UserProfile), ".worldnode-guest"));
        }

        /// <summary>Ends once the last change of map is stored. It never fails.</summary>
        public Task Saved { get; private set; } = Task.CompletedTask;

        /// <summary>A credential is kept under its host's address, and so is never shown to another. This key has the room that was used last.</summary>
        private string HostKey => "worldnode guest " + api;

        private string RoomKey => $"{HostKey} {room}";

        /// <summary>Finds the membership of the invite's room, or with no invite that of the room which was used last.</summary>
        public Login Load()
        {
            Keeping(() =>
            {
                string last = storage.Read(HostKey) ?? "";
                room = invite is null ? last : RoomOf(invite);
                var kept = JsonReader.ReadOrNull(storage.Read(RoomKey) ?? ""); // what is damaged counts as absent, so that an invite can replace it
                (credential, map) = (kept["credential"].AsString(), kept["map"].AsString());
                if (invite != null)
                {
                    storage.Write(HostKey, last); // a store that cannot be written must show before the invite is used up
                }
            });
            return invite is null && credential is null
                ? throw new WorldException(Reasons.Unauthorized, $"this game has not been a guest of {api} before, so it needs an invite")
                : new Login(api, new Fields { { "guest", credential }, { "invite", invite }, { "name", name } }, Welcomed);
        }

        /// <summary>Sends a request, under the client's lock. The room is entered at the map in which the guest's last run ended.</summary>
        public void Send(View view, Request request, Reply reply)
        {
            if (request.Method == "room.enter" && view.Session.Room.Length == 0 && map != null)
            {
                // Both go at once, so that no later call lands in the map between.
                (WorldException? Error, Value Place) entered = default;
                view.Send(request, (error, place) => entered = (error, place));
                view.Send(new Request("map.enter", new Fields { { "map", map } }), (error, _) =>
                    reply(entered.Error ?? (error?.Reason == Reasons.Invalid ? null : error), entered.Place.With("map", view.Session.Map)));
                return;
            }
            view.Send(request, !request.IsMove ? reply : (error, result) =>
            {
                if (error is null)
                {
                    Remember(request.Method == "map.enter" ? view.Session.Map : null);
                }
                reply(error, result);
            });
        }

        /// <summary>Returns the one spelling of a host's address.</summary>
        private static string ApiOf(string host) => Uri.TryCreate(host, UriKind.Absolute, out var uri) && uri.Scheme is "ws" or "wss" or "http" or "https"
            ? $"{uri.Scheme.Replace("http", "ws")}://{uri.Authority}{Regex.Replace(uri.AbsolutePath, "(/v1)?/*$", "")}/v1"
            : throw new WorldException(Reasons.Invalid, $"\"{host}\" is not a host's address, such as wss://play.example/v1; use the \"guests\" of its ready line");

        /// <summary>
        /// Returns the letters of an invite that spell its room's id, and so are the same in each invite to that room. They follow the
        /// invite's length and the heads of an array and of 32 bytes: see docs/reference/formats.md. The host judges the rest.
        /// </summary>
        private static string RoomOf(string invite) => Regex.Match(Regex.Replace(invite.ToLowerInvariant(), "[^a-z0-9]", ""), "wn1.{5}wba(.{51})").Groups[1].Value;

        private static void Keeping(Action use)
        {
            try
            {
                use();
            }
            catch (Exception error) when (error is not WorldException) // the storage may be the program's
            {
                throw new WorldException(Reasons.Failed, $"the guest's credential cannot be kept ({error.Message}); give the option Storage a place that this game can write", error);
            }
        }

        /// <summary>
        /// Stores the credential, and returns the login for later connections, which has nothing else: with the invite, a host that
        /// had lost the member would admit another unnoticed, and the name would undo a later change of name.
        /// </summary>
        private Login Welcomed(Value hello)
        {
            string given = hello["guest"].AsString()
                ?? throw new WorldException(Reasons.Protocol, $"what answers at {api} does not serve guests; use the \"guests\" of a host's ready line");
            if (invite != null)
            {
                (credential, map) = (given, given == credential ? map : null);
                Keeping(() =>
                {
                    storage.Write(RoomKey, Membership());
                    storage.Write(HostKey, room);
                });
            }
            return new Login(api, new Fields { { "guest", given } }, null);
        }

        private string Membership() => ((Value)new Fields { { "credential", credential }, { "map", map } }).ToJson();

        /// <summary>Writes off the game's thread. If that fails, the next run starts in the map before, and loses nothing else.</summary>
        private void Remember(string? entered)
        {
            if (entered != map)
            {
                map = entered;
                string membership = Membership();
                Saved = Saved.ContinueWith(_ => storage.Write(RoomKey, membership), TaskScheduler.Default).ContinueWith(write => write.Exception, TaskScheduler.Default);
            }
        }
    }
}
