// What the page does: it sends each act to the server, and shows the state that comes back.
import { $, draw, drawControls, say } from "./view.js";

// Nobody reads an item this fast: an answer sooner than this is the second half of a double click.
const READING_MS = 400;
const TIMEOUT_MS = 15000;
const POLL_MS = 5000;
// Time to take back a mistake on the last item.
const LEAVING_MS = 4000;

const tab = String(Math.random());
let turn = 0;
let state = null;
let shown = null; // Names what is on the screen, to notice when that changes.
let sending = false;
let readyAt = 0;
let undoWanted = false;
let unconfirmed = null; // An act that may or may not have reached the server.
let timer = null;
// The practice stays in the browser. Step -1 shows the guidelines, and the step after the last item ends it.
const practice = { step: -1, feedback: null };

const writes = () => Boolean(state?.options) && !Object.keys(state.options).length;
const isBusy = () => sending || performance.now() < readyAt;
const showBusy = () => document.body.setAttribute("aria-busy", String(isBusy()));

// A draft outlives a reload. A browser that forbids storage only loses that.
function draft(use) {
  try {
    return state.unit && use(`draft ${location.pathname}${location.search} ${state.unit.id}`);
  } catch {
    return null;
  }
}

function practiceScreen() {
  const all = state.practice.length;
  const { step, feedback } = practice;
  if (step < 0) return { intro: { heading: say("guidelines"), text: state.guidelines, button: say("beginPractice") } };
  if (step >= all) return { intro: { heading: say("practised"), text: say("whatFollows"), button: say("beginWork") } };
  const count = say("practice", { number: step + 1, all });
  return { unit: state.practice[step], feedback, count, progress: step / all };
}

function screenOf() {
  const { stage, unit, done, left } = state;
  if (stage === "consent") return { intro: { heading: say("consent"), text: state.consent } };
  if (stage === "practice") return practiceScreen();
  if (!state.options) return { rest: say(stage) };
  const count = say(left ? "countLeft" : "count", state);
  const rest = unit ? "" : say(stage ?? (left ? "waiting" : "allDone"));
  return { unit, count, progress: done / (done + left || 1), rest, steps: true, completion: state.completion_url };
}

function render() {
  const screen = screenOf();
  if (state.options && !$("options").childElementCount) drawControls(state.options);
  if (shown === null && screen.unit && !state.done) $("help").open = true;
  draw(state, screen);
  const before = shown;
  shown = `${state.stage} ${practice.step} ${screen.unit?.id}`;
  if (shown !== before) {
    $("answer").value = draft((key) => localStorage.getItem(key)) ?? state.draft ?? "";
    // A button that kept the focus would answer the next item at a press of the space bar.
    document.activeElement?.blur();
    if (writes() && screen.unit) $("answer").focus({ preventScroll: true });
    scrollTo(0, 0);
  }
  if (shown !== before || screen.feedback) {
    readyAt = before === null ? 0 : performance.now() + READING_MS;
    setTimeout(showBusy, READING_MS + 10);
  }
  showBusy();
  if (state.completion_url) timer = setTimeout(() => location.assign(state.completion_url), LEAVING_MS);
  else if (state.stage === "busy" || (!state.stage && !state.unit && state.left)) timer = setTimeout(send, POLL_MS);
}

// Resolves to the next state, or to the cause of a failure and whether trying again could help.
async function request(body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  try {
    const response = await fetch(`${location.pathname}/state${location.search}`, { ...(body && post), signal });
    const reply = await response.json().catch(() => null);
    if (response.ok && reply) return { reply };
    if (typeof reply?.detail !== "string") return { cause: say("serverFault") };
    return { cause: reply.detail, final: response.status < 500 };
  } catch {
    return { cause: say(signal.aborted ? "timedOut" : "unreachable") };
  }
}

function accept(reply) {
  const sent = unconfirmed?.action === "vote" && writes() ? unconfirmed.answer : null;
  $("problem").textContent = "";
  // What was typed during the save belongs to the item on the screen, which therefore stays.
  if (sent && $("answer").value.trim() !== sent.trim() && reply.last === unconfirmed.unit && reply.notice !== "closed") {
    $("notice").textContent = say("typedMore");
    return;
  }
  if (sent) draft((key) => localStorage.removeItem(key));
  [state, unconfirmed] = [reply, null];
  $("notice").textContent = reply.notice ? say(reply.notice) : "";
  render();
}

// Perhaps only the reply was lost. If nothing is left to answer, it was, and the work is done.
async function confirm(act) {
  const { reply } = await request();
  if (sending || act !== unconfirmed) return;
  if (!reply) timer = setTimeout(confirm, POLL_MS, act);
  else if (!reply.unit && reply.last === act.unit) accept(reply);
}

// The screen moves on only when the server has the answer on disk.
async function send(act) {
  if (sending) return;
  clearTimeout(timer);
  sending = true;
  showBusy();
  $("notice").textContent = "";
  if (act) {
    $("problem").textContent = "";
    $("saving").textContent = say("saving");
  }
  if (act?.unit) {
    unconfirmed = act;
    $("undo").disabled = false;
  }
  const { reply, cause, final } = await request(act && { ...act, tab, turn: ++turn });
  sending = false;
  $("saving").textContent = "";
  if (reply) accept(reply);
  else {
    if (final && act === unconfirmed) [unconfirmed, $("undo").disabled] = [null, !state?.last];
    $("problem").textContent = final ? cause : say(act ? "notSaved" : "retrying", { cause });
    if (matchMedia("(pointer: coarse)").matches) $("answer").blur(); // A phone's keyboard would cover the message.
    if (!final && act && state.unit) confirm(act);
    else if (!final) timer = setTimeout(send, POLL_MS);
  }
  showBusy();
  // An undo during a request is meant for that request's answer.
  const undoes = undoWanted && reply && reply.notice !== "gone";
  undoWanted = false;
  if (undoes) undo();
}

function undo() {
  const unit = unconfirmed?.unit ?? state?.last;
  if (sending) undoWanted = true;
  else if (unit) send({ action: "undo", unit });
}

function answer(given) {
  if (isBusy() || !given.trim()) return;
  if (state.unit) return send({ action: "vote", unit: state.unit.id, answer: given });
  const item = state.practice?.[practice.step];
  if (!item || practice.feedback) return;
  const verdict = writes() ? "example" : given === item.answer ? "right" : "wrong";
  practice.feedback = `${say(verdict, { answer: state.options[item.answer] ?? item.answer })} ${item.feedback}`;
  render();
}

function nextInPractice() {
  if (isBusy() || state.stage !== "practice") return;
  if (practice.step >= state.practice.length) return send({ action: "practised" });
  request(); // Shows the server that the participant is still here.
  Object.assign(practice, { step: practice.step + 1, feedback: null });
  render();
}

function decline() {
  state = { stage: "declined" };
  render();
}

const skip = () => !isBusy() && state.unit && send({ action: "skip", unit: state.unit.id });
const agree = () => send({ action: "agree" });
const clicks = { undo, skip, agree, decline, begin: nextInPractice, next: nextInPractice };

document.addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (!button) return;
  if (event.detail) button.blur();
  if (button.parentElement === $("options")) answer(button.id);
  else if (button.id !== "undo" || event.detail < 2) clicks[button.id]?.();
});
$("write").addEventListener("submit", (event) => {
  event.preventDefault();
  answer($("answer").value);
});
$("answer").addEventListener("input", () => draft((key) => localStorage.setItem(key, $("answer").value)));

const keys = { s: skip, u: undo, g: () => ($("help").open = !$("help").open) };
document.addEventListener("keydown", (event) => {
  if (event.repeat && (event.key === "Enter" || event.target.tagName === "BUTTON")) event.preventDefault();
  // While an input method composes a word, Enter belongs to it. Safari marks that only by the code 229.
  if (!state || event.repeat || event.ctrlKey || event.metaKey || event.isComposing || event.keyCode === 229) return;
  const inBox = event.target === $("answer");
  if (event.key === "Enter" && (inBox || practice.feedback)) {
    event.preventDefault();
    return inBox ? answer($("answer").value) : nextInPractice();
  }
  // Where people write, a plain letter is text. With Alt, a Mac reports another character, so the key's place counts.
  if (event.altKey !== writes()) return;
  const letter = (/^[a-z]$/i.test(event.key) ? event.key : event.code.replace("Key", "")).toLowerCase();
  const option = Object.keys(state.options ?? {}).find((each) => each[0] === letter);
  if (!option && !Object.hasOwn(keys, letter)) return;
  event.preventDefault();
  if (option) answer(option);
  else keys[letter]();
});
send();
