using System;
using System.Collections.Generic;

namespace Worldnode
{
    /// <summary>Jobs of several requests that must not overlap, in the order in which they were asked for.</summary>
    internal sealed class Turns
    {
        private readonly LinkedList<Action?> line = new LinkedList<Action?>();
        private bool advancing;

        /// <summary>Calls <paramref name="start"/> once every earlier turn has ended. It is given the action that ends its own.</summary>
        public void Take(Action<Action> start)
        {
            var turn = line.AddLast((Action?)null);
            turn.Value = () => start(() => End(turn));
            Advance();
        }

        /// <summary>Makes later turns wait until the action that it returns is called, without waiting itself.</summary>
        public Action Hold()
        {
            var turn = line.AddLast((Action?)null);
            return () => End(turn);
        }

        private void End(LinkedListNode<Action?> turn)
        {
            line.Remove(turn);
            Advance();
        }

        // A loop, and not recursion: thousands of turns may each end as soon as they start.
        private void Advance()
        {
            if (advancing)
            {
                return;
            }
            advancing = true;
            while (line.First?.Value is Action start)
            {
                line.First.Value = null;
                start();
            }
            advancing = false;
        }
    }
}
