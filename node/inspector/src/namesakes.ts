// Telling apart members, or rooms, whose names look alike.

/** Ids all start alike, so the end of one stands for it. */
export function tagOf(id: string): string {
  return "#" + id.slice(-6);
}

/**
 * Returns the ids whose names need their tags. Names are compared by as much of them as is always shown, whatever their
 * case and spacing. A name with a # in it could pass for a tagged one, so it is tagged too.
 */
export function namesakes(names: [id: string, name: string][], shown: number): Set<string> {
  const byLook = new Map<string, string[]>();
  for (const [id, name] of names) {
    const look = name.slice(0, shown).normalize("NFKC").toLowerCase().replace(/\s/g, "");
    byLook.set(look, [...(byLook.get(look) ?? []), id]);
  }
  const imitations = names.filter(([, name]) => name.normalize("NFKC").includes("#")).map(([id]) => id);
  return new Set([...[...byLook.values()].filter((ids) => ids.length > 1).flat(), ...imitations]);
}
