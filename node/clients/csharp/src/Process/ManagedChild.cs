using System;
using System.Collections.Generic;
using System.ComponentModel;
using System.Diagnostics;
using System.IO;
using System.Text;
using System.Threading;

namespace Worldnode
{
    /// <summary>A program that the runtime's own <see cref="Process"/> has started.</summary>
    internal sealed class ManagedChild : IChild
    {
        private readonly Process process;
        private bool ended;

        public ManagedChild(string program, IEnumerable<string> arguments)
        {
            process = Process.Start(new ProcessStartInfo(program, Windows.CommandLine(arguments))
            {
                UseShellExecute = false,
                CreateNoWindow = true,
                RedirectStandardOutput = true,
                RedirectStandardError = true,
                StandardOutputEncoding = Encoding.UTF8,
                StandardErrorEncoding = Encoding.UTF8,
            });
            Id = process.Id;
        }

        public int Id { get; }

        public static void ReadLines(TextReader reader, Action<string> line)
        {
            while (reader.ReadLine() is string next)
            {
                line(next);
            }
        }

        public int Follow(Action<string> line)
        {
            var errors = new Thread(() => ReadLines(process.StandardError, line)) { IsBackground = true, Name = "worldnode's log" };
            errors.Start();
            ReadLines(process.StandardOutput, line);
            errors.Join();
            process.WaitForExit();
            lock (process)
            {
                using (process)
                using (process.StandardOutput)
                using (process.StandardError)
                {
                    ended = true;
                    return process.ExitCode;
                }
            }
        }

        public void Stop(bool force)
        {
            lock (process)
            {
                if (ended || process.HasExited)
                {
                    return;
                }
                if (!Windows.IsThisSystem)
                {
                    Unix.Signal(Id, force);
                    return;
                }
                try
                {
                    process.Kill();
                }
                catch (Exception error) when (error is InvalidOperationException or Win32Exception)
                {
                    // It has just ended by itself.
                }
            }
        }
    }
}
