using System;
using System.Collections;
using System.Collections.Generic;
using System.ComponentModel;
using System.Linq;
using System.Runtime.InteropServices;
using System.Text;

namespace Worldnode
{
    /// <summary>What .NET Standard 2.0 lacks on Linux and macOS. The constants are the same on both, and no call is variadic.</summary>
    internal static class Unix
    {
        private const string Libc = "libc";

        public static void Signal(int process, bool force)
        {
            const int Sigkill = 9, Sigterm = 15;
            _ = Kill(process, force ? Sigkill : Sigterm); // it fails only if the process has gone
        }

        /// <summary>A binary loses its mode in a zip, or in a build made on Windows. If this fails, so does starting it, which says why.</summary>
        public static void MakeExecutable(string path)
        {
            const int MayExecute = 1, ExecutableByAll = 0b111_101_101;
            if (Access(Terminated(path), MayExecute) != 0)
            {
                _ = Chmod(Terminated(path), ExecutableByAll);
            }
        }

        /// <summary>A file system that has no modes refuses this, and is no worse for it.</summary>
        public static void MakePrivate(string path) => _ = Chmod(Terminated(path), 0b110_000_000);

        public static byte[] Terminated(string text) => Encoding.UTF8.GetBytes(text + "\0");

        [DllImport(Libc, EntryPoint = "getpid")]
        public static extern int GetPid();

        [DllImport(Libc, EntryPoint = "pipe", SetLastError = true)]
        public static extern int Pipe([Out] int[] ends);

        [DllImport(Libc, EntryPoint = "read", SetLastError = true)]
        public static extern IntPtr Read(int file, ref byte buffer, IntPtr size);

        [DllImport(Libc, EntryPoint = "close")]
        public static extern int Close(int file);

        [DllImport(Libc, EntryPoint = "waitpid", SetLastError = true)]
        public static extern int WaitPid(int process, out int status, int options);

        [DllImport(Libc, EntryPoint = "posix_spawn")]
        public static extern int Spawn(out int process, IntPtr path, IntPtr actions, IntPtr attributes, IntPtr[] arguments, IntPtr[] environment);

        [DllImport(Libc, EntryPoint = "posix_spawn_file_actions_init")]
        public static extern int InitActions(IntPtr actions);

        [DllImport(Libc, EntryPoint = "posix_spawn_file_actions_adddup2")]
        public static extern int AddDuplicate(IntPtr actions, int file, int asFile);

        [DllImport(Libc, EntryPoint = "posix_spawn_file_actions_destroy")]
        public static extern int DestroyActions(IntPtr actions);

        [DllImport(Libc, EntryPoint = "kill")]
        private static extern int Kill(int process, int signal);

        [DllImport(Libc, EntryPoint = "access")]
        private static extern int Access(byte[] path, int mode);

        [DllImport(Libc, EntryPoint = "chmod")]
        private static extern int Chmod(byte[] path, int mode);
    }

    /// <summary>A program that <c>posix_spawn</c> has started, with its stdout and stderr on one pipe.</summary>
    internal sealed class UnixChild : IChild
    {
        private const int Interrupted = 4;

        /// <summary>More than <c>posix_spawn_file_actions_t</c> takes on any system.</summary>
        private const int ActionsSize = 256;

        private readonly int output;
        private volatile bool reaped;

        public UnixChild(string program, IEnumerable<string> arguments)
        {
            var ends = new int[2];
            if (Unix.Pipe(ends) != 0)
            {
                throw new Win32Exception(Marshal.GetLastWin32Error());
            }
            output = ends[0];
            IntPtr[] words = Allocate(arguments.Prepend(program));
            IntPtr[] environment = Allocate(Environment.GetEnvironmentVariables().Cast<DictionaryEntry>().Select(variable => $"{variable.Key}={variable.Value}"));
            IntPtr actions = Marshal.AllocHGlobal(ActionsSize);
            int id = 0, error = Unix.InitActions(actions);
            if (error == 0)
            {
                error = Unix.AddDuplicate(actions, ends[1], 1) | Unix.AddDuplicate(actions, ends[1], 2);
                error = error != 0 ? error : Unix.Spawn(out id, words[0], actions, IntPtr.Zero, words, environment);
                _ = Unix.DestroyActions(actions);
            }
            words.Concat(environment).Append(actions).ToList().ForEach(Marshal.FreeHGlobal);
            _ = Unix.Close(ends[1]);
            if (error != 0)
            {
                _ = Unix.Close(output);
                throw new Win32Exception(error);
            }
            Id = id;
        }

        public int Id { get; }

        public int Follow(Action<string> line) => PipeReader.Follow(Read, () => _ = Unix.Close(output), line, WaitForExit);

        public void Stop(bool force)
        {
            if (!reaped)
            {
                Unix.Signal(Id, force);
            }
        }

        /// <summary>Returns C strings, and a null after them.</summary>
        private static IntPtr[] Allocate(IEnumerable<string> texts) => texts.Select(Unix.Terminated).Select(bytes =>
        {
            IntPtr memory = Marshal.AllocHGlobal(bytes.Length);
            Marshal.Copy(bytes, 0, memory, bytes.Length);
            return memory;
        }).Append(IntPtr.Zero).ToArray();

        private int WaitForExit()
        {
            int status;
            do
            {
                reaped = Unix.WaitPid(Id, out status, 0) >= 0 || Marshal.GetLastWin32Error() != Interrupted;
            }
            while (!reaped);
            int signal = status & 0x7f;
            return signal != 0 ? 128 + signal : (status >> 8) & 0xff;
        }

        private int Read(byte[] buffer, int offset, int count)
        {
            int read;
            do
            {
                read = (int)Unix.Read(output, ref buffer[offset], (IntPtr)count);
            }
            while (read < 0 && Marshal.GetLastWin32Error() == Interrupted);
            return Math.Max(read, 0);
        }
    }
}
