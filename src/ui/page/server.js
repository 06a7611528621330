// The server answers at once with what it knows, so a request that takes long means that it has stopped.

const PATIENCE_MS = 10_000;

/** Gives `{ error }` if there is no answer. That has `isSilent` unless the server itself refused. */
export async function ask(subject, query) {
  const given = Object.entries(query).filter(([, value]) => value);
  try {
    const reply = await fetch(`api/${subject}?${new URLSearchParams(given)}`, { signal: AbortSignal.timeout(PATIENCE_MS) });
    return await reply.json();
  } catch {
    const message = "Floeline is not answering, so this page is out of date.";
    return { error: { message, hint: "Run floeline ui again.", isSilent: true } };
  }
}
