using System;
using UnityEngine;

namespace Worldnode.Unity
{
    /// <summary>Shares this object's position and rotation through a key. One game sends, and the others show it a little in the past.</summary>
    public sealed class WorldTransform : MonoBehaviour
    {
        [Tooltip("The component that has the connection. Give it to an object that is spawned.")]
        public WorldNode? node;

        [Tooltip("{member} stands for this player's id.")]
        public string key = "player:pos:{member}";

        [Tooltip("Whether this game moves the object, or else follows the key. It can change at any time.")]
        public bool sending;

        [Tooltip("Values a second, while it moves.")]
        [Range(1, 60)]
        public float rate = 20;

        [Tooltip("How far in the past a follower is, in seconds. Two of the sender's intervals hide a late value.")]
        [Range(0, 1)]
        public float delay = 0.1f;

        [Tooltip("A longer step than this is a jump, and is not smoothed. With 0, every step is smoothed.")]
        public float teleportDistance;

        [Tooltip("While it is sending, positions further away than this come only twice a second. With 0, it sets no realtime focus.")]
        public float realtimeRadius;

        private readonly Interpolator interpolator = new Interpolator();
        private (string Key, string Member, string Spelt) named = ("", "", "");
        private Entry? lastSeen;
        private double nextSend;
        private bool focused;

        private World? World => node != null && node.World is { State: ConnectionState.Open } world && world.Map.Length > 0 ? world : null;

        private string KeyIn(World world)
        {
            if (named.Key != key || named.Member != world.Member)
            {
                named = (key, world.Member, key.Replace("{member}", world.Member));
                interpolator.Clear();
            }
            return named.Spelt;
        }

        private void Update()
        {
            if (sending || World is not World world)
            {
                return;
            }
            (interpolator.Delay, interpolator.TeleportDistance) = (delay, teleportDistance);
            var entry = world.GetEntry(KeyIn(world));
            if (entry != lastSeen && entry != null && Placement.From(entry.Value) is Placement arrived)
            {
                interpolator.Add(arrived, Time.unscaledTimeAsDouble);
            }
            lastSeen = entry;
            if (interpolator.At(Time.unscaledTimeAsDouble) is Placement shown)
            {
                transform.SetPositionAndRotation(shown.Position.ToUnity(), shown.Rotation.ToUnity());
            }
        }

        /// <summary>It sends after the game's own scripts have moved the object.</summary>
        private void LateUpdate()
        {
            if (!sending || realtimeRadius <= 0)
            {
                Unfocus();
            }
            if (!sending || World is not World world || Time.unscaledTimeAsDouble < nextSend)
            {
                return;
            }
            interpolator.Clear();
            lastSeen = null;
            nextSend = Math.Max(nextSend + (1.0 / rate), Time.unscaledTimeAsDouble);
            Value now = new Placement(transform.position.ToWorld(), transform.rotation.ToWorld());
            if (world.Get(KeyIn(world)) != now)
            {
                world.Set(KeyIn(world), now);
            }
            if (realtimeRadius > 0)
            {
                world.FocusRealtime(transform.position.ToWorld(), realtimeRadius);
                focused = true;
            }
        }

        private void OnDisable()
        {
            Unfocus();
            if (sending && key.Contains("{member}") && World is World world && world.Has(KeyIn(world)))
            {
                world.Erase(KeyIn(world));
            }
        }

        private void Unfocus()
        {
            if (focused && node != null)
            {
                node.World?.UnfocusRealtime();
            }
            focused = false;
        }
    }
}
