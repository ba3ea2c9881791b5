// Actions go to the server in order, and stay in the browser's storage until it has them. So a
// closed tab or a restarted server loses none. The server ignores one that it gets twice.

const RETRY_MS = 1000;
const PULSE_MS = 3000;

export class Outbox {
  #prefix;
  #hooks;
  #running = null;
  #again = false;
  #timer;
  #count = 0;

  // hooks: context() gives the rest of a request; onReply, onRefusal and onTrouble report back.
  constructor(name, hooks) {
    this.#prefix = `outbox ${JSON.stringify(name)} `;
    this.#hooks = hooks;
  }

  // A key for each action, so that two tabs never overwrite each other's.
  #keys() {
    return Object.keys(localStorage).filter((key) => key.startsWith(this.#prefix)).sort();
  }

  get waiting() {
    return this.#keys().map((key) => JSON.parse(localStorage.getItem(key))).filter(Boolean);
  }

  add(action) {
    const place = `${Date.now()} ${String(this.#count++).padStart(9, "0")}`;
    localStorage.setItem(this.#prefix + place, JSON.stringify(action));
    return this.flush();
  }

  // Resolves once everything is saved, and the server has said what comes next.
  flush() {
    this.#again = true;
    return (this.#running ??= this.#run());
  }

  async #run() {
    clearTimeout(this.#timer);
    await null; // lets the caller change the sheet first, so that the request names the new one
    while (this.#again || this.#keys().length) {
      this.#again = false;
      const trouble = await this.#send(this.#keys()[0]);
      this.#hooks.onTrouble(trouble);
      if (trouble) {
        this.#again = true;
        await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      }
    }
    this.#running = null;
    this.#timer = setTimeout(() => document.hidden || this.flush(), PULSE_MS);
  }

  async #send(key) {
    const action = key ? JSON.parse(localStorage.getItem(key)) : null;
    let response, reply;
    try {
      response = await fetch("/api/step", {
        method: "POST",
        headers: { "Content-Type": "application/json" },
        body: JSON.stringify({ action, ...this.#hooks.context() }),
        keepalive: true,
      });
      reply = await response.json();
    } catch {
      return "The site does not answer.";
    }
    if (response.status === 401) return "You are signed out. Reload the page to sign in.";
    if (response.status >= 500) return reply.error;
    if (key) localStorage.removeItem(key);
    if (response.ok) this.#hooks.onReply(reply);
    else this.#hooks.onRefusal(reply.error);
    return null;
  }
}
