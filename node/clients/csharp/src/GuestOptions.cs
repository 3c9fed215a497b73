using System;
using System.IO;
using System.Linq;
using System.Security.Cryptography;
using System.Text;

namespace Worldnode
{
    /// <summary>How a player with no node gets into a room, through a host that serves guests.</summary>
    public sealed class GuestOptions
    {
        /// <param name="host">The <c>guests</c> address of the host's ready line, such as "wss://play.example/v1".</param>
        public GuestOptions(string host) => Host = host;

        public string Host { get; }

        /// <summary>It is needed the first time, and to go to another of the host's rooms. A member of its room does not use it up again.</summary>
        public string? Invite { get; set; }

        /// <summary>The member's display name.</summary>
        public string? Name { get; set; }

        /// <summary>Keeps what makes the player the same member next time. By default it is the folder <c>.worldnode-guest</c> in the user's home.</summary>
        public IGuestStorage? Storage { get; set; }
    }

    /// <summary>Where a guest keeps its credentials, which are as secret as passwords. It is called on background threads, one call at a time.</summary>
    public interface IGuestStorage
    {
        /// <summary>Returns null for a key that has not been written.</summary>
        string? Read(string key);

        void Write(string key, string value);
    }

    /// <summary>Keeps a guest's credentials in a folder, in files that only this user can read. Each folder is another player.</summary>
    public sealed class FolderStorage : IGuestStorage
    {
        private readonly string folder;

        public FolderStorage(string folder) => this.folder = Path.GetFullPath(folder);

        /// <summary>Only a file that is absent counts as unwritten. To take an unreadable one for that would lose the member.</summary>
        public string? Read(string key)
        {
            try
            {
                return File.ReadAllText(PathOf(key));
            }
            catch (IOException error) when (error is FileNotFoundException or DirectoryNotFoundException)
            {
                return null;
            }
        }

        /// <summary>A crash leaves the old file or the new one, whole.</summary>
        public void Write(string key, string value)
        {
            string path = PathOf(key), draft = $"{path}.{Guid.NewGuid():N}";
            Directory.CreateDirectory(folder);
            using (var file = new FileStream(draft, FileMode.CreateNew))
            {
                if (!Windows.IsThisSystem)
                {
                    Unix.MakePrivate(draft);
                }
                byte[] bytes = Encoding.UTF8.GetBytes(value);
                file.Write(bytes, 0, bytes.Length);
                file.Flush(flushToDisk: true);
            }
            if (File.Exists(path))
            {
                File.Replace(draft, path, null);
            }
            else
            {
                File.Move(draft, path);
            }
        }

        private string PathOf(string key)
        {
            using var sha256 = SHA256.Create();
            return Path.Combine(folder, BitConverter.ToString(sha256.ComputeHash(Encoding.UTF8.GetBytes(key)).Take(16).ToArray()).Replace("-", ""));
        }
    }
}
