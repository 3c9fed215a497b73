using System;
using System.Collections.Generic;
using System.ComponentModel;
using System.Linq;
using System.Runtime.InteropServices;
using System.Text.RegularExpressions;

namespace Worldnode
{
    /// <summary>The calls of Windows that start a process.</summary>
    internal static class Windows
    {
        private const string Kernel = "kernel32.dll";

        public static bool IsThisSystem => Environment.OSVersion.Platform == PlatformID.Win32NT;

        /// <summary>
        /// Joins words so that Windows splits them again, as .NET does on every system: a quote gets a backslash,
        /// and the backslashes before a quote or the end are doubled.
        /// </summary>
        public static string CommandLine(IEnumerable<string> words) =>
            string.Join(" ", words.Select(word => '"' + Regex.Replace(Regex.Replace(word, @"(\\+)(?=""|\z)", "$1$1"), "\"", "\\\"") + '"'));

        [DllImport(Kernel)]
        public static extern int GetCurrentProcessId();

        [DllImport(Kernel, SetLastError = true)]
        public static extern bool CreatePipe(out IntPtr read, out IntPtr write, IntPtr attributes, int size);

        [DllImport(Kernel, SetLastError = true)]
        public static extern bool SetHandleInformation(IntPtr handle, int mask, int flags);

        [DllImport(Kernel, SetLastError = true, CharSet = CharSet.Unicode)]
        public static extern bool CreateProcessW(
            string program, char[] commandLine, IntPtr processAttributes, IntPtr threadAttributes, bool inheritHandles, int flags,
            IntPtr environment, IntPtr folder, ref StartupInfo startup, out ProcessInformation started);

        [DllImport(Kernel)]
        public static extern bool ReadFile(IntPtr file, ref byte buffer, int size, out int read, IntPtr overlapped);

        [DllImport(Kernel)]
        public static extern int WaitForSingleObject(IntPtr handle, int milliseconds);

        [DllImport(Kernel)]
        public static extern bool GetExitCodeProcess(IntPtr process, out int code);

        [DllImport(Kernel)]
        public static extern bool TerminateProcess(IntPtr process, int code);

        [DllImport(Kernel)]
        public static extern bool CloseHandle(IntPtr handle);

        [StructLayout(LayoutKind.Sequential)]
        public struct StartupInfo
        {
            public int Size;
            public IntPtr Reserved, Desktop, Title;
            public int X, Y, Width, Height, Columns, Rows, Fill, Flags;
            public short ShowWindow, ReservedSize;
            public IntPtr ReservedData, Input, Output, Error;
        }

        [StructLayout(LayoutKind.Sequential)]
        public struct ProcessInformation
        {
            public IntPtr Process, Thread;
            public int ProcessId, ThreadId;
        }
    }

    /// <summary>A program that <c>CreateProcess</c> has started, with no window, and its stdout and stderr on one pipe.</summary>
    internal sealed class WindowsChild : IChild
    {
        private const int Inheritable = 1, UseStandardHandles = 0x100, NoWindow = 0x08000000, ForEver = -1;

        private readonly object gate = new object();
        private readonly IntPtr output;
        private IntPtr process;

        public WindowsChild(string program, IEnumerable<string> arguments)
        {
            if (!Windows.CreatePipe(out output, out var theirs, IntPtr.Zero, 0))
            {
                throw new Win32Exception(Marshal.GetLastWin32Error());
            }
            var startup = new Windows.StartupInfo { Size = Marshal.SizeOf<Windows.StartupInfo>(), Flags = UseStandardHandles, Output = theirs, Error = theirs };
            char[] line = (Windows.CommandLine(arguments.Prepend(program)) + "\0").ToCharArray();
            var started = default(Windows.ProcessInformation);
            bool running = Windows.SetHandleInformation(theirs, Inheritable, Inheritable)
                && Windows.CreateProcessW(program, line, IntPtr.Zero, IntPtr.Zero, true, NoWindow, IntPtr.Zero, IntPtr.Zero, ref startup, out started);
            int error = Marshal.GetLastWin32Error();
            Windows.CloseHandle(theirs);
            Windows.CloseHandle(running ? started.Thread : output);
            (process, Id) = running ? (started.Process, started.ProcessId) : throw new Win32Exception(error);
        }

        public int Id { get; }

        public int Follow(Action<string> line) => PipeReader.Follow(Read, () => Windows.CloseHandle(output), line, WaitForExit);

        public void Stop(bool force)
        {
            lock (gate)
            {
                if (process != IntPtr.Zero)
                {
                    Windows.TerminateProcess(process, 1);
                }
            }
        }

        private int Read(byte[] buffer, int offset, int count) => Windows.ReadFile(output, ref buffer[offset], count, out int read, IntPtr.Zero) ? read : 0;

        private int WaitForExit()
        {
            _ = Windows.WaitForSingleObject(process, ForEver);
            lock (gate)
            {
                Windows.GetExitCodeProcess(process, out int code);
                Windows.CloseHandle(process);
                process = IntPtr.Zero;
                return code;
            }
        }
    }
}
