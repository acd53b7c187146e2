// @ts-check
// Shows the server's views, and sends its forms to the tools.

const REFRESH_MS = 1000;
const view = /** @type {HTMLElement} */ (document.getElementById("view"));
const problem = /** @type {HTMLElement} */ (document.getElementById("problem"));
let shown = "";
let lastRefreshFailed = false;

/**
 * @param {string} path
 * @param {object} [body] Makes it a POST.
 * @returns {Promise<string>}
 */
async function request(path, body) {
  const response = await fetch(path, {
    method: body ? "POST" : "GET",
    body: JSON.stringify(body),
    headers: { Authorization: `Bearer ${localStorage.getItem("token")}`, "Content-Type": "application/json" },
  }).catch(() => {
    throw new Error("The server does not answer. Start it again with `cargo step-engineer ui`.");
  });
  if (response.status === 401) throw new Error("Open the address that `cargo step-engineer ui` printed: it holds the token.");
  if (!response.ok) throw new Error((await response.json()).error);
  return response.text();
}

/** @param {unknown} [error] Nothing clears the message. */
function report(error) {
  problem.textContent = error instanceof Error ? error.message : "";
  problem.hidden = !error;
}

async function refresh() {
  // A fragment never reaches a server or its logs.
  if (location.hash.startsWith("#token=")) {
    localStorage.setItem("token", location.hash.slice("#token=".length));
    history.replaceState(null, "", "/");
  }
  const place = location.hash;
  const id = place.match(/^#runs\/([\w-]+)$/)?.[1];
  try {
    const html = await request(id ? `/views/runs/${id}` : "/views/runs");
    if (lastRefreshFailed) report();
    lastRefreshFailed = false;
    if (html === shown || place !== location.hash) return;
    // An unchanged view is left alone, so that typing and open sections survive.
    view.innerHTML = shown = html;
  } catch (error) {
    lastRefreshFailed = true;
    report(error);
  }
}

view.addEventListener("submit", async (event) => {
  event.preventDefault();
  const form = /** @type {HTMLFormElement} */ (event.target);
  const { tool, run, stage, prompt, kind } = form.dataset;
  const words = new FormData(form).get("words") || undefined;
  const decision = /** @type {HTMLButtonElement} */ (event.submitter).value || undefined;
  const answer = { promptId: prompt, kind, decision, [kind === "feedback_loop_decision" ? "reason" : "text"]: words };
  form.inert = true;
  await request(`/api/tools/${tool}`, prompt ? { runId: run, stageId: stage, answer } : { run_id: run }).then(() => report(), report);
  form.inert = false;
  await refresh();
});

addEventListener("hashchange", () => {
  report();
  refresh();
});

for (;;) {
  if (!document.hidden) await refresh();
  await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
}

export {};
