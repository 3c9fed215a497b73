using System;
using System.Collections.Generic;
using System.ComponentModel;
using System.Globalization;
using System.Linq;
using System.Threading;
using System.Threading.Tasks;

namespace Worldnode
{
    /// <summary>A running program, whose stdout and stderr are read as lines.</summary>
    internal interface IChild
    {
        int Id { get; }

        /// <summary>Gives each line to a callback, and returns the exit code once the program has ended.</summary>
        int Follow(Action<string> line);

        /// <summary>Asks the program to stop, or ends it at once. Windows can only do the latter. It does nothing once the program has ended.</summary>
        void Stop(bool force);
    }

    /// <summary>One run of a node's process, from its start to its ready line to its end.</summary>
    internal sealed class NodeRun
    {
        /// <summary>How long a node may take to stop before it is killed. Its durable writes are on disk either way.</summary>
        private static readonly TimeSpan StopTimeout = TimeSpan.FromSeconds(10);

        private readonly TaskCompletionSource<NodeAddress> ready = new TaskCompletionSource<NodeAddress>(TaskCreationOptions.RunContinuationsAsynchronously);
        private readonly SidecarOptions options;
        private readonly IChild child;
        private readonly Thread follower;
        private volatile WorldException? failure;
        private volatile string lastLine = "";
        private volatile bool ended;

        public NodeRun(SidecarOptions options)
        {
            this.options = options;
            child = Launch(options);
            follower = new Thread(Follow) { IsBackground = true, Name = "worldnode's output" };
            follower.Start();
        }

        /// <summary>A failure is reported once the process has ended, in the node's own words if it had any.</summary>
        public Task<NodeAddress> Ready => ready.Task;

        public int ProcessId => child.Id;

        public bool HasEnded => ended;

        public void Stop()
        {
            child.Stop(force: false);
            if (!follower.Join(StopTimeout))
            {
                child.Stop(force: true);
                follower.Join(StopTimeout);
            }
        }

        private static IChild Launch(SidecarOptions options)
        {
            int parent = Windows.IsThisSystem ? Windows.GetCurrentProcessId() : Unix.GetPid();
            var arguments = new List<string> { "run", "--data", options.Data, "--json", "--parent-pid", parent.ToString(CultureInfo.InvariantCulture) };
            arguments.AddRange(new[] { options.Loopback ? "--loopback" : null, options.KeepAddress ? "--keep-address" : null }.OfType<string>().Concat(options.Arguments));
            try
            {
                if (Windows.IsThisSystem)
                {
                    return options.Native ? new WindowsChild(options.Binary!, arguments) : new ManagedChild(options.Binary!, arguments);
                }
                Unix.MakeExecutable(options.Binary!);
                return options.Native ? new UnixChild(options.Binary!, arguments) : new ManagedChild(options.Binary!, arguments);
            }
            catch (Win32Exception error)
            {
                throw new WorldException(Reasons.Failed, $"cannot run {options.Binary} ({error.Message}); check that it is the worldnode binary for this system", error);
            }
        }

        private void Follow()
        {
            int code;
            using (var timeout = new CancellationTokenSource(options.Timeout))
            using (timeout.Token.Register(GiveUp))
            {
                code = child.Follow(Heard);
            }
            ended = true;
            ready.TrySetException(failure ?? new WorldException(Reasons.Failed, $"{options.Binary} ended ({code}) before it was ready{(lastLine.Length > 0 ? ": " : "")}{lastLine}"));
        }

        private void GiveUp()
        {
            if (!Ready.IsCompleted)
            {
                failure = new WorldException(Reasons.NotReady, $"{options.Binary} was not ready within {options.Timeout.TotalSeconds} s");
                child.Stop(force: true);
            }
        }

        private void Heard(string line)
        {
            var said = Ready.IsCompleted ? Value.Null : JsonReader.ReadOrNull(line);
            if (said["ready"] == true && NodeAddress.OfReadyLine(said) is NodeAddress address)
            {
                ready.TrySetResult(address);
                return; // it holds the token, which is not for a log
            }
            if (!said["error"]["reason"].IsNull)
            {
                failure = WorldException.From(said["error"], line);
            }
            lastLine = line.Substring(0, Math.Min(line.Length, 500));
            options.Log?.Invoke(line);
        }
    }
}
