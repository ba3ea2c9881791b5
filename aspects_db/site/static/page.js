// Any page but the review screen. It sends what that screen left unsent, and is then drawn afresh.

import { describe, keepReviewer, showUnsent, write } from "./frame.js";
import { Outbox } from "./outbox.js";

let refused = false;
const outbox = new Outbox({
  context: () => ({ queue: null }),
  onReply() {},
  onRefusal(action, reason) {
    refused = true;
    write("problems", `Your ${describe(action)} was not saved. ${reason} Reload the page to count the rest.`);
  },
  onChange: () => showUnsent(outbox.trouble),
});

if (keepReviewer()) {
  showUnsent(null);
  addEventListener("storage", () => showUnsent(outbox.trouble));
  if (outbox.unsent.length) outbox.flush().then(() => refused || location.reload());
}
