using System;
using System.Net.Http;
using System.Net.Http.Headers;
using System.Threading;
using System.Threading.Tasks;

namespace Worldnode
{
    /// <summary>The node's HTTP API, for what is too large for a key. Responses are read and parsed on the thread pool.</summary>
    internal sealed class Http : IDisposable
    {
        private readonly Client client;
        private HttpClient? pool;

        public Http(Client client) => this.client = client;

        public static Value Json(HttpResponseMessage _, byte[] body) => Value.FromJson(System.Text.Encoding.UTF8.GetString(body));

        public static HttpRequestMessage Request(HttpMethod method, string path, Value body = default) => new HttpRequestMessage(method, new Uri(path, UriKind.Relative))
        {
            Content = body.Kind switch
            {
                ValueKind.Null => null,
                ValueKind.Bytes => new ByteArrayContent(body.ByteArray),
                _ => new StringContent(body.ToJson(), System.Text.Encoding.UTF8, "application/json"),
            },
        };

        /// <summary>Sends a request whose path is below the view's room, and disposes of it. With <paramref name="absent"/>, <c>not_found</c> is no failure.</summary>
        public Task<T> Send<T>(HttpRequestMessage request, Func<HttpResponseMessage, byte[], T> read, Func<T>? absent, CancellationToken cancel) =>
            client.Dispatcher.Begin<T>(finish =>
            {
                HttpClient sender;
                lock (client.View)
                {
                    string room = client.View.Session.Room;
                    if ((client.View.Outage ?? (room.Length == 0 ? new WorldException(Reasons.NoRoom, "the view is in no room; enter one first") : null)) is WorldException refusal)
                    {
                        request.Dispose();
                        finish(refusal, default!);
                        return;
                    }
                    var login = client.Link.Login;
                    request.RequestUri = new Uri($"{login.Http}/v1/rooms/{Uri.EscapeDataString(room)}/{request.RequestUri.OriginalString.TrimStart('/')}");
                    request.Headers.Authorization = new AuthenticationHeaderValue("Bearer", login.Bearer);
                    // The token must go neither to the system's proxy from loopback, nor after a redirect. A download takes as long as it takes.
                    sender = pool ??= new HttpClient(new HttpClientHandler { UseProxy = !request.RequestUri.IsLoopback, AllowAutoRedirect = false, UseCookies = false })
                    {
                        Timeout = Timeout.InfiniteTimeSpan,
                    };
                }
                _ = Task.Run(async () => // closing the client cancels it
                {
                    try
                    {
                        finish(null, await ExchangeAsync(sender, request, read, absent, cancel).ConfigureAwait(false));
                    }
                    catch (Exception error)
                    {
                        finish(Explain(error, cancel), default!);
                    }
                }, CancellationToken.None);
            }, cancel);

        public void Dispose()
        {
            lock (client.View)
            {
                pool?.Dispose();
            }
        }

        private async Task<T> ExchangeAsync<T>(HttpClient sender, HttpRequestMessage request, Func<HttpResponseMessage, byte[], T> read, Func<T>? absent, CancellationToken cancel)
        {
            using var either = CancellationTokenSource.CreateLinkedTokenSource(cancel, client.Link.Closing);
            using var sent = request;
            using var response = await sender.SendAsync(sent, either.Token).ConfigureAwait(false);
            byte[] body = await response.Content.ReadAsByteArrayAsync().ConfigureAwait(false);
            if (response.IsSuccessStatusCode || response.StatusCode == System.Net.HttpStatusCode.NotModified)
            {
                return read(response, body);
            }
            var refusal = WorldException.From(JsonReader.ReadOrNull(System.Text.Encoding.UTF8.GetString(body)), $"the node answered {(int)response.StatusCode}");
            return refusal.Reason == Reasons.NotFound && absent != null ? absent() : throw refusal;
        }

        private Exception Explain(Exception error, CancellationToken cancel) =>
            error is WorldException ? error
            : cancel.IsCancellationRequested ? new OperationCanceledException(cancel)
            : client.Link.Closing.IsCancellationRequested ? new WorldException(Reasons.Closed, "the client has been closed")
            : new WorldException(Reasons.Disconnected, $"cannot reach the node over HTTP ({error.GetBaseException().Message})", error);
    }
}
