using System.Collections.Generic;

namespace Worldnode
{
    /// <summary>Builds a map, as in <c>new ValueMap { ["hp"] = 7 }</c>. The <see cref="Value"/> that it converts to is a copy.</summary>
#pragma warning disable CA1710 // a map is the protocol's word
    public sealed class ValueMap : Dictionary<Value, Value>
#pragma warning restore CA1710
    {
        public static implicit operator Value(ValueMap? map) => map is null ? Value.Null : Value.Map(map);
    }
}
