using System;
using System.IO;
using System.Threading;

namespace Worldnode
{
    /// <summary>A stream over a system's own read call. Mono's <see cref="FileStream"/> takes only handles that Mono has opened.</summary>
    internal sealed class PipeReader : Stream
    {
        private readonly Func<byte[], int, int, int> read;

        private PipeReader(Func<byte[], int, int, int> read) => this.read = read;

        public override bool CanRead => true;
        public override bool CanSeek => false;
        public override bool CanWrite => false;
        public override long Length => throw new NotSupportedException();
        public override long Position { get => throw new NotSupportedException(); set => throw new NotSupportedException(); }

        /// <summary>
        /// Gives each line of a program's pipe to a callback, and returns its exit code. The end of the pipe does not tell the
        /// end of the program: another that was started at the same moment may have inherited the pipe, and hold it open.
        /// </summary>
        public static int Follow(Func<byte[], int, int, int> read, Action close, Action<string> line, Func<int> waitForExit)
        {
            var reading = new Thread(() =>
            {
                using var reader = new StreamReader(new PipeReader(read));
                ManagedChild.ReadLines(reader, line);
                close();
            });
            (reading.IsBackground, reading.Name) = (true, "worldnode's log");
            reading.Start();
            int code = waitForExit();
            reading.Join(TimeSpan.FromSeconds(2));
            return code;
        }

        public override int Read(byte[] buffer, int offset, int count) => read(buffer, offset, count);
        public override void Flush() { }
        public override long Seek(long offset, SeekOrigin origin) => throw new NotSupportedException();
        public override void SetLength(long value) => throw new NotSupportedException();
        public override void Write(byte[] buffer, int offset, int count) => throw new NotSupportedException();
    }
}
