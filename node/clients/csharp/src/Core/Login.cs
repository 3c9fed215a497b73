using System;
using System.Text.RegularExpressions;

namespace Worldnode
{
    /// <summary>Where to connect, and what the hello proves the client with: a node's token, or a guest's invite or credential.</summary>
    internal sealed class Login
    {
        private readonly string? http;
        private readonly Func<Value, Login>? welcomed;

        public Login(NodeAddress node) => (Api, http, Proof) = (node.Api, node.Http, new Fields { { "token", node.Token } });

        public Login(string host, Value proof, Func<Value, Login>? welcomed) => (Api, Proof, this.welcomed, IsGuest) = (host, proof, welcomed, true);

        public string Api { get; }

        public bool IsGuest { get; }

        public Value Proof { get; }

        /// <summary>What HTTP requests prove the client with.</summary>
        public string Bearer => Proof[IsGuest ? "guest" : "token"].AsString() ?? "";

        /// <summary>The base of the HTTP API. A proxy may have put a path before the API's own.</summary>
        public string Http => http ?? Regex.Replace("http" + new Uri(Api).GetLeftPart(UriPartial.Path).Substring("ws".Length), "/v1/?$", "");

        /// <summary>Takes the result of the hello, and returns the login for later connections.</summary>
        public Login After(Value hello) => welcomed?.Invoke(hello) ?? this;
    }
}
