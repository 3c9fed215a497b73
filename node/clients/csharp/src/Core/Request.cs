using System;
using System.Collections.Generic;
using System.Linq;

namespace Worldnode
{
    /// <summary>Gets a request's outcome, before any later frame is looked at.</summary>
    internal delegate void Reply(WorldException? error, Value result);

    /// <summary>A call of a method, and what it does as far as a client can tell from its parameters.</summary>
    internal sealed class Request
    {
        public Request(string method, Value parameters) => (Method, Params) = (method, parameters.IsNull ? Fields.None : parameters);

        public string Method { get; }

        public Value Params { get; }

        public bool IsWrite => Method is "set" or "erase" or "erase_prefix" or "add" or "batch" or "promote" or "demote" or "cells.set";

        public bool IsMove => Method is "room.create" or "room.join" or "room.enter" or "room.leave" or "map.enter" or "save.load";

        /// <summary>The room's authority decides it. It then takes effect when it is answered, and not in its turn.</summary>
        public bool IsDecision => Method == "add" ? IsBounded(Params)
            : Method == "batch" && (Params["expect"].ItemArray.Length > 0 || Array.Exists(Params["writes"].ItemArray, IsBounded));

        /// <summary>Its result is the effect of other members' writes, which the mirror must show first.</summary>
        public bool IsEffect => Method is "claim" or "message.request" || IsDecision;

        /// <summary>The key by which a refusal is reported.</summary>
        public string Key => Params["key"].AsString() ?? Params["writes"][0]["key"].AsString() ?? ErasedPrefix;

        private string ErasedPrefix => (Method == "erase_prefix" ? Params["prefix"].AsString() : null) ?? "";

        /// <summary>Returns what to show of its writes until it is answered. They have no versions, which only the node can give.</summary>
        public Proposal[] Proposals(Mirror mirror, string writer)
        {
            Proposal? Propose(string? key, Value write, bool erase, Value amount)
            {
                bool sets = write.TryGet("value", out var value);
                if (key is null || !mirror.Covers(key) || !(erase || sets || amount.Kind == ValueKind.Integer))
                {
                    return null;
                }
                return new Proposal(new Entry(key, erase ? Value.Null : value, mirror.Table[key]?.Channel ?? KeyChannel.None, writer, erase), erase ? null : amount.AsLong());
            }
            IEnumerable<Proposal?> proposals = Method switch
            {
                _ when IsDecision => Array.Empty<Proposal>(),
                "set" or "erase" or "add" => new[] { Propose(Params["key"].AsString(), Params, Method == "erase", Params["amount"]) },
                "batch" => Params["writes"].ItemArray.Select(write => Propose(write["key"].AsString(), write, write["erase"] == true, write["add"])),
                _ when ErasedPrefix.Length > 0 => mirror.Table.Keys(ErasedPrefix).Select(key => Propose(key, Value.Null, true, Value.Null)),
                _ => Array.Empty<Proposal>(),
            };
            return proposals.OfType<Proposal>().ToArray();
        }

        private static bool IsBounded(Value write) => !write["min"].IsNull || !write["max"].IsNull;
    }
}
