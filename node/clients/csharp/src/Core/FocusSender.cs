namespace Worldnode
{
    /// <summary>Sends the realtime focus one request at a time. Of those that are set while one is unanswered, only the newest is sent.</summary>
    internal sealed class FocusSender
    {
        private readonly View view;
        private Request? waiting;
        private int unanswered;

        public FocusSender(View view) => this.view = view;

        public void Set(Request focus)
        {
            waiting = focus;
            if (unanswered == 0)
            {
                Flush();
            }
        }

        /// <summary>Sends the one that is waiting, which must not be overtaken by a move or by another focus.</summary>
        public void Flush()
        {
            if (waiting is not Request focus)
            {
                return;
            }
            waiting = null;
            unanswered++;
            view.Send(focus, (error, _) =>
            {
                if (error?.Reason == Reasons.Disconnected)
                {
                    view.Session.RealtimeFocus = focus.Params;
                }
                else if (error != null && error.Reason != Reasons.Closed)
                {
                    view.Rejected(focus, error);
                }
                if (--unanswered == 0)
                {
                    Flush();
                }
            });
        }
    }
}
