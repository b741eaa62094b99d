// Asking the server. A failure becomes an Error whose message can be shown as it is.

export async function ask(path, options) {
  let response;
  try {
    response = await fetch(path, options);
  } catch {
    throw new Error("The server does not answer. Check that “mtreg serve” is still running.");
  }
  const answer = await response.json().catch(() => null);
  if (response.ok && answer !== null) return answer;
  throw new Error(answer?.detail ?? `The server failed to answer (status ${response.status}).`);
}

/** Make the function that posts a question to this route. */
export const posting = (path) => (question, signal) => {
  const headers = { "Content-Type": "application/json" };
  return ask(path, { method: "POST", headers, body: JSON.stringify(question), signal });
};
