// Draws the page. Every text goes in as text, never as HTML.
import { words } from "./words.js";

export const $ = (id) => document.getElementById(id);
export const say = (word, values = {}) => words[word].replace(/\{(\w+)\}/g, (_, key) => values[key]);

for (const element of document.querySelectorAll("[data-word]")) element.textContent = say(element.dataset.word);

// An answer's key is its first letter.
export function drawControls(options) {
  const buttons = Object.entries(options).map(([answer, label]) => {
    const button = Object.assign(document.createElement("button"), { id: answer, className: "answer" });
    button.append(`${label} `, Object.assign(document.createElement("kbd"), { textContent: answer[0].toUpperCase() }));
    return button;
  });
  $("options").replaceChildren(...buttons);
  for (const key of document.querySelectorAll("[data-key]")) {
    key.textContent = (buttons.length ? "" : "Alt+") + key.dataset.key;
  }
}

// `screen` has only the parts to show: intro, unit, feedback, rest, count, completion and steps.
export function draw(state, screen) {
  const { intro, unit, feedback, steps } = screen;
  const writes = !Object.keys(state.options ?? {}).length;
  $("header").hidden = !screen.count;
  $("annotator").textContent = state.stage ? "" : state.annotator;
  $("count").textContent = screen.count ?? "";
  $("progress").value = screen.progress ?? 0;

  $("intro").hidden = !intro;
  $("heading").textContent = intro?.heading ?? "";
  $("prose").textContent = intro?.text ?? "";
  $("agree").hidden = $("decline").hidden = Boolean(intro?.button);
  $("begin").hidden = !intro?.button;
  $("begin").textContent = intro?.button ?? "";

  $("item").hidden = !unit;
  $("prompt").className = unit?.other ? "pair" : unit?.text ? "single" : "bare";
  for (const part of ["compound", "context", "text", "other"]) $(part).textContent = unit?.[part] ?? "";
  $("question").textContent = state.question ?? "";
  $("options").hidden = writes || Boolean(feedback);
  $("write").hidden = !writes;
  $("save").hidden = $("answer").disabled = Boolean(feedback);
  $("lesson").hidden = !feedback;
  $("feedback").textContent = feedback ?? "";

  $("rest").textContent = screen.rest ?? "";
  $("finish").hidden = !screen.completion;
  if (screen.completion) $("completion").href = screen.completion;
  $("steps").hidden = !steps;
  $("undo").disabled = !state.last;
  $("skip").disabled = !unit;
  $("help").hidden = !unit;
  $("guidelines").textContent = state.guidelines ?? "";
}
