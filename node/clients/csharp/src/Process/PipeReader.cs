using System;
using System.IO;

namespace Worldnode
{
    /// <summary>A stream over a system's own read call. Mono's <see cref="FileStream"/> takes only handles that Mono has opened.</summary>
    internal sealed class PipeReader : Stream
    {
        private readonly Func<byte[], int, int, int> read;

        public PipeReader(Func<byte[], int, int, int> read) => this.read = read;

        public override bool CanRead => true;
        public override bool CanSeek => false;
        public override bool CanWrite => false;
        public override long Length => throw new NotSupportedException();
        public override long Position { get => throw new NotSupportedException(); set => throw new NotSupportedException(); }

        public override int Read(byte[] buffer, int offset, int count) => read(buffer, offset, count);
        public override void Flush() { }
        public override long Seek(long offset, SeekOrigin origin) => throw new NotSupportedException();
        public override void SetLength(long value) => throw new NotSupportedException();
        public override void Write(byte[] buffer, int offset, int count) => throw new NotSupportedException();
    }
}
