"use strict";

const $ = (id) => document.getElementById(id);
// Nobody reads an item this fast: input sooner than this is the second half of a double click.
const READING_MS = 400;
let state = null;
let busy = false;
let poll = null;

function render(next) {
  const first = state === null;
  const changed = next.unit?.id !== state?.unit?.id;
  state = next;
  $("annotator").textContent = state.annotator;
  $("count").textContent = `${state.done} done, up to ${state.left} left`;
  $("progress").value = state.done / (state.done + state.left || 1);
  $("question").textContent = state.question;
  $("guidelines").textContent = state.guidelines;
  if (first && !state.done) $("help").open = true;
  $("item").hidden = $("skip").disabled = !state.unit;
  $("undo").disabled = !state.last;
  $("judge").hidden = state.kind !== "judge";
  $("write").hidden = state.kind !== "write";
  $("compound").textContent = state.unit?.compound ?? "";
  $("text").textContent = state.unit?.text ?? "";
  const rest = state.left ? "Others have the last items open. This page checks again by itself." : "All done. Thank you!";
  $("rest").textContent = state.unit ? "" : rest;
  if (changed) $("answer").value = "";
  if (state.kind === "write" && state.unit) $("answer").focus();
  clearTimeout(poll);
  if (!state.unit && state.left) poll = setTimeout(send, 5000);
}

// The screen moves on only when the server has the answer on disk.
async function send(body) {
  if (busy) return;
  busy = true;
  document.body.ariaBusy = "true";
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  try {
    const response = await fetch(`${location.pathname}/state`, body ? post : {});
    const reply = await response.json();
    if (!response.ok) throw new Error(typeof reply.detail === "string" ? reply.detail : "The server refused it.");
    $("problem").textContent = "";
    render(reply);
  } catch (error) {
    const cause = error instanceof TypeError ? "The server cannot be reached." : error.message;
    $("problem").textContent = body ? `Not saved. ${cause} Please try again.` : `${cause} Please reload.`;
  }
  setTimeout(() => {
    busy = false;
    document.body.ariaBusy = "false";
  }, READING_MS);
}

const onItem = (action, answer) => state?.unit && send({ action, unit: state.unit.id, answer });
const actions = {
  yes: () => state?.kind === "judge" && onItem("vote", "yes"),
  no: () => state?.kind === "judge" && onItem("vote", "no"),
  skip: () => onItem("skip"),
  undo: () => state?.last && send({ action: "undo", unit: state.last }),
};
for (const [id, action] of Object.entries(actions)) {
  $(id).addEventListener("click", (event) => event.detail < 2 && action());
}
$("write").addEventListener("submit", (event) => {
  event.preventDefault();
  onItem("vote", $("answer").value);
});
const keys = { y: actions.yes, n: actions.no, s: actions.skip, u: actions.undo, g: () => ($("help").open ^= true) };
document.addEventListener("keydown", (event) => {
  if (event.repeat && event.target.tagName === "BUTTON") event.preventDefault();
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey || event.target === $("answer")) return;
  keys[event.key.toLowerCase()]?.();
});
send();
